//! One shard of a system's pending timers.
//!
//! Deadlines are rounded up, so that timers share buckets. Setting and cancelling one then costs the same however many
//! there are, and a bucket's memory goes with its last timer, but for one small spare. Wakers are user code, so they
//! only move under the lock.

use std::collections::BTreeMap;
use std::mem;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::Waker;

use slab::Slab;

use super::Moment;
use crate::sync::Lock;

/// The last emptied bucket stays if it is no larger, as a lone timeout in a loop would make it again at once.
const SPARE_CAPACITY: usize = 64;

pub(super) struct Buckets {
    pending: Lock<Pending>,
    /// Every bucket up to this moment has been taken out. Written under the lock.
    fired_until: AtomicU64,
}

#[derive(Default)]
struct Pending {
    buckets: BTreeMap<Moment, Slab<Waker>>,
    /// The only bucket that may be empty.
    spare: Option<Moment>,
    closed: bool,
}

impl Pending {
    fn drop_spare(&mut self) {
        if let Some(spare) = self.spare.take()
            && self.buckets.get(&spare).is_some_and(Slab::is_empty)
        {
            self.buckets.remove(&spare);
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
        let mut pending = self.pending.lock();
        if pending.closed {
            return Set::Closed;
        }
        if self.has_fired(bucket) {
            return Set::Due;
        }
        let wakers = pending.buckets.entry(bucket).or_default();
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
        let Some(wakers) = pending.buckets.get_mut(&bucket) else { return };
        let waker = wakers.try_remove(index);
        if wakers.is_empty() {
            if wakers.capacity() > SPARE_CAPACITY {
                pending.buckets.remove(&bucket);
            } else if pending.spare != Some(bucket) {
                pending.drop_spare();
                pending.spare = Some(bucket);
            }
        }
        drop(pending);
        drop(waker);
    }

    pub(super) fn first(&self) -> Option<Moment> {
        let mut pending = self.pending.lock();
        pending.drop_spare();
        pending.buckets.keys().next().copied()
    }

    /// Moves the wakers of the first bucket to `due`, if its moment has come by `now`.
    pub(super) fn take_due(&self, now: Moment, due: &mut Vec<Waker>) {
        let mut pending = self.pending.lock();
        let Some(first) = pending.buckets.first_entry().filter(|first| *first.key() <= now) else { return };
        let (bucket, mut wakers) = first.remove_entry();
        self.fired_until.store(bucket.0, Relaxed);
        drop(pending);
        due.extend(wakers.drain());
    }

    /// Moves all wakers to `due`, and takes no more.
    pub(super) fn close(&self, due: &mut Vec<Waker>) {
        let closed = Pending { closed: true, ..Pending::default() };
        let pending = mem::replace(&mut *self.pending.lock(), closed);
        due.extend(pending.buckets.into_values().flatten().map(|(_, waker)| waker));
    }
}
