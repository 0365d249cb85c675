//! The handle to an actor, and what can be done through it.

mod address;
mod builder;
mod call;
mod deadlock;
mod inline;
mod isolated;
mod linger;
mod permit;
mod reply;
mod send;
mod supervision;
mod timers;

use std::fmt;
use std::marker::PhantomData;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

pub use self::address::ActorRef;
pub use self::builder::ActorBuilder;
pub use self::isolated::{Isolated, isolation};
pub use self::permit::Permit;
pub use self::reply::Reply;
pub use self::supervision::Restart;
use crate::cell::{Blueprint, Extras, Handle, Strong, Watcher};
use crate::schedule::{ExecutorId, context};
use crate::{ActorId, Error, ErrorKind, Exit, SerialExecutor, ThreadBoundExecutor};

/// A handle to state that one piece of code at a time may touch. Any type can be that state.
///
/// A message is a closure over the state. Messages are handled one at a time, and each sender's in order. The handle is
/// one word, and is `Clone + Send + Sync` whatever `T` is. The actor ends once its last handle is gone and its mailbox
/// is empty, or by [`stop`](Self::stop), [`kill`](Self::kill) or a panic.
///
/// ```
/// let counter = onstage::Actor::new(0);
/// counter.send(|n| *n += 1)?;
/// assert_eq!(counter.call_blocking(|n| *n)?, 1);
/// # Ok::<(), onstage::Error>(())
/// ```
pub struct Actor<T>(Strong<T>);

impl<T: Send + 'static> Actor<T> {
    /// A default actor. Each message runs on the executor that its sender prefers, or else on the global one.
    #[inline]
    pub fn new(state: T) -> Self {
        Self(Strong::with_state(Blueprint::default(), state))
    }

    /// An actor whose messages all run on `executor`, where its state is also dropped.
    pub fn on(executor: Arc<dyn SerialExecutor>, state: T) -> Self {
        Self::builder().executor(executor).start(state)
    }
}

impl<T: 'static> Actor<T> {
    /// An actor whose state need not be `Send`: it is made, used and dropped on the thread of `executor`. If that
    /// thread is gone by then, the state is leaked.
    pub fn local(executor: Arc<dyn ThreadBoundExecutor>, make: impl FnOnce() -> T + Send + 'static) -> Self {
        Self::builder().local(executor, make)
    }

    /// Like [`local`](Self::local), for state that exists already, such as a window.
    ///
    /// # Errors
    /// `NotIsolated` unless this is the thread of `executor`.
    pub fn adopt(executor: Arc<dyn ThreadBoundExecutor>, state: T) -> Result<Self, Error> {
        Self::builder().adopt(executor, state)
    }

    /// Sets up an actor with a name, a capacity, a quota or supervision.
    pub fn builder() -> ActorBuilder<T> {
        ActorBuilder::new()
    }

    /// The actor whose code is running here, if its state is a `T`. This works even if it has no other handle left.
    pub fn current() -> Option<Self> {
        let handle = context::current().actors.top(|top| top.filter(|actor| actor.holds::<T>()).map(|a| Handle::to(a)));
        handle.map(Self::from_handle)
    }

    fn from_handle(handle: Handle) -> Self {
        Self(Strong::from_handle(handle))
    }

    fn check_local(&self, method: &str) -> Result<(), Error> {
        let message = || format!("`{method}` needs {} to be made by `local` or `adopt`", self.0.label());
        self.0.is_local().then_some(()).ok_or_else(|| Error::new(ErrorKind::InvalidConfig, message()))
    }

    /// Tells this actor from all others.
    pub fn id(&self) -> ActorId {
        self.0.id()
    }

    /// The name that its builder gave it.
    pub fn name(&self) -> Option<&str> {
        self.0.label().name
    }

    /// Its serial executor. A default actor has none.
    pub fn executor(&self) -> Option<Arc<dyn SerialExecutor>> {
        self.0.executor().cloned()
    }

    /// How many accepted messages have not started.
    pub fn mailbox_depth(&self) -> usize {
        self.0.depth()
    }

    /// A handle that does not keep the actor going.
    pub fn downgrade(&self) -> WeakActor<T> {
        WeakActor(self.0.extras().clone(), PhantomData)
    }

    /// Refuses new messages, handles the accepted ones, and then ends. Calls that are waiting for room fail.
    pub fn stop(&self) {
        self.0.stop();
    }

    /// Ends after the current message, and cancels an async method at its await. Queued calls fail with `Stopped`, and
    /// queued sends become dead letters.
    pub fn kill(&self) {
        self.0.kill(None);
    }

    /// Ready once the state is dropped. It does not keep the actor going.
    pub fn stopped(&self) -> impl Future<Output = Exit> + Send + 'static + use<T> {
        Watcher::new(&self.0)
    }
}

/// Fails unless the running code is on the thread of `executor`.
fn check_own_thread(executor: &dyn ThreadBoundExecutor) -> Result<(), Error> {
    if context::current().is_job_of(ExecutorId::of(executor)) || executor.is_isolating_current_context() {
        return Ok(());
    }
    let message = format!("state can be adopted only on the thread of the executor {:?}", executor.label());
    Err(Error::new(ErrorKind::NotIsolated, message))
}

impl<T> Clone for Actor<T> {
    #[inline]
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> fmt::Debug for Actor<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Actor")
            .field("id", &self.0.id())
            .field("name", &self.0.label().name)
            .field("state", &std::any::type_name::<T>())
            .field("executor", &self.0.target().label(self.0.system()))
            .field("mailbox_depth", &self.0.depth())
            .field("closed", &self.0.is_closed())
            .finish()
    }
}

/// A handle that does not keep its actor going.
pub struct WeakActor<T>(Arc<Extras>, PhantomData<fn(T) -> T>);

impl<T: 'static> WeakActor<T> {
    /// A strong handle, as long as there is another.
    pub fn upgrade(&self) -> Option<Actor<T>> {
        self.0.upgrade().map(Actor::from_handle)
    }
}

impl<T> Clone for WeakActor<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone(), PhantomData)
    }
}

impl<T> UnwindSafe for WeakActor<T> {}
impl<T> RefUnwindSafe for WeakActor<T> {}

impl<T> fmt::Debug for WeakActor<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WeakActor").field("id", &self.0.id()).field("name", &self.0.label().name).finish()
    }
}
