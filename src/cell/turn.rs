//! One run of a mailbox.

use std::mem;
use std::time::Duration;

use super::header::State;
use super::reader::{Phase, Released};
use super::{Cell, Keep, Reader};
use crate::mailbox::queue::{Class, Fate};
use crate::mailbox::state::later;
use crate::pool::Worker;
use crate::quota::Budget;
use crate::schedule::ExecutorId;
use crate::{Error, ErrorKind, Job};

/// The three kinds of turn. They differ in what ends one that still has messages, and in what is known beforehand.
trait Turn {
    /// Whether the actor has a serial executor.
    const SERIAL: bool = false;

    /// The executor that this turn is running on.
    fn here(&self, reader: &Reader) -> ExecutorId;

    fn allows_another(&self, reader: &Reader) -> bool;

    /// Tries to raise a limit that has been reached.
    #[inline(always)]
    fn extend(&mut self, _: &Reader) -> bool {
        false
    }

    #[inline(always)]
    fn count_one(&mut self) {}

    #[inline(always)]
    fn release(&self, reader: Reader) -> Released {
        reader.release()
    }

    /// Whether a message with no preference belongs here.
    #[inline(always)]
    fn takes_plain_messages(&self, _: &Reader) -> bool {
        true
    }

    #[inline(always)]
    fn handle_messages(&mut self, reader: &Reader) -> Pause {
        reader.enter(
            #[inline(always)]
            || handle_messages(reader, self),
        )
    }
}

/// A default actor on its system's pool, until its quota is spent or it makes a Tail send.
struct OnPool<'a>(&'a Worker, &'a mut Budget);

impl Turn for OnPool<'_> {
    fn here(&self, _: &Reader) -> ExecutorId {
        self.0.id()
    }

    #[inline(always)]
    fn release(&self, reader: Reader) -> Released {
        if reader.take_flooded() {
            self.0.let_batch_grow();
        }
        reader.release()
    }

    #[inline(always)]
    fn allows_another(&self, _: &Reader) -> bool {
        !self.1.is_spent() && !self.0.holds_tail()
    }

    #[inline(always)]
    fn count_one(&mut self) {
        self.1.spend();
    }

    #[inline(always)]
    fn handle_messages(&mut self, reader: &Reader) -> Pause {
        reader.enter_on(
            Some(self.0),
            #[inline(always)]
            || handle_messages(reader, self),
        )
    }
}

/// A default actor on another task executor, until its quota is spent.
struct Elsewhere(ExecutorId, Budget);

impl Turn for Elsewhere {
    fn here(&self, _: &Reader) -> ExecutorId {
        self.0
    }

    #[inline(always)]
    fn allows_another(&self, _: &Reader) -> bool {
        !self.1.is_spent()
    }

    #[inline(always)]
    fn count_one(&mut self) {
        self.1.spend();
    }

    #[inline(always)]
    fn takes_plain_messages(&self, reader: &Reader) -> bool {
        reader.target().id(reader.system()) == self.0
    }
}

/// Takes a built-in executor's next job, if that is a message to this actor and would be run at once.
pub(crate) type Following<'a> = &'a mut dyn FnMut(&Reader) -> Option<Job>;

/// An actor with a serial executor, up to the last message whose job has run.
struct UpTo<'a> {
    due: u32,
    /// Those jobs join this turn, which saves each two locks. Nobody can tell, as the executor has no hook.
    following: Option<Following<'a>>,
    /// How many have joined since the actor's state was last told.
    joined: u32,
}

impl Turn for UpTo<'_> {
    const SERIAL: bool = true;

    fn here(&self, reader: &Reader) -> ExecutorId {
        reader.target().id(reader.system())
    }

    #[inline(always)]
    fn allows_another(&self, reader: &Reader) -> bool {
        reader.progress() != self.due
    }

    #[inline(always)]
    fn extend(&mut self, reader: &Reader) -> bool {
        while let Some(job) = self.following.as_mut().and_then(|following| following(reader)) {
            let (keep, ticket) = job.into_ticket();
            mem::forget(keep);
            reader.system().finish_job(true);
            (self.due, self.joined) = (later(self.due, ticket), self.joined + 1);
            if self.allows_another(reader) {
                return true;
            }
        }
        false
    }

    #[inline(always)]
    fn handle_messages(&mut self, reader: &Reader) -> Pause {
        let pause = reader.enter(
            #[inline(always)]
            || handle_messages(reader, self),
        );
        if self.joined > 0 {
            let mut state = reader.state.lock();
            state.leave_ticket(self.due);
            state.drop_spare_keeps(mem::take(&mut self.joined));
        }
        pause
    }
}

