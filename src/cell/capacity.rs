//! Places in a bounded mailbox: reserving them, and passing them on to those who wait.

use std::sync::Arc;
use std::task::{Poll, Waker, ready};

use super::header::State;
use super::{Admission, Cell, Extras, Handle, Reader};
use crate::mailbox::Recycled;
use crate::mailbox::reply::{self, Receiver};
use crate::mailbox::room::{Position, Waiter};
use crate::mailbox::state::Next;
use crate::sync::LockGuard;
use crate::system::Patience;
use crate::{Error, ErrorKind};

/// Room for one message. Dropping it passes the room on.
pub(crate) struct Place(Option<Handle>);

impl Place {
    pub(crate) fn actor(&self) -> &Handle {
        self.0.as_ref().expect("only `into_handle` takes the handle")
    }

    /// The caller must post one message into the place.
    #[inline]
    pub(crate) fn into_handle(mut self) -> Handle {
        self.0.take().expect("only `into_handle` takes the handle")
    }
}

impl Drop for Place {
    #[inline]
    fn drop(&mut self) {
        if let Some(actor) = self.0.take_if(|actor| actor.bounded) {
            actor.give_back();
        }
    }
}

pub(crate) enum Reservation {
    Settled(Result<Place, Error>),
    Waiting(Recycled<Waiting>),
}

pub(crate) struct Waiting {
    /// Dropped first, so that no place is given to a receiver that is gone.
    queued: Queued,
    place: Receiver<Place>,
    patience: Option<Patience>,
}

impl Waiting {
    pub(crate) fn poll(&mut self, waker: &Waker) -> Poll<Result<Place, Error>> {
        let place = ready!(Patience::poll(&mut self.patience, &mut self.place, waker));
        if place.is_ok() {
            self.queued.mark_served();
        }
        Poll::Ready(place)
    }
}

impl Handle {
    #[inline]
    pub(crate) fn reserve(&self, admission: Admission) -> Reservation {
        let mut state = self.state.lock_politely();
        if self.has_room(&mut state, admission) {
            return Reservation::Settled(Ok(Place(Some(Handle::counted(self, &mut state)))));
        }
        self.reserve_later(state, admission)
    }

    #[cold]
    fn reserve_later(&self, state: LockGuard<'_, State>, admission: Admission) -> Reservation {
        let (replier, place) = reply::channel();
        match self.line_up(state, admission, Waiter::Reserve(replier)) {
            Ok(position) => {
                let (queued, patience) = (Queued::new(self, position), Patience::unless_cancellable(self.system()));
                Reservation::Waiting(Recycled::new(Waiting { queued, place, patience }))
            }
            Err(why) => Reservation::Settled(Err(why)),
        }
    }

    fn give_back(&self) {
        if let Some(room) = &mut self.state.lock().room {
            room.give_back();
        }
        self.admit_waiters();
    }
}

impl Cell {
    /// Gives the free places to those who wait, in order.
    #[cold]
    pub(super) fn admit_waiters(&self) {
        loop {
            let mut state = self.state.lock();
            let Some(room) = &mut state.room else { return };
            let Some((waiter, may_admit_more)) = room.admit(&self.freed) else { return };
            match waiter {
                Waiter::Call(mut call, priority) => {
                    state.inbox.append(&mut call);
                    let next = state.accept();
                    if next == Next::Turn {
                        Reader::new(self.alias()).with_own(|own| own.append(&mut state.inbox));
                    }
                    drop(state);
                    self.duty(next).perform_at(priority);
                }
                Waiter::Reserve(replier) => {
                    let place = Place(Some(Handle::counted(self, &mut state)));
                    drop(state);
                    _ = replier.answer(Ok(place));
                }
            }
            if !may_admit_more {
                return;
            }
        }
    }
}

impl Waiter<Reader, Place> {
    /// The sender gets the error, or has withdrawn, so this makes no dead letter.
    pub(super) fn turn_away(self, why: &Error) {
        match self {
            Self::Call(call, _) => _ = call.refuse_all(why),
            Self::Reserve(replier) => _ = replier.fail(why),
        }
    }
}

/// A call or a `reserve` that is in line for room. Dropping this withdraws it, if it still is.
pub(crate) struct Queued {
    actor: Arc<Extras>,
    position: Option<Position>,
}

impl Queued {
    pub(crate) fn new(actor: &Cell, position: Position) -> Self {
        Self { actor: actor.extras().clone(), position: Some(position) }
    }

    /// It has left the line, so there is nothing to withdraw.
    fn mark_served(&mut self) {
        self.position = None;
    }
}

impl Drop for Queued {
    fn drop(&mut self) {
        let Some((position, actor)) = self.position.and_then(|at| Some((at, self.actor.revive()?))) else { return };
        let waiter = actor.state.lock().room.as_mut().and_then(|room| room.withdraw(position));
        if let Some(waiter) = waiter {
            waiter.turn_away(&Error::new(ErrorKind::Cancelled, "withdrawn while it waited for room"));
        }
    }
}
