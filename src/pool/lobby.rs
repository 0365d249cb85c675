//! The pool's shared queue, and its sleep protocol.
//!
//! A worker is *running* jobs, *searching* for one, *watching* (parked with a timeout) or *asleep*. Every change of
//! state happens under one lock, and so does every push to the shared queue. A job from outside therefore either finds
//! a searcher, who cannot rest without seeing it, or calls a worker.
//!
//! A push to a worker's own deque takes no lock and no fence. It only compares the deque's length with `ring_at`, which
//! may be stale. That strands nothing, because of this invariant:
//!
//! > Once a running worker has seen that someone is searching or watching, or that nobody is asleep, then for as long as
//! > it runs, someone is searching or watching, or nobody is asleep.
//!
//! It holds because a searcher that rests while others run becomes the watcher if there is none, and the last searcher
//! that finds work while others run calls a replacement. A watcher looks at every deque each time that it wakes. And
//! what a worker sees is no older than its own start, which took the lock. So the doorbell only ever shortens a wait.

use std::collections::VecDeque;
use std::mem;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crossbeam_utils::CachePadded;

use crate::Priority;
use crate::sync::{AtomicUsize, Lock, LockGuard, Thread, current_thread, park, park_timeout};

/// A lane that has grown past this many jobs gives its memory back when it empties.
const KEPT_CAPACITY: usize = 1024;

/// How a worker rests if it is the one to watch.
#[derive(Clone, Copy)]
pub(super) struct Watch {
    /// A deque of this length wakes it early.
    pub(super) ring_at: usize,
    pub(super) nap: Duration,
}

pub(super) struct Lobby<J> {
    state: CachePadded<Lock<State<J>>>,
    hints: CachePadded<Hints>,
}

/// Copies of the state that are read without the lock.
struct Hints {
    ring_at: AtomicUsize,
    running: AtomicUsize,
    queued: [AtomicUsize; 3],
}

struct State<J> {
    running: usize,
    /// Includes those that have been called and are still waking.
    searching: usize,
    /// Its index and its `ring_at`.
    watcher: Option<(usize, usize)>,
    asleep: Vec<usize>,
    seats: Box<[Seat]>,
    /// One for each priority.
    lanes: [VecDeque<J>; 3],
    closed: bool,
}

#[derive(Default)]
struct Seat {
    /// Set while the worker rests. Whoever takes it out has counted the worker as searching.
    resting: Option<Thread>,
    wakeups: u64,
}

impl<J> State<J> {
    /// Makes sure that someone is searching, if anyone can.
    #[must_use]
    fn call(&mut self) -> Option<Thread> {
        if self.searching > 0 {
            return None;
        }
        let index = self.watcher.take().map(|(index, _)| index).or_else(|| self.asleep.pop())?;
        self.searching += 1;
        self.seats[index].wakeups += 1;
        self.seats[index].resting.take()
    }

    fn has_jobs(&self) -> bool {
        self.lanes.iter().any(|lane| !lane.is_empty())
    }

    fn ring_at(&self) -> usize {
        match self.watcher {
            _ if self.searching > 0 => usize::MAX,
            Some((_, ring_at)) => ring_at,
            None if self.asleep.is_empty() => usize::MAX,
            None => 1,
        }
    }
}

impl<J> Lobby<J> {
    /// The workers start out running.
    pub(super) fn new(workers: usize) -> Self {
        let state = State {
            running: workers,
            searching: 0,
            watcher: None,
            asleep: Vec::with_capacity(workers),
            seats: (0..workers).map(|_| Seat::default()).collect(),
            lanes: Default::default(),
            closed: false,
        };
        let hints = Hints {
            ring_at: AtomicUsize::new(state.ring_at()),
            running: AtomicUsize::new(workers),
            queued: [(); 3].map(|()| AtomicUsize::new(0)),
        };
        Self { state: CachePadded::new(Lock::new(state)), hints: CachePadded::new(hints) }
    }

    /// Brings the hints up to date, unlocks, and wakes the worker that was called.
    fn publish(&self, state: LockGuard<'_, State<J>>, called: Option<Thread>) {
        // Busy workers read these all the time, so their cache line is written only when something has changed.
        let update = |hint: &AtomicUsize, value| {
            if hint.load(Relaxed) != value {
                hint.store(value, Relaxed);
            }
        };
        update(&self.hints.ring_at, state.ring_at());
        update(&self.hints.running, state.running);
        self.hints.queued.iter().zip(&state.lanes).for_each(|(hint, lane)| update(hint, lane.len()));
        drop(state);
        if let Some(worker) = called {
            worker.unpark();
        }
    }

