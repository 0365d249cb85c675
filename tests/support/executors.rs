//! Executors such as a user would write.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Weak, mpsc};
use std::task::Poll;
use std::thread;

use onstage::{Job, SerialExecutor, TaskExecutor, ThreadBoundExecutor, Work};
use parking_lot::Mutex;

/// Keeps its jobs until the test runs or drops them, which makes every schedule reproducible.
pub struct ManualExecutor {
    jobs: Mutex<VecDeque<Job>>,
    enqueued: AtomicUsize,
    hook_calls: AtomicUsize,
}

impl ManualExecutor {
    /// It stops when the calling thread exits, and then drops its jobs as an executor must.
    pub fn new() -> Arc<Self> {
        struct StopAtExit(Weak<ManualExecutor>);

        impl Drop for StopAtExit {
            fn drop(&mut self) {
                let Some(executor) = self.0.upgrade() else { return };
                while executor.take_next().is_some() {}
            }
        }

        thread_local!(static MADE_HERE: RefCell<Vec<StopAtExit>> = const { RefCell::new(Vec::new()) });
        let executor = Arc::new(Self { jobs: Mutex::default(), enqueued: 0.into(), hook_calls: 0.into() });
        MADE_HERE.with_borrow_mut(|made| made.push(StopAtExit(Arc::downgrade(&executor))));
        executor
    }

    /// Jobs waiting now.
    pub fn queued(&self) -> usize {
        self.jobs.lock().len()
    }

    /// Jobs ever enqueued.
    pub fn enqueued(&self) -> usize {
        self.enqueued.load(SeqCst)
    }

    pub fn hook_calls(&self) -> usize {
        self.hook_calls.load(SeqCst)
    }

    pub fn take_next(&self) -> Option<Job> {
        self.jobs.lock().pop_front()
    }

    pub fn take_all(&self) -> Vec<Job> {
        self.jobs.lock().drain(..).collect()
    }

    /// Runs the oldest job, if there is one.
    pub fn run_next(&self) -> bool {
        self.take_next().map(Job::run_synchronously).is_some()
    }

    /// Runs jobs until none is left, and says how many ran.
    pub fn run_all(&self) -> usize {
        std::iter::from_fn(|| self.take_next()).map(Job::run_synchronously).count()
    }

    /// Runs jobs, waiting for more if need be, until `future` is ready.
    pub fn run_until<F: Future>(&self, future: F) -> F::Output {
        let mut future = std::pin::pin!(future);
        loop {
            if let Poll::Ready(output) = super::poll_once(&mut future) {
                return output;
            }
            if !self.run_next() {
                thread::yield_now();
            }
        }
    }

    fn push(&self, job: Job) {
        self.enqueued.fetch_add(1, SeqCst);
        self.jobs.lock().push_back(job);
    }

    fn hook(&self, work: Work<'_>) {
        self.hook_calls.fetch_add(1, SeqCst);
        work.run();
    }
}

/// Runs each job inside `enqueue`. It is serial only for as long as one thread uses it.
pub struct InlineExecutor;

impl InlineExecutor {
    fn push(&self, job: Job) {
        job.run_synchronously();
    }

    fn hook(&self, work: Work<'_>) {
        work.run();
    }
}

/// A named thread that reads jobs from a channel.
pub struct OwnThread(mpsc::Sender<Job>);

impl OwnThread {
    pub fn new(name: &str) -> Arc<Self> {
        let (jobs, inbox) = mpsc::channel();
        thread::Builder::new().name(name.into()).spawn(|| inbox.into_iter().for_each(Job::run_synchronously)).unwrap();
        Arc::new(Self(jobs))
    }

    fn push(&self, job: Job) {
        // If the thread is gone the job is dropped, which is how an executor says so.
        let _ = self.0.send(job);
    }

    fn hook(&self, work: Work<'_>) {
        work.run();
    }
}

/// An executor whose methods are closures.
pub struct Scripted {
    enqueue: Box<dyn Fn(Job) + Send + Sync>,
    hook: Box<dyn Fn(Work<'_>) + Send + Sync>,
}

impl Scripted {
    pub fn new(
        enqueue: impl Fn(Job) + Send + Sync + 'static,
        hook: impl Fn(Work<'_>) + Send + Sync + 'static,
    ) -> Arc<Self> {
        Arc::new(Self { enqueue: Box::new(enqueue), hook: Box::new(hook) })
    }

    /// Passes its jobs on to `target`.
    pub fn forwarding(target: Arc<dyn TaskExecutor>, hook: impl Fn(Work<'_>) + Send + Sync + 'static) -> Arc<Self> {
        Self::new(move |job| target.enqueue(job), hook)
    }

    fn push(&self, job: Job) {
        (self.enqueue)(job);
    }

    fn hook(&self, work: Work<'_>) {
        (self.hook)(work);
    }
}

macro_rules! implement {
    ($role:ident for $($executor:ty),+) => {$(
        impl $role for $executor {
            fn enqueue(&self, job: Job) {
                self.push(job);
            }

            fn run_synchronously(&self, work: Work<'_>) {
                self.hook(work);
            }
        }
    )+};
}

implement!(SerialExecutor for ManualExecutor, InlineExecutor, OwnThread, Scripted);
implement!(TaskExecutor for ManualExecutor, InlineExecutor, OwnThread, Scripted);
impl ThreadBoundExecutor for ManualExecutor {}
impl ThreadBoundExecutor for OwnThread {}
