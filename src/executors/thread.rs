use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, OnceLock};
use std::{fmt, iter};

use super::inbox::Inbox;
use super::serial_and_task_executor;
use crate::schedule::ExecutorId;
use crate::sync::Spin;
use crate::thread_bound::ThreadId;
use crate::{Error, Job, ThreadBoundExecutor, os};

/// The thread holds its executor for this many jobs at a time. It must let go, or forwarded jobs could keep it for ever.
const JOBS_PER_HOLD: u32 = 256;

/// An executor that owns one named thread: serial, task and thread-bound, first in first out.
///
/// The thread ends once the last handle, actor, task and job that use it are gone.
pub struct ThreadExecutor {
    name: String,
    inbox: Arc<Inbox>,
    life: Arc<Life>,
}

#[derive(Default)]
struct Life {
    thread: OnceLock<ThreadId>,
    over: AtomicBool,
}

impl ThreadExecutor {
    /// Starts the thread. Fails with `InvalidConfig` if the name has a NUL, or with `Io`.
    pub fn new(name: &str) -> Result<Arc<Self>, Error> {
        let executor = Arc::new(Self { name: name.to_owned(), inbox: Inbox::new(), life: Arc::default() });
        let (weak, inbox, life) = (Arc::downgrade(&executor), executor.inbox.clone(), executor.life.clone());
        os::spawn(name, move || {
            inbox.drive(ExecutorId::at(&weak), |driver| {
                life.thread.get_or_init(ThreadId::current);
                let (mut spin, is_over) = (Spin::new(), || life.over.load(Acquire));
                while !is_over() {
                    driver.wait(&mut spin, is_over);
                    match weak.upgrade() {
                        Some(executor) => _ = (0..JOBS_PER_HOLD).all(|_| driver.run_some(&*executor, || true) > 0),
                        // It is being dropped, or was moved out of its `Arc`.
                        None => driver.next_job().into_iter().for_each(Job::run_synchronously),
                    }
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

serial_and_task_executor!(ThreadExecutor, label: |this| &this.name, isolating: this.life.thread.get() == Some(&ThreadId::current()));

impl ThreadBoundExecutor for ThreadExecutor {}

impl Drop for ThreadExecutor {
    fn drop(&mut self) {
        self.life.over.store(true, Release);
        self.inbox.rouse();
    }
}

impl fmt::Debug for ThreadExecutor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ThreadExecutor").field("name", &self.name).finish_non_exhaustive()
    }
}
