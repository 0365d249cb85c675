//! One actor on an executor that runs only when told to. With no races left, a plain queue predicts every result.

use std::collections::{HashMap, VecDeque};
use std::pin::Pin;
use std::sync::Arc;
use std::task::Poll;

use onstage::{Actor, ActorSystem, Error, ErrorKind, Permit, Reply, yield_now};
use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use crate::fail_on_purpose;
use crate::program::SendKind;
use crate::support::{DropCounter, Log, ManualExecutor, poll_once};
use crate::world::at_most;

#[derive(Clone, Debug)]
pub struct Script {
    /// Otherwise it is a default actor, and the executor is the system's global one.
    serial: bool,
    capacity: Option<usize>,
    restarts: Option<u32>,
    steps: Vec<Step>,
}

#[derive(Clone, Copy, Debug)]
enum Step {
    Send(SendKind, Handler),
    Call(Handler),
    CallAsync(Handler),
    DropReply(Index),
    Reserve,
    /// Sends if the reservation has room by now, and withdraws it if not.
    UseReservation(Index),
    DropReservation(Index),
    Run,
    Stop,
    KillAndRun,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Handler {
    Returns,
    Panics,
}

pub fn scripts() -> impl Strategy<Value = Script> {
    let handler = || prop_oneof![7 => Just(Handler::Returns), 1 => Just(Handler::Panics)];
    let step = prop_oneof![
        12 => (select(SendKind::ALL), handler()).prop_map(|(kind, handler)| Step::Send(kind, handler)),
        10 => handler().prop_map(Step::Call),
        6 => handler().prop_map(Step::CallAsync),
        10 => any::<Index>().prop_map(Step::DropReply),
        6 => Just(Step::Reserve),
        4 => any::<Index>().prop_map(Step::UseReservation),
        3 => any::<Index>().prop_map(Step::DropReservation),
        7 => Just(Step::Run),
        1 => Just(Step::Stop),
        1 => Just(Step::KillAndRun),
    ];
    (any::<bool>(), option::weighted(0.7, 1..5usize), option::of(0..4u32), vec(step, 0..50))
        .prop_map(|(serial, capacity, restarts, steps)| Script { serial, capacity, restarts, steps })
}

pub fn run(script: &Script) {
    let executor = ManualExecutor::new();
    let system = ActorSystem::builder().global_executor(executor.clone()).on_dead_letter(|_| ()).build().unwrap();
    system.enter(|| {
        let mut trial = Trial::new(script, executor, &system);
        let steps = script.steps.iter().chain(&[Step::Stop, Step::Run]);
        steps.enumerate().for_each(|(id, &step)| trial.take(id, step));
    });
}

/// The position in the script of the step that made a message or a reservation.
type Id = usize;

#[derive(Clone, Copy, PartialEq)]
enum Entry {
    Message(Id, Handler),
    Reservation(Id),
}

#[derive(Default)]
struct Model {
    capacity: usize,
    restarts_left: u32,
    closed: bool,
    mailbox: VecDeque<(Id, Handler)>,
    waiting_for_room: VecDeque<Entry>,
    reservations_with_room: Vec<Id>,
    /// For each `Reply` that is held, what polling it gives.
    replies: HashMap<Id, Poll<Result<Id, ErrorKind>>>,
    handled: Vec<Id>,
    dead_letters: u64,
}

impl Model {
    fn has_room(&self) -> bool {
        self.mailbox.len() + self.reservations_with_room.len() < self.capacity
    }

    fn send(&mut self, id: Id, handler: Handler) -> Result<(), ErrorKind> {
        match (self.closed, self.has_room()) {
            (true, _) => Err(ErrorKind::Stopped),
            (false, false) => Err(ErrorKind::Full),
            (false, true) => {
                self.mailbox.push_back((id, handler));
                Ok(())
            }
        }
    }

    fn call(&mut self, id: Id, handler: Handler) {
        self.replies.insert(id, Poll::Pending);
        self.join_the_line(Entry::Message(id, handler));
    }

    fn join_the_line(&mut self, entry: Entry) {
        self.waiting_for_room.push_back(entry);
        self.serve_the_line();
    }

    fn serve_the_line(&mut self) {
        while self.closed || self.has_room() {
            match self.waiting_for_room.pop_front() {
                None => break,
                Some(Entry::Message(id, _)) if self.closed => _ = self.answer(id, Err(ErrorKind::Stopped)),
                Some(Entry::Message(id, handler)) => self.mailbox.push_back((id, handler)),
                Some(Entry::Reservation(id)) => self.reservations_with_room.push(id),
            }
        }
    }

    /// Says whether anybody was listening.
    fn answer(&mut self, id: Id, result: Result<Id, ErrorKind>) -> bool {
        self.replies.get_mut(&id).map(|reply| *reply = Poll::Ready(result)).is_some()
    }

    fn drop_future(&mut self, id: Id) {
        self.replies.remove(&id);
        self.waiting_for_room.retain(|&(Entry::Message(other, _) | Entry::Reservation(other))| other != id);
        self.reservations_with_room.retain(|&other| other != id);
        self.serve_the_line();
    }

    fn use_reservation(&mut self, reservation: Id, id: Id) -> Poll<Result<(), ErrorKind>> {
        let had_room = self.reservations_with_room.contains(&reservation);
        self.reservations_with_room.retain(|&other| other != reservation);
        let sent = if had_room || self.closed { Poll::Ready(self.send(id, Handler::Returns)) } else { Poll::Pending };
        self.drop_future(reservation);
        sent
    }

