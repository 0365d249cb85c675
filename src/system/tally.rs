//! Counts the jobs that are out with executors other than the system's pool, so that a shutdown can wait for them.
//!
//! That takes no atomic addition, because a thread that has one of the process's seats is the only writer of that
//! shard, in every system. Threads without a seat share the last shard.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crossbeam_utils::CachePadded;

use crate::sync::AtomicU64;

/// One for each bit of `TAKEN`. Loom's threads share their thread-locals, so they get none.
const SEATS: usize = if cfg!(onstage_loom) { 0 } else { u64::BITS as usize };

/// A bit for each seat that is taken. Taking one orders a thread after the last one that had it.
static TAKEN: std::sync::atomic::AtomicU64 = std::sync::atomic::AtomicU64::new(0);

thread_local!(static SEAT: Seat = Seat::take());

struct Seat(Option<usize>);

impl Seat {
    fn take() -> Self {
        let before = TAKEN.fetch_update(Acquire, Relaxed, |taken| taken.checked_add(1).map(|lowest| taken | lowest));
        Self(before.ok().map(|taken| taken.trailing_ones() as usize).filter(|_| !cfg!(onstage_loom)))
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        if let Some(seat) = self.0 {
            TAKEN.fetch_and(!(1 << seat), Release);
        }
    }
}

#[derive(Default)]
struct Shard {
    begun: AtomicU64,
    finished: AtomicU64,
}

pub(crate) struct Tally(Box<[CachePadded<Shard>]>);

impl Default for Tally {
    fn default() -> Self {
        Self((0..=SEATS).map(|_| CachePadded::default()).collect())
    }
}

impl Tally {
    #[inline]
    pub(crate) fn begin(&self) {
        self.increment(|shard| &shard.begun);
    }

    #[inline]
    pub(crate) fn finish(&self) {
        self.increment(|shard| &shard.finished);
    }

    #[inline(always)]
    fn increment(&self, counter: impl Fn(&Shard) -> &AtomicU64) {
        match SEAT.try_with(|seat| seat.0).ok().flatten() {
            Some(seat) => counter(&self.0[seat]).store(counter(&self.0[seat]).load(Relaxed) + 1, Release),
            None => _ = counter(&self.0[SEATS]).fetch_add(1, Release),
        }
    }

    /// How many jobs have begun, and how many of those are unfinished.
    pub(crate) fn read(&self) -> (u64, u64) {
        // In this order, a job that is seen to have finished is seen to have begun, as are the jobs that it made.
        let finished: u64 = self.0.iter().map(|shard| shard.finished.load(Acquire)).sum();
        let begun: u64 = self.0.iter().map(|shard| shard.begun.load(Acquire)).sum();
        (begun, begun - finished)
    }
}
