//! A lock for a few instructions at a time.
//!
//! It unlocks with a plain store, so a whole state transition costs one atomic operation, as a lock-free one would. A
//! mutex that can park needs two. In return, nothing that blocks and no user code may run under it.
//!
//! Only the holder of the guard may touch the value. The unlocking store is the guard's last access, so whoever locks
//! next may free the lock.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
#[cfg(not(onstage_loom))]
use std::{
    cell::Cell,
    time::{Duration, Instant},
};

use super::{AtomicBool, UnsafeCell};

#[repr(C)] // The flag shares a cache line with the start of the value.
pub(crate) struct Lock<T> {
    locked: AtomicBool,
    value: UnsafeCell<T>,
}

// SAFETY: the lock hands the value to one thread at a time.
unsafe impl<T: Send> Sync for Lock<T> {}

impl<T> Lock<T> {
    #[inline]
    pub(crate) fn new(value: T) -> Self {
        Self { locked: AtomicBool::new(false), value: UnsafeCell::new(value) }
    }

    #[inline]
    pub(crate) fn lock(&self) -> LockGuard<'_, T> {
        if !try_lock(&self.locked) {
            lock_contended(&self.locked);
        }
        LockGuard { lock: self, _access: PhantomData }
    }

    /// Waits for the present holder, if there is one, without writing to the lock's cache line.
    #[inline]
    pub(crate) fn wait_until_free(&self) {
        let mut backoff = Backoff::new();
        while self.locked.load(Acquire) {
            backoff.wait();
        }
    }
}

#[inline]
fn try_lock(locked: &AtomicBool) -> bool {
    locked.compare_exchange(false, true, Acquire, Relaxed).is_ok()
}

#[cold]
fn lock_contended(locked: &AtomicBool) {
    Backoff::remembering(|backoff| {
        loop {
            backoff.wait();
            if !locked.load(Relaxed) && try_lock(locked) {
                return;
            }
        }
    });
}

pub(crate) struct LockGuard<'a, T> {
    lock: &'a Lock<T>,
    _access: PhantomData<&'a mut T>,
}

impl<T> Deref for LockGuard<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: this guard is the only one.
        unsafe { &*self.lock.value.get() }
    }
}

impl<T> DerefMut for LockGuard<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: this guard is the only one.
        unsafe { &mut *self.lock.value.get() }
    }
}

impl<T> Drop for LockGuard<'_, T> {
    #[inline]
    fn drop(&mut self) {
        self.lock.locked.store(false, Release);
    }
}

/// How often a pause is doubled before the waiter yields.
#[cfg(not(onstage_loom))]
const PAUSES: u32 = 6;

/// Waits for another thread to finish a few instructions.
pub(crate) struct Backoff(u32);

impl Backoff {
    #[inline]
    pub(crate) fn new() -> Self {
        Self(0)
    }

    /// Starts longer each time that this thread has to wait again at once. Two threads that hammer one lock then take
    /// long turns at full speed, instead of passing its cache line back and forth.
    #[cfg(not(onstage_loom))]
    fn remembering(wait: impl FnOnce(&mut Self)) {
        /// Less than a request and its reply between two cores, which must stay quick. It grows with the pauses.
        const AGAIN_AT_ONCE: Duration = Duration::from_nanos(700);
        thread_local!(static LAST: Cell<Option<(Instant, u32)>> = const { Cell::new(None) });
        let recent = LAST.get().filter(|(ended, first)| ended.elapsed() < AGAIN_AT_ONCE * (1 << first));
        let first = recent.map_or(0, |(_, first)| (first + 1).min(PAUSES - 1));
        wait(&mut Self(first));
        LAST.set(Some((Instant::now(), first)));
    }

    #[cfg(onstage_loom)]
    fn remembering(wait: impl FnOnce(&mut Self)) {
        wait(&mut Self::new());
    }

    /// Spins, then yields in case the holder was preempted, then sleeps in case it has a lower real-time priority.
    #[cfg(not(onstage_loom))]
    #[cold]
    pub(crate) fn wait(&mut self) {
        /// The first pause, in spins. It is longer than a cache line's trip, so that the holder is left in peace.
        const FIRST_PAUSE: u32 = 8;
        const YIELDS: u32 = 32;
        match self.0 {
            ..PAUSES => (0..FIRST_PAUSE << self.0).for_each(|_| std::hint::spin_loop()),
            waits if waits < PAUSES + YIELDS => std::thread::yield_now(),
            _ => std::thread::sleep(Duration::from_micros(50)),
        }
        self.0 = self.0.saturating_add(1);
    }

    #[cfg(onstage_loom)]
    pub(crate) fn wait(&mut self) {
        self.0 += 1;
        super::yield_again(self.0);
    }
}
