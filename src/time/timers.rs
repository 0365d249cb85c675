//! A system's clock, its pending timers, and the thread that fires them.
//!
//! Deadlines are rounded up, so that timers share buckets. Setting and cancelling one then costs the same however many
//! there are, and a bucket's memory goes with its last timer.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::mem;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};
use std::task::Waker;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};
use slab::Slab;

use crate::pool::Batch;
use crate::unwind::contain;
use crate::{Error, os};

/// A timer is rounded up by at most this share of its length...
const SLACK_DIVISOR: u64 = 16;
/// ...but to no less than this many nanoseconds, as the kernel's own slack is about as much...
const FINEST_STEP: u64 = 1 << 15;
/// ...and to no more than about a millisecond.
const COARSEST_STEP: u64 = 1 << 20;
/// An emptied bucket of up to this size is kept, so that a lone timeout in a loop allocates nothing.
const SPARE_CAPACITY: usize = 64;

/// From this many timers in a bucket on, their tasks go to the pool together.
const MANY: usize = 16;

static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);

/// Nanoseconds on a system's clock. The last one, five centuries on, never comes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Moment(u64);

impl Moment {
    pub(crate) const NEVER: Self = Self(u64::MAX);

    #[inline]
    pub(crate) fn after(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(nanos(duration)))
    }

    pub(crate) fn since(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.0.saturating_sub(earlier.0))
    }

    /// The bucket of a timer of this `length` that is due now.
    #[inline]
    pub(super) fn rounded_up(self, length: Duration) -> Self {
        #[cfg(feature = "testing")]
        if crate::testing::is_simulating() {
            return self;
        }
        let step = 1 << (nanos(length) / SLACK_DIVISOR).clamp(FINEST_STEP, COARSEST_STEP).ilog2();
        Self(self.0.checked_next_multiple_of(step).unwrap_or(u64::MAX))
    }
}

#[inline]
fn nanos(duration: Duration) -> u64 {
    duration.as_nanos().try_into().unwrap_or(u64::MAX)
}

#[derive(Default)]
pub(crate) struct Timers {
    pending: Mutex<Pending>,
    changed: Condvar,
    /// Every bucket up to this moment has been taken out. Written under the lock.
    fired_until: AtomicU64,
    /// Nobody will close these timers, so the thread ends by itself when it has none.
    retires: bool,
    /// There is no thread, and the clock stands at `fired_until`.
    #[cfg(feature = "testing")]
    simulated: bool,
}

#[derive(Default)]
struct Pending {
    buckets: BTreeMap<Moment, Slab<Waker>>,
    spare: Slab<Waker>,
    /// When the thread will next look by itself. `None` while it waits to be told.
    next_look: Option<Moment>,
    thread: Option<JoinHandle<()>>,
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
pub(crate) enum Set {
    Waiting(usize),
    Due,
    Closed,
}

impl Timers {
    pub(crate) fn new() -> Arc<Self> {
        Arc::default()
    }

    #[inline(always)]
    fn is_simulated(&self) -> bool {
        #[cfg(feature = "testing")]
        return self.simulated;
        #[cfg(not(feature = "testing"))]
        false
    }

    /// For sleeps that outlive their system: they may neither hang nor end early.
    pub(super) fn of_last_resort() -> &'static Arc<Self> {
        static TIMERS: LazyLock<Arc<Timers>> =
            LazyLock::new(|| Arc::new(Timers { retires: true, ..Timers::default() }));
        &TIMERS
    }

    #[inline]
    pub(crate) fn now(&self) -> Moment {
        Moment(if self.is_simulated() { self.fired_until.load(Relaxed) } else { nanos(EPOCH.elapsed()) })
    }

    #[inline]
    pub(super) fn has_fired(&self, bucket: Moment) -> bool {
        bucket.0 <= self.fired_until.load(Relaxed)
    }

