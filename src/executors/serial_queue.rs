use std::fmt;
use std::sync::Arc;

use super::{needs_this_thread, serial_and_task_executor};
use crate::schedule::Lane;
use crate::{Job, TaskExecutor, global_executor};

/// An executor that owns no thread: one job at a time on top of a task executor. Serial and task, first in first out.
pub struct SerialQueue(Arc<Lane>);

impl SerialQueue {
    /// A queue on the global executor.
    pub fn new() -> Arc<Self> {
        Self::on(global_executor())
    }

    /// A queue on `target`.
    pub fn on(target: Arc<dyn TaskExecutor>) -> Arc<Self> {
        Arc::new_cyclic(|this| Self(Lane::new(this.clone(), target)))
    }

    /// Takes a job, as both executor traits do.
    pub fn enqueue(&self, job: Job) {
        self.0.push(job);
    }

    pub(super) fn needs_this_thread(&self) -> bool {
        self.0.is_running_here() || needs_this_thread(self.0.executor())
    }
}

serial_and_task_executor!(SerialQueue, label: |this| "SerialQueue", isolating: this.0.is_running_here());

impl fmt::Debug for SerialQueue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let target = self.0.executor().label();
        f.debug_struct("SerialQueue").field("target", &target).field("has_jobs", &self.0.has_jobs()).finish()
    }
}
