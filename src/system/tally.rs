//! Counts the jobs that are out with executors other than the system's pool, so that a shutdown can wait for them.

use std::sync::atomic::Ordering::{Acquire, Release};

use crossbeam_utils::CachePadded;

use crate::sync::AtomicU64;
use crate::thread_bound::ThreadId;

/// Enough that threads seldom share one.
const SHARDS: usize = if cfg!(onstage_loom) { 1 } else { 16 };

#[derive(Default)]
struct Shard {
    begun: AtomicU64,
    finished: AtomicU64,
}

#[derive(Default)]
pub(crate) struct Tally(Box<[CachePadded<Shard>; SHARDS]>);

impl Tally {
    #[inline]
    pub(crate) fn begin(&self) {
        self.shard().begun.fetch_add(1, Release);
    }

    #[inline]
    pub(super) fn finish(&self) {
        self.shard().finished.fetch_add(1, Release);
    }

    #[inline]
    fn shard(&self) -> &Shard {
        &self.0[ThreadId::current().shard(SHARDS)]
    }

    /// How many jobs have begun, and how many of those are unfinished.
    pub(crate) fn read(&self) -> (u64, u64) {
        // In this order, a job that is seen to have finished is seen to have begun, as are the jobs that it made.
        let finished: u64 = self.0.iter().map(|shard| shard.finished.load(Acquire)).sum();
        let begun: u64 = self.0.iter().map(|shard| shard.begun.load(Acquire)).sum();
        (begun, begun - finished)
    }
}
