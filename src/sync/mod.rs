//! Synchronisation primitives. Under `--cfg onstage_loom` they are loom's, so that the models run the real code.

mod backoff;
mod lock;
mod scoped;
mod spin;

pub(crate) use backoff::Backoff;
pub(crate) use lock::{Lock, LockGuard};
pub(crate) use scoped::{Scoped, Stack};
pub(crate) use shim::*;
pub(crate) use spin::{BATCH_WAIT, HOT_GAP, QUICK_CALL, Spin, spin_until};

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
#[path = "loom.rs"]
mod shim;
