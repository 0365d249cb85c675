use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;
use std::{fmt, mem};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use parking_lot::{Mutex, MutexGuard};

use crate::{Error, ErrorKind, Job, TaskExecutor, os};

/// Starting a thread takes some 50 µs, so keeping one for longer saves nothing that counts.
const KEEP_ALIVE: Duration = Duration::from_secs(1);

/// A task executor for jobs that block. It starts a thread when none is free, and a thread retires after a second
/// without work, or when the last handle, task and job that use the pool are gone.
pub struct BlockingPool(Arc<Crew>);

struct Crew {
    max_threads: usize,
    jobs: Receiver<Job>,
    roll: Mutex<Roll>,
}

struct Roll {
    /// `None` once the pool is closed.
    sender: Option<Sender<Job>>,
    threads: usize,
    /// Free threads less queued jobs.
    slack: isize,
    /// A thread is on its way. It starts the next one if that is still needed, so that a burst of short jobs is served
    /// by a few threads.
    starting: bool,
    handles: Vec<JoinHandle<()>>,
}

impl BlockingPool {
    /// Fails with `InvalidConfig` if `max_threads` is zero.
    pub fn new(max_threads: usize) -> Result<Arc<Self>, Error> {
        if max_threads == 0 {
            return Err(Error::new(ErrorKind::InvalidConfig, "a `BlockingPool` needs `max_threads` of at least 1"));
        }
        let (sender, jobs) = crossbeam_channel::unbounded();
        let roll = Roll { sender: Some(sender), threads: 0, slack: 0, starting: false, handles: Vec::new() };
        Ok(Arc::new(Self(Arc::new(Crew { max_threads, jobs, roll: Mutex::new(roll) }))))
    }

    /// Drops the queued jobs and all later ones, and gives back the threads to join.
    pub(crate) fn close(&self) -> Vec<JoinHandle<()>> {
        let threads = self.0.stop_taking_jobs();
        self.0.jobs.try_iter().for_each(drop);
        threads
    }
}

impl TaskExecutor for BlockingPool {
    fn enqueue(&self, job: Job) {
        let mut roll = self.0.roll.lock();
        let Some(sender) = &roll.sender else {
            drop(roll);
            return drop(job);
        };
        _ = sender.send(job);
        roll.slack -= 1;
        self.0.hire_if_needed(roll);
    }

    fn label(&self) -> &str {
        "BlockingPool"
    }
}

impl Crew {
    fn hire_if_needed(self: &Arc<Self>, mut roll: MutexGuard<'_, Roll>) {
        if roll.slack >= 0 || roll.starting || roll.threads == self.max_threads {
            return;
        }
        let crew = self.clone();
        match os::spawn("onstage-blocking", move || crew.work()) {
            Ok(handle) => {
                roll.handles.retain(|earlier| !earlier.is_finished());
                roll.handles.push(handle);
                (roll.threads, roll.slack, roll.starting) = (roll.threads + 1, roll.slack + 1, true);
            }
            // With no thread at all, nobody would ever run them.
            Err(_) if roll.threads == 0 => {
                let lost: Vec<_> = self.jobs.try_iter().collect();
                roll.slack = 0;
                drop(roll);
                drop(lost);
            }
            Err(_) => {}
        }
    }

    fn work(self: Arc<Self>) {
        let mut roll = self.roll.lock();
        roll.starting = false;
        self.hire_if_needed(roll);
        loop {
            match self.jobs.recv_timeout(KEEP_ALIVE) {
                Ok(job) => {
                    job.run_synchronously();
                    self.roll.lock().slack += 1;
                }
                Err(RecvTimeoutError::Timeout) if !self.retire() => {}
                Err(_) => return,
            }
        }
    }

    /// Fails if a job has come that counts on this thread.
    fn retire(&self) -> bool {
        let mut roll = self.roll.lock();
        let spare = roll.slack > 0;
        if spare {
            roll.slack -= 1;
            roll.threads -= 1;
        }
        spare
    }

    fn stop_taking_jobs(&self) -> Vec<JoinHandle<()>> {
        let mut roll = self.roll.lock();
        roll.sender = None;
        mem::take(&mut roll.handles)
    }
}

impl Drop for BlockingPool {
    fn drop(&mut self) {
        self.0.stop_taking_jobs();
    }
}

impl std::panic::UnwindSafe for BlockingPool {}
impl std::panic::RefUnwindSafe for BlockingPool {}

impl fmt::Debug for BlockingPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let threads = self.0.roll.lock().threads;
        f.debug_struct("BlockingPool")
            .field("threads", &threads)
            .field("max_threads", &self.0.max_threads)
            .field("queued", &self.0.jobs.len())
            .finish()
    }
}
