//! Values that follow a task.

use std::any::Any;
use std::marker::PhantomData;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::{fmt, iter, ptr};

use pin_project_lite::pin_project;

use crate::schedule::context;

/// A value that follows a task across executors, and passes to the children of its groups.
///
/// Tasks started by [`spawn`](crate::spawn), and handlers, don't see it.
///
/// ```
/// use onstage::{TaskGroup, TaskLocal, block_on};
///
/// static REQUEST: TaskLocal<u64> = TaskLocal::new();
///
/// let seen = block_on(REQUEST.scope(7, async {
///     let mut group = TaskGroup::new();
///     group.spawn(async { REQUEST.get() });
///     group.join_next().await
/// }));
/// assert_eq!(seen.unwrap().unwrap(), Some(7));
/// ```
pub struct TaskLocal<T> {
    /// A key is told apart by its address, so it needs a size, and must not be merged with an equal constant.
    _unique: std::sync::atomic::AtomicBool,
    _value: PhantomData<fn(T) -> T>,
}

/// One value, and those of the enclosing scopes.
pub(crate) struct Binding {
    key: usize,
    value: Box<dyn Any + Send + Sync>,
    outer: Option<Arc<Binding>>,
}

impl<T: Send + Sync + 'static> TaskLocal<T> {
    /// A key, for a `static`.
    pub const fn new() -> Self {
        Self { _unique: std::sync::atomic::AtomicBool::new(false), _value: PhantomData }
    }

    /// Gives this key `value` while `future` is polled.
    pub fn scope<F: IntoFuture>(&'static self, value: T, future: F) -> impl Future<Output = F::Output> {
        let (key, future) = (self.key(), future.into_future());
        async move {
            let binding = Binding { key, value: Box::new(value), outer: context::current().task_locals.cloned() };
            Inheriting { bindings: Some(Arc::new(binding)), future }.await
        }
    }

    /// Calls `f` with the value of the innermost scope, if there is one.
    pub fn with<R>(&'static self, f: impl FnOnce(&T) -> R) -> Option<R> {
        context::current().task_locals.with(|innermost| {
            let mut bindings = iter::successors(innermost, |binding| binding.outer.as_ref());
            bindings.find(|binding| binding.key == self.key())?.value.downcast_ref().map(f)
        })
    }

    /// A copy of the value of the innermost scope, if there is one.
    pub fn get(&'static self) -> Option<T>
    where
        T: Clone,
    {
        self.with(T::clone)
    }

    fn key(&'static self) -> usize {
        ptr::from_ref(self).addr()
    }
}

impl<T: Send + Sync + 'static> Default for TaskLocal<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> fmt::Debug for TaskLocal<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "TaskLocal<{}>", std::any::type_name::<T>())
    }
}

pin_project! {
    /// A future that is polled with the task-locals that it was made with.
    pub(super) struct Inheriting<F> {
        #[pin]
        future: F,
        bindings: Option<Arc<Binding>>,
    }
}

impl<F> Inheriting<F> {
    #[inline]
    pub(super) fn new(future: F) -> Self {
        Self { future, bindings: context::current().task_locals.cloned() }
    }
}

impl<F: Future> Future for Inheriting<F> {
    type Output = F::Output;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        context::current().task_locals.set(this.bindings.as_ref(), || this.future.poll(cx))
    }
}
