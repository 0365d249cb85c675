//! One shard of a system's pending timers.
//!
//! Deadlines are rounded up, so that timers share buckets. Setting and cancelling one then costs the same however many
//! there are, and a bucket's memory goes with its last timer. Wakers are user code, so they only move under the lock.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::mem;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::Waker;

use slab::Slab;

use super::Moment;
use crate::sync::Lock;

/// An emptied bucket of up to this size is kept, so that a lone timeout in a loop allocates nothing.
const SPARE_CAPACITY: usize = 64;

pub(super) struct Buckets {
    pending: Lock<Pending>,
    /// Every bucket up to this moment has been taken out. Written under the lock.
    fired_until: AtomicU64,
}

#[derive(Default)]
struct Pending {
    buckets: BTreeMap<Moment, Slab<Waker>>,
    spare: Slab<Waker>,
    closed: bool,
}

impl Pending {
    fn recycle(&mut self, emptied: Slab<Waker>) {
        if emptied.capacity() <= SPARE_CAPACITY {
            self.spare = emptied;
        }
    }
}

/// What came of setting a timer.
pub(crate) enum Set<K> {
    Waiting(K),
    Due,
    Closed,
}

impl Buckets {
    pub(super) fn new() -> Self {
        Self { pending: Lock::new(Pending::default()), fired_until: AtomicU64::new(0) }
    }

    #[inline]
    pub(super) fn has_fired(&self, bucket: Moment) -> bool {
        bucket.0 <= self.fired_until.load(Relaxed)
    }

    /// Leaves a waker in `bucket`, in place of the one at `index`.
    #[inline]
    pub(super) fn set(&self, bucket: Moment, index: Option<usize>, waker: &Waker) -> Set<usize> {
        // Declared before the guard, so that whichever waker is left over is dropped after it.
        let mut waker = waker.clone();
        let mut guard = self.pending.lock();
        let pending = &mut *guard;
        if pending.closed {
            return Set::Closed;
        }
        if self.has_fired(bucket) {
            return Set::Due;
        }
        let wakers = pending.buckets.entry(bucket).or_insert_with(|| mem::take(&mut pending.spare));
        let Some(index) = index else { return Set::Waiting(wakers.insert(waker)) };
        mem::swap(&mut wakers[index], &mut waker);
        Set::Waiting(index)
    }

    #[inline]
    pub(super) fn cancel(&self, bucket: Moment, index: usize) {
        if self.has_fired(bucket) {
            return;
        }
        let mut pending = self.pending.lock();
        let Entry::Occupied(mut wakers) = pending.buckets.entry(bucket) else { return };
        let waker = wakers.get_mut().try_remove(index);
        if wakers.get().is_empty() {
            let emptied = wakers.remove();
            pending.recycle(emptied);
        }
        drop(pending);
        drop(waker);
    }

    pub(super) fn first(&self) -> Option<Moment> {
        self.pending.lock().buckets.keys().next().copied()
    }

    /// Moves the wakers of the first bucket to `due`, if its moment has come by `now`.
    pub(super) fn take_due(&self, now: Moment, due: &mut Vec<Waker>) {
        let mut pending = self.pending.lock();
        let Some(first) = pending.buckets.first_entry().filter(|first| *first.key() <= now) else { return };
        let (bucket, mut wakers) = first.remove_entry();
        self.fired_until.store(bucket.0, Relaxed);
        // A large bucket is emptied outside the lock.
        let keeps_lock = (wakers.capacity() <= SPARE_CAPACITY).then_some(pending);
        due.extend(wakers.drain());
        if let Some(mut pending) = keeps_lock {
            pending.recycle(wakers);
        }
    }

    /// Moves all wakers to `due`, and takes no more.
    pub(super) fn close(&self, due: &mut Vec<Waker>) {
        let closed = Pending { closed: true, ..Pending::default() };
        let pending = mem::replace(&mut *self.pending.lock(), closed);
        due.extend(pending.buckets.into_values().flatten().map(|(_, waker)| waker));
    }
}
