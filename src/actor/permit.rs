//! Waiting for room in a bounded mailbox.

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::pin::Pin;
use std::task::{Context, Poll};

use super::Actor;
use super::send::Tell;
use crate::cell::{Admission, Place, Reservation, Strong};
use crate::mailbox::queue::is_bulky;
use crate::schedule::Kind;
use crate::{Error, Reply};

impl<T: 'static> Actor<T> {
    /// Takes room for one message now, or joins the line for it now: first come, first served.
    ///
    /// Dropping the future leaves the line, or passes the room on. It keeps the actor going, and fails with `Stopped`
    /// if that stops first. An unbounded mailbox always has room.
    #[inline]
    pub fn reserve(&self) -> impl Future<Output = Result<Permit<T>, Error>> + Send + use<T> {
        Reserve(self.0.reserve())
    }

    /// Takes room for one message, or fails with `Full` or `Stopped`.
    #[inline]
    pub fn try_reserve(&self) -> Result<Permit<T>, Error> {
        self.0.try_reserve().map(Permit)
    }
}

struct Reserve<T>(Reservation<T>);

impl<T> Future for Reserve<T> {
    type Output = Result<Permit<T>, Error>;

    #[inline(always)]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        self.0.poll(cx.waker()).map_ok(Permit)
    }
}

impl<T> UnwindSafe for Reserve<T> {}
impl<T> RefUnwindSafe for Reserve<T> {}

/// Room for one message. It keeps the actor going, and dropping it passes the room on.
pub struct Permit<T>(Place<T>);

impl<T: 'static> Permit<T> {
    /// [`Actor::send`], which cannot be `Full`.
    #[inline]
    pub fn send(self, f: impl FnOnce(&mut T) + Send + 'static) -> Result<(), Error> {
        self.tell(f, Kind::Common)
    }

    /// [`Actor::send_lazy`], which cannot be `Full`.
    #[inline]
    pub fn send_lazy(self, f: impl FnOnce(&mut T) + Send + 'static) -> Result<(), Error> {
        self.tell(f, Kind::Lazy)
    }

    /// [`Actor::send_tail`], which cannot be `Full`.
    #[inline]
    pub fn send_tail(self, f: impl FnOnce(&mut T) + Send + 'static) -> Result<(), Error> {
        self.tell(f, Kind::Tail)
    }

    #[inline]
    fn tell<F: FnOnce(&mut T) + Send + 'static>(self, f: F, kind: Kind) -> Result<(), Error> {
        if const { is_bulky::<F>() } {
            Strong::post_with_place(self.0, Tell(Box::new(f)), kind)
        } else {
            Strong::post_with_place(self.0, Tell(f), kind)
        }
    }

    /// [`Actor::call`], which need not wait for room.
    #[inline]
    pub fn call<R: Send + 'static>(self, f: impl FnOnce(&mut T) -> R + Send + 'static) -> Reply<R> {
        Actor(self.0.into_actor()).call_with(f, Admission::Granted)
    }
}

impl<T> UnwindSafe for Permit<T> {}
impl<T> RefUnwindSafe for Permit<T> {}

impl<T> fmt::Debug for Permit<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Permit({})", self.0.actor().label())
    }
}
