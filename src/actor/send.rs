//! Messages that get no answer.

use crate::cell::{Admission, Held, Message, Posted};
use crate::mailbox::queue::{Fate, is_bulky};
use crate::schedule::{Kind, context};
use crate::unwind::discard;
use crate::{Actor, Error};

pub(super) struct Tell<F>(pub(super) F);

impl<T, F: FnOnce(&mut T) + Send + 'static> Message<T> for Tell<F> {
    #[inline(always)]
    fn handle(self, actor: Held<'_, T>) {
        _ = actor.borrow(self.0);
    }

    fn refuse(self, _: &Error) -> Fate {
        discard(self);
        Fate::DeadLetter
    }
}

impl<T: 'static> Actor<T> {
    /// Puts a message in the mailbox. If the actor was idle, it is queued where any worker can take it, so the message
    /// runs even if the sender then blocks.
    ///
    /// # Errors
    /// `Stopped` if the actor takes no more messages (`ExecutorGone` if that is why), or `Full`. The closure is dropped.
    #[inline]
    pub fn send(&self, f: impl FnOnce(&mut T) + Send + 'static) -> Result<(), Error> {
        self.tell(f, Kind::Common)
    }

    /// Like [`send`](Self::send), but an idle actor waits for the sender's turn to end, and then runs on the same worker
    /// if nothing else is waiting. No other worker is woken.
    ///
    /// Use it when the sender is nearly done. Until then **no other worker can take the actor**, so never block on it.
    /// Anywhere but in a job of the pool, this is `send`.
    #[inline]
    pub fn send_lazy(&self, f: impl FnOnce(&mut T) + Send + 'static) -> Result<(), Error> {
        self.tell(f, Kind::Lazy)
    }

    /// Like [`send`](Self::send), but the sender's turn ends when its handler returns, and an idle actor runs next on
    /// the same worker, ahead of queued work and on what is left of the sender's quota.
    ///
    /// Use it as a handler's last act, to pass a request along. Until then **no other worker can take the actor**, so
    /// never block on it. Anywhere but in a job of the pool, this is `send`.
    #[inline]
    pub fn send_tail(&self, f: impl FnOnce(&mut T) + Send + 'static) -> Result<(), Error> {
        self.tell(f, Kind::Tail)
    }

    #[inline(always)]
    fn tell<F: FnOnce(&mut T) + Send + 'static>(&self, f: F, kind: Kind) -> Result<(), Error> {
        if const { is_bulky::<F>() } {
            self.post(Tell(Box::new(f)), kind, Admission::Try).map(drop)
        } else {
            self.post(Tell(f), kind, Admission::Try).map(drop)
        }
    }

    /// Posts a message from the running task, which decides where it prefers to run.
    #[inline(always)]
    pub(super) fn post(&self, message: impl Message<T>, kind: Kind, admission: Admission) -> Result<Posted, Error> {
        context::current().route.with(
            #[inline(always)]
            |route| self.0.post(message, route, kind, admission),
        )
    }
}
