use std::sync::{Arc, OnceLock};
use std::{fmt, iter};

use super::inbox::Inbox;
use super::serial_and_task_executor;
use crate::schedule::ExecutorId;
use crate::sync::Spin;
use crate::thread_bound::ThreadId;
use crate::{Error, Job, ThreadBoundExecutor, os};

/// An executor that owns one named thread: serial, task and thread-bound, first in first out.
///
/// The thread ends once the last handle, actor, task and job that use it are gone.
pub struct ThreadExecutor {
    name: String,
    inbox: Arc<Inbox>,
    thread: OnceLock<ThreadId>,
}

impl ThreadExecutor {
    /// Starts the thread. Fails with `InvalidConfig` if the name has a NUL, or with `Io`.
    pub fn new(name: &str) -> Result<Arc<Self>, Error> {
        let executor = Arc::new(Self { name: name.to_owned(), inbox: Inbox::new(), thread: OnceLock::new() });
        let (weak, inbox) = (Arc::downgrade(&executor), executor.inbox.clone());
        os::spawn(name, move || {
            inbox.drive(ExecutorId::at(&weak), |driver| {
                let mut spin = Spin::new();
                while let Some(executor) = weak.upgrade() {
                    executor.thread.get_or_init(ThreadId::current);
                    while driver.run_some(&*executor) {}
                    drop(executor);
                    driver.wait(&mut spin, || weak.strong_count() == 0);
                }
                // Jobs that another executor forwarded don't keep this one alive.
                iter::from_fn(|| driver.next_job()).for_each(Job::run_synchronously);
            });
        })?;
        Ok(executor)
    }

    /// Takes a job, as both executor traits do.
    pub fn enqueue(&self, job: Job) {
        self.inbox.push(job);
    }
}

serial_and_task_executor!(ThreadExecutor, label: |this| &this.name, isolating: this.thread.get() == Some(&ThreadId::current()));

impl ThreadBoundExecutor for ThreadExecutor {}

impl Drop for ThreadExecutor {
    fn drop(&mut self) {
        self.inbox.rouse();
    }
}

impl fmt::Debug for ThreadExecutor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ThreadExecutor").field("name", &self.name).finish_non_exhaustive()
    }
}
