//! An executor that passes everything on to the one under test, and notes what that does wrong.

use std::sync::Arc;

use parking_lot::Mutex;

use super::{Duty, Violation};
use crate::thread_bound::ThreadId;
use crate::unwind::catch;
use crate::{Job, SerialExecutor, TaskExecutor, Work};

/// The executor under test, by what it promises.
pub(super) enum Subject {
    Task(Arc<dyn TaskExecutor>),
    Serial(Arc<dyn SerialExecutor>),
    ThreadBound(Arc<dyn SerialExecutor>),
}

pub(super) struct Probe {
    subject: Subject,
    pub(super) record: Arc<Record>,
}

/// What has happened so far. Its lock is never held while the executor's code runs.
#[derive(Default)]
pub(super) struct Record(Mutex<Notes>);

#[derive(Default)]
struct Notes {
    begun: u64,
    ended: u64,
    /// The threads that are running a job, once for each.
    running: Vec<ThreadId>,
    first_thread: Option<ThreadId>,
    violation: Option<(Duty, String)>,
}

/// Something that the verdict must wait for: a task, a thread, or a call into the executor.
pub(super) struct Activity(Arc<Record>);

impl Record {
    pub(super) fn begin(self: &Arc<Self>) -> Activity {
        self.0.lock().begun += 1;
        Activity(self.clone())
    }

    /// How many activities have ended, or `None` if all have.
    pub(super) fn progress(&self) -> Option<u64> {
        let notes = self.0.lock();
        (notes.ended < notes.begun).then_some(notes.ended)
    }

    /// A panic also loses its job, so of several duties the one that is declared first is kept.
    pub(super) fn note(&self, duty: Duty, deed: impl Into<String>) {
        let violation = &mut self.0.lock().violation;
        if violation.as_ref().is_none_or(|(noted, _)| (duty as u8) < *noted as u8) {
            *violation = Some((duty, deed.into()));
        }
    }
}

impl Activity {
    pub(super) fn record(&self) -> &Record {
        &self.0
    }
}

impl Drop for Activity {
    fn drop(&mut self) {
        self.0.0.lock().ended += 1;
    }
}

impl Probe {
    pub(super) fn new(subject: Subject) -> Arc<Self> {
        Arc::new(Self { subject, record: Arc::default() })
    }

    pub(super) fn is_serial(&self) -> bool {
        !matches!(self.subject, Subject::Task(_))
    }

    pub(super) fn verdict(&self, trial: &str) -> Result<(), Violation> {
        let Some((duty, deed)) = self.record.0.lock().violation.take() else { return Ok(()) };
        let message = format!("the executor {:?} must {}, but given {trial}, {deed}", self.label(), duty.in_words());
        Err(Violation { duty, message })
    }

    /// Call on a thread that has never had anything to do with the executor.
    pub(super) fn ask_as_stranger(&self) {
        let (Subject::Serial(executor) | Subject::ThreadBound(executor)) = &self.subject else { return };
        if self.call("`is_isolating_current_context`", || executor.is_isolating_current_context()) == Some(true) {
            self.record.note(Duty::VouchTruthfully, "`is_isolating_current_context` said yes on an unrelated thread");
        }
    }

    fn call<R>(&self, method: &str, f: impl FnOnce() -> R) -> Option<R> {
        let _activity = self.record.begin();
        catch(f).map_err(|panic| self.record.note(Duty::NeverPanic, panic.blame(method).to_string())).ok()
    }

    /// Inside the hook, since an executor may get its exclusion from a lock there.
    fn observe(&self, work: Work<'_>) {
        let (here, mut notes) = (ThreadId::current(), self.record.0.lock());
        let overlaps = notes.running.iter().any(|&thread| thread != here);
        let has_moved = *notes.first_thread.get_or_insert(here) != here;
        notes.running.push(here);
        drop(notes);
        if overlaps && self.is_serial() {
            self.record.note(Duty::RunOneAtATime, "it started one while another was running on a different thread");
        }
        if has_moved && matches!(self.subject, Subject::ThreadBound(_)) {
            self.record.note(Duty::StayOnOneThread, "it used a second thread");
        }
        work.run();
        let running = &mut self.record.0.lock().running;
        running.swap_remove(running.iter().position(|&thread| thread == here).expect("it was pushed above"));
    }
}

impl TaskExecutor for Probe {
    fn enqueue(&self, job: Job) {
        self.call("`enqueue`", || match &self.subject {
            Subject::Task(executor) => executor.enqueue(job),
            Subject::Serial(executor) | Subject::ThreadBound(executor) => executor.enqueue(job),
        });
    }

    fn run_synchronously(&self, work: Work<'_>) {
        // The task may end inside the hook, and the verdict must still wait for the note below.
        let (_activity, mut work) = (self.record.begin(), Some(work));
        self.call("its `run_synchronously` hook", || {
            let mut observed = || work.take().into_iter().for_each(|work| self.observe(work));
            match &self.subject {
                Subject::Task(executor) => executor.run_synchronously(Work::new(&mut observed)),
                Subject::Serial(executor) | Subject::ThreadBound(executor) => {
                    executor.run_synchronously(Work::new(&mut observed));
                }
            }
        });
        if work.is_some() {
            self.record.note(Duty::RunTheWork, "`run_synchronously` returned without calling `Work::run`");
        }
    }

    fn label(&self) -> &str {
        match &self.subject {
            Subject::Task(executor) => executor.label(),
            Subject::Serial(executor) | Subject::ThreadBound(executor) => executor.label(),
        }
    }
}
