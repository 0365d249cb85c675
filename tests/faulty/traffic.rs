//! Bursts of messages that watch for a second entrant, a broken order and a `!Send` value on a foreign thread.

use std::marker::PhantomData;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::thread::{self, ThreadId};

use onstage::{Actor, Error, ErrorKind, Isolated, JoinHandle, Reply, block_on, yield_now};

use crate::support::{DropCounter, Exclusion, Log, Token};

const BURST: usize = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Traffic {
    /// Every kind of send, calls, and tries at `assume_isolated`.
    Messages,
    AsyncCalls,
    IsolatedTasks,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sender {
    FirstThread,
    SecondThread,
    /// Code that is itself a job of the faulty executor.
    Insider,
}

type Answer = Pin<Box<dyn Future<Output = Result<usize, Error>> + Send>>;

/// The library contains a handler's panics, so handlers write down what they see and the test asserts later.
#[derive(Default)]
pub struct Record {
    pub errors: Log<(Sender, Error)>,
    pub captures: DropCounter,
    pub states: DropCounter,
    violations: Log<String>,
    exclusion: Exclusion,
    outstanding: Log<(Sender, usize, Answer)>,
    sends_accepted: AtomicU64,
    sends_handled: AtomicU64,
}

impl Record {
    pub fn await_answers(&self) {
        for (sender, number, answer) in self.outstanding.take() {
            match block_on(answer) {
                Ok(reply) => assert_eq!(reply, number, "a reply went to the wrong call"),
                Err(error) => self.errors.push((sender, error)),
            }
        }
    }

    /// Every `Reply` was held to the end, so only sends can be dead letters.
    pub fn audit(&self, dead_letters: u64) {
        assert_eq!(self.violations.take(), [""; 0]);
        self.exclusion.assert_kept();
        let (accepted, handled) = (self.sends_accepted.load(SeqCst), self.sends_handled.load(SeqCst));
        assert_eq!(accepted, handled + dead_letters, "{handled} sends handled, {dead_letters} dead letters");
    }
}

/// Picks between the ordinary and the `_local` forms.
pub trait Mobility: Sized + 'static {
    const THREAD_BOUND: bool;
    fn call_async(actor: &Actor<State<Self>>, message: Message) -> Reply<usize>;
    fn spawn(actor: &Actor<State<Self>>, message: Message) -> JoinHandle<usize>;
}

pub struct Mobile;
pub struct Homebound(PhantomData<Rc<()>>);

impl Mobility for Mobile {
    const THREAD_BOUND: bool = false;

    fn call_async(actor: &Actor<State<Self>>, message: Message) -> Reply<usize> {
        actor.call_async(async move |state: &mut State<Self>| message.handle_slowly(state).await)
    }

    fn spawn(actor: &Actor<State<Self>>, message: Message) -> JoinHandle<usize> {
        actor.spawn(|isolated| message.visit_twice(isolated))
    }
}

impl Mobility for Homebound {
    const THREAD_BOUND: bool = true;

    fn call_async(actor: &Actor<State<Self>>, message: Message) -> Reply<usize> {
        actor.call_async_local(async move |state| message.handle_slowly(state).await)
    }

    fn spawn(actor: &Actor<State<Self>>, message: Message) -> JoinHandle<usize> {
        actor.spawn_local(|isolated| message.visit_twice(isolated))
    }
}

/// Part of every state and every suspended future. If it is `!Send`, it notices being used or dropped abroad.
struct Resident<M: Mobility> {
    home: ThreadId,
    violations: Log<String>,
    mobility: PhantomData<M>,
}

impl<M: Mobility> Resident<M> {
    fn new(record: &Record) -> Self {
        Self { home: thread::current().id(), violations: record.violations.clone(), mobility: PhantomData }
    }

    fn touch(&self, verb: &str) {
        if M::THREAD_BOUND && thread::current().id() != self.home {
            self.violations.push(format!("a !Send value was {verb} on another thread"));
        }
    }
}

impl<M: Mobility> Drop for Resident<M> {
    fn drop(&mut self) {
        self.touch("dropped");
    }
}

