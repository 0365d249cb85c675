//! The work-stealing pool, which is the global executor unless that is replaced.

mod batch;
mod lobby;
#[cfg(all(test, onstage_loom))]
mod models;
mod thief;
mod worker;

use std::ptr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock, Weak};

use crossbeam_deque::{Steal, Stealer};

pub(crate) use self::batch::Batch;
use self::lobby::Lobby;
use self::thief::Truce;
pub(crate) use self::worker::{NamedTask, Worker};
use crate::cell::Beacon;
use crate::schedule::{Kind, context};
use crate::sync::Lock;
use crate::{Job, Priority, TaskExecutor, WorkerStats};

pub(crate) type Deque = crossbeam_deque::Worker<Job>;

pub(crate) struct Pool {
    this: Weak<Self>,
    lobby: Lobby<Job>,
    peers: Box<[Arc<Peer>]>,
}

/// What other threads can see of a worker. Only the worker writes it, but for `truce`.
#[repr(align(128))] // Two cache lines to itself, as they are fetched in pairs.
pub(crate) struct Peer {
    stealer: Stealer<Job>,
    jobs: Counter,
    steals: Counter,
    lazy_handoffs: Counter,
    tail_handoffs: Counter,
    busy: AtomicBool,
    truce: Truce,
    pub(crate) beacon: Beacon,
    task_name: Lock<Option<Arc<str>>>,
    pub(crate) pinned_to: OnceLock<usize>,
}

/// Has one writer, and so needs no atomic addition.
#[derive(Default)]
struct Counter(AtomicU64);

impl Counter {
    #[inline(always)]
    fn increment(&self) {
        self.0.store(self.get() + 1, Relaxed);
    }

    #[inline(always)]
    fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

impl Peer {
    fn new(deque: &Deque) -> Self {
        Self {
            stealer: deque.stealer(),
            jobs: Counter::default(),
            steals: Counter::default(),
            lazy_handoffs: Counter::default(),
            tail_handoffs: Counter::default(),
            busy: AtomicBool::new(false),
            truce: Truce::default(),
            beacon: Beacon::new(),
            task_name: Lock::new(None),
            pinned_to: OnceLock::new(),
        }
    }

    pub(crate) fn jobs_started(&self) -> u64 {
        self.jobs.get()
    }

    pub(crate) fn is_busy(&self) -> bool {
        self.busy.load(Relaxed)
    }

    pub(crate) fn task_name(&self) -> Option<Arc<str>> {
        self.task_name.lock().clone()
    }
}

impl Pool {
    /// Each deque is for the [`Worker`] of that index.
    pub(crate) fn new(workers: usize) -> (Arc<Self>, Vec<Deque>) {
        let deques: Vec<_> = (0..workers).map(|_| Deque::new_fifo()).collect();
        let peers = deques.iter().map(|deque| Arc::new(Peer::new(deque))).collect();
        (Arc::new_cyclic(|this| Self { this: this.clone(), lobby: Lobby::new(workers), peers }), deques)
    }

    #[inline(always)]
    pub(crate) fn submit(&self, job: Job, kind: Kind) {
        context::current().worker.with(
            #[inline(always)]
            |worker| match worker {
                Some(worker) if ptr::eq(worker.pool(), self) => worker.schedule(job, kind),
                _ => self.share(job),
            },
        );
    }

    #[inline(never)]
    fn share(&self, job: Job) {
        context::current().batch.with(|batch| match (batch, job.priority()) {
            (Some(batch), Priority::Normal) => batch.add(self, job),
            (_, priority) => self.lobby.push([job], priority),
        });
    }

    pub(crate) fn peers(&self) -> impl ExactSizeIterator<Item = &Peer> {
        self.peers.iter().map(|peer| &**peer)
    }

    /// Whether no job is queued, and at most this many workers are running one or looking for one.
    pub(crate) fn is_idle_but_for(&self, workers: usize) -> bool {
        self.lobby.awake() <= workers && self.queued() == 0
    }

    pub(crate) fn queued(&self) -> usize {
        let shared = Priority::ALL.map(|priority| self.lobby.queued(priority));
        self.peers().map(|peer| peer.stealer.len()).chain(shared).sum()
    }

    /// Sends the workers home, and drops the queued jobs and all later ones.
    pub(crate) fn close(&self) {
        let mut queued = self.lobby.close();
        // A worker that is stuck in a handler would never drop its own.
        for peer in &self.peers {
            loop {
                match peer.stealer.steal() {
                    Steal::Success(job) => queued.push(job),
                    Steal::Retry => {}
                    Steal::Empty => break,
                }
            }
        }
        drop(queued);
    }

    pub(crate) fn stats(&self) -> Vec<WorkerStats> {
        let stats = |(index, peer): (usize, &Peer)| WorkerStats {
            jobs: peer.jobs.get(),
            wakeups: self.lobby.wakeups(index),
            steals: peer.steals.get(),
            lazy_handoffs: peer.lazy_handoffs.get(),
            tail_handoffs: peer.tail_handoffs.get(),
            pinned_to: peer.pinned_to.get().copied(),
        };
        self.peers().enumerate().map(stats).collect()
    }
}

impl TaskExecutor for Pool {
    fn enqueue(&self, job: Job) {
        self.submit(job, Kind::Common);
    }

    fn label(&self) -> &str {
        "global"
    }
}
