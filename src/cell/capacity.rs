//! Places in a bounded mailbox: reserving them, and passing them on to those who wait.

use std::sync::Arc;
use std::task::{Poll, Waker, ready};

use super::header::State;
use super::{Admission, Cell, Extras, Handle, Reader, Strong};
use crate::mailbox::Recycled;
use crate::mailbox::reply::{self, Receiver};
use crate::mailbox::room::{Position, Waiter};
use crate::mailbox::state::Next;
use crate::sync::LockGuard;
use crate::system::Patience;
use crate::{Error, ErrorKind};

/// Room for one message. Dropping it passes the room on.
pub(crate) struct Place<T>(Option<Strong<T>>);

impl<T> Place<T> {
    pub(crate) fn actor(&self) -> &Handle {
        self.0.as_ref().expect("only `into_actor` takes the handle")
    }

    /// The caller must post one message into the place.
    #[inline]
    pub(crate) fn into_actor(mut self) -> Strong<T> {
        self.0.take().expect("only `into_actor` takes the handle")
    }
}

impl<T> Drop for Place<T> {
    #[inline]
    fn drop(&mut self) {
        if let Some(actor) = self.0.take() {
            actor.give_up_place(None);
        }
    }
}

/// A place, or the wait for one. It is two plain words, because an enum would be copied through memory.
pub(crate) struct Reservation<T> {
    /// Taken when the outcome is.
    actor: Option<Strong<T>>,
    waiting: Option<Recycled<Waiting>>,
}

struct Waiting {
    /// `None` if it was turned away at once.
    position: Option<Position>,
    admitted: Receiver<()>,
    patience: Option<Patience>,
}

impl<T> Reservation<T> {
    #[inline(always)]
    pub(crate) fn poll(&mut self, waker: &Waker) -> Poll<Result<Place<T>, Error>> {
        if let Some(waiting) = &mut self.waiting {
            if let Err(why) = ready!(waiting.poll(waker)) {
                *self = Self { actor: None, waiting: None };
                return Poll::Ready(Err(why));
            }
            self.waiting = None;
        }
        Poll::Ready(Ok(Place(Some(self.actor.take().expect("`reserve` was polled after it completed")))))
    }
}

impl Waiting {
    #[inline(never)]
    fn poll(&mut self, waker: &Waker) -> Poll<Result<(), Error>> {
        Patience::poll(&mut self.patience, &mut self.admitted, waker)
    }
}

impl<T> Drop for Reservation<T> {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(actor) = self.actor.take() {
            actor.give_up_place(self.waiting.as_ref().and_then(|waiting| waiting.position));
        }
    }
}

impl<T> Strong<T> {
    #[inline(always)]
    pub(crate) fn reserve(&self) -> Reservation<T> {
        let mut state = self.state.lock_politely();
        let actor = Some(self.counted(&mut state));
        let waiting = (!self.has_room(&mut state, Admission::Wait)).then(|| self.wait_for_place(state));
        Reservation { actor, waiting }
    }

    #[inline]
    pub(crate) fn try_reserve(&self) -> Result<Place<T>, Error> {
        let mut state = self.state.lock_politely();
        if self.has_room(&mut state, Admission::Try) {
            return Ok(Place(Some(self.counted(&mut state))));
        }
        Err(self.why_no_room(state))
    }
}

impl Handle {
    #[cold]
    fn wait_for_place(&self, state: LockGuard<'_, State>) -> Recycled<Waiting> {
        let (replier, admitted) = reply::channel();
        let position = self.line_up(state, Waiter::Reserve(replier)).ok();
        Recycled::new(|| Waiting { position, admitted, patience: Patience::unless_cancellable(self.system()) })
    }

    /// For one who found no room. If the actor is closed, `waiter` is turned away.
    pub(super) fn line_up(&self, mut state: LockGuard<'_, State>, waiter: Waiter<Reader>) -> Result<Position, Error> {
        let is_open = self.is_open(&state);
        let Some(room) = state.room.as_mut().filter(|_| is_open) else {
            return Err(self.turn_away(state, waiter));
        };
        let (position, has_place) = room.join(waiter, &self.freed);
        drop(state);
        if has_place {
            self.admit_waiters();
        }
        Ok(position)
    }

    /// Tells `waiter` why there is no room, and gives that back.
    pub(super) fn turn_away(&self, state: LockGuard<'_, State>, waiter: Waiter<Reader>) -> Error {
        let why = self.why_no_room(state);
        waiter.turn_away(&why);
        why
    }

    #[cold]
    fn why_no_room(&self, state: LockGuard<'_, State>) -> Error {
        let full = state.room.as_ref().filter(|_| self.is_open(&state)).map(|room| room.full.clone());
        drop(state);
        full.unwrap_or_else(|| self.too_late())
    }

    /// Leaves the line, or else passes on the place. One who was turned away had none, but then none is given again.
    #[inline(never)]
    fn give_up_place(&self, in_line_at: Option<Position>) {
        if !self.bounded || in_line_at.is_some_and(|position| self.withdraw(position)) {
            return;
        }
        let mut state = self.state.lock();
        let is_closed = state.is_closed();
        let Some(room) = state.room.as_mut().filter(|_| !is_closed) else { return };
        room.give_back();
        drop(state);
        self.admit_waiters();
    }

    /// Says whether the waiter was still in line.
    fn withdraw(&self, position: Position) -> bool {
        let waiter = self.state.lock().room.as_mut().and_then(|room| room.withdraw(position));
        let why = || Error::new(ErrorKind::Cancelled, "withdrawn while it waited for room");
        waiter.map(|waiter| waiter.turn_away(&why())).is_some()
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
                    drop(state);
                    _ = replier.answer(Ok(()));
                }
            }
            if !may_admit_more {
                return;
            }
        }
    }
}

impl Waiter<Reader> {
    /// The sender gets the error, or has withdrawn, so this makes no dead letter.
    pub(super) fn turn_away(self, why: &Error) {
        match self {
            Self::Call(call, _) => _ = call.refuse_all(why),
            Self::Reserve(replier) => _ = replier.fail(why),
        }
    }
}

/// A call that is in line for room. Dropping this withdraws it, if it still is.
pub(crate) struct Queued {
    actor: Arc<Extras>,
    position: Position,
}

impl Queued {
    pub(crate) fn new(actor: &Cell, position: Position) -> Self {
        Self { actor: actor.extras().clone(), position }
    }
}

impl Drop for Queued {
    fn drop(&mut self) {
        if let Some(actor) = self.actor.revive() {
            actor.withdraw(self.position);
        }
    }
}
