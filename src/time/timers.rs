//! A system's clock, its pending timers, and the thread that fires them.
//!
//! The thread says when it will next look before it reads the shards. Whoever sets a timer that it has missed took that
//! shard's lock later, and so sees whether to call it sooner.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};
use std::task::Waker;
use std::thread::JoinHandle;

use crossbeam_utils::CachePadded;
use parking_lot::{Condvar, Mutex, MutexGuard};

use super::buckets::Buckets;
use super::{Moment, Set};
use crate::pool::Batch;
use crate::roster::ShardedKey;
use crate::thread_bound::ThreadId;
use crate::unwind::contain;
use crate::{Error, os};

/// Enough that workers seldom share one, and few enough for the thread to look at them all.
const SHARDS: usize = if cfg!(onstage_loom) { 1 } else { 8 };
/// From this many timers on, their tasks go to the pool together.
const MANY: usize = 16;
/// The thread's buffer gives back what a burst has added to this.
const KEPT_CAPACITY: usize = 64;

pub(crate) struct Timers {
    shards: [CachePadded<Buckets>; SHARDS],
    /// When the thread will look by itself, at the latest. Written under the lock of `thread`.
    next_look: AtomicU64,
    thread: Mutex<Thread>,
    called: Condvar,
    clock: Clock,
}

enum Clock {
    System,
    /// Nobody will close these timers, so the thread ends by itself when it has none.
    LastResort,
    /// There is no thread, and the time stands here.
    #[cfg(feature = "testing")]
    Simulated(AtomicU64),
}

#[derive(Default)]
struct Thread {
    handle: Option<JoinHandle<()>>,
    closed: bool,
}

/// A timer's shard, and where it is in its bucket there.
pub(crate) type Key = ShardedKey<SHARDS>;

impl Timers {
    pub(crate) fn new() -> Arc<Self> {
        Self::with(Clock::System)
    }

    fn with(clock: Clock) -> Arc<Self> {
        let shards = [(); SHARDS].map(|()| CachePadded::new(Buckets::new()));
        let next_look = AtomicU64::new(Moment::NEVER.0);
        Arc::new(Self { shards, next_look, thread: Mutex::default(), called: Condvar::new(), clock })
    }

    /// For sleeps that outlive their system: they may neither hang nor end early.
    pub(super) fn of_last_resort() -> &'static Arc<Self> {
        static TIMERS: LazyLock<Arc<Timers>> = LazyLock::new(|| Timers::with(Clock::LastResort));
        &TIMERS
    }

    #[inline]
    pub(crate) fn now(&self) -> Moment {
        match &self.clock {
            Clock::System | Clock::LastResort => Moment::now(),
            #[cfg(feature = "testing")]
            Clock::Simulated(now) => Moment(now.load(Relaxed)),
        }
    }

    #[inline]
    pub(super) fn has_fired(&self, bucket: Moment, key: Key) -> bool {
        self.shards[key.shard()].has_fired(bucket)
    }

    /// Whether the thread is to look by `bucket`. If so, that is still ahead, or the thread is late and will look at once.
    #[inline]
    pub(super) fn has_yet_to_reach(&self, bucket: Moment) -> bool {
        matches!(self.clock, Clock::System) && self.next_look.load(Relaxed) <= bucket.0
    }

    /// Wakes `waker` at `bucket`, in place of the one that was set with `key`. Fails if there can be no thread.
    #[inline]
    pub(crate) fn set(self: &Arc<Self>, bucket: Moment, key: Option<Key>, waker: &Waker) -> Result<Set<Key>, Error> {
        let shard = key.map_or_else(|| ThreadId::current().shard(SHARDS), Key::shard);
        let index = match self.shards[shard].set(bucket, key.map(Key::index), waker) {
            Set::Waiting(index) => index,
            Set::Due => return Ok(Set::Due),
            Set::Closed => return Ok(Set::Closed),
        };
        if bucket.0 < self.next_look.load(Relaxed) {
            self.call_thread(bucket).inspect_err(|_| self.cancel(bucket, Key::new(shard, index)))?;
        }
        Ok(Set::Waiting(Key::new(shard, index)))
    }

    #[cold]
    fn call_thread(self: &Arc<Self>, by: Moment) -> Result<(), Error> {
        let mut thread = self.thread.lock();
        if thread.handle.is_none() && !thread.closed && matches!(self.clock, Clock::System | Clock::LastResort) {
            let timers = self.clone();
            thread.handle = Some(os::spawn("onstage-timer", move || timers.run())?);
        }
        self.next_look.fetch_min(by.0, Relaxed);
        self.called.notify_one();
        Ok(())
    }

    #[inline]
    pub(super) fn cancel(&self, bucket: Moment, key: Key) {
        self.shards[key.shard()].cancel(bucket, key.index());
    }

    /// Wakes every sleeper, and gives back the thread to join.
    pub(crate) fn close(&self) -> Option<JoinHandle<()>> {
        let mut thread = self.thread.lock();
        let handle = std::mem::replace(&mut *thread, Thread { handle: None, closed: true }).handle;
        self.next_look.store(Moment::NEVER.0, Relaxed);
        drop(thread);
        self.called.notify_one();
        let mut due = Vec::new();
        self.shards.iter().for_each(|shard| shard.close(&mut due));
        wake_all(&mut due);
        handle
    }

    fn first(&self) -> Option<Moment> {
        self.shards.iter().filter_map(|shard| shard.first()).min()
    }

    fn fire(&self, bucket: Moment, due: &mut Vec<Waker>) {
        self.shards.iter().for_each(|shard| shard.take_due(bucket, due));
        wake_all(due);
    }

    fn run(&self) {
        let (mut thread, mut due) = (self.thread.lock(), Vec::new());
        while !thread.closed {
            // A look that is still ahead is kept even if its timer is gone. Timeouts that are set and cancelled in a
            // loop then wake this thread once per timeout's length, and not once each.
            let now = self.now();
            let kept = Some(Moment(self.next_look.load(Relaxed))).filter(|&look| look > now).unwrap_or(Moment::NEVER);
            self.next_look.store(kept.0, Relaxed);
            let look = self.first().map_or(kept, |first| first.min(kept));
            self.next_look.store(look.0, Relaxed);
            if look <= now {
                MutexGuard::unlocked(&mut thread, || self.fire(look, &mut due));
                continue;
            }
            due.shrink_to(KEPT_CAPACITY);
            match look {
                Moment::NEVER if matches!(self.clock, Clock::LastResort) => return thread.handle = None,
                Moment::NEVER => self.called.wait(&mut thread),
                _ => _ = self.called.wait_for(&mut thread, look.since(now)),
            }
        }
    }
}

#[cfg(feature = "testing")]
impl Timers {
    pub(crate) fn simulated() -> Arc<Self> {
        Self::with(Clock::Simulated(AtomicU64::new(0)))
    }

    pub(crate) fn elapsed(&self) -> std::time::Duration {
        self.now().since(Moment(0))
    }

    /// Moves a simulated clock to the next timers and fires them. Says whether there were any.
    pub(crate) fn skip_ahead(&self) -> bool {
        let (Clock::Simulated(now), Some(first)) = (&self.clock, self.first()) else { return false };
        now.store(first.0, Relaxed);
        self.fire(first, &mut Vec::new());
        true
    }
}

fn wake_all(due: &mut Vec<Waker>) {
    let many = due.len() >= MANY;
    let mut wake = || due.drain(..).for_each(|waker| contain(|| waker.wake()));
    if many { Batch::collect(wake) } else { wake() }
}