    #[inline]
    pub(super) fn queued(&self, priority: Priority) -> usize {
        self.hints.queued[priority as usize].load(Relaxed)
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.queued(Priority::Low) | self.queued(Priority::Normal) | self.queued(Priority::High) == 0
    }

    pub(super) fn anyone_running(&self) -> bool {
        self.hints.running.load(Relaxed) > 0
    }

    /// Drops the jobs if the pool is closed.
    pub(super) fn push(&self, jobs: impl IntoIterator<Item = J>, priority: Priority) {
        let mut state = self.state.lock();
        if state.closed {
            drop(state);
            return drop(jobs);
        }
        state.lanes[priority as usize].extend(jobs);
        let called = state.call();
        self.publish(state, called);
    }

    /// Takes one job, and gives up to `more` of those behind it to `keep`.
    pub(super) fn take(&self, priority: Priority, more: usize, keep: impl FnMut(J)) -> Option<J> {
        if self.queued(priority) == 0 {
            return None;
        }
        let mut state = self.state.lock();
        let lane = &mut state.lanes[priority as usize];
        let job = lane.pop_front();
        lane.drain(..more.min(lane.len())).for_each(keep);
        if lane.is_empty() {
            lane.shrink_to(KEPT_CAPACITY);
        }
        self.publish(state, None);
        job
    }

    /// A running worker has pushed to its own deque, which now has `len` jobs.
    #[inline(always)]
    pub(super) fn queued_locally(&self, len: impl FnOnce() -> usize) {
        let ring_at = self.hints.ring_at.load(Relaxed);
        if ring_at != usize::MAX && len() >= ring_at {
            self.ring();
        }
    }

    #[cold]
    fn ring(&self) {
        let mut state = self.state.lock();
        let called = state.call();
        self.publish(state, called);
    }

    pub(super) fn start_searching(&self) {
        let mut state = self.state.lock();
        state.running -= 1;
        state.searching += 1;
        self.publish(state, None);
    }

    /// A searcher has a job to run, and `has_more` in its deque.
    pub(super) fn found_work(&self, has_more: bool) {
        let mut state = self.state.lock();
        state.searching -= 1;
        let leaves_others_unwatched = state.running > 0 && state.watcher.is_none();
        state.running += 1;
        let called = (leaves_others_unwatched || has_more || state.has_jobs()).then(|| state.call()).flatten();
        self.publish(state, called);
    }

    /// Parks a searcher, unless the shared queue has a job. It comes back searching.
    ///
    /// `missed` says whether a deque filled just before the doorbell was connected.
    pub(super) fn rest(&self, index: usize, watch: Watch, missed: impl FnOnce() -> bool) {
        let thread = current_thread();
        let mut state = self.state.lock();
        if state.closed || state.has_jobs() {
            return self.publish(state, None);
        }
        state.searching -= 1;
        state.seats[index].resting = Some(thread);
        let watches = state.running > 0 && state.watcher.is_none();
        if watches {
            state.watcher = Some((index, watch.ring_at));
        } else {
            state.asleep.push(index);
        }
        self.publish(state, None);

        if watches {
            if !missed() {
                park_timeout(watch.nap);
            }
            return self.stop_watching(index);
        }
        loop {
            park();
            if self.state.lock().seats[index].resting.is_none() {
                return;
            }
        }
    }

    fn stop_watching(&self, index: usize) {
        let mut state = self.state.lock();
        if state.seats[index].resting.take().is_some() {
            state.watcher = None;
            state.searching += 1;
        }
        self.publish(state, None);
    }

    pub(super) fn awake(&self) -> usize {
        let state = self.state.lock();
        state.running + state.searching
    }

    pub(super) fn wakeups(&self, index: usize) -> u64 {
        self.state.lock().seats[index].wakeups
    }

    /// Wakes everyone, and gives back the queued jobs.
    pub(super) fn close(&self) -> Vec<J> {
        let mut state = self.state.lock();
        state.closed = true;
        state.watcher = None;
        state.asleep.clear();
        let resting: Vec<_> = state.seats.iter_mut().filter_map(|seat| seat.resting.take()).collect();
        state.searching += resting.len();
        let lanes = mem::take(&mut state.lanes);
        self.publish(state, None);
        resting.iter().for_each(Thread::unpark);
        lanes.into_iter().flatten().collect()
    }
}
