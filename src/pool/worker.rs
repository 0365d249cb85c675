//! One thread of the pool: which job it runs next, and what becomes of a mailbox that it holds back.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use super::thief::{Sighting, Thief};
use super::{Deque, Peer, Pool};
use crate::cell::{Beacon, Reader, turn};
use crate::mailbox::reply::Lead;
use crate::quota::{Budget, DEFAULT_MESSAGES};
use crate::schedule::{ExecutorId, Kind, PoolWork, Slot, context, redispatch};
use crate::sync::{BATCH_WAIT, Spin, spin_until};
use crate::system::{Core, SpareRefs};
use crate::unwind::contain;
use crate::{ActorId, Job, Priority};

/// The most jobs moved from the shared queue at once. It spreads the lock's cost and leaves work for the others.
const LARGEST_BATCH: usize = 32;
/// Work from outside waits for no more than this many jobs of a batch that came before it.
const SHORT_DEQUE: usize = 6;
/// The most outside jobs that go before a mailbox that was queued again. A flood from outside cannot starve it.
const MOST_OWED: usize = 64;
/// How often in a row a waiting job of each priority may be passed over for a higher one.
const MOST_PASSES: [u32; 2] = [32, 12];

pub(crate) struct Worker {
    pub(crate) refs: SpareRefs,
    pool: Arc<Pool>,
    peer: Arc<Peer>,
    index: usize,
    deque: Deque,
    slot: Slot,
    /// How many jobs of the shared queue go before the next one of the deque. If negative, the other way round.
    owed: Cell<isize>,
    passes: [Cell<u32>; 2],
    /// The last actor that a call queued behind other jobs here, and the job count by which its turn will have started.
    last_called: Cell<Option<(ActorId, u64)>>,
}

impl Worker {
    pub(crate) fn new(system: Arc<Core>, index: usize, deque: Deque) -> Self {
        let pool = system.pool.clone().expect("a system with workers has a pool");
        let (peer, (owed, passes, last_called)) = (pool.peers[index].clone(), Default::default());
        Self { refs: SpareRefs::new(system), pool, peer, index, deque, slot: Slot::new(), owed, passes, last_called }
    }

    #[inline(always)]
    pub(crate) fn system(&self) -> &Arc<Core> {
        self.refs.system()
    }

    #[inline(always)]
    pub(super) fn pool(&self) -> &Pool {
        &self.pool
    }

    #[inline(always)]
    pub(crate) fn peer(&self) -> &Peer {
        &self.peer
    }

    #[inline(always)]
    pub(crate) fn beacon(&self) -> &Beacon {
        &self.peer().beacon
    }

    #[inline(always)]
    pub(crate) fn id(&self) -> ExecutorId {
        ExecutorId::of(self.pool())
    }

    #[inline(always)]
    pub(crate) fn holds_tail(&self) -> bool {
        self.slot.holds_tail()
    }

    /// Waits a moment, if it has nothing else to do, so that a sender on another core can fill an inbox in peace.
    #[inline(never)]
    pub(crate) fn let_batch_grow(&self) {
        if self.deque.is_empty() && self.slot.is_empty() {
            spin_until(Instant::now(), BATCH_WAIT, || !self.pool.lobby.is_empty());
        }
    }

    /// A guess at whether a call that has just been made will be handled by a turn in this worker's deque.
    #[inline(always)]
    pub(crate) fn has_queued_turn_of(&self, actor: ActorId, lead: Lead) -> bool {
        let jobs = || self.peer().jobs.get();
        match (lead, self.deque.len()) {
            (_, 0) => false,
            (Lead::NewJob, 1) => true,
            (Lead::NewJob, ahead) => {
                // More callers than that may not fit in the turn.
                self.last_called.set(Some((actor, jobs() + ahead.min(DEFAULT_MESSAGES as usize) as u64)));
                true
            }
            (Lead::EarlierJob, _) => {
                self.last_called.get().is_some_and(|(last, until)| last == actor && jobs() < until)
            }
        }
    }

