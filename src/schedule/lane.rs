//! Jobs that take turns on a task executor, one at a time: the engine of `SerialQueue`.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use super::{ExecutorId, Kind, Target, Unit, context, dispatch};
use crate::quota::Budget;
use crate::sync::Lock;
use crate::system::Core;
use crate::{Job, TaskExecutor};

/// A queue that has grown past this many jobs gives its memory back when it empties.
const KEPT_CAPACITY: usize = 256;

pub(crate) struct Lane {
    system: Arc<Core>,
    target: Arc<dyn TaskExecutor>,
    waiting: Lock<Waiting>,
}

#[derive(Default)]
struct Waiting {
    jobs: VecDeque<Job>,
    /// The lane's own job exists. There is never more than one, which is what makes the lane serial.
    scheduled: bool,
}

impl Lane {
    pub(crate) fn new(system: Arc<Core>, target: Arc<dyn TaskExecutor>) -> Arc<Self> {
        Arc::new(Self { system, target, waiting: Lock::new(Waiting::default()) })
    }

    pub(crate) fn system(&self) -> &Arc<Core> {
        &self.system
    }

    pub(crate) fn target(&self) -> Target<'_> {
        Target::Preferred(&self.target)
    }

    pub(crate) fn len(&self) -> usize {
        self.waiting.lock().jobs.len()
    }

    pub(crate) fn is_running_here(&self) -> bool {
        context::current().executors.any(|&executor| executor == ExecutorId::of(self))
    }

    pub(crate) fn push(self: &Arc<Self>, job: Job) {
        let priority = job.priority();
        let mut waiting = self.waiting.lock();
        waiting.jobs.push_back(job);
        if !mem::replace(&mut waiting.scheduled, true) {
            drop(waiting);
            dispatch(&self.system, self.target(), Job::new(Unit::Lane(self.clone()), priority), Kind::Common);
        }
    }

    /// Runs jobs for one quota, and gives back the job that runs the rest.
    pub(super) fn run(self: Arc<Self>) -> Option<Job> {
        let mut budget = Budget::new(&self.system.quota);
        let priority = context::current().executors.push(Some(&ExecutorId::of(&*self)), || {
            loop {
                let mut waiting = self.waiting.lock();
                let Some(next) = waiting.jobs.front() else {
                    waiting.scheduled = false;
                    waiting.jobs.shrink_to(KEPT_CAPACITY);
                    return None;
                };
                if budget.is_spent() {
                    return Some(next.priority());
                }
                let job = waiting.jobs.pop_front()?;
                drop(waiting);
                job.run_synchronously();
                budget.spend();
            }
        })?;
        Some(Job::new(Unit::Lane(self), priority))
    }

    /// The target dropped the lane's job, and with it those that were waiting.
    pub(super) fn abandon(&self) {
        let lost = mem::take(&mut *self.waiting.lock());
        drop(lost);
    }
}
