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
use std::sync::atomic::AtomicU16;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::backoff::{Backoff, make_way_for_a_flood};
use super::{AtomicBool, UnsafeCell};

#[repr(C)] // The flag shares a cache line with the start of the value.
pub(crate) struct Lock<T> {
    locked: AtomicBool,
    /// How often it has been taken politely. It wraps, and only guides how long a waiter stays away.
    turns: AtomicU16,
    value: UnsafeCell<T>,
}

// SAFETY: the lock hands the value to one thread at a time.
unsafe impl<T: Send> Sync for Lock<T> {}

impl<T> Lock<T> {
    #[inline]
    pub(crate) fn new(value: T) -> Self {
        Self { locked: AtomicBool::new(false), turns: AtomicU16::new(0), value: UnsafeCell::new(value) }
    }

    #[inline]
    pub(crate) fn lock(&self) -> LockGuard<'_, T> {
        if !try_lock(&self.locked) {
            lock_contended(&self.locked);
        }
        LockGuard { lock: self, _access: PhantomData }
    }

    /// For senders, who lose nothing by letting another have the lock for a long turn.
    #[inline]
    pub(crate) fn lock_politely(&self) -> LockGuard<'_, T> {
        if !try_lock(&self.locked) {
            make_way_for_a_flood(&self.turns, || lock_contended(&self.locked));
        }
        self.turns.store(self.turns.load(Relaxed).wrapping_add(1), Relaxed);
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
    let mut backoff = Backoff::new();
    loop {
        backoff.wait();
        if !locked.load(Relaxed) && try_lock(locked) {
            return;
        }
    }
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
