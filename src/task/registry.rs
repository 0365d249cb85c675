//! Tasks that are waiting, kept where a cancellation can wake them. One that never waits is never listed.
//!
//! Both sides use the same order: a task lists itself and then checks the flag, and a canceller sets the flag and then
//! reads the list. The list's lock makes sure that one of them sees the other.

use std::panic::Location;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;
use std::{fmt, mem};

use crossbeam_utils::CachePadded;

use crate::cell::Extras;
use crate::roster::{Roster, ShardedKey};
use crate::sync::{AtomicBool, Lock};
use crate::thread_bound::ThreadId;
use crate::unwind::contain;

/// Enough that workers seldom share one. Loom needs each run of a model to pick the same.
const SHARDS: usize = if cfg!(onstage_loom) { 1 } else { 32 };

/// Who is waiting.
#[derive(Clone)]
pub(crate) enum Pending {
    Task(Option<Arc<str>>, &'static Location<'static>),
    /// An actor's timer, which a shutdown does not wait for.
    Timer,
    Method(Arc<Extras>),
}

impl fmt::Display for Pending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Task(Some(name), _) => write!(f, "task {name:?}"),
            Self::Task(None, place) => write!(f, "the task spawned at {place}"),
            Self::Timer => f.write_str("a timer"),
            Self::Method(actor) => write!(f, "an async method of {}", actor.label()),
        }
    }
}

pub(crate) type Registration = ShardedKey<SHARDS>;

/// All of a system's waiting tasks and async methods. The wakers are the library's own, so they may be cloned under
/// the locks.
pub(crate) struct Registry(Box<[CachePadded<Shard>]>);

type Shard = Lock<Roster<(Waker, Pending)>>;

impl Registry {
    pub(crate) fn new() -> Self {
        Self((0..SHARDS).map(|_| CachePadded::new(Lock::new(Roster::new()))).collect())
    }

    pub(crate) fn register(&self, waker: &Waker, who: Pending) -> Registration {
        let (shard, waker) = (ThreadId::current().shard(SHARDS), waker.clone());
        Registration::new(shard, self.0[shard].lock().insert((waker, who)))
    }

    pub(crate) fn unregister(&self, registration: Registration) {
        let entry = self.0[registration.shard()].lock().remove(registration.index());
        drop(entry);
    }

    /// The place may have gone to another task, which is then polled once for nothing.
    pub(super) fn wake(&self, registration: Registration) {
        let waker = self.0[registration.shard()].lock().get_mut(registration.index()).map(|(waker, _)| waker.clone());
        waker.into_iter().for_each(Waker::wake);
    }

    pub(crate) fn wake_all(&self) {
        for shard in &self.0 {
            let wakers: Vec<_> = shard.lock().iter().map(|(_, (waker, _))| waker.clone()).collect();
            wakers.into_iter().for_each(Waker::wake);
        }
    }

    /// Up to `most` of those who wait, leaving out timers and `except`.
    pub(crate) fn sample(&self, most: usize, except: Option<Registration>) -> Vec<Pending> {
        let mut sample = Vec::new();
        for (index, shard) in self.0.iter().enumerate() {
            let shard = shard.lock();
            let others = shard.iter().filter(|(key, _)| Some(Registration::new(index, *key)) != except);
            let waiting = others.map(|(_, (_, who))| who).filter(|who| !matches!(who, Pending::Timer));
            sample.extend(waiting.take(most - sample.len()).cloned());
        }
        sample
    }
}

/// Waiters that are cancelled together: a group's children, an actor's tasks and timers, or a system's callers.
pub(crate) struct Scope {
    cancelled: AtomicBool,
    waiting: Lock<Roster<Waker>>,
}

impl Scope {
    pub(crate) fn new() -> Arc<Self> {
        Arc::new(Self { cancelled: AtomicBool::new(false), waiting: Lock::new(Roster::new()) })
    }

    #[inline]
    pub(crate) fn is_cancelled(&self) -> bool {
        self.cancelled.load(Relaxed)
    }

    pub(crate) fn cancel(&self) {
        // The keys that are out now may come to name later entries, but those see the flag and need no wake.
        self.cancelled.store(true, Relaxed);
        let wakers = mem::replace(&mut *self.waiting.lock(), Roster::new());
        wakers.into_values().for_each(|waker| contain(|| waker.wake()));
    }

    pub(crate) fn register(&self, waker: &Waker) -> usize {
        let waker = waker.clone();
        self.waiting.lock().insert(waker)
    }

    pub(crate) fn unregister(&self, key: usize) {
        let waker = self.waiting.lock().remove(key);
        drop(waker);
    }
}
