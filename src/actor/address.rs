//! Typed addresses.
//!
//! An address hides its state's type with no virtual call on the sender's side, which would add a third to a send. Its
//! `receive` is called only in a message to its own actor, while that message has the state borrowed.
#![allow(unsafe_code)]

use std::panic::{RefUnwindSafe, UnwindSafe};
use std::ptr::NonNull;
use std::{fmt, mem};

use super::Actor;
use crate::cell::Hidden;
use crate::schedule::context;
use crate::unwind::discard;
use crate::{ActorId, Error, Reply};

/// A `fn(&mut T, M) -> R`.
type Receive<M, R> = unsafe fn(NonNull<()>, M) -> R;

impl<T: 'static> Actor<T> {
    /// An address that takes only `M` and hides `T`, as in Akka. It keeps the actor going.
    ///
    /// ```
    /// use onstage::{Actor, ActorRef, block_on};
    ///
    /// let sum: ActorRef<u32, u32> = Actor::new(0).to_ref(|sum, n| {
    ///     *sum += n;
    ///     *sum
    /// });
    /// sum.send(2)?;
    /// assert_eq!(block_on(sum.call(3))?, 5);
    /// # Ok::<(), onstage::Error>(())
    /// ```
    pub fn to_ref<M: Send + 'static, R: Send + 'static>(&self, receive: fn(&mut T, M) -> R) -> ActorRef<M, R> {
        // SAFETY: `&mut T` and `NonNull<()>` are ABI-compatible, as `T` is sized.
        let receive = unsafe { mem::transmute::<fn(&mut T, M) -> R, Receive<M, R>>(receive) };
        ActorRef { actor: Actor(self.0.hidden()), receive }
    }
}

/// An actor behind one `receive` function, from [`Actor::to_ref`]. Its methods are those of [`Actor`].
pub struct ActorRef<M, R = ()> {
    actor: Actor<Hidden>,
    receive: Receive<M, R>,
}

impl<M: Send + 'static, R: Send + 'static> ActorRef<M, R> {
    /// See [`Actor::send`]. What `receive` returns is dropped.
    #[inline]
    pub fn send(&self, message: M) -> Result<(), Error> {
        self.actor.send(self.one_way(message))
    }

    /// See [`Actor::send_lazy`].
    #[inline]
    pub fn send_lazy(&self, message: M) -> Result<(), Error> {
        self.actor.send_lazy(self.one_way(message))
    }

    /// See [`Actor::send_tail`].
    #[inline]
    pub fn send_tail(&self, message: M) -> Result<(), Error> {
        self.actor.send_tail(self.one_way(message))
    }

    /// See [`Actor::call`].
    #[inline]
    pub fn call(&self, message: M) -> Reply<R> {
        self.actor.call(self.handler(message))
    }

    /// See [`Actor::id`].
    pub fn id(&self) -> ActorId {
        self.actor.id()
    }

    /// Only for sending to `self.actor`.
    #[inline(always)]
    fn handler(&self, message: M) -> impl FnOnce(&mut Hidden) -> R + Send + use<M, R> {
        let receive = self.receive;
        move |_| {
            let state = context::current().actors.top(|actor| actor.expect("this is a handler").state_address());
            // SAFETY: the running actor is the one that `receive` was given for, and this message has its state.
            unsafe { receive(state, message) }
        }
    }

    #[inline(always)]
    fn one_way(&self, message: M) -> impl FnOnce(&mut Hidden) + Send + use<M, R> {
        let handler = self.handler(message);
        move |state| discard(handler(state))
    }
}

impl<M, R> Clone for ActorRef<M, R> {
    fn clone(&self) -> Self {
        Self { actor: self.actor.clone(), receive: self.receive }
    }
}

impl<M, R> UnwindSafe for ActorRef<M, R> {}
impl<M, R> RefUnwindSafe for ActorRef<M, R> {}

impl<M, R> fmt::Debug for ActorRef<M, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ActorRef({})", self.actor.0.label())
    }
}
