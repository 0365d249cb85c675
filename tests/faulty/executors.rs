//! Executors that misbehave, one fault each. This file stands alone, so that any test can include it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::{mem, panic, thread};

use crossbeam_channel::{Receiver, Sender};
use onstage::{Job, SerialExecutor, TaskExecutor, ThreadBoundExecutor, Work};
use parking_lot::Mutex;

pub const LABEL: &str = "the faulty executor";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// A second thread takes jobs from the same queue.
    TwoAtOnce,
    /// Serial and in order, but each job gets a new thread.
    WrongThread,
    /// Runs the job inside `enqueue`, on whichever threads call it.
    RunsInEnqueue,
    /// The same, holding a mutex: serial, but an `enqueue` from inside a job would deadlock.
    RunsInEnqueueUnderLock,
    /// Runs the newest job first.
    Reverses,
    DropsJobs,
    PanicsInEnqueue,
    PanicsBeforeWork,
    PanicsAfterWork,
    /// The hook drops its `Work`.
    SkipsWork,
    /// The hook forgets its `Work`, so that not even a destructor runs.
    ForgetsWork,
    /// Vouches for every thread.
    LiesAboutIsolation,
}

/// But for its fault, a correct serial, task and thread-bound executor with one thread.
pub struct Faulty {
    switch: Arc<Switch>,
    jobs: Sender<Job>,
    inbox: Receiver<Job>,
    lock: Mutex<()>,
}

struct Switch {
    fault: Fault,
    armed: AtomicBool,
}

impl Switch {
    fn active(&self) -> Option<Fault> {
        self.armed.load(SeqCst).then_some(self.fault)
    }
}

impl Faulty {
    /// Misbehaves from the start.
    pub fn new(fault: Fault) -> Arc<Self> {
        let executor = Self::dormant(fault);
        executor.arm();
        executor
    }

    /// Behaves until it is armed.
    pub fn dormant(fault: Fault) -> Arc<Self> {
        let (jobs, inbox) = crossbeam_channel::unbounded();
        let switch = Arc::new(Switch { fault, armed: AtomicBool::new(false) });
        let executor = Self { switch, jobs, inbox, lock: Mutex::new(()) };
        executor.add_thread();
        Arc::new(executor)
    }

    pub fn arm(&self) {
        if !self.switch.armed.swap(true, SeqCst) && self.switch.fault == Fault::TwoAtOnce {
            self.add_thread();
        }
    }

    fn add_thread(&self) {
        let (switch, inbox) = (self.switch.clone(), self.inbox.clone());
        thread::spawn(move || {
            let mut stack = Vec::new();
            while let Some(job) = stack.pop().or_else(|| inbox.recv().ok()) {
                match switch.active() {
                    Some(Fault::WrongThread) => thread::spawn(|| job.run_synchronously()).join().unwrap(),
                    Some(Fault::Reverses) if !inbox.is_empty() => {
                        stack.push(job);
                        stack.extend(inbox.try_iter());
                    }
                    _ => job.run_synchronously(),
                }
            }
        });
    }

    fn accept(&self, job: Job) {
        match self.switch.active() {
            Some(Fault::RunsInEnqueue) => job.run_synchronously(),
            Some(Fault::RunsInEnqueueUnderLock) => {
                let _held = self.lock.lock();
                job.run_synchronously();
            }
            Some(Fault::DropsJobs) => drop(job),
            Some(Fault::PanicsInEnqueue) => panic_quietly(),
            _ => self.jobs.send(job).unwrap(),
        }
    }

    #[allow(clippy::forget_non_drop, reason = "the point is not to depend on whether `Work` has a destructor")]
    fn hook(&self, work: Work<'_>) {
        match self.switch.active() {
            Some(Fault::PanicsBeforeWork) => panic_quietly(),
            Some(Fault::PanicsAfterWork) => {
                work.run();
                panic_quietly();
            }
            Some(Fault::SkipsWork) => {}
            Some(Fault::ForgetsWork) => mem::forget(work),
            _ => work.run(),
        }
    }
}

/// Skips the panic hook, and with it a message for every job.
fn panic_quietly() -> ! {
    panic::resume_unwind(Box::new("the executor broke"))
}

impl SerialExecutor for Faulty {
    fn enqueue(&self, job: Job) {
        self.accept(job);
    }

    fn run_synchronously(&self, work: Work<'_>) {
        self.hook(work);
    }

    fn is_isolating_current_context(&self) -> bool {
        self.switch.active() == Some(Fault::LiesAboutIsolation)
    }

    fn label(&self) -> &str {
        LABEL
    }
}

impl TaskExecutor for Faulty {
    fn enqueue(&self, job: Job) {
        self.accept(job);
    }

    fn run_synchronously(&self, work: Work<'_>) {
        self.hook(work);
    }

    fn label(&self) -> &str {
        LABEL
    }
}

impl ThreadBoundExecutor for Faulty {}