    fn run(&mut self) {
        while let Some((id, handler)) = self.mailbox.pop_front() {
            self.serve_the_line();
            self.handled.push(id);
            self.answer(id, if handler == Handler::Panics { Err(ErrorKind::Panicked) } else { Ok(id) });
            match handler {
                Handler::Returns => {}
                Handler::Panics if self.restarts_left > 0 => self.restarts_left -= 1,
                Handler::Panics => self.kill(),
            }
        }
    }

    fn stop(&mut self) {
        self.closed = true;
        self.serve_the_line();
    }

    fn kill(&mut self) {
        self.stop();
        while let Some((id, _)) = self.mailbox.pop_front() {
            self.dead_letters += u64::from(!self.answer(id, Err(ErrorKind::Stopped)));
        }
    }

    /// With the mailbox drained, only the calls that wait for room still own what they captured.
    fn live_captures(&self) -> usize {
        self.waiting_for_room.iter().filter(|entry| matches!(entry, Entry::Message(..))).count()
    }
}

type Reservation = Pin<Box<dyn Future<Output = Result<Permit<()>, Error>>>>;

/// The real actor and the model, side by side.
struct Trial<'a> {
    model: Model,
    system: &'a ActorSystem,
    executor: Arc<ManualExecutor>,
    actor: Actor<()>,
    replies: Vec<(Id, Reply<Id>)>,
    reservations: Vec<(Id, Reservation)>,
    handled: Log<Id>,
    captures: DropCounter,
}

impl<'a> Trial<'a> {
    fn new(script: &Script, executor: Arc<ManualExecutor>, system: &'a ActorSystem) -> Self {
        let builder = if script.serial { Actor::builder().executor(executor.clone()) } else { Actor::builder() };
        let builder = script.capacity.into_iter().fold(builder, |builder, capacity| builder.capacity(capacity));
        let actor = match script.restarts {
            Some(restarts) => builder.supervise(at_most(restarts), || Ok(())),
            None => builder.start(()),
        };
        let model = Model {
            capacity: script.capacity.unwrap_or(usize::MAX),
            restarts_left: script.restarts.unwrap_or(0),
            ..Model::default()
        };
        let (replies, reservations, handled, captures) = Default::default();
        Self { model, system, executor, actor, replies, reservations, handled, captures }
    }

    fn message(&self, id: Id, handler: Handler) -> impl FnOnce() -> Id + Send + use<> {
        let (handled, capture) = (self.handled.clone(), self.captures.token());
        move || {
            let _capture = capture;
            handled.push(id);
            if handler == Handler::Panics { fail_on_purpose() } else { id }
        }
    }

    fn take(&mut self, id: Id, step: Step) {
        match step {
            Step::Send(kind, handler) => {
                let message = self.message(id, handler);
                let sent = kind.send(&self.actor, |_| _ = message());
                assert_eq!(sent.map_err(|error| error.kind()), self.model.send(id, handler), "step {id}");
            }
            Step::Call(handler) => {
                let message = self.message(id, handler);
                self.replies.push((id, self.actor.call(|_| message())));
                self.model.call(id, handler);
            }
            Step::CallAsync(handler) => {
                let message = self.message(id, handler);
                let reply = self.actor.call_async(async move |_: &mut ()| {
                    yield_now().await;
                    message()
                });
                self.replies.push((id, reply));
                self.model.call(id, handler);
            }
            Step::DropReply(index) => {
                let Some((call, _)) = remove(&mut self.replies, index) else { return };
                self.model.drop_future(call);
            }
            Step::Reserve => {
                // A reservation joins the line when it is first polled.
                let mut reservation: Reservation = Box::pin(self.actor.reserve());
                if let Poll::Ready(permit) = poll_once(&mut reservation) {
                    reservation = Box::pin(std::future::ready(permit));
                }
                self.reservations.push((id, reservation));
                self.model.join_the_line(Entry::Reservation(id));
            }
            Step::UseReservation(index) => {
                let Some((reserved, mut reservation)) = remove(&mut self.reservations, index) else { return };
                let message = self.message(id, Handler::Returns);
                let sent = poll_once(&mut reservation).map(|permit| permit?.send(|_| _ = message()));
                assert_eq!(sent.map_err(|error| error.kind()), self.model.use_reservation(reserved, id), "step {id}");
            }
            Step::DropReservation(index) => {
                let Some((reserved, _)) = remove(&mut self.reservations, index) else { return };
                self.model.drop_future(reserved);
            }
            Step::Run => {
                assert_eq!(self.actor.mailbox_depth(), self.model.mailbox.len(), "depth at step {id}");
                self.run_and_compare(id);
            }
            Step::Stop => {
                self.actor.stop();
                self.model.stop();
            }
            Step::KillAndRun => {
                self.actor.kill();
                self.model.kill();
                self.run_and_compare(id);
            }
        }
    }

    fn run_and_compare(&mut self, step: Id) {
        self.executor.run_all();
        self.model.run();

        assert_eq!(self.handled.events(), self.model.handled, "handled by step {step}");
        assert_eq!(self.system.stats().dead_letters, self.model.dead_letters, "dead letters by step {step}");
        let live_captures = self.captures.made() - self.captures.dropped();
        assert_eq!(live_captures, self.model.live_captures(), "captures alive at step {step}");
        self.replies.retain_mut(|(id, reply)| {
            let answer = poll_once(reply).map_err(|error| error.kind());
            assert_eq!(answer, self.model.replies[id], "the reply to call {id}, at step {step}");
            answer.is_pending()
        });
    }
}

fn remove<T>(items: &mut Vec<T>, index: Index) -> Option<T> {
    (!items.is_empty()).then(|| items.remove(index.index(items.len())))
}
