//! Jobs that take turns on a task executor, one at a time: the engine of `SerialQueue`.

use std::collections::VecDeque;
use std::mem;
use std::sync::{Arc, Weak};

use super::{ExecutorId, Kind, Target, Unit, context, dispatch};
use crate::quota::Budget;
use crate::sync::Lock;
use crate::system::SystemRef;
use crate::{Job, SerialQueue, TaskExecutor};

/// A queue that has grown past this many jobs gives its memory back when it empties.
const KEPT_CAPACITY: usize = 256;

pub(crate) struct Lane {
    queue: Weak<SerialQueue>,
    target: Arc<dyn TaskExecutor>,
    waiting: Lock<Waiting>,
}

#[derive(Default)]
struct Waiting {
    jobs: VecDeque<Job>,
    /// Set while the lane's own job exists, to the system of the job that caused it. There is never more than one,
    /// which is what makes the lane serial.
    scheduled_in: Option<SystemRef>,
}

impl Lane {
    pub(crate) fn new(queue: Weak<SerialQueue>, target: Arc<dyn TaskExecutor>) -> Arc<Self> {
        Arc::new(Self { queue, target, waiting: Lock::new(Waiting::default()) })
    }

    /// The system of the lane's own job.
    pub(super) fn system(&self) -> SystemRef {
        SystemRef::new(self.waiting.lock().scheduled_in.as_ref().expect("the lane has a job"))
    }

    pub(crate) fn executor(&self) -> &dyn TaskExecutor {
        &*self.target
    }

    pub(super) fn target(&self) -> Target<'_> {
        Target::Preferred(&self.target)
    }

    pub(crate) fn len(&self) -> usize {
        self.waiting.lock().jobs.len()
    }

    pub(crate) fn is_running_here(&self) -> bool {
        context::current().executors.any(|&executor| executor == ExecutorId::of(self))
    }

    pub(crate) fn push(self: &Arc<Self>, job: Job) {
        let mut waiting = self.waiting.lock();
        if waiting.scheduled_in.is_some() {
            return waiting.jobs.push_back(job);
        }
        drop(waiting);
        let (system, priority) = (job.with_target(|system, _| SystemRef::new(system)), job.priority());
        let mut waiting = self.waiting.lock();
        waiting.jobs.push_back(job);
        if waiting.scheduled_in.is_none() {
            waiting.scheduled_in = Some(SystemRef::new(&system));
            drop(waiting);
            dispatch(&system, self.target(), Job::new(Unit::Lane(self.clone()), priority), Kind::Common);
        }
    }

    /// Runs jobs for one quota, and gives back the job that runs the rest.
    pub(super) fn run(self: Arc<Self>) -> Option<Job> {
        let mut budget = Budget::new(&self.system().quota);
        // Jobs that another executor forwarded don't keep the queue alive.
        let queue = self.queue.upgrade();
        // Taken out whole, so that senders on other threads seldom meet this one at the lock.
        let mut batch = VecDeque::new();
        context::current().executors.push(Some(&ExecutorId::of(&*self)), || {
            while !budget.is_spent() {
                let job = batch.pop_front().or_else(|| self.refill(&mut batch))?;
                match &queue {
                    Some(queue) => job.run_on(&**queue, &mut |actor| {
                        let follows = budget.slack() > 0 && batch.front()?.is_message_to(actor);
                        follows.then(|| batch.pop_front().inspect(|_| budget.spend()))?
                    }),
                    None => job.run_synchronously(),
                }
                budget.spend();
            }
            Some(())
        })?;
        let next = batch.pop_front().or_else(|| self.refill(&mut batch))?;
        let priority = next.priority();
        batch.push_front(next);
        let mut waiting = self.waiting.lock();
        batch.append(&mut waiting.jobs);
        waiting.jobs = batch;
        drop(waiting);
        Some(Job::new(Unit::Lane(self), priority))
    }

    /// Swaps the empty `batch` for the waiting jobs, and takes the first. If there is none, the lane's own job is over.
    fn refill(&self, batch: &mut VecDeque<Job>) -> Option<Job> {
        batch.shrink_to(KEPT_CAPACITY);
        let mut waiting = self.waiting.lock();
        if waiting.jobs.is_empty() {
            let system = waiting.scheduled_in.take();
            drop(waiting);
            drop(system);
            return None;
        }
        mem::swap(batch, &mut waiting.jobs);
        batch.pop_front()
    }

    /// The target dropped the lane's job, and with it those that were waiting.
    pub(super) fn abandon(&self) {
        let lost = mem::take(&mut *self.waiting.lock());
        drop(lost);
    }
}
