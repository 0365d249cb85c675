//! Keeps the panics of user code away from executors and from the library's own bookkeeping.

use std::any::Any;
use std::fmt::Display;
use std::mem;
use std::panic::{self, AssertUnwindSafe};

use crate::{Error, ErrorKind};

/// A caught panic. Dropping it never unwinds, even if its payload's destructor panics.
pub(crate) struct Panic(Box<dyn Any + Send>);

impl Panic {
    pub(crate) fn blame(&self, culprit: impl Display) -> Error {
        let text = self.0.downcast_ref::<&str>().copied().or_else(|| self.0.downcast_ref::<String>().map(|s| &**s));
        let text = text.unwrap_or("(the payload is not text)");
        Error::new(ErrorKind::Panicked, format!("{culprit} panicked: {text}"))
    }

    pub(crate) fn resume(mut self) -> ! {
        panic::resume_unwind(self.take())
    }

    fn take(&mut self) -> Box<dyn Any + Send> {
        mem::replace(&mut self.0, Box::new(()))
    }
}

impl Drop for Panic {
    #[cold]
    fn drop(&mut self) {
        let payload = self.take();
        if let Err(another) = panic::catch_unwind(AssertUnwindSafe(|| drop(payload))) {
            // Its destructor could panic too, and so on for ever.
            mem::forget(another);
        }
    }
}

#[inline(always)]
pub(crate) fn catch<R>(f: impl FnOnce() -> R) -> Result<R, Panic> {
    panic::catch_unwind(AssertUnwindSafe(f)).map_err(Panic)
}

/// Runs code whose panic has nobody to go to. The panic hook has already printed it.
#[inline(always)]
pub(crate) fn contain(f: impl FnOnce()) {
    _ = catch(f);
}

#[inline(always)]
pub(crate) fn discard<T>(value: T) {
    contain(|| drop(value));
}

/// A value on its way to someone who may have lost interest. Dropping it never unwinds.
pub(crate) struct Contained<T>(Option<T>);

impl<T> Contained<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(Some(value))
    }

    pub(crate) fn into_inner(mut self) -> T {
        self.0.take().expect("only `into_inner` and `drop` take the value")
    }
}

impl<T> Drop for Contained<T> {
    fn drop(&mut self) {
        discard(self.0.take());
    }
}
