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
use std::sync::atomic::{AtomicBool, AtomicU16};
use std::time::{Duration, Instant};

use super::backoff::{Backoff, make_way_for_a_flood};
use super::{AtomicU8, UnsafeCell, spin_until};

const FREE: u8 = 0;
const HELD: u8 = 1;
const HELD_POLITELY: u8 = 2;

/// A few trips of a cache line between distant cores.
const HANDOVER: Duration = Duration::from_micros(2);

#[repr(C)] // The latch shares a cache line with the start of the value.
pub(crate) struct Lock<T> {
    latch: Latch,
    value: UnsafeCell<T>,
}

/// Only `holder` guards anything. The rest says who should go next.
struct Latch {
    holder: AtomicU8,
    /// Someone has waited long. A sender in a tight loop locks again so soon that no other core ever finds a gap.
    wanted: AtomicBool,
    /// How often it has been taken politely. It wraps.
    turns: AtomicU16,
}

// SAFETY: the lock hands the value to one thread at a time.
unsafe impl<T: Send> Sync for Lock<T> {}

impl<T> Lock<T> {
    #[inline]
    pub(crate) fn new(value: T) -> Self {
        let latch = Latch { holder: AtomicU8::new(FREE), wanted: false.into(), turns: 0.into() };
        Self { latch, value: UnsafeCell::new(value) }
    }

    #[inline]
    pub(crate) fn lock(&self) -> LockGuard<'_, T> {
        if self.latch.try_take(HELD).is_err() {
            self.latch.take_contended(HELD);
        }
        LockGuard { lock: self, _access: PhantomData }
    }

    /// For senders, who lose nothing by letting another have the lock for a long turn.
    #[inline]
    pub(crate) fn lock_politely(&self) -> LockGuard<'_, T> {
        let latch = &self.latch;
        match latch.try_take(HELD_POLITELY) {
            Ok(()) if latch.wanted.load(Relaxed) => latch.step_aside(),
            Ok(()) => {}
            Err(holder) => latch.take_politely_from(holder),
        }
        latch.turns.store(latch.turns.load(Relaxed).wrapping_add(1), Relaxed);
        LockGuard { lock: self, _access: PhantomData }
    }

    /// Waits for the present holder, if there is one, without writing to the lock's cache line.
    #[inline]
    pub(crate) fn wait_until_free(&self) {
        let mut backoff = Backoff::new();
        while self.latch.holder.load(Acquire) != FREE {
            backoff.wait();
        }
    }
}

impl Latch {
    #[inline]
    fn try_take(&self, holder: u8) -> Result<(), u8> {
        self.holder.compare_exchange(FREE, holder, Acquire, Relaxed).map(drop)
    }

    #[inline]
    fn release(&self) {
        self.holder.store(FREE, Release);
    }

    #[cold]
    fn take_politely_from(&self, holder: u8) {
        let take = || self.take_contended(HELD_POLITELY);
        // Only another sender gains from a long turn. A reader would soon have nothing to read.
        if holder == HELD_POLITELY { make_way_for_a_flood(&self.turns, take) } else { take() }
    }

    #[cold]
    fn take_contended(&self, holder: u8) {
        let take_if_free = || self.holder.load(Relaxed) == FREE && self.try_take(holder).is_ok();
        let mut backoff = Backoff::new();
        loop {
            backoff.wait();
            if take_if_free() {
                return;
            }
            if backoff.is_long() {
                self.wanted.store(true, Relaxed);
                let taken = spin_until(Instant::now(), HANDOVER, take_if_free);
                self.wanted.store(false, Relaxed);
                if taken {
                    return;
                }
            }
        }
    }

    /// Lets a waiter have the lock, and takes it again.
    #[cold]
    fn step_aside(&self) {
        self.release();
        // The waiter may have been preempted, and must then not cost every send this wait.
        if !spin_until(Instant::now(), HANDOVER, || !self.wanted.load(Relaxed)) {
            self.wanted.store(false, Relaxed);
        }
        self.take_contended(HELD_POLITELY);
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
        self.lock.latch.release();
    }
}
