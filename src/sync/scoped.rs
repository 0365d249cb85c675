//! Thread-local references that last as long as a call.
//!
//! `set` stores a pointer to a borrowed value, and takes it out again before it returns or unwinds. Readers get the
//! value only inside a closure, which therefore ends first. Neither type is `Sync`, so no other thread sees a pointer.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ptr;

struct Restore<'a, T: Copy>(&'a Cell<T>, T);

impl<T: Copy> Drop for Restore<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.set(self.1);
    }
}

pub(crate) struct Scoped<T>(Cell<*const T>);

impl<T> Scoped<T> {
    pub(crate) const fn new() -> Self {
        Self(Cell::new(ptr::null()))
    }

    #[inline(always)]
    pub(crate) fn set<R>(&self, value: Option<&T>, f: impl FnOnce() -> R) -> R {
        let _restore = Restore(&self.0, self.0.replace(value.map_or(ptr::null(), ptr::from_ref)));
        f()
    }

    #[inline(always)]
    pub(crate) fn with<R>(&self, f: impl FnOnce(Option<&T>) -> R) -> R {
        // SAFETY: the `set` that stored the pointer is further up this thread's stack, and still borrows the value.
        f(unsafe { self.0.get().as_ref() })
    }

    #[inline(always)]
    pub(crate) fn cloned(&self) -> Option<T>
    where
        T: Clone,
    {
        self.with(|value| value.cloned())
    }
}

/// Like [`Scoped`], but the outer values can still be searched.
pub(crate) struct Stack<T>(Scoped<Frame<T>>);

struct Frame<T> {
    value: *const T,
    outer: *const Frame<T>,
}

impl<T> Stack<T> {
    pub(crate) const fn new() -> Self {
        Self(Scoped::new())
    }

    #[inline(always)]
    pub(crate) fn push<R>(&self, value: Option<&T>, f: impl FnOnce() -> R) -> R {
        let frame = Frame { value: value.map_or(ptr::null(), ptr::from_ref), outer: self.0.0.get() };
        self.0.set(Some(&frame), f)
    }

    #[inline(always)]
    pub(crate) fn top<R>(&self, f: impl FnOnce(Option<&T>) -> R) -> R {
        // SAFETY: the `push` that made the frame is further up this thread's stack, and still borrows the value.
        self.0.with(|frame| f(frame.and_then(|frame| unsafe { frame.value.as_ref() })))
    }

    /// Gives `f` the innermost value that is `wanted`.
    #[inline]
    pub(crate) fn find<R>(&self, mut wanted: impl FnMut(&T) -> bool, f: impl FnOnce(Option<&T>) -> R) -> R {
        let mut next = self.0.0.get();
        // SAFETY: each frame's `push` is further up this thread's stack than the last one's.
        while let Some(frame) = unsafe { next.as_ref() } {
            // SAFETY: as in `top`.
            if let Some(value) = unsafe { frame.value.as_ref() }.filter(|value| wanted(value)) {
                return f(Some(value));
            }
            next = frame.outer;
        }
        f(None)
    }

    pub(crate) fn any(&self, wanted: impl FnMut(&T) -> bool) -> bool {
        self.find(wanted, |found| found.is_some())
    }
}
