//! How an actor's state is made, fails, restarts and ends.

use std::mem;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::header::State;
use super::reader::Phase;
use super::{Cell, Reader};
use crate::mailbox::queue::Queue;
use crate::schedule::context;
use crate::thread_bound::ThreadId;
use crate::time::Moment;
use crate::unwind::discard;
use crate::{Error, ErrorKind, Exit};

/// Makes an actor's state on its executor, and decides about restarts.
pub(crate) trait Maker: Send {
    /// Ends with `Reader::install`, or an error. Must not unwind.
    fn make(&mut self, actor: &Reader) -> Result<(), Error>;

    /// Counts a failure. Gives the wait before the next `make`, or `None` if the actor must end.
    fn restart_after(&mut self, now: Moment) -> Option<Duration>;
}

impl Cell {
    pub(crate) fn stop(&self) {
        self.shut(State::close);
    }

    /// With no `failure`, the exit is `Killed`.
    pub(crate) fn kill(&self, failure: Option<&Error>) {
        self.shut(|state| {
            // Under the lock, so that a reader which lets go after this sees it.
            self.killed.store(true, Relaxed);
            state.kill(failure)
        });
    }

    /// Applies `close`. If that changed anything, turns the waiters away and gets an owner to notice.
    fn shut(&self, close: impl FnOnce(&mut State) -> bool) {
        let mut state = self.state.lock();
        if !close(&mut state) {
            return;
        }
        let waiters = state.room.as_mut().filter(|room| room.has_waiters()).map(|room| room.take_waiters());
        let duty = self.duty(state.summon());
        drop(state);
        if let Some(waiters) = waiters {
            let why = self.refusal();
            waiters.for_each(|waiter| waiter.turn_away(&why));
        }
        duty.perform();
    }

    fn refuse_all(&self, letters: Queue<Reader>) {
        if !letters.is_empty() {
            let why = self.refusal();
            self.report_dead_letters(letters.refuse_all(&why), &why);
        }
    }

    pub(super) fn report_dead_letters(&self, count: u64, why: &Error) {
        let by_failure = why.kind() != ErrorKind::Stopped || matches!(self.state.lock().exit(), Exit::Failed(_));
        self.system().dead_letters.report(count, why, by_failure);
    }

    /// The error for a send that came too late. An idle actor learns of its system's shutdown here.
    #[cold]
    pub(crate) fn too_late(&self) -> Error {
        if self.system().is_closed() {
            self.kill(None);
        }
        self.refusal()
    }

    #[cold]
    pub(super) fn refusal(&self) -> Error {
        use ErrorKind::{ExecutorGone, ExecutorMisbehaved, InvalidConfig, Stopped};
        let (actor, exit) = (self.label(), self.state.lock().exit());
        match exit {
            Exit::Failed(cause) if matches!(cause.kind(), ExecutorGone | ExecutorMisbehaved | InvalidConfig) => cause,
            Exit::Failed(cause) => Error::new(Stopped, format!("{actor} has stopped, because {cause}")),
            _ if self.system().is_closed() => Error::new(Stopped, format!("the system of {actor} was shut down")),
            Exit::Killed => Error::new(Stopped, format!("{actor} was killed")),
            Exit::Stopped => Error::new(Stopped, format!("{actor} was stopped")),
        }
    }
}

impl Reader {
    /// Settles at once whether the actor restarts or ends, so that whoever is told of `cause` finds it so.
    #[cold]
    pub(super) fn fail(&self, cause: &Error) {
        if self.phase() != Phase::Absent {
            self.set_phase(Phase::Broken);
        }
        let chores = self.chores();
        let mut maker = chores.maker.take();
        chores.restart_after.set(maker.as_mut().and_then(|maker| maker.restart_after(self.system().timers.now())));
        chores.maker.set(maker);
        if chores.restart_after.get().is_some() {
            self.cancel_tasks();
        } else {
            self.kill(Some(cause));
        }
    }

    /// Makes the absent state, or fails the actor.
    pub(super) fn make(&self) -> Result<(), Error> {
        let chores = self.chores();
        if self.local && chores.home.get().is_none() {
            chores.home.set(Some(ThreadId::current()));
        }
        if chores.restart_after.take().is_some() {
            self.state.lock().backs_off = false;
        }
        let mut maker = chores.maker.take().expect("an actor with no state has a maker");
        let made = maker.make(self);
        chores.maker.set(Some(maker));
        made.inspect_err(|cause| self.fail(cause))
    }

    /// A restart with no back-off does not wait for its job, or a neighbour's `assume_isolated` would fail meanwhile.
    pub(super) fn restart_if_due(&self) -> Result<(), Error> {
        let due = self.chores_if_any().is_some_and(|chores| chores.restart_after.get() == Some(Duration::ZERO));
        if !due || !self.is_at_home() || self.is_closed() {
            return Ok(());
        }
        context::current().apart_from_task(self.system(), || {
            self.enter(|| {
                self.drop_state();
                self.make()
            })
        })
    }

    /// Whether the actor is leaving and has nothing to handle, so that a restart would be for nothing.
    pub(super) fn needs_no_restart(&self) -> bool {
        let mut state = self.state.lock();
        let done = state.is_leaving() && state.inbox.is_empty() && self.with_own(|own| own.is_empty());
        if done {
            state.close();
        }
        state.backs_off = true;
        done
    }

    fn cancel_tasks(&self) {
        if let Some(extras) = self.extras_if_any() {
            extras.cancel_tasks();
        }
    }

    /// Refuses what is left, drops the state and tells the watchers. The actor must be closed.
    pub(super) fn end(self) {
        context::current().apart(self.system(), || {
            self.cancel_tasks();
            // Otherwise the mailbox is empty.
            if self.is_killed() {
                self.abort_method(|| self.refusal());
                self.refuse_all(self.with_own(mem::take));
                let inbox = mem::take(&mut self.state.lock().inbox);
                self.refuse_all(inbox);
            }
            self.drop_state();
            discard(self.chores_if_any().and_then(|chores| chores.maker.take()));
        });
        let mut state = self.state.lock();
        let watched = self.extras_if_any().map(|extras| (extras.clone(), state.exit(), self.executor().cloned()));
        let duty = self.duty(state.finish());
        drop(state);
        if let Some((extras, exit, executor)) = watched {
            // A waker may free the actor, but the executor must outlive the user code in its job.
            extras.tell_watchers(exit);
            discard(executor);
        }
        duty.perform();
    }
}
