use std::collections::VecDeque;
use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, RefUnwindSafe, UnwindSafe};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::{fmt, mem};

use futures_core::Stream;

use super::local::Inheriting;
use super::{Launch, Scope};
use crate::sync::Lock;
use crate::unwind::{Contained, contain};
use crate::{Error, TaskExecutor};

/// A buffer that has grown past this many outcomes gives its memory back when it empties.
const KEPT_CAPACITY: usize = 256;

type Outcomes<T> = VecDeque<Contained<Result<T, Error>>>;

/// Structured children, and a `Stream` of their outcomes in the order that they finish. Dropping it cancels them.
///
/// Children inherit the preference, priority and task-locals of the code that spawns them. A child that finishes frees
/// its memory at once: the group keeps only its outcome.
///
/// ```
/// # onstage::block_on(async {
/// let mut group = onstage::TaskGroup::new();
/// for n in 1..=3 {
///     group.spawn(async move { n * n });
/// }
/// let mut sum = 0;
/// while let Some(square) = group.join_next().await {
///     sum += square.unwrap();
/// }
/// assert_eq!(sum, 14);
/// # });
/// ```
pub struct TaskGroup<T> {
    scope: Arc<Scope>,
    finished: Arc<Lock<Finished<T>>>,
    /// Taken from `finished` a batch at a time.
    in_hand: Outcomes<T>,
    len: usize,
}

struct Finished<T> {
    outcomes: Outcomes<T>,
    joiner: Option<Waker>,
}

impl<T: Send + 'static> TaskGroup<T> {
    /// An empty group.
    pub fn new() -> Self {
        let finished = Arc::new(Lock::new(Finished { outcomes: VecDeque::new(), joiner: None }));
        Self { scope: Scope::new(), finished, in_hand: VecDeque::new(), len: 0 }
    }

    /// Starts a child.
    #[track_caller]
    pub fn spawn(&mut self, future: impl Future<Output = T> + Send + 'static) {
        self.launch(Launch::child(None), future);
    }

    /// Starts a child that prefers `executor`, as do its own children.
    #[track_caller]
    pub fn spawn_on(&mut self, executor: Arc<dyn TaskExecutor>, future: impl Future<Output = T> + Send + 'static) {
        self.launch(Launch::child(Some(executor)), future);
    }

    #[inline]
    fn launch(&mut self, mut launch: Launch, future: impl Future<Output = T> + Send + 'static) {
        self.len += 1;
        launch.scope = Some(self.scope.clone());
        let finished = self.finished.clone();
        drop(launch.spawn_with(Inheriting::new(future), move |outcome| {
            let mut finished = finished.lock();
            finished.outcomes.push_back(Contained::new(outcome));
            let joiner = finished.joiner.take();
            drop(finished);
            contain(|| joiner.into_iter().for_each(Waker::wake));
            Ok(())
        }));
    }

    /// The outcome of the next child to finish, or `None` if the group is empty. Dropping the future loses nothing.
    pub fn join_next(&mut self) -> impl Future<Output = Option<Result<T, Error>>> + Send {
        AssertUnwindSafe(poll_fn(|cx| Pin::new(&mut *self).poll_next(cx)))
    }

    /// Cancels the present children. They can still be joined, and give `Cancelled` unless they had finished.
    pub fn cancel_all(&mut self) {
        mem::replace(&mut self.scope, Scope::new()).cancel();
    }
}

impl<T> TaskGroup<T> {
    /// How many children have not been joined.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether every child has been joined.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Takes the outcomes that have come, or leaves `joiner` to be woken by the next.
    fn collect(&mut self, mut joiner: Option<Waker>) {
        self.in_hand.shrink_to(KEPT_CAPACITY);
        let mut finished = self.finished.lock();
        mem::swap(&mut finished.outcomes, &mut self.in_hand);
        if self.in_hand.is_empty() {
            mem::swap(&mut finished.joiner, &mut joiner);
        }
    }
}

impl<T> Stream for TaskGroup<T> {
    type Item = Result<T, Error>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        if self.is_empty() {
            self.in_hand.shrink_to(KEPT_CAPACITY);
            return Poll::Ready(None);
        }
        if self.in_hand.is_empty() {
            self.collect(Some(cx.waker().clone()));
        }
        let Some(outcome) = self.in_hand.pop_front() else { return Poll::Pending };
        self.len -= 1;
        Poll::Ready(Some(outcome.into_inner()))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.len, Some(self.len))
    }
}

impl<T: Send + 'static, F: Future<Output = T> + Send + 'static> Extend<F> for TaskGroup<T> {
    fn extend<I: IntoIterator<Item = F>>(&mut self, children: I) {
        children.into_iter().for_each(|child| self.spawn(child));
    }
}

impl<T: Send + 'static, F: Future<Output = T> + Send + 'static> FromIterator<F> for TaskGroup<T> {
    fn from_iter<I: IntoIterator<Item = F>>(children: I) -> Self {
        let mut group = Self::new();
        group.extend(children);
        group
    }
}

impl<T> UnwindSafe for TaskGroup<T> {}
impl<T> RefUnwindSafe for TaskGroup<T> {}

impl<T> Unpin for TaskGroup<T> {}

impl<T: Send + 'static> Default for TaskGroup<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Drop for TaskGroup<T> {
    fn drop(&mut self) {
        self.scope.cancel();
    }
}

impl<T> fmt::Debug for TaskGroup<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TaskGroup").field("len", &self.len).finish()
    }
}
