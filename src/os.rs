//! Threads, the main thread and CPU affinity.
//!
//! The `unsafe` here is calls to libc. They touch only the calling thread, and masks on its stack.
#![allow(unsafe_code)]

use std::thread::{self, JoinHandle};

pub(crate) use affinity::{pin, unpinned};

use crate::{Error, ErrorKind};

/// Starts a named thread, which does not inherit the pin of the worker that starts it.
pub(crate) fn spawn(name: &str, body: impl FnOnce() + Send + 'static) -> Result<JoinHandle<()>, Error> {
    if name.contains('\0') {
        return Err(Error::new(ErrorKind::InvalidConfig, format!("the thread name {name:?} contains a NUL")));
    }
    unpinned(|| thread::Builder::new().name(name.to_owned()).spawn(body))
        .map_err(|cause| Error::new(ErrorKind::Io, format!("could not start the thread {name:?}: {cause}")))
}

pub(crate) fn is_main_thread() -> bool {
    #[cfg(any(target_os = "linux", target_os = "android"))]
    // SAFETY: the call takes no arguments and cannot fail.
    return unsafe { libc::syscall(libc::SYS_gettid) } as u32 == std::process::id();
    #[cfg(target_vendor = "apple")]
    // SAFETY: the call takes no arguments and cannot fail.
    return unsafe { libc::pthread_main_np() } != 0;
    #[cfg(not(any(target_os = "linux", target_os = "android", target_vendor = "apple")))]
    return thread::current().name() == Some("main");
}

/// Here a thread inherits its parent's mask, and `core_affinity` cannot widen one again.
#[cfg(any(target_os = "linux", target_os = "android"))]
mod affinity {
    use std::cell::Cell;
    use std::mem;

    use core_affinity::CoreId;
    use libc::cpu_set_t;

    thread_local! {
        /// The core that this thread is pinned to, and the mask that it had before.
        static PINNED: Cell<Option<(CoreId, cpu_set_t)>> = const { Cell::new(None) };
    }

    pub(crate) fn pin(core: CoreId) -> bool {
        // SAFETY: a mask is plain bits.
        let mut before: cpu_set_t = unsafe { mem::zeroed() };
        // SAFETY: the size is that of the mask, which the call fills.
        let known = unsafe { libc::sched_getaffinity(0, size_of::<cpu_set_t>(), &mut before) } == 0;
        let pinned = known && core_affinity::set_for_current(core);
        PINNED.set(pinned.then_some((core, before)));
        pinned
    }

    /// Runs `f` with this thread's pin lifted.
    pub(crate) fn unpinned<R>(f: impl FnOnce() -> R) -> R {
        let Some((core, before)) = PINNED.get() else { return f() };
        // SAFETY: the size is that of the mask, which the call only reads.
        unsafe { libc::sched_setaffinity(0, size_of::<cpu_set_t>(), &before) };
        let result = f();
        core_affinity::set_for_current(core);
        result
    }
}

#[cfg(not(any(target_os = "linux", target_os = "android")))]
mod affinity {
    pub(crate) use core_affinity::set_for_current as pin;

    pub(crate) fn unpinned<R>(f: impl FnOnce() -> R) -> R {
        f()
    }
}
