//! The one way into a mailbox, under every send, call and isolated wake.

use std::sync::Arc;

use super::header::State;
use super::{Extras, Handle, Keep, Reader};
use crate::mailbox::queue::{Letter, Queue};
use crate::mailbox::room::{Position, Waiter};
use crate::mailbox::state::Next;
use crate::schedule::{Kind, Route, Unit, dispatch, resolve};
use crate::sync::LockGuard;
use crate::thread_bound::ThreadId;
use crate::{Error, Job};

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

/// A call or a `reserve` that is in line for room. Dropping this withdraws it, if it still is.
pub(crate) struct Queued {
    pub(super) actor: Arc<Extras>,
    pub(super) position: Option<Position>,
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
    ) -> Result<Option<Queued>, Error> {
        let mut state = self.state.lock();
        if state.is_closed() || self.system().is_closed() {
            drop(state);
            let _hold = self.hold_of(admission);
            return Err(refuse(letter, self.too_late()));
        }
        if let Some(room) = &mut state.room
            && matches!(admission, Admission::Try | Admission::Wait)
            && !room.try_take(&self.freed)
        {
            return self.post_to_full(state, letter, route, admission);
        }
        let unit = match state.accept() {
            Next::Turn => {
                // Nobody else can reach the reader's side now, so it is written outside the lock.
                drop(state);
                let reader = Reader::new(self.alias());
                reader.with_own(|own| self.write(own, letter, route));
                Unit::Turn(reader)
            }
            next => {
                state.last_sender = ThreadId::current().short();
                self.write(&mut state.inbox, letter, route);
                let Next::Ticket(ticket) = next else {
                    if admission == Admission::GrantedAndDone {
                        state.drop_handle_while_owned();
                    }
                    return Ok(None);
                };
                drop(state);
                Unit::Ticket(Keep(self.alias()), ticket)
            }
        };
        let _hold = self.hold_of(admission);
        self.schedule(Job::new(unit, Route::priority(route)), route, kind);
        Ok(None)
    }

    /// The sender's handle, where it could not be dropped under the lock that the post takes anyway.
    #[inline(always)]
    fn hold_of(&self, admission: Admission) -> Option<Handle> {
        (admission == Admission::GrantedAndDone).then(|| Handle(self.alias()))
    }

    #[inline(always)]
    fn schedule(&self, job: Job, route: Option<&Arc<Route>>, kind: Kind) {
        dispatch(self.system(), resolve(self.executor(), route), job, kind);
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
    fn post_to_full<L: Letter<Reader>>(
        &self,
        mut state: LockGuard<'_, State>,
        letter: L,
        route: Option<&Arc<Route>>,
        admission: Admission,
    ) -> Result<Option<Queued>, Error> {
        let room = state.room.as_mut().expect("only a bounded mailbox is full");
        if admission == Admission::Try {
            let full = room.full.clone();
            drop(state);
            return Err(refuse(letter, full));
        }
        let mut call = Queue::default();
        self.write(&mut call, letter, route);
        let position = room.join(Waiter::Call(call, Route::priority(route)));
        drop(state);
        Ok(Some(self.wait_in_line(position)))
    }
}

#[cold]
fn refuse(letter: impl Letter<Reader>, why: Error) -> Error {
    // The sender gets the error, so this is no dead letter.
    _ = letter.refuse(&why);
    why
}
