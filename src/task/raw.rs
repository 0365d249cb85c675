//! The wrapper around `async-task`.
//!
//! A task's [`Meta`] sits in its allocation, which outlives both the future and the handle, so each keeps a plain
//! reference to it. `async-task` aborts if a future's or an output's destructor panics, so neither is allowed to.
#![allow(unsafe_code)]

use std::fmt;
use std::mem::ManuallyDrop;
use std::panic::{Location, RefUnwindSafe, UnwindSafe};
use std::pin::Pin;
use std::ptr::NonNull;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use async_task::FallibleTask;
use pin_project_lite::pin_project;

use super::meta::schedule;
use super::{Meta, Pending, Rare, Scope};
use crate::mailbox::queue::is_bulky;
use crate::pool::NamedTask;
use crate::schedule::{Route, context};
use crate::system::SystemRef;
use crate::thread_bound::ThreadBound;
use crate::trace::Span;
use crate::unwind::{Contained, catch, contain, discard};
use crate::{Error, ErrorKind};

/// A task that is about to start.
pub(crate) struct Launch {
    pub(crate) system: SystemRef,
    pub(crate) route: Option<Arc<Route>>,
    pub(crate) rare: Option<Box<Rare>>,
    pub(crate) scope: Option<Arc<Scope>>,
    pub(super) place: &'static Location<'static>,
}

impl Launch {
    #[inline]
    #[track_caller]
    pub(crate) fn new(system: SystemRef) -> Self {
        Self { system, route: None, rare: None, scope: None, place: Location::caller() }
    }

    /// The task never runs, and its handle gives `why`.
    #[cold]
    pub(crate) fn refuse(&mut self, why: Error) {
        self.rare.get_or_insert_default().refusal = Some(why);
    }

    #[inline]
    pub(crate) fn spawn<F>(self, future: F) -> JoinHandle<F::Output>
    where
        F: Future<Output: Send + 'static> + Send + 'static,
    {
        self.spawn_with(future, |outcome| outcome)
    }

    /// `finish` gets the outcome exactly once, however the task ends, and must not unwind.
    #[inline]
    pub(crate) fn spawn_with<F, T, D>(self, future: F, finish: D) -> JoinHandle<T>
    where
        F: Future + Send + 'static,
        T: Send + 'static,
        D: FnOnce(Result<F::Output, Error>) -> Result<T, Error> + Send + 'static,
    {
        // SAFETY: the output is `Send`.
        unsafe {
            if const { is_bulky::<F>() } {
                self.spawn_unchecked(Box::pin(future), finish)
            } else {
                self.spawn_unchecked(future, finish)
            }
        }
    }

    /// The future stays on this thread: elsewhere it is neither polled nor dropped.
    pub(crate) fn spawn_here<F: Future + 'static>(self, future: F) -> JoinHandle<F::Output> {
        // SAFETY: an output comes about only on this thread, and is dropped there or goes to the handle. The handle is
        // made here, and is `Send` only if the output is.
        unsafe { self.spawn_unchecked(ThreadBound::new(future), |outcome| outcome?) }
    }

    /// # Safety
    /// A `T` is `Send`, or is made only on this thread.
    #[inline]
    unsafe fn spawn_unchecked<F, T, D>(mut self, future: F, finish: D) -> JoinHandle<T>
    where
        F: Future + Send + 'static,
        T: 'static,
        D: FnOnce(Result<F::Output, Error>) -> Result<T, Error> + Send + 'static,
    {
        if self.system.is_closed() {
            self.refuse(Error::new(ErrorKind::Stopped, "a task was spawned after its system had been shut down"));
        }
        let Self { system, route, rare, scope, place } = self;
        let builder = async_task::Builder::new().metadata(Meta::new(system, route, rare));
        let spawner = Span::current();
        let body = |meta| Body {
            future: Some(future),
            finish: Some(finish),
            ties: Ties { meta, place, scope, key_in_scope: 0, spawner },
        };
        // SAFETY: the body borrows only the task's own metadata, and all else in it is `Send` and `'static`.
        let (runnable, task) = unsafe { builder.spawn_unchecked(body, schedule) };
        let meta = NonNull::from(task.metadata());
        if runnable.metadata().refusal().is_none() {
            schedule(runnable);
        } else {
            drop(runnable);
        }
        JoinHandle { task: ManuallyDrop::new(task.fallible()), meta }
    }
}

/// What can end a task from outside.
struct Ties<'a> {
    meta: &'a Meta,
    place: &'static Location<'static>,
    scope: Option<Arc<Scope>>,
    key_in_scope: usize,
    spawner: Span,
}

