//! The jobs that a simulation could run next.
//!
//! Their places depend only on the order of events, never on an address or a hash, so that a seed replays.

use std::any::Any;
use std::collections::{HashMap, VecDeque};

use crate::schedule::{ExecutorId, Target};
use crate::system::Core;
use crate::{BlockingPool, Job, RunLoop, SerialQueue, ThreadExecutor};

/// What a job's executor promises about order.
#[derive(Clone, Copy)]
pub(super) enum Discipline {
    AnyOrder,
    /// In any order too, but the job is likely to block.
    Blocking,
    /// One at a time, first in first out.
    Serial(ExecutorId),
}

impl Discipline {
    pub(super) fn of(system: &Core, target: Target<'_>) -> Self {
        let executor: &dyn Any = target.as_any(system);
        let built_in_serial =
            executor.is::<RunLoop>() || executor.is::<ThreadExecutor>() || executor.is::<SerialQueue>();
        if built_in_serial || matches!(target, Target::Serial(_)) {
            Self::Serial(target.id(system))
        } else if executor.is::<BlockingPool>() {
            Self::Blocking
        } else {
            Self::AnyOrder
        }
    }
}

#[derive(Default)]
pub(super) struct Ready {
    /// Each with the serial executor whose turn it holds, if any.
    jobs: Vec<(Job, Option<ExecutorId>)>,
    blocking: Vec<Job>,
    /// For each serial executor with a job that is ready or running: those that come after it.
    lines: HashMap<ExecutorId, VecDeque<Job>>,
}

impl Ready {
    pub(super) fn push(&mut self, job: Job, discipline: Discipline) {
        match discipline {
            Discipline::AnyOrder => self.jobs.push((job, None)),
            Discipline::Blocking => self.blocking.push(job),
            Discipline::Serial(executor) => match self.lines.get_mut(&executor) {
                Some(line) => line.push_back(job),
                None => {
                    self.lines.insert(executor, VecDeque::new());
                    self.jobs.push((job, Some(executor)));
                }
            },
        }
    }

    /// The blocking jobs have the highest indices.
    pub(super) fn count(&self, with_blocking: bool) -> usize {
        self.jobs.len() + if with_blocking { self.blocking.len() } else { 0 }
    }

    /// If the job comes with an executor, that starts no other until it is [released](Self::release).
    pub(super) fn take(&mut self, index: usize) -> (Job, Option<ExecutorId>) {
        match index.checked_sub(self.jobs.len()) {
            None => self.jobs.swap_remove(index),
            Some(index) => (self.blocking.swap_remove(index), None),
        }
    }

    pub(super) fn release(&mut self, executor: ExecutorId) {
        match self.lines.get_mut(&executor).and_then(VecDeque::pop_front) {
            Some(next) => self.jobs.push((next, Some(executor))),
            None => _ = self.lines.remove(&executor),
        }
    }
}
