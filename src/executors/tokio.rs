use tokio::runtime::Handle;

use crate::{Job, TaskExecutor};

/// Each job runs as a tokio task. A runtime that is shut down drops them, so their work ends with `ExecutorGone`.
impl TaskExecutor for Handle {
    fn enqueue(&self, job: Job) {
        self.spawn(async { job.run_synchronously() });
    }

    fn label(&self) -> &str {
        "tokio"
    }
}
