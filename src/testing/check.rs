//! Puts an executor through trials, and says which duty it breaks.
//!
//! Jobs are enqueued from other threads, so the caller is free to give up on an executor that hangs.

use std::any::Any;
use std::sync::{Arc, Barrier};
use std::time::{Duration, Instant};
use std::{fmt, thread};

use super::probe::{Activity, Probe, Subject};
use crate::schedule::context;
use crate::system::SystemRef;
use crate::{
    ActorSystem, Priority, RunLoop, SerialExecutor, TaskBuilder, TaskExecutor, ThreadBoundExecutor, os, yield_now,
};

/// Many times what it takes to wake a thread, so an executor that would start a second job has the time to.
const LINGER: Duration = Duration::from_millis(60);
/// Also gives the executor time to fall asleep between rounds.
const LOOK_EVERY: Duration = Duration::from_micros(200);

/// Checks the duties of a [`SerialExecutor`]: [`ExecutorCheck::serial`] with the default settings.
///
/// ```
/// onstage::testing::check_serial_executor(onstage::SerialQueue::new()).unwrap();
/// ```
pub fn check_serial_executor(executor: Arc<dyn SerialExecutor>) -> Result<(), Violation> {
    ExecutorCheck::new().serial(executor)
}

/// Checks the duties of a [`TaskExecutor`]: [`ExecutorCheck::task`] with the default settings.
pub fn check_task_executor(executor: Arc<dyn TaskExecutor>) -> Result<(), Violation> {
    ExecutorCheck::new().task(executor)
}

/// Checks the duties of a [`ThreadBoundExecutor`]: [`ExecutorCheck::thread_bound`] with the default settings.
pub fn check_thread_bound_executor(executor: Arc<dyn ThreadBoundExecutor>) -> Result<(), Violation> {
    ExecutorCheck::new().thread_bound(executor)
}

/// Tests an executor with real threads. It may run jobs in any order, and inside `enqueue`.
///
/// A pass is evidence and no proof, as a rare race can slip through. What an executor does when it stops is not tested.
#[must_use]
pub struct ExecutorCheck<'a> {
    patience: Duration,
    drive: Box<dyn FnMut() + 'a>,
}

impl Default for ExecutorCheck<'_> {
    fn default() -> Self {
        Self { patience: Duration::from_secs(10), drive: Box::new(|| {}) }
    }
}

impl<'a> ExecutorCheck<'a> {
    /// Ten seconds of patience, for an executor that needs nothing of the calling thread or is a [`RunLoop`] of it.
    pub fn new() -> Self {
        Self::default()
    }

    /// How long the executor may make no progress before its jobs count as lost.
    pub fn patience(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    /// For an executor that the calling thread must drive: `drive` is called again and again, runs the jobs that are
    /// ready, and returns.
    pub fn driven_by(self, drive: impl FnMut() + 'a) -> Self {
        Self { drive: Box::new(drive), ..self }
    }

    /// Checks that `executor` runs every job, runs the work in its hook, and does not panic.
    pub fn task(self, executor: Arc<dyn TaskExecutor>) -> Result<(), Violation> {
        self.check(executor.clone(), Subject::Task(executor))
    }

    /// Checks what [`task`](Self::task) does, that jobs never overlap, and that `executor` vouches for no stranger.
    pub fn serial(self, executor: Arc<dyn SerialExecutor>) -> Result<(), Violation> {
        self.check(executor.clone(), Subject::Serial(executor))
    }

    /// Checks what [`serial`](Self::serial) does, and that all jobs run on one thread.
    pub fn thread_bound(self, executor: Arc<dyn ThreadBoundExecutor>) -> Result<(), Violation> {
        self.check(executor.clone(), Subject::ThreadBound(executor))
    }

    fn check(mut self, executor: Arc<dyn Any>, subject: Subject) -> Result<(), Violation> {
        let own_loop = executor.downcast_ref::<RunLoop>().filter(|run_loop| run_loop.is_isolating_current_context());
        let probe = Probe::new(subject);
        let system = ActorSystem::builder().global_executor(probe.clone()).build().expect("it starts no threads");
        for trial in TRIALS.iter().filter(|trial| probe.is_serial() || !trial.lingers) {
            for _ in 0..trial.rounds {
                system.enter(|| trial.start(&probe));
                self.wait_for_the_end(&probe, own_loop);
                probe.verdict(trial.name)?;
            }
        }
        Ok(())
    }

    fn wait_for_the_end(&mut self, probe: &Probe, own_loop: Option<&RunLoop>) {
        let (mut seen, mut since) = (None, Instant::now());
        while let progress @ Some(_) = probe.record.progress() {
            if progress != seen {
                (seen, since) = (progress, Instant::now());
            } else if since.elapsed() >= self.patience {
                let deed = format!(
                    "it made no progress for {:?}. It may have lost a wake-up, or hold a lock while it runs a job. If \
                     this thread must drive it, use `ExecutorCheck::driven_by`",
                    self.patience
                );
                return probe.record.note(Duty::RunEveryJob, deed);
            }
            (self.drive)();
            if let Some(run_loop) = own_loop {
                run_loop.run_pending(LOOK_EVERY);
            }
            thread::sleep(LOOK_EVERY);
        }
    }
}

impl fmt::Debug for ExecutorCheck<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ExecutorCheck").field("patience", &self.patience).finish_non_exhaustive()
    }
}

