//! Starting tasks, and choosing where they run.

use std::future::poll_fn;
use std::mem;
use std::panic::{Location, RefUnwindSafe, UnwindSafe};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use super::local::Inheriting;
use super::{Launch, Rare};
use crate::schedule::{Route, context};
use crate::system::SystemRef;
use crate::{Error, JoinHandle, Priority, TaskExecutor};

/// Starts a task on the global executor. It inherits nothing from its spawner: no preference, priority or task-locals.
#[inline]
#[track_caller]
pub fn spawn<F>(future: F) -> JoinHandle<F::Output>
where
    F: Future<Output: Send + 'static> + Send + 'static,
{
    Launch::new(SystemRef::current()).spawn(future)
}

/// Starts a task that prefers `executor`.
///
/// It runs there, and so do its groups' children and the messages that it sends to default actors. The price: while
/// that executor is stalled, so is a mailbox whose next message prefers it.
#[track_caller]
pub fn spawn_on<F>(executor: Arc<dyn TaskExecutor>, future: F) -> JoinHandle<F::Output>
where
    F: Future<Output: Send + 'static> + Send + 'static,
{
    TaskBuilder::new().executor(executor).spawn(future)
}

/// Runs code that blocks on the system's own [`BlockingPool`](crate::BlockingPool), of up to 512 threads.
///
/// Once `f` has started, it cannot be cancelled.
#[track_caller]
pub fn spawn_blocking<R: Send + 'static>(f: impl FnOnce() -> R + Send + 'static) -> JoinHandle<R> {
    let mut launch = Launch::new(SystemRef::current());
    launch.route = Some(launch.system.blocking_route());
    launch.spawn(async { context::current().blocking(f) })
}

/// Runs `future` as a structured child that prefers `executor`, from the first poll on.
///
/// The child inherits the priority and the task-locals, and dropping the returned future cancels it. Preferring
/// [`global_executor`](crate::global_executor) opts out of an outer preference.
#[track_caller]
pub fn with_executor_preference<F>(
    executor: Arc<dyn TaskExecutor>,
    future: F,
) -> impl Future<Output = Result<F::Output, Error>> + Send
where
    F: Future<Output: Send + 'static> + Send + 'static,
{
    Preferring { unstarted: Some((executor, future, Location::caller())), child: None }
}

struct Preferring<F: Future> {
    unstarted: Option<(Arc<dyn TaskExecutor>, F, &'static Location<'static>)>,
    child: Option<JoinHandle<F::Output>>,
}

impl<F: Future<Output: Send + 'static> + Send + 'static> Future for Preferring<F> {
    type Output = Result<F::Output, Error>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        if let Some((executor, future, place)) = self.unstarted.take() {
            self.child = Some(Launch { place, ..Launch::child(Some(executor)) }.spawn(Inheriting::new(future)));
        }
        Pin::new(self.child.as_mut().expect("it has just been started")).poll(cx)
    }
}

impl<F: Future> Drop for Preferring<F> {
    fn drop(&mut self) {
        self.child.iter().for_each(JoinHandle::cancel);
    }
}

// The future is pinned only once it is in its task.
impl<F: Future> Unpin for Preferring<F> {}
impl<F: Future> UnwindSafe for Preferring<F> {}
impl<F: Future> RefUnwindSafe for Preferring<F> {}

impl Launch {
    /// A task with the running one's priority, and with its preference unless it is given another.
    #[inline]
    #[track_caller]
    pub(super) fn child(preference: Option<Arc<dyn TaskExecutor>>) -> Self {
        let mut launch = Self::new(SystemRef::current());
        launch.route = context::current().route.with(|parent| match preference {
            Some(_) => Route::new(&launch.system, preference, Route::priority(parent)),
            None => parent.cloned(),
        });
        launch
    }
}

/// The executor that the running task prefers, unless that is the global one.
pub fn executor_preference() -> Option<Arc<dyn TaskExecutor>> {
    context::current().route.with(|route| route?.preference.clone())
}

/// Lets other work run. The task then goes on where it belongs: on its actor, its preferred executor or the global one.
pub fn yield_now() -> impl Future<Output = ()> + Send {
    let mut yielded = false;
    poll_fn(move |cx| {
        if mem::replace(&mut yielded, true) {
            return Poll::Ready(());
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    })
}

/// Sets up a task with a name, a priority or a preferred executor.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct TaskBuilder {
    name: Option<String>,
    priority: Priority,
    executor: Option<Arc<dyn TaskExecutor>>,
}

impl UnwindSafe for TaskBuilder {}
impl RefUnwindSafe for TaskBuilder {}

impl TaskBuilder {
    /// No name, normal priority, no preference.
    pub fn new() -> Self {
        Self::default()
    }

    /// What errors, reports and spans call the task.
    pub fn name(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// The priority of its polls, of its groups' children, and of the jobs that its messages make.
    pub fn priority(self, priority: Priority) -> Self {
        Self { priority, ..self }
    }

    /// The executor that it prefers: see [`spawn_on`].
    pub fn executor(self, executor: Arc<dyn TaskExecutor>) -> Self {
        Self { executor: Some(executor), ..self }
    }

    /// Starts the task.
    #[track_caller]
    pub fn spawn<F>(self, future: F) -> JoinHandle<F::Output>
    where
        F: Future<Output: Send + 'static> + Send + 'static,
    {
        let mut launch = Launch::new(SystemRef::current());
        launch.route = Route::new(&launch.system, self.executor, self.priority);
        launch.rare = self.name.map(|name| Box::new(Rare { name: Some(name.into()), ..Rare::default() }));
        launch.spawn(future)
    }
}