pub struct State<M: Mobility> {
    resident: Resident<M>,
    exclusion: Exclusion,
    latest_from: [Option<usize>; 3],
    in_async_call: bool,
    _counted: Token,
}

impl<M: Mobility> State<M> {
    pub fn new(record: &Record) -> Self {
        Self {
            resident: Resident::new(record),
            exclusion: record.exclusion.clone(),
            latest_from: [None; 3],
            in_async_call: false,
            _counted: record.states.token(),
        }
    }

    fn enter(&mut self) {
        self.exclusion.inside(|| self.resident.touch("used"));
        if self.in_async_call {
            self.resident.violations.push("the state was entered during an async call".into());
        }
    }
}

pub struct Message {
    sender: Sender,
    number: usize,
    record: Arc<Record>,
    _counted: Token,
}

impl Message {
    fn handle<M: Mobility>(self, state: &mut State<M>) -> usize {
        state.enter();
        if state.latest_from[self.sender as usize].replace(self.number) >= Some(self.number) {
            self.record.violations.push(format!("message {} from {:?} was overtaken", self.number, self.sender));
        }
        self.number
    }

    async fn handle_slowly<M: Mobility>(self, state: &mut State<M>) -> usize {
        let resident = Resident::<M>::new(&self.record);
        // The message goes before the first await, as the future itself may have to be leaked.
        let number = self.handle(state);
        let flag = LowerOnDrop(&mut state.in_async_call);
        *flag.0 = true;
        yield_now().await;
        resident.touch("polled");
        number
    }

    async fn visit_twice<M: Mobility>(self, isolated: Isolated<State<M>>) -> usize {
        let (resident, number) = (Resident::<M>::new(&self.record), self.number);
        drop(self);
        isolated.with(State::enter);
        yield_now().await;
        resident.touch("polled");
        isolated.with(State::enter);
        number
    }
}

/// A default actor outlives an async call that loses its executor.
struct LowerOnDrop<'a>(&'a mut bool);

impl Drop for LowerOnDrop<'_> {
    fn drop(&mut self) {
        *self.0 = false;
    }
}

/// Never waits, so it can run anywhere, a handler included.
pub fn burst<M: Mobility>(actor: &Actor<State<M>>, traffic: Traffic, sender: Sender, record: &Arc<Record>) {
    for number in 0..BURST {
        let message = Message { sender, number, record: record.clone(), _counted: record.captures.token() };
        let expect = |answer: Answer| record.outstanding.push((sender, number, answer));
        match (traffic, number % 4) {
            (Traffic::Messages, 0) => expect(Box::pin(actor.call(|state| message.handle(state)))),
            (Traffic::Messages, 1) => try_direct_access(actor, sender, record),
            (Traffic::AsyncCalls, 0 | 1) => expect(Box::pin(M::call_async(actor, message))),
            (Traffic::IsolatedTasks, 0 | 1) => expect(Box::pin(M::spawn(actor, message))),
            _ => send(actor, message, record),
        }
    }
}

fn send<M: Mobility>(actor: &Actor<State<M>>, message: Message, record: &Record) {
    let (sender, number) = (message.sender, message.number);
    let handler = |state: &mut State<M>| {
        message.record.sends_handled.fetch_add(1, SeqCst);
        message.handle(state);
    };
    let sent = match number % 3 {
        0 => actor.send(handler),
        1 => actor.send_lazy(handler),
        _ => actor.send_tail(handler),
    };
    match sent {
        Ok(()) => _ = record.sends_accepted.fetch_add(1, SeqCst),
        Err(error) => record.errors.push((sender, error)),
    }
}

/// Being turned away is always a right result. What matters is that getting in is safe.
fn try_direct_access<M: Mobility>(actor: &Actor<State<M>>, sender: Sender, record: &Record) {
    let Err(error) = actor.assume_isolated(State::enter) else { return };
    match error.kind() {
        ErrorKind::NotIsolated | ErrorKind::Stopped => {}
        ErrorKind::ExecutorMisbehaved if M::THREAD_BOUND => {}
        _ => record.errors.push((sender, error)),
    }
}
