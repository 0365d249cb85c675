//! Carries a `!Send` future through executors that may be faulty.
//!
//! Only the thread that made a [`ThreadBound`] may touch the future in it. Every access checks that, and a drop on
//! another thread leaks it. The future is boxed so that its pinned memory can be leaked with it.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::num::NonZeroU64;
use std::pin::Pin;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::{Context, Poll};

use crate::sync::per_thread;
use crate::{Error, ErrorKind};

/// Never reused, and cheaper to get than the standard library's, also in thread-local destructors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ThreadId(NonZeroU64);

impl ThreadId {
    #[inline]
    pub(crate) fn current() -> Self {
        static ISSUED: AtomicU64 = AtomicU64::new(0);
        per_thread!(static ID: Cell<Option<ThreadId>> = Cell::new(None));
        ID.with(|id| {
            id.get().unwrap_or_else(|| {
                let new = Self(NonZeroU64::MIN.saturating_add(ISSUED.fetch_add(1, Relaxed)));
                id.set(Some(new));
                new
            })
        })
    }

    /// For a guess, where two threads may be taken for one.
    #[inline]
    pub(crate) fn short(self) -> u16 {
        self.0.get() as u16
    }

    /// Spreads threads over `count` shards.
    #[inline]
    pub(crate) fn shard(self, count: usize) -> usize {
        self.0.get() as usize % count
    }
}

pub(crate) struct ThreadBound<F> {
    home: ThreadId,
    future: ManuallyDrop<Pin<Box<F>>>,
}

// SAFETY: `poll` and `drop`, the only ways to the future, leave it alone on any thread but its own.
unsafe impl<F> Send for ThreadBound<F> {}

impl<F> ThreadBound<F> {
    pub(crate) fn new(future: F) -> Self {
        Self { home: ThreadId::current(), future: ManuallyDrop::new(Box::pin(future)) }
    }
}

impl<F: Future> Future for ThreadBound<F> {
    type Output = Result<F::Output, Error>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        if self.home != ThreadId::current() {
            let message = "a thread-bound executor ran a local task on another thread";
            return Poll::Ready(Err(Error::new(ErrorKind::ExecutorMisbehaved, message)));
        }
        self.future.as_mut().poll(cx).map(Ok)
    }
}

impl<F> Drop for ThreadBound<F> {
    fn drop(&mut self) {
        if self.home == ThreadId::current() {
            // SAFETY: this is the future's thread, and its last use.
            unsafe { ManuallyDrop::drop(&mut self.future) }
        }
    }
}