/// Why the messages stopped.
enum Pause {
    /// The reader's side is empty, or the limit is reached.
    Done,
    /// The rest is for another job, perhaps on another executor.
    Later,
    Suspended,
    Ending,
}

/// Runs a turn on the work-stealing pool. Like the next two, it gives back the job that carries on, if there is one.
#[inline(always)]
pub(crate) fn run_on_pool(reader: Reader, worker: &Worker, budget: &mut Budget) -> Option<Job> {
    drain(reader, OnPool(worker, budget))
}

pub(crate) fn run(reader: Reader, here: ExecutorId) -> Option<Job> {
    if reader.executor().is_some() {
        let due = reader.state.lock().due();
        return drain_up_to(reader, due, None);
    }
    let budget = Budget::new(reader.quota());
    drain(reader, Elsewhere(here, budget))
}

pub(crate) fn run_ticket(actor: &Keep, ticket: u32) -> Option<Job> {
    let (reader, due) = claim_with_ticket(actor, ticket, |_| {})?;
    drain_up_to(reader, due, None)
}

/// Gives up the keep with the claim, which saves a lock. The actor may be freed before this returns.
#[inline]
pub(crate) fn run_ticket_once(actor: Keep, ticket: u32, following: Option<Following<'_>>) -> Option<Job> {
    let (reader, due) = claim_with_ticket(&actor, ticket, |state| state.drop_spare_keeps(1))?;
    mem::forget(actor);
    drain_up_to(reader, due, following)
}

#[inline(always)]
fn claim_with_ticket(actor: &Keep, ticket: u32, if_claimed: impl FnOnce(&mut State)) -> Option<(Reader, u32)> {
    let mut state = actor.state.lock();
    let reader = state.claim_with_ticket(ticket).then(|| Reader::new(actor.alias()))?;
    reader.with_own(|own| state.refill(own));
    if_claimed(&mut state);
    Some((reader, state.due()))
}

fn drain_up_to(reader: Reader, due: u32, following: Option<Following<'_>>) -> Option<Job> {
    drain(reader, UpTo { due, following, joined: 0 })
}

#[inline(always)]
fn drain<T: Turn>(mut reader: Reader, mut turn: T) -> Option<Job> {
    // Only an actor with a serial executor can be local.
    if T::SERIAL && !reader.is_at_home() {
        reader.kill(Some(&reader.misplaced()));
        reader.end();
        return None;
    }
    loop {
        let finished = match turn.handle_messages(&reader) {
            // A default actor with messages in hand needs no lock to know that it has more.
            Pause::Done if !T::SERIAL && reader.front_class().is_some() => {
                return Some(reader.into_turn());
            }
            Pause::Done => match turn.release(reader) {
                Released::Idle => return None,
                Released::More(more) if turn.allows_another(&more) => {
                    reader = more;
                    continue;
                }
                Released::More(more) => return Some(more.into_job()),
                Released::Finished(finished) => finished,
            },
            Pause::Later => return Some(reader.into_job()),
            Pause::Suspended => return reader.suspend(),
            Pause::Ending => reader,
        };
        finished.end();
        return None;
    }
}

#[inline(always)]
fn handle_messages(reader: &Reader, turn: &mut (impl Turn + ?Sized)) -> Pause {
    let system = &**reader.system();
    loop {
        if (reader.needs_attention() || system.is_closed())
            && let Some(pause) = attend(reader, turn.here(reader))
        {
            return pause;
        }
        let next = reader.front_class().filter(|_| turn.allows_another(reader) || turn.extend(reader));
        let Some(mut class) = next else { return Pause::Done };
        if class == Class::Marker {
            if !pass_marker(reader, turn.here(reader)) {
                return Pause::Later;
            }
            class = Class::Message;
        } else if !turn.takes_plain_messages(reader) {
            return Pause::Later;
        }
        reader.open_front(class);
        turn.count_one();
    }
}