    /// Wakes `waker` at `bucket`, in place of the one that was set with `key`.
    pub(crate) fn set(self: &Arc<Self>, bucket: Moment, key: Option<usize>, waker: &Waker) -> Result<Set, Error> {
        // Declared before the guard, so that whichever waker is left over is dropped after it.
        let mut waker = waker.clone();
        let mut guard = self.pending.lock();
        let pending = &mut *guard;
        if pending.closed {
            return Ok(Set::Closed);
        }
        if self.has_fired(bucket) {
            return Ok(Set::Due);
        }
        if pending.thread.is_none() && !self.is_simulated() {
            let timers = self.clone();
            pending.thread = Some(os::spawn("onstage-timer", move || timers.run())?);
        }
        let wakers = pending.buckets.entry(bucket).or_insert_with(|| mem::take(&mut pending.spare));
        if let Some(key) = key {
            mem::swap(&mut wakers[key], &mut waker);
            return Ok(Set::Waiting(key));
        }
        let key = wakers.insert(waker);
        if pending.next_look.is_none_or(|look| bucket < look) {
            pending.next_look = Some(bucket);
            self.changed.notify_one();
        }
        Ok(Set::Waiting(key))
    }

    pub(super) fn cancel(&self, bucket: Moment, key: usize) {
        if self.has_fired(bucket) {
            return;
        }
        let mut pending = self.pending.lock();
        let Entry::Occupied(mut wakers) = pending.buckets.entry(bucket) else { return };
        let waker = wakers.get_mut().try_remove(key);
        if wakers.get().is_empty() {
            let emptied = wakers.remove();
            pending.recycle(emptied);
        }
        drop(pending);
        drop(waker);
    }

    /// Wakes every sleeper, and gives back the thread to join.
    pub(crate) fn close(&self) -> Option<JoinHandle<()>> {
        let mut pending = self.pending.lock();
        pending.closed = true;
        let (buckets, thread) = (mem::take(&mut pending.buckets), pending.thread.take());
        drop(pending);
        self.changed.notify_one();
        buckets.into_values().for_each(|mut wakers| wake_all(wakers.drain()));
        thread
    }

    fn run(&self) {
        let (mut pending, mut waking) = (self.pending.lock(), Vec::new());
        while !pending.closed {
            let now = self.now();
            if let Some(due) = pending.buckets.first_entry().filter(|first| *first.key() <= now) {
                let (bucket, mut wakers) = due.remove_entry();
                self.fired_until.store(bucket.0, Relaxed);
                waking.extend(wakers.drain());
                pending.recycle(wakers);
                MutexGuard::unlocked(&mut pending, || wake_all(waking.drain(..)));
                continue;
            }
            waking.shrink_to(SPARE_CAPACITY);
            if self.retires && pending.buckets.is_empty() {
                (pending.thread, pending.next_look) = (None, None);
                return;
            }
            // A look that is still ahead is kept even if its timer is gone. Timeouts that are set and cancelled in a
            // loop then wake this thread once per timeout's length, and not once each.
            let first = pending.buckets.keys().next().copied();
            pending.next_look = [first, pending.next_look.filter(|&look| look > now)].into_iter().flatten().min();
            match pending.next_look {
                Some(look) => _ = self.changed.wait_for(&mut pending, look.since(now)),
                None => self.changed.wait(&mut pending),
            }
        }
    }
}

#[cfg(feature = "testing")]
impl Timers {
    pub(crate) fn simulated() -> Arc<Self> {
        Arc::new(Self { simulated: true, ..Self::default() })
    }

    pub(crate) fn elapsed(&self) -> Duration {
        self.now().since(Moment(0))
    }

    /// Moves a simulated clock to the next timers and fires them. Says whether there were any.
    pub(crate) fn skip_ahead(&self) -> bool {
        let mut pending = self.pending.lock();
        let Some((bucket, mut wakers)) = pending.buckets.pop_first() else { return false };
        self.fired_until.store(bucket.0, Relaxed);
        drop(pending);
        wake_all(wakers.drain());
        true
    }
}

fn wake_all(wakers: impl ExactSizeIterator<Item = Waker>) {
    let many = wakers.len() >= MANY;
    let wake = || wakers.for_each(|waker| contain(|| waker.wake()));
    if many { Batch::collect(wake) } else { wake() }
}