/// In each round, each of `threads` starts `tasks` at the same moment.
struct Trial {
    name: &'static str,
    rounds: u32,
    threads: usize,
    tasks: usize,
    /// Each yield enqueues a job from inside one.
    yields: u32,
    lingers: bool,
}

const ONE_JOB: Trial =
    Trial { name: "one job while idle", rounds: 16, threads: 1, tasks: 1, yields: 0, lingers: false };

static TRIALS: [Trial; 5] = [
    ONE_JOB,
    Trial { name: "jobs that enqueue jobs", rounds: 1, tasks: 4, yields: 8, ..ONE_JOB },
    Trial { name: "slow jobs from several threads", rounds: 1, threads: 4, lingers: true, ..ONE_JOB },
    Trial { name: "a burst of jobs from several threads", rounds: 1, threads: 4, tasks: 512, ..ONE_JOB },
    Trial { name: "jobs from inside and outside at once", rounds: 4, threads: 4, tasks: 8, yields: 4, ..ONE_JOB },
];

impl Trial {
    fn start(&'static self, probe: &Arc<Probe>) {
        let together = Arc::new(Barrier::new(self.threads));
        for _ in 0..self.threads {
            let together = together.clone();
            on_new_thread(probe, move |probe| {
                together.wait();
                probe.ask_as_stranger();
                for priority in Priority::ALL.into_iter().cycle().take(self.tasks) {
                    TaskBuilder::new().priority(priority).spawn(self.task(probe));
                }
            });
        }
    }

    fn task(&'static self, probe: &Arc<Probe>) -> impl Future<Output = ()> + Send + use<> {
        let (errand, probe) = (Errand { activity: probe.record.begin(), done: false }, probe.clone());
        async move {
            if self.lingers {
                // Catches an executor that vouches for everyone while a job is running.
                on_new_thread(&probe, |probe| probe.ask_as_stranger());
                thread::sleep(LINGER);
            }
            for _ in 0..self.yields {
                yield_now().await;
            }
            errand.finish();
        }
    }
}

/// Runs `body` in the current system, as something that the verdict waits for.
fn on_new_thread(probe: &Arc<Probe>, body: impl FnOnce(&Arc<Probe>) + Send + 'static) {
    let (activity, probe, system) = (probe.record.begin(), probe.clone(), SystemRef::current());
    let body = move || {
        let _activity = activity;
        context::current().apart(&system, || body(&probe));
    };
    os::spawn("onstage-check", body).unwrap_or_else(|error| panic!("{error}"));
}

/// Tells on an executor that drops a task's job.
struct Errand {
    activity: Activity,
    done: bool,
}

impl Errand {
    fn finish(mut self) {
        self.done = true;
    }
}

impl Drop for Errand {
    fn drop(&mut self) {
        if !self.done {
            self.activity.record().note(Duty::RunEveryJob, "it dropped a job");
        }
    }
}

/// What an executor must do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Duty {
    /// Its methods do not panic.
    NeverPanic,
    /// Its `run_synchronously` hook runs the [`Work`](crate::Work).
    RunTheWork,
    /// It runs every job: it drops none, forgets none and does not hang.
    RunEveryJob,
    /// A serial executor starts no job while another is running on a different thread.
    RunOneAtATime,
    /// A serial executor's `is_isolating_current_context` says yes only where none of its jobs can run meanwhile.
    VouchTruthfully,
    /// A thread-bound executor runs every job on the same thread.
    StayOnOneThread,
}

impl Duty {
    pub(super) fn in_words(self) -> &'static str {
        match self {
            Self::NeverPanic => "not panic",
            Self::RunTheWork => "run the work that its hook is given",
            Self::RunEveryJob => "run every job",
            Self::RunOneAtATime => "run one job at a time",
            Self::VouchTruthfully => "vouch only for code that it isolates",
            Self::StayOnOneThread => "run every job on one thread",
        }
    }
}

/// A duty that an executor broke. The message says how.
#[derive(Clone, Debug)]
pub struct Violation {
    pub(super) duty: Duty,
    pub(super) message: String,
}

impl Violation {
    /// The duty, to match on.
    pub fn duty(&self) -> Duty {
        self.duty
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Violation {}
