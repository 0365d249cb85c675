//! Places in a bounded mailbox: reserving them, and passing them on to those who wait.

use std::task::{Poll, Waker, ready};

use super::{Cell, Handle, Queued, Reader};
use crate::mailbox::Recycled;
use crate::mailbox::reply::{self, Receiver};
use crate::mailbox::room::{Position, Waiter};
use crate::mailbox::state::Next;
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
        self.queued.mark_served();
        Poll::Ready(place)
    }
}

impl Handle {
    #[inline]
    pub(crate) fn reserve(&self, wait: bool) -> Reservation {
        let mut state = self.state.lock();
        if state.is_closed() || self.system().is_closed() {
            drop(state);
            return Reservation::Settled(Err(self.too_late()));
        }
        if let Some(room) = &mut state.room
            && !room.try_take(&self.freed)
        {
            if !wait {
                return Reservation::Settled(Err(room.full.clone()));
            }
            let (replier, receiver) = reply::channel();
            let position = room.join(Waiter::Reserve(replier));
            drop(state);
            let (queued, patience) = (self.wait_in_line(position), Patience::unless_inside(self.system()));
            return Reservation::Waiting(Recycled::new(Waiting { queued, place: receiver, patience }));
        }
        Reservation::Settled(Ok(Place(Some(Handle::counted(self, &mut state)))))
    }

    pub(super) fn wait_in_line(&self, position: Position) -> Queued {
        self.admit_waiters();
        Queued { actor: self.extras().clone(), position: Some(position) }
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
    /// Whoever waits has a future to be told through, or has withdrawn, so this makes no dead letter.
    pub(super) fn turn_away(self, why: &Error) {
        match self {
            Self::Call(call, _) => _ = call.refuse_all(why),
            Self::Reserve(replier) => _ = replier.fail(why),
        }
    }
}

impl Queued {
    /// It has left the line, so there is nothing to withdraw.
    pub(crate) fn mark_served(&mut self) {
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