    #[inline(always)]
    pub(super) fn schedule(&self, job: Job, kind: Kind) {
        // A job of another executor that has borrowed this thread has no slot.
        let may_hold = kind != Kind::Common && context::current().is_job_of(self.id());
        if let Some(job) = if may_hold { self.slot.offer(job, kind) } else { Some(job) } {
            self.queue(job);
        }
    }

    /// Puts a job where any worker can take it.
    #[inline(always)]
    pub(crate) fn queue(&self, job: Job) {
        if !job.has_normal_priority() {
            return self.pool.share(job);
        }
        self.deque.push(job);
        self.pool.lobby.queued_locally(|| self.deque.len());
    }

    /// Queues a job behind all that is waiting, in the shared queue too.
    #[inline(never)]
    fn queue_last(&self, job: Job) {
        self.owed.set(self.pool.lobby.queued(Priority::Normal).min(MOST_OWED) as isize);
        redispatch(job);
    }

    /// Runs jobs until the system is shut down.
    pub(crate) fn run(&self) {
        let cx = context::current();
        cx.worker.set(Some(self), || cx.apart(self.system(), || cx.executors.push(Some(&self.id()), || self.work())));
    }

    fn work(&self) {
        let (mut thief, mut spin) = (Thief::new(self.index, self.pool.peers.len()), Spin::new());
        let mut budget = Budget::new(&self.system().quota);
        self.peer().busy.store(true, Relaxed);
        self.system().watchdog.arm(self.system());
        // Jobs contain their own panics. This is for the last resort, and costs nothing outside the inner loop.
        while !self.system().is_closed() {
            contain(|| {
                while !self.system().is_closed()
                    && let Some(job) = self.next_job().or_else(|| self.search(&mut thief, &mut spin))
                {
                    self.run_job(job, &mut budget);
                }
            });
        }
        while let Some(job) = self.deque.pop().or_else(|| Some(self.slot.take()?.0)) {
            drop(job);
        }
        self.peer().busy.store(false, Relaxed);
    }

    #[inline(always)]
    fn run_job(&self, job: Job, budget: &mut Budget) {
        self.peer().jobs.increment();
        let mut mailbox = match job.into_pool_work() {
            PoolWork::Turn(reader) => {
                budget.renew(reader.quota());
                Some(reader)
            }
            PoolWork::Poll(task) => self.run_as_one_message(budget, || _ = task.run()),
            PoolWork::Foreign(job) => self.run_as_one_message(budget, || job.run_synchronously()),
        };
        while let Some(reader) = mailbox {
            if let Some(rest) = turn::run_on_pool(reader, self, budget) {
                self.queue_last(rest);
            }
            mailbox = self.take_held(budget);
        }
    }

    /// Gives what `take_held` gives.
    #[inline(always)]
    fn run_as_one_message(&self, budget: &mut Budget, run: impl FnOnce()) -> Option<Reader> {
        budget.renew(&self.system().quota);
        run();
        if self.slot.holds_tail() {
            budget.spend();
        }
        self.take_held(budget)
    }

    /// The held mailbox, if it runs here and now, with `budget` set for it. Otherwise it is queued.
    #[inline(always)]
    fn take_held(&self, budget: &mut Budget) -> Option<Reader> {
        let (job, kind) = self.slot.take()?;
        let inherits = kind == Kind::Tail && !budget.is_spent();
        if !(inherits || self.deque.is_empty() && self.pool.lobby.is_empty()) {
            self.queue_last(job);
            return None;
        }
        let reader = job.into_reader();
        let peer = self.peer();
        peer.jobs.increment();
        if inherits {
            peer.tail_handoffs.increment();
            budget.narrow(reader.quota());
        } else {
            peer.lazy_handoffs.increment();
            budget.renew(reader.quota());
        }
        Some(reader)
    }

    #[inline(always)]
    fn next_job(&self) -> Option<Job> {
        if self.pool.lobby.is_empty() { self.deque.pop() } else { self.choose() }
    }

