//! Code that is isolated to an actor without being one of its handlers.

use std::fmt;

use crate::schedule::context;
use crate::system::SystemRef;
use crate::task::{Launch, Rare};
use crate::thread_bound::ThreadBound;
use crate::{Actor, ActorId, Error, JoinHandle};

/// The actor that the running code is isolated to: Swift's `#isolation`.
pub fn isolation() -> Option<ActorId> {
    context::current().actors.top(|actor| actor.map(|actor| actor.id()))
}

impl<T: 'static> Actor<T> {
    /// Starts a task that is isolated to this actor. Each poll is a message, so **other messages run at its awaits**,
    /// as in Swift. For a method that keeps them out, see [`call_async`](Self::call_async).
    ///
    /// The task keeps the actor going, and is cancelled when the actor ends or restarts.
    ///
    /// ```
    /// let total = onstage::Actor::new(0);
    /// let task = total.spawn(async |total| {
    ///     let fetched = onstage::spawn(async { 5 }).await.unwrap(); // Other messages run here.
    ///     total.with(|total| *total += fetched);
    /// });
    /// onstage::block_on(task)?;
    /// assert_eq!(total.call_blocking(|total| *total)?, 5);
    /// # Ok::<(), onstage::Error>(())
    /// ```
    #[track_caller]
    pub fn spawn<Fut>(&self, f: impl FnOnce(Isolated<T>) -> Fut + Send + 'static) -> JoinHandle<Fut::Output>
    where
        Fut: Future<Output: Send + 'static> + Send + 'static,
    {
        let actor = self.clone();
        self.launch_isolated().spawn(async move { f(Isolated(actor.clone())).await })
    }

    /// Like [`spawn`](Self::spawn), with a future that need not be `Send`. It fails with `InvalidConfig` unless the
    /// actor was made by [`local`](Self::local) or [`adopt`](Self::adopt).
    #[track_caller]
    pub fn spawn_local<Fut>(&self, f: impl FnOnce(Isolated<T>) -> Fut + Send + 'static) -> JoinHandle<Fut::Output>
    where
        Fut: Future<Output: Send + 'static> + 'static,
    {
        let (actor, mut launch) = (self.clone(), self.launch_isolated());
        if let Err(error) = self.check_local("spawn_local") {
            launch.refuse(error);
        }
        let future = async move {
            let future = ThreadBound::new(f(Isolated(actor.clone())));
            future.await
        };
        launch.spawn_with(future, |outcome| outcome?)
    }

    #[track_caller]
    fn launch_isolated(&self) -> Launch {
        self.launch(Rare { actor: Some(self.0.extras().clone()), executor: self.executor(), ..Rare::default() })
    }

    /// A task that ends with this actor's present state.
    #[track_caller]
    pub(super) fn launch(&self, rare: Rare) -> Launch {
        let mut launch = Launch::new(SystemRef::new(self.0.system()));
        launch.scope = Some(self.0.extras().task_scope());
        launch.rare = Some(Box::new(Rare { scope: launch.scope.clone(), ..rare }));
        // Checked after joining the scope, so that an end which this misses finds the task.
        if self.0.is_closed() {
            launch.refuse(self.0.too_late());
        }
        launch
    }

    /// Whether the running code is on this actor's executor, or for a default actor in its turn.
    ///
    /// Actors that share an executor pass each other's checks. Outside the executor's jobs,
    /// [`is_isolating_current_context`](crate::SerialExecutor::is_isolating_current_context) decides.
    pub fn is_isolated(&self) -> bool {
        self.0.is_isolated()
    }

    /// Direct access to the state, ahead of any queued messages, for code that [is isolated](Self::is_isolated) to it.
    ///
    /// # Errors
    /// `NotIsolated` anywhere else, while the state is borrowed, and before it is made. `Stopped` after the end.
    ///
    /// # Panics
    /// A panic in `f` ends or restarts this actor, and then goes on to the caller.
    pub fn assume_isolated<R>(&self, f: impl FnOnce(&mut T) -> R) -> Result<R, Error> {
        self.0.assume_isolated(f)
    }
}

/// An isolated task's way to the state. No borrow can cross an await.
pub struct Isolated<T>(Actor<T>);

impl<T: 'static> Isolated<T> {
    /// Borrows the state.
    ///
    /// # Panics
    /// Outside the actor's turn, and inside another borrow. A panic in `f` also ends or restarts the actor.
    #[track_caller]
    pub fn with<R>(&self, f: impl FnOnce(&mut T) -> R) -> R {
        match self.0.0.with(f) {
            Ok(output) => output,
            Err(error) => panic!("`Isolated::with`: {error}"),
        }
    }

    /// The actor that the task is isolated to.
    pub fn actor(&self) -> &Actor<T> {
        &self.0
    }
}

impl<T> fmt::Debug for Isolated<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Isolated").field(&self.0).finish()
    }
}
