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
    /// Comes before `jobs`. The lane's own job has it while it runs, and so seldom meets a sender at the lock.
    batch: VecDeque<Job>,
    jobs: VecDeque<Job>,
    /// Set while the lane's own job exists, to the system of the job that caused it. There is never more than one,
    /// which is what makes the lane serial.
    scheduled_in: Option<SystemRef>,
}

impl Waiting {
    fn system(&self) -> &SystemRef {
        self.scheduled_in.as_ref().expect("the lane has a job")
    }
}

impl Lane {
    pub(crate) fn new(queue: Weak<SerialQueue>, target: Arc<dyn TaskExecutor>) -> Arc<Self> {
        Arc::new(Self { queue, target, waiting: Lock::new(Waiting::default()) })
    }

    /// The system of the lane's own job.
    pub(super) fn system(&self) -> SystemRef {
        SystemRef::new(self.waiting.lock().system())
    }

    pub(crate) fn executor(&self) -> &dyn TaskExecutor {
        &*self.target
    }

    pub(super) fn target(&self) -> Target<'_> {
        Target::Preferred(&self.target)
    }

    pub(crate) fn has_jobs(&self) -> bool {
        self.waiting.lock().scheduled_in.is_some()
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
        let mut waiting = self.waiting.lock();
        let (quota, mut batch) = (waiting.system().quota, mem::take(&mut waiting.batch));
        drop(waiting);
        // Jobs that another executor forwarded don't keep the queue alive.
        let (queue, mut budget) = (self.queue.upgrade(), Budget::new(&quota));
        let priority = context::current().executors.push(Some(&ExecutorId::of(&*self)), || {
            loop {
                if batch.is_empty() {
                    self.refill(&mut batch);
                }
                if budget.is_spent() {
                    return batch.front().map(Job::priority);
                }
                let job = batch.pop_front()?;
                match &queue {
                    Some(queue) => job.run_on(&**queue, &mut |actor| {
                        let follows = budget.slack() > 0 && batch.front()?.is_message_to(actor);
                        follows.then(|| batch.pop_front().inspect(|_| budget.spend()))?
                    }),
                    None => job.run_synchronously(),
                }
                budget.spend();
            }
        })?;
        self.waiting.lock().batch = batch;
        Some(Job::new(Unit::Lane(self), priority))
    }

    /// Swaps the empty `batch` for the waiting jobs. If there are none, the lane's own job is over.
    fn refill(&self, batch: &mut VecDeque<Job>) {
        batch.shrink_to(KEPT_CAPACITY);
        let mut waiting = self.waiting.lock();
        if !waiting.jobs.is_empty() {
            return mem::swap(batch, &mut waiting.jobs);
        }
        mem::swap(batch, &mut waiting.batch);
        let system = waiting.scheduled_in.take();
        drop(waiting);
        drop(system);
    }

    /// The target dropped the lane's job, and with it those that were waiting.
    pub(super) fn abandon(&self) {
        let lost = mem::take(&mut *self.waiting.lock());
        drop(lost);
    }
}
