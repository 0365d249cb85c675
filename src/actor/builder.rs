use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use super::supervision::{MakeError, Supervisor};
use super::{Actor, check_own_thread};
use crate::cell::{Blueprint, Strong};
use crate::{Error, Quota, Restart, SerialExecutor, ThreadBoundExecutor};

/// Sets up an actor. See [`Actor::builder`].
#[must_use]
pub struct ActorBuilder<T>(Blueprint, PhantomData<fn(T) -> T>);

impl<T: 'static> ActorBuilder<T> {
    pub(super) fn new() -> Self {
        Self(Blueprint::default(), PhantomData)
    }

    /// What errors, reports and spans call the actor.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.0.name = Some(name.into());
        self
    }

    /// The executor that runs all its messages. The `local` forms take their own instead.
    pub fn executor(mut self, executor: Arc<dyn SerialExecutor>) -> Self {
        self.0.executor = Some(executor);
        self
    }

    /// Bounds the messages that wait, not counting the running one. When it is full, sends fail with `Full`, while
    /// calls and [`reserve`](Actor::reserve) wait.
    ///
    /// With a capacity of zero the actor fails at once, and every message gets `InvalidConfig`.
    pub fn capacity(mut self, messages: usize) -> Self {
        self.0.capacity = Some(messages);
        self
    }

    /// Its own quota, in place of the system's. An actor with a serial executor has no use for one.
    pub fn quota(mut self, quota: Quota) -> Self {
        self.0.quota = Some(quota);
        self
    }

    /// Starts the actor.
    pub fn start(self, state: T) -> Actor<T>
    where
        T: Send,
    {
        Actor(Strong::with_state(self.0, state))
    }

    /// Starts an actor whose state need not be `Send`: see [`Actor::local`].
    pub fn local(self, executor: Arc<dyn ThreadBoundExecutor>, make: impl FnOnce() -> T + Send + 'static) -> Actor<T> {
        let (never, mut make) = (Restart::at_most(0, Duration::ZERO), Some(make));
        self.supervise_local(executor, never, move || Ok(make.take().expect("there are no restarts")()))
    }

    /// Starts an actor with state that exists already: see [`Actor::adopt`].
    pub fn adopt(self, executor: Arc<dyn ThreadBoundExecutor>, state: T) -> Result<Actor<T>, Error> {
        check_own_thread(&*executor)?;
        Ok(Actor(Strong::local_with_state(self.0, executor, state)))
    }

    /// Starts an actor that gets fresh state after a panic, and keeps its handles and its mailbox.
    ///
    /// `make` runs on the actor's executor, and its error or panic counts as a restart. Past the limit of `policy` the
    /// actor ends as [`Exit::Failed`](crate::Exit::Failed) with the last error. A restart that is due happens at once if a
    /// neighbour calls [`assume_isolated`](Actor::assume_isolated), so `make` should not need that neighbour's state.
    ///
    /// ```
    /// use std::time::Duration;
    /// use onstage::{Actor, ErrorKind, Restart};
    ///
    /// let policy = Restart::at_most(3, Duration::from_secs(60));
    /// let stack = Actor::builder().name("stack").supervise(policy, || Ok(vec![1]));
    /// let crash = stack.call_blocking(|stack| stack.remove(5));
    /// assert_eq!(crash.unwrap_err().kind(), ErrorKind::Panicked);
    /// assert_eq!(stack.call_blocking(|stack| stack.pop()).unwrap(), Some(1));
    /// ```
    pub fn supervise(self, policy: Restart, make: impl FnMut() -> Result<T, MakeError> + Send + 'static) -> Actor<T>
    where
        T: Send,
    {
        Actor(Strong::with_maker(self.0, Supervisor::boxed(policy, make)))
    }

    /// Like [`supervise`](Self::supervise), for state that need not be `Send`.
    pub fn supervise_local(
        self,
        executor: Arc<dyn ThreadBoundExecutor>,
        policy: Restart,
        make: impl FnMut() -> Result<T, MakeError> + Send + 'static,
    ) -> Actor<T> {
        Actor(Strong::local_with_maker(self.0, executor, Supervisor::boxed(policy, make)))
    }
}

impl<T> std::panic::UnwindSafe for ActorBuilder<T> {}
impl<T> std::panic::RefUnwindSafe for ActorBuilder<T> {}

impl<T> fmt::Debug for ActorBuilder<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Blueprint { name, executor, capacity, quota } = &self.0;
        f.debug_struct("ActorBuilder")
            .field("name", name)
            .field("executor", executor)
            .field("capacity", capacity)
            .field("quota", quota)
            .finish()
    }
}