/// Removes the marker at the front, if its message belongs `here`.
#[inline(never)]
fn pass_marker(reader: &Reader, here: ExecutorId) -> bool {
    let belongs = next_runs_on(reader, here);
    if belongs {
        reader.open_front(Class::Marker);
    }
    belongs
}

fn next_runs_on(reader: &Reader, executor: ExecutorId) -> bool {
    reader.with_next_target(|target, _| target.id(reader.system()) == executor)
}

/// Sees to whatever needs attention. After `None` the state is ready for messages.
#[inline(never)]
fn attend(reader: &Reader, here: ExecutorId) -> Option<Pause> {
    loop {
        if reader.system().is_closed() {
            reader.kill(None);
        }
        if reader.is_killed() {
            return Some(Pause::Ending);
        }
        match reader.phase() {
            Phase::Ready | Phase::Borrowed => return None,
            Phase::Lent if reader.resume_method().is_pending() => return Some(Pause::Suspended),
            Phase::Lent => {}
            Phase::Broken | Phase::Absent if !next_runs_on(reader, here) => return Some(Pause::Later),
            Phase::Broken => reader.drop_state(),
            Phase::Absent if reader.resume_method().is_pending() => return Some(Pause::Suspended),
            Phase::Absent => match reader.chores().restart_after.get() {
                Some(_) if reader.needs_no_restart() => return Some(Pause::Ending),
                Some(delay) if !delay.is_zero() => {
                    reader.chores().restart_after.set(Some(Duration::ZERO));
                    reader.back_off(delay);
                }
                // A maker that keeps failing must not keep the thread.
                _ if reader.make().is_err() => return Some(Pause::Later),
                _ => {}
            },
        }
    }
}

/// A job of an actor with a serial executor was dropped.
pub(crate) fn abandon_ticket(actor: &Keep) {
    // Taken first, so that the kill summons no job on an executor that is gone.
    let reader = Reader::claim(actor, State::seize);
    kill_for_dropped_job(actor);
    if let Some(reader) = reader {
        reader.end();
    }
}

/// A turn was dropped. A default actor loses only the messages that were to run on that executor.
pub(crate) fn abandon(reader: Reader) {
    if reader.executor().is_none() && !reader.needs_attention() && reader.front_class().is_none() {
        return carry_on(reader);
    }
    let can_go_on = reader.executor().is_none() && matches!(reader.phase(), Phase::Ready | Phase::Lent);
    if !can_go_on || reader.system().is_closed() || reader.is_killed() {
        kill_for_dropped_job(&reader);
        return reader.end();
    }
    let system = reader.system();
    let gone = reader.with_next_target(|target, _| target.to_owned());
    let why = executor_gone(&reader, gone.borrow().label(system));
    reader.abort_method(|| why.clone());
    let mut state = reader.state.lock();
    reader.with_own(|own| own.append(&mut state.inbox));
    drop(state);
    let mut dead = 0;
    while let Some(mut class) = reader.front_class().filter(|_| next_runs_on(&reader, gone.borrow().id(system))) {
        if class == Class::Marker {
            _ = reader.refuse_front(class, &why);
            class = Class::Message;
        }
        dead += u64::from(reader.refuse_front(class, &why) == Fate::DeadLetter);
    }
    reader.report_dead_letters(dead, &why);
    carry_on(reader);
}

fn carry_on(reader: Reader) {
    match reader.release() {
        Released::Idle => {}
        Released::More(reader) => reader.carry_on_in_a_job(),
        Released::Finished(reader) => reader.end(),
    }
}

fn kill_for_dropped_job(actor: &Cell) {
    let system = actor.system();
    let failure = (!system.is_closed()).then(|| executor_gone(actor, actor.target().label(system)));
    actor.kill(failure.as_ref());
}

fn executor_gone(actor: &Cell, executor: &str) -> Error {
    Error::new(ErrorKind::ExecutorGone, format!("the executor {executor:?} dropped a job of {}", actor.label()))
}
