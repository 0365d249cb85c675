//! Loom models of the sleep protocol: the real [`Lobby`], under workers that are cut down to their calls to it.
//!
//! Loom cannot see into crossbeam, so a deque here is only its length. The pool closes when its last job has run. A job
//! that is stranded therefore leaves the workers parked, which loom reports as a deadlock.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

use loom::thread::{self, JoinHandle};

use super::lobby::{Lobby, Watch};
use crate::Priority::Normal;
use crate::models::{check, head_start};
use crate::sync::{AtomicBool, AtomicUsize};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Job {
    Quick,
    /// Keeps its worker for good.
    Block,
    /// Pushes a quick job to its worker's deque, and then keeps that worker for good.
    ForkAndBlock,
}

struct Pool {
    lobby: Lobby<Job>,
    /// How many quick jobs each worker has queued.
    deques: Vec<AtomicUsize>,
    watch: Watch,
    unfinished: AtomicUsize,
    closed: AtomicBool,
}

/// The doorbell of a watcher that any push wakes, and of one that only its timeout does.
const DOORBELLS: [usize; 2] = [1, usize::MAX];

impl Pool {
    /// Every worker starts out searching.
    fn start(workers: usize, ring_at: usize, jobs: usize) -> (Arc<Self>, Vec<JoinHandle<()>>) {
        let pool = Arc::new(Self {
            lobby: Lobby::new(workers),
            deques: (0..workers).map(|_| AtomicUsize::new(0)).collect(),
            watch: Watch { ring_at, nap: Duration::ZERO },
            unfinished: AtomicUsize::new(jobs),
            closed: AtomicBool::new(false),
        });
        (0..workers).for_each(|_| pool.lobby.start_searching());
        let spawn = |(index, pool): (usize, Arc<Self>)| thread::spawn(move || pool.work(index));
        let threads = vec![pool.clone(); workers].into_iter().enumerate().map(spawn).collect();
        (pool, threads)
    }

    /// A worker that blocks for good is a thread that ends while the lobby counts it as running.
    fn work(&self, index: usize) {
        while let Some(job) = self.search(index) {
            self.lobby.found_work(false);
            if job == Job::ForkAndBlock {
                self.deques[index].store(1, Release);
                self.lobby.queued_locally(|| 1);
            }
            if self.unfinished.fetch_sub(1, Relaxed) == 1 {
                assert_eq!(self.close(), []);
            }
            if job != Job::Quick {
                return;
            }
            self.lobby.start_searching();
        }
    }

    fn search(&self, index: usize) -> Option<Job> {
        while !self.closed.load(Relaxed) {
            if let Some(job) = self.lobby.take(Normal, 0, drop).or_else(|| self.steal(index)) {
                return Some(job);
            }
            let missed = || self.victims(index).any(|deque| deque.load(Relaxed) >= self.watch.ring_at);
            self.lobby.rest(index, self.watch, missed);
        }
        None
    }

    fn steal(&self, thief: usize) -> Option<Job> {
        let take = |deque: &AtomicUsize| deque.fetch_update(Acquire, Relaxed, |len| len.checked_sub(1)).is_ok();
        (self.lobby.anyone_running() && self.victims(thief).any(take)).then_some(Job::Quick)
    }

    fn victims(&self, thief: usize) -> impl Iterator<Item = &AtomicUsize> {
        self.deques.iter().enumerate().filter(move |&(index, _)| index != thief).map(|(_, deque)| deque)
    }

    fn close(&self) -> Vec<Job> {
        self.closed.store(true, Relaxed);
        self.lobby.close()
    }
}

#[derive(Clone, Copy)]
enum Workers {
    GoingToRest(usize),
    Asleep(usize),
}

/// Checks that every job runs, with those that they fork, when they are pushed from outside.
fn check_all_run(preemptions: usize, workers: Workers, ring_at: usize, jobs: &'static [Job]) {
    check(preemptions, move || {
        let forks = jobs.iter().filter(|&&job| job == Job::ForkAndBlock).count();
        let (Workers::GoingToRest(count) | Workers::Asleep(count)) = workers;
        let (pool, threads) = Pool::start(count, ring_at, jobs.len() + forks);
        if let Workers::Asleep(_) = workers {
            loom::stop_exploring();
            while pool.lobby.awake() > 0 {
                thread::yield_now();
            }
            loom::explore();
        } else {
            head_start();
        }
        jobs.iter().for_each(|&job| pool.lobby.push([job], Normal));
        threads.into_iter().for_each(|thread| thread.join().unwrap());
        assert_eq!(pool.unfinished.load(Relaxed), 0);
    });
}

#[test]
fn outside_pushes_race_a_worker_going_to_rest() {
    check_all_run(3, Workers::GoingToRest(1), 1, &[Job::Quick, Job::Quick]);
}

#[test]
fn outside_job_gets_past_a_worker_that_blocks() {
    check_all_run(3, Workers::Asleep(2), 1, &[Job::Block, Job::Quick]);
}

#[test]
fn local_push_wakes_a_sleeper() {
    check_all_run(3, Workers::Asleep(2), 1, &[Job::ForkAndBlock]);
}

#[test]
fn local_push_races_a_worker_going_to_rest() {
    for ring_at in DOORBELLS {
        check_all_run(1, Workers::GoingToRest(2), ring_at, &[Job::ForkAndBlock]);
    }
}

#[test]
fn third_worker_takes_over_from_a_searcher_that_blocks() {
    for ring_at in DOORBELLS {
        check_all_run(2, Workers::Asleep(3), ring_at, &[Job::ForkAndBlock, Job::Block]);
    }
}

#[test]
fn close_races_workers_going_to_rest() {
    check(2, || {
        let (pool, threads) = Pool::start(2, 1, 0);
        head_start();
        assert_eq!(pool.close(), []);
        threads.into_iter().for_each(|thread| thread.join().unwrap());
        assert_eq!(pool.lobby.awake(), 2);
    });
}

#[test]
fn close_races_an_outside_push() {
    check(4, || {
        let (lobby, job) = (Arc::new(Lobby::new(1)), Arc::new(()));
        let (pushed_to, pushed) = (lobby.clone(), job.clone());
        let pusher = thread::spawn(move || pushed_to.push([pushed], Normal));
        drop(lobby.close());
        pusher.join().unwrap();
        assert_eq!(Arc::strong_count(&job), 1, "the job was left in a closed pool");
    });
}