    /// Takes the most urgent job, unless a less urgent one has been passed over too often.
    #[inline(never)]
    fn choose(&self) -> Option<Job> {
        use Priority::{High, Low, Normal};
        let overdue =
            [Low, Normal].into_iter().find(|&lane| self.passes[lane as usize].get() >= MOST_PASSES[lane as usize]);
        overdue.into_iter().chain([High, Normal, Low]).find_map(|lane| {
            if let Some(passes) = self.passes.get(lane as usize) {
                passes.set(0);
            }
            let job = if lane == Normal { self.take_normal() } else { self.pool.lobby.take(lane, 0, drop) }?;
            for (lower, passes) in Priority::ALL.into_iter().zip(&self.passes).filter(|(lower, _)| *lower < lane) {
                let waiting = self.pool.lobby.queued(lower) > 0 || lower == Normal && !self.deque.is_empty();
                passes.set(passes.get() + u32::from(waiting));
            }
            Some(job)
        })
    }

    /// Takes turns between the deque and the shared queue, so that neither starves the other.
    fn take_normal(&self) -> Option<Job> {
        let turn = self.owed.replace(match self.owed.get() {
            0 => 1,
            owed => owed - owed.signum(),
        });
        let shared = || self.take_shared();
        (turn > 0).then(shared).flatten().or_else(|| self.deque.pop()).or_else(shared)
    }

    /// Takes a job, and a batch for the deque if that is short enough not to hold them up.
    fn take_shared(&self) -> Option<Job> {
        let lobby = &self.pool.lobby;
        let may_batch = self.deque.is_empty() || self.deque.len() < SHORT_DEQUE && self.owed.get() == 0;
        let share = (lobby.queued(Priority::Normal) / self.pool.peers.len()).min(LARGEST_BATCH);
        let mut batch = 0;
        let job = lobby.take(Priority::Normal, if may_batch { share } else { 0 }, |job| {
            self.deque.push(job);
            batch += 1;
        });
        if batch > 0 {
            lobby.queued_locally(|| self.deque.len());
            self.owed.set(-batch.min(SHORT_DEQUE as isize));
        }
        job
    }

    /// Waits for a job. `None` if the system is shut down.
    #[inline(never)]
    fn search(&self, thief: &mut Thief, spin: &mut Spin) -> Option<Job> {
        let (pool, peer) = (self.pool(), self.peer());
        let idle_since = Instant::now();
        peer.busy.store(false, Relaxed);
        pool.lobby.start_searching();
        thief.judge_last_steal(pool, idle_since);
        let mut spin_end = idle_since + spin.window();
        let job = loop {
            if self.system().is_closed() {
                return None;
            }
            if let Some(job) = self.next_job() {
                break job;
            }
            match if pool.lobby.anyone_running() { thief.look(pool, &self.deque) } else { Sighting::Still } {
                Sighting::Stolen(job) => {
                    peer.steals.increment();
                    break job;
                }
                Sighting::Still | Sighting::Moving if Instant::now() < spin_end => Thief::pause(pool, idle_since),
                last => {
                    let watch = thief.watch(&last);
                    pool.lobby.rest(self.index, watch, || thief.sees_queue_of(pool, watch.ring_at));
                    spin_end = idle_since;
                }
            }
        };
        peer.busy.store(true, Relaxed);
        pool.lobby.found_work(!self.deque.is_empty());
        spin.found_work_after(idle_since.elapsed());
        self.system().watchdog.arm(self.system());
        Some(job)
    }
}

/// Shows the stall report a task's name while it is polled.
pub(crate) struct NamedTask(Option<Arc<str>>);

impl NamedTask {
    #[cold]
    pub(crate) fn show(name: &Arc<str>) -> Option<Self> {
        context::current().worker.with(|worker| Some(Self(worker?.peer().task_name.lock().replace(name.clone()))))
    }
}

impl Drop for NamedTask {
    #[cold]
    fn drop(&mut self) {
        context::current().worker.with(|worker| worker.map(|worker| *worker.peer().task_name.lock() = self.0.take()));
    }
}
