use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

use crate::cell::Handle;
use crate::unwind::discard;
use crate::{Actor, ActorId, Error, Reply};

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
        ActorRef(Arc::new(Receiver { actor: self.clone(), receive }))
    }
}

/// An actor behind one `receive` function, from [`Actor::to_ref`]. Its methods are those of [`Actor`].
pub struct ActorRef<M, R = ()>(Arc<dyn Address<M, R>>);

trait Address<M, R>: Send + Sync {
    fn send(&self, message: M) -> Result<(), Error>;
    fn send_lazy(&self, message: M) -> Result<(), Error>;
    fn send_tail(&self, message: M) -> Result<(), Error>;
    fn call(&self, message: M) -> Reply<R>;
    fn handle(&self) -> &Handle;
}

struct Receiver<T, M, R> {
    actor: Actor<T>,
    receive: fn(&mut T, M) -> R,
}

impl<T: 'static, M: Send + 'static, R: 'static> Receiver<T, M, R> {
    #[inline(always)]
    fn handler(&self, message: M) -> impl FnOnce(&mut T) + Send + use<T, M, R> {
        let receive = self.receive;
        move |state| discard(receive(state, message))
    }
}

impl<T: 'static, M: Send + 'static, R: Send + 'static> Address<M, R> for Receiver<T, M, R> {
    fn send(&self, message: M) -> Result<(), Error> {
        self.actor.send(self.handler(message))
    }

    fn send_lazy(&self, message: M) -> Result<(), Error> {
        self.actor.send_lazy(self.handler(message))
    }

    fn send_tail(&self, message: M) -> Result<(), Error> {
        self.actor.send_tail(self.handler(message))
    }

    fn call(&self, message: M) -> Reply<R> {
        let receive = self.receive;
        self.actor.call(move |state| receive(state, message))
    }

    fn handle(&self) -> &Handle {
        &self.actor.0
    }
}

impl<M: Send + 'static, R: Send + 'static> ActorRef<M, R> {
    /// See [`Actor::send`]. What `receive` returns is dropped.
    #[inline]
    pub fn send(&self, message: M) -> Result<(), Error> {
        self.0.send(message)
    }

    /// See [`Actor::send_lazy`].
    #[inline]
    pub fn send_lazy(&self, message: M) -> Result<(), Error> {
        self.0.send_lazy(message)
    }

    /// See [`Actor::send_tail`].
    #[inline]
    pub fn send_tail(&self, message: M) -> Result<(), Error> {
        self.0.send_tail(message)
    }

    /// See [`Actor::call`].
    #[inline]
    pub fn call(&self, message: M) -> Reply<R> {
        self.0.call(message)
    }

    /// See [`Actor::id`].
    pub fn id(&self) -> ActorId {
        self.0.handle().id()
    }
}

impl<M, R> Clone for ActorRef<M, R> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<M, R> UnwindSafe for ActorRef<M, R> {}
impl<M, R> RefUnwindSafe for ActorRef<M, R> {}

impl<M, R> fmt::Debug for ActorRef<M, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ActorRef({})", self.0.handle().label())
    }
}