impl Ties<'_> {
    #[inline]
    fn must_end(&self) -> bool {
        self.meta.must_end() || self.scope.as_ref().is_some_and(|scope| scope.is_cancelled())
    }

    /// Lets a cancellation wake the task, and says whether one came first.
    #[cold]
    fn register(&mut self, waker: &Waker) -> bool {
        let who = match self.meta.rare.as_deref() {
            Some(Rare { is_timer: true, .. }) => Pending::Timer,
            rare => Pending::Task(rare.and_then(|rare| rare.name.clone()), self.place),
        };
        self.meta.set_registration(self.meta.system().tasks.register(waker, who));
        if let Some(scope) = &self.scope {
            self.key_in_scope = scope.register(waker);
        }
        self.must_end()
    }

    #[inline]
    fn unregister(&mut self) {
        if let Some(registration) = self.meta.registration() {
            self.meta.system().tasks.unregister(registration);
            if let Some(scope) = &self.scope {
                scope.unregister(self.key_in_scope);
            }
        }
    }

    /// Runs `f` as this task.
    #[inline(always)]
    fn enter<R>(&self, f: impl FnOnce() -> R) -> R {
        let _named = self.meta.rare.as_ref().and_then(|rare| rare.name.as_ref()).and_then(NamedTask::show);
        let poll = || self.spawner.poll(self.meta).in_scope(f);
        context::current().polling(self.meta.system(), self.meta.route.as_ref(), self.meta.registration(), poll)
    }
}

pin_project! {
    struct Body<'a, F, T, D>
    where
        F: Future,
        D: FnOnce(Result<F::Output, Error>) -> Result<T, Error>,
    {
        #[pin]
        future: Option<F>,
        finish: Option<D>,
        ties: Ties<'a>,
    }

    impl<F, T, D> PinnedDrop for Body<'_, F, T, D>
    where
        F: Future,
        D: FnOnce(Result<F::Output, Error>) -> Result<T, Error>,
    {
        fn drop(this: Pin<&mut Self>) {
            if this.finish.is_some() {
                let fate = this.ties.meta.fate();
                discard(this.end(Err(fate)));
            }
        }
    }
}

impl<F, T, D> Body<'_, F, T, D>
where
    F: Future,
    D: FnOnce(Result<F::Output, Error>) -> Result<T, Error>,
{
    /// Drops the future before anyone learns the outcome.
    #[inline]
    fn end(self: Pin<&mut Self>, outcome: Result<F::Output, Error>) -> Result<T, Error> {
        let mut this = self.project();
        contain(|| this.future.set(None));
        this.ties.unregister();
        this.finish.take().expect("a task ends once")(outcome)
    }
}

impl<F, T, D> Future for Body<'_, F, T, D>
where
    F: Future,
    D: FnOnce(Result<F::Output, Error>) -> Result<T, Error>,
{
    type Output = Contained<Result<T, Error>>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.as_mut().project();
        let (ties, future) = (this.ties, this.future.as_pin_mut().expect("a task that has ended is not polled"));
        let outcome = if ties.must_end() {
            Err(ties.meta.fate())
        } else {
            match ties.enter(|| catch(|| future.poll(cx))) {
                Ok(Poll::Ready(output)) => Ok(output),
                Ok(Poll::Pending) if ties.meta.registration().is_none() && ties.register(cx.waker()) => {
                    Err(ties.meta.fate())
                }
                Ok(Poll::Pending) => return Poll::Pending,
                Err(panic) => Err(panic.blame(ties.meta.label())),
            }
        };
        Poll::Ready(Contained::new(self.end(outcome)))
    }
}

/// A task's outcome, as a future. Dropping it leaves the task running.
///
/// The error is `Panicked`, `Cancelled`, `ExecutorGone`, or `Stopped` for a task that was spawned too late.
pub struct JoinHandle<T> {
    task: ManuallyDrop<FallibleTask<Contained<Result<T, Error>>, Meta>>,
    meta: NonNull<Meta>,
}

// SAFETY: `meta` stands for a `&Meta`, which is `Send`, and the task moves its output to the handle's thread.
unsafe impl<T: Send> Send for JoinHandle<T> {}
// SAFETY: `&JoinHandle` does not reach the output.
unsafe impl<T> Sync for JoinHandle<T> {}
impl<T> UnwindSafe for JoinHandle<T> {}
impl<T> RefUnwindSafe for JoinHandle<T> {}

impl<T> JoinHandle<T> {
    fn meta(&self) -> &Meta {
        // SAFETY: `task` keeps the allocation.
        unsafe { self.meta.as_ref() }
    }

    /// Flags the task and wakes it. Its future is dropped at its current await, on its executor, and the children of
    /// its groups go with it. A task that finishes first keeps its output.
    pub fn cancel(&self) {
        if !self.is_finished() {
            self.meta().cancel();
        }
    }

    /// Whether awaiting the handle would give the outcome at once.
    pub fn is_finished(&self) -> bool {
        self.task.is_finished()
    }
}

impl<T> Future for JoinHandle<T> {
    type Output = Result<T, Error>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let outcome = std::task::ready!(Pin::new(&mut *self.task).poll(cx));
        Poll::Ready(outcome.map_or_else(|| Err(self.meta().fate()), Contained::into_inner))
    }
}

impl<T> Drop for JoinHandle<T> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: this is the last use of the field.
        unsafe { ManuallyDrop::take(&mut self.task) }.detach();
    }
}

impl<T> fmt::Debug for JoinHandle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JoinHandle").field("name", &self.meta().name()).field("finished", &self.is_finished()).finish()
    }
}
