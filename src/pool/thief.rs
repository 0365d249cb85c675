//! When a worker with nothing to do takes jobs from another.
//!
//! Moving a job to another core costs more than running a small one, and the victim pays too. So a thief is patient: it
//! leaves a short queue to a worker that is getting through it. And it judges each steal by how long that kept it busy:
//! after a poor one all thieves spare that victim for a nap, longer each time.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::lobby::Watch;
use super::{Deque, Peer, Pool};
use crate::Job;
use crate::sync::spin_until;
use crate::time::Moment;

/// A worker that starts no job for this long is stuck, as far as its queue is concerned.
const PATIENCE: Duration = Duration::from_micros(2);
/// A queue of this length is worth sharing even if it moves. Request and reply keep at most two jobs queued.
const SURPLUS: usize = 4;
/// Half of the victim's queue is taken, up to this.
const LARGEST_STEAL: usize = 128;
/// A stolen job must lead to this much work to pay for the cache lines that it moves.
const WORTHWHILE_JOB: Duration = Duration::from_nanos(1000);
/// The kernel's timer slack makes anything shorter pointless.
const SHORTEST_NAP: Duration = Duration::from_micros(50);
/// The longest that a job waits behind a worker that blocks. At this rate, watching costs under 1% of a core.
const LONGEST_NAP: Duration = Duration::from_millis(1);
/// With nothing moving, any push wakes the watcher, and the timeout only covers a doorbell that was read too early.
const QUIET_NAP: Duration = Duration::from_millis(8);

pub(super) struct Thief {
    index: usize,
    /// Each worker's job count and queue length at the last look.
    seen: Box<[(u64, usize)]>,
    /// The victim to try first, so that thieves spread out.
    next_victim: usize,
    last_steal: Option<Steal>,
    nap: Duration,
}

struct Steal {
    at: Instant,
    jobs: u32,
    victim: usize,
    /// The victim's job count and queue length just after.
    left_at: (u64, usize),
}

pub(super) enum Sighting {
    Stolen(Job),
    /// A worker is being spared for this much longer.
    Spared(Duration),
    /// Jobs are queued, but are better left where they are.
    Lively,
    /// Jobs are being run, but none is queued.
    Moving,
    Still,
}

/// Until when a worker's queue is left alone. Thieves share it, or each would call the next to make the same mistake.
#[derive(Default)]
pub(super) struct Truce(AtomicU64);

impl Truce {
    fn declare(&self, length: Duration) {
        self.0.store(Moment::now().after(length).0, Relaxed);
    }

    fn left_at(&self, now: Moment) -> Duration {
        Moment(self.0.load(Relaxed)).since(now)
    }
}

fn position(peer: &Peer) -> (u64, usize) {
    (peer.jobs.get(), peer.stealer.len())
}

impl Thief {
    pub(super) fn new(index: usize, workers: usize) -> Self {
        let seen = vec![(0, 0); workers].into();
        Self { index, seen, next_victim: index + 1, last_steal: None, nap: SHORTEST_NAP }
    }

    /// The worker has run out of jobs.
    pub(super) fn judge_last_steal(&mut self, pool: &Pool, now: Instant) {
        let Some(steal) = self.last_steal.take() else { return };
        let victim = &pool.peers[steal.victim];
        if now - steal.at >= WORTHWHILE_JOB * steal.jobs {
            self.nap = SHORTEST_NAP.max(self.nap / 2);
        } else if position(victim) != steal.left_at {
            // A victim that neither takes jobs nor adds any loses nothing, however small they are.
            victim.truce.declare(self.nap);
        }
    }

    /// Looks at every other worker. It may take `PATIENCE`, unless a job arrives from outside.
    pub(super) fn look(&mut self, pool: &Pool, own: &Deque) -> Sighting {
        let (mut moved, mut queued, mut spared, clock) = (false, false, None, Moment::now());
        for (victim, peer) in self.victims(pool) {
            let truce = peer.truce.left_at(clock);
            if !truce.is_zero() {
                (spared, self.seen[victim].1) = (Some(Sighting::Spared(truce)), 0);
                continue;
            }
            let now = position(peer);
            moved |= now.0 != self.seen[victim].0;
            queued |= now.1 > 0;
            self.seen[victim] = now;
        }
        if !queued {
            return spared.unwrap_or(if moved { Sighting::Moving } else { Sighting::Still });
        }
        if spin_until(Instant::now(), PATIENCE, || !pool.lobby.is_empty()) {
            return Sighting::Moving;
        }
        for (victim, peer) in self.victims(pool) {
            let (jobs, len) = self.seen[victim];
            if len == 0 {
                continue;
            }
            let (stuck, len_now) = (peer.jobs.get() == jobs, peer.stealer.len());
            if (stuck || len_now >= SURPLUS)
                && let Some(job) = peer.stealer.steal_batch_with_limit_and_pop(own, LARGEST_STEAL).success()
            {
                let jobs = own.len() as u32 + 1;
                self.last_steal = Some(Steal { at: Instant::now(), jobs, victim, left_at: position(peer) });
                self.next_victim = victim;
                return Sighting::Stolen(job);
            }
        }
        self.next_victim += 1;
        spared.unwrap_or(Sighting::Lively)
    }

    fn victims<'a>(&self, pool: &'a Pool) -> impl Iterator<Item = (usize, &'a Peer)> + use<'a> {
        let (own, count) = (self.index, pool.peers.len());
        let order = (self.next_victim..self.next_victim + count).map(move |victim| victim % count);
        order.filter(move |&victim| victim != own && pool.peers[victim].is_busy()).map(|v| (v, &*pool.peers[v]))
    }

    /// Waits a little between two looks, so that it does not keep pulling the victims' cache lines away.
    pub(super) fn pause(pool: &Pool, idle_since: Instant) {
        spin_until(idle_since, idle_since.elapsed() + PATIENCE / 2, || !pool.lobby.is_empty());
    }

    /// How to watch after what it last saw.
    pub(super) fn watch(&mut self, last: &Sighting) -> Watch {
        let watch = match *last {
            Sighting::Still => return Watch { ring_at: 1, nap: QUIET_NAP },
            Sighting::Spared(nap) => Watch { ring_at: usize::MAX, nap },
            _ => Watch { ring_at: SURPLUS, nap: self.nap },
        };
        self.nap = LONGEST_NAP.min(self.nap * 2);
        watch
    }

    pub(super) fn sees_queue_of(&self, pool: &Pool, len: usize) -> bool {
        len != usize::MAX && self.victims(pool).any(|(_, peer)| peer.stealer.len() >= len)
    }
}
