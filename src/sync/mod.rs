//! Synchronisation primitives. Under `--cfg onstage_loom` they are loom's, so that the models run the real code.

mod lock;
mod scoped;
mod spin;

pub(crate) use lock::{Backoff, Lock, LockGuard};
pub(crate) use scoped::{Scoped, Stack};
pub(crate) use shim::*;
pub(crate) use spin::{Spin, spin_until};

#[cfg(not(onstage_loom))]
mod shim {
    pub(crate) use std::cell::UnsafeCell;
    pub(crate) use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU8, AtomicU32, AtomicU64, AtomicUsize, fence};
    pub(crate) use std::thread::{Thread, current as current_thread, park, park_timeout};

    macro_rules! per_thread {
        (static $name:ident: $type:ty = $init:expr) => {
            std::thread_local!(static $name: $type = const { $init });
        };
    }
    pub(crate) use per_thread;
}

#[cfg(onstage_loom)]
mod shim {
    pub(crate) use loom::sync::atomic::{AtomicBool, AtomicPtr, AtomicU8, AtomicU32, AtomicU64, AtomicUsize, fence};
    pub(crate) use loom::thread::{Thread, current as current_thread, park};

    /// Loom has no clock: the time is up as soon as the other threads have had their turn.
    pub(crate) fn park_timeout(_: std::time::Duration) {
        loom::thread::yield_now();
    }

    /// Tells loom of a write each time the pointer is taken.
    pub(crate) struct UnsafeCell<T>(loom::cell::UnsafeCell<T>);

    impl<T> UnsafeCell<T> {
        pub(crate) fn new(value: T) -> Self {
            Self(loom::cell::UnsafeCell::new(value))
        }

        pub(crate) fn get(&self) -> *mut T {
            self.0.with_mut(|value| value)
        }
    }

    macro_rules! per_thread {
        (static $name:ident: $type:ty = $init:expr) => {
            loom::thread_local!(static $name: $type = $init);
        };
    }
    pub(crate) use per_thread;
}
