//! The primitives as the models see them.

use std::cell::Cell;
use std::sync::Arc;
use std::time::Duration;

use loom::sync::Notify;
pub(crate) use loom::sync::atomic::{AtomicBool, AtomicPtr, AtomicU8, AtomicU32, AtomicU64, AtomicUsize, fence};

macro_rules! per_thread {
    (static $name:ident: $type:ty = $init:expr) => {
        loom::thread_local!(static $name: $type = $init);
    };
}
pub(crate) use per_thread;

/// Loom's own forgets an unpark when the thread yields, as it does on a contended lock. This one keeps it, and also
/// wakes for no reason now and then.
#[derive(Clone)]
pub(crate) struct Thread(Arc<Notify>);

per_thread!(static CURRENT: Thread = Thread(Arc::new(Notify::new())));

impl Thread {
    pub(crate) fn unpark(&self) {
        self.0.notify();
    }
}

pub(crate) fn current_thread() -> Thread {
    CURRENT.with(Thread::clone)
}

pub(crate) fn park() {
    current_thread().0.wait();
}

/// Loom has no clock: the time is up as soon as another thread has had a turn.
pub(crate) fn park_timeout(_: Duration) {
    per_thread!(static NAPS: Cell<u32> = Cell::new(0));
    yield_again(NAPS.with(|naps| naps.replace(naps.get() + 1) + 1));
}

/// Yields for the `nth` time in one wait. Two waiters could yield to each other for ever, so a schedule in which one
/// has waited long is run to its end, but not varied any further.
pub(crate) fn yield_again(nth: u32) {
    const MOST_EXPLORED: u32 = 2;
    if nth > MOST_EXPLORED {
        loom::skip_branch();
    }
    loom::thread::yield_now();
}

/// Tells loom of a write each time the pointer is taken. Loom knows nothing of memory, so this also notices a use
/// after its drop.
pub(crate) struct UnsafeCell<T> {
    value: loom::cell::UnsafeCell<T>,
    canary: Canary,
}

impl<T> UnsafeCell<T> {
    pub(crate) fn new(value: T) -> Self {
        Self { value: loom::cell::UnsafeCell::new(value), canary: Canary(Canary::ALIVE) }
    }

    pub(crate) fn get(&self) -> *mut T {
        assert!(self.canary.0 == Canary::ALIVE, "a cell was used after it was freed");
        self.value.with_mut(|value| value)
    }
}

struct Canary(u64);

impl Canary {
    const ALIVE: u64 = u64::from_be_bytes(*b"tweeting");
}

impl Drop for Canary {
    fn drop(&mut self) {
        self.0 = 0;
        std::hint::black_box(self);
    }
}
