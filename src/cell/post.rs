//! The one way into a mailbox, under every send, call and isolated wake.

use std::sync::Arc;

use super::header::State;
use super::{Handle, Keep, Reader};
use crate::mailbox::queue::{Letter, Queue};
use crate::mailbox::room::{Position, Waiter};
use crate::mailbox::state::Next;
use crate::schedule::{Kind, Route, Unit, dispatch, resolve};
use crate::sync::LockGuard;
use crate::thread_bound::ThreadId;
use crate::{Error, Job, Priority};

/// What a letter does about a bounded mailbox.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Admission {
    /// Fails if there is no room.
    Try,
    /// Waits in line for room.
    Wait,
    /// Has a place already, or needs none.
    Granted,
    /// The same, and the post drops the sender's handle, which saves a lock. Only `Strong::post_with_place` says this.
    GrantedAndDone,
}

/// What became of a letter that was not refused.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Posted {
    /// It made a job.
    Scheduled,
    /// The actor was busy.
    Appended,
    InLine(Position),
}

impl Handle {
    /// A letter that is not accepted is refused before this returns.
    #[inline(always)]
    pub(crate) fn post<L: Letter<Reader>>(
        &self,
        letter: L,
        route: Option<&Arc<Route>>,
        kind: Kind,
        admission: Admission,
    ) -> Result<Posted, Error> {
        let mut state = self.state.lock_politely();
        if !self.has_room(&mut state, admission) {
            // In a queue of its own, so that the rest is neither generic nor a reason to keep the letter in memory.
            let mut alone = Queue::default();
            self.write(&mut alone, letter, route);
            return self.refuse_or_line_up(state, alone, Route::priority(route), admission);
        }
        let next = state.accept();
        if next == Next::Turn {
            // Nobody else can reach the reader's side now, so it is written outside the lock.
            drop(state);
            let reader = Reader::new(self.alias());
            reader.with_own(
                #[inline(always)]
                |own| self.write(own, letter, route),
            );
            let _hold = self.hold_of(admission);
            // Only a default actor is claimed by a sender.
            dispatch(self.system(), resolve(None, route), Job::new(Unit::Turn(reader), Route::priority(route)), kind);
            return Ok(Posted::Scheduled);
        }
        state.last_sender = ThreadId::current().short();
        self.write(&mut state.inbox, letter, route);
        let Next::Ticket(ticket) = next else {
            if admission == Admission::GrantedAndDone {
                state.drop_handle_while_owned();
            }
            return Ok(Posted::Appended);
        };
        drop(state);
        let _hold = self.hold_of(admission);
        self.dispatch_ticket(ticket, route);
        Ok(Posted::Scheduled)
    }

    #[inline(never)]
    fn dispatch_ticket(&self, ticket: u32, route: Option<&Arc<Route>>) {
        let job = Job::new(Unit::Ticket(Keep(self.alias()), ticket), Route::priority(route));
        dispatch(self.system(), resolve(self.executor(), route), job, Kind::Common);
    }

    /// Takes a place, if the actor is open and one is needed.
    #[inline(always)]
    pub(super) fn has_room(&self, state: &mut State, admission: Admission) -> bool {
        let needs_place = matches!(admission, Admission::Try | Admission::Wait);
        self.is_open(state) && (!needs_place || state.room.as_mut().is_none_or(|room| room.try_take(&self.freed)))
    }

    #[inline(always)]
    pub(super) fn is_open(&self, state: &State) -> bool {
        !state.is_closed() && !self.system().is_closed()
    }

    /// The sender's handle, where it could not be dropped under the lock that the post takes anyway.
    #[inline(always)]
    fn hold_of(&self, admission: Admission) -> Option<Handle> {
        (admission == Admission::GrantedAndDone).then(|| Handle(self.alias()))
    }

    #[inline(always)]
    fn write<L: Letter<Reader>>(&self, queue: &mut Queue<Reader>, letter: L, route: Option<&Arc<Route>>) {
        if let Some(route) = route
            && self.executor().is_none()
        {
            queue.push_route(route);
        }
        queue.push(letter);
    }

    #[cold]
    fn refuse_or_line_up(
        &self,
        state: LockGuard<'_, State>,
        letter: Queue<Reader>,
        priority: Priority,
        admission: Admission,
    ) -> Result<Posted, Error> {
        let _hold = self.hold_of(admission);
        let waiter = Waiter::Call(letter, priority);
        if admission == Admission::Wait {
            return self.line_up(state, waiter).map(Posted::InLine);
        }
        Err(self.turn_away(state, waiter))
    }
}
