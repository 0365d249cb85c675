use std::any::{Any, type_name};
use std::sync::Weak;
use std::{fmt, ptr};

use crate::Job;

/// Runs jobs one at a time. Actors name one, and those that name the same one never run at the same time.
///
/// An executor has three duties:
/// - Run each job with [`Job::run_synchronously`], on any thread, in any order, even inside `enqueue`.
/// - Start no job while another is running on a different thread.
/// - If it stops, drop the jobs that it has and those that come later, outside its own locks. That is how those who
///   wait for them learn of it.
///
/// The trait is safe to implement. The library guards each actor's state itself, so a faulty executor causes errors,
/// never undefined behaviour.
pub trait SerialExecutor: Any + Send + Sync {
    /// Takes a job. A panic here counts as dropping it.
    fn enqueue(&self, job: Job);

    /// Wraps everything that runs on this executor: make a GL context current, time it, log it.
    ///
    /// Not running `work` counts as dropping the job.
    fn run_synchronously(&self, work: Work<'_>) {
        work.run();
    }

    /// Vouches for code that is not one of this executor's jobs, such as a GUI callback on its thread.
    fn is_isolating_current_context(&self) -> bool {
        false
    }

    /// What errors and spans call this executor.
    fn label(&self) -> &str {
        type_name::<Self>()
    }
}

/// Supplies threads. Tasks prefer one, and the default actors that they send to follow them there.
///
/// It has the duties of a [`SerialExecutor`], except that it may run any number of jobs at once.
pub trait TaskExecutor: Any + Send + Sync {
    /// Takes a job. A panic here counts as dropping it.
    fn enqueue(&self, job: Job);

    /// Wraps everything that runs on this executor. Not running `work` counts as dropping the job.
    fn run_synchronously(&self, work: Work<'_>) {
        work.run();
    }

    /// What errors and spans call this executor.
    fn label(&self) -> &str {
        type_name::<Self>()
    }
}

/// A serial executor that runs every job on one and the same thread, so it can host `!Send` state.
pub trait ThreadBoundExecutor: SerialExecutor {}

impl fmt::Debug for dyn SerialExecutor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SerialExecutor").field(&self.label()).finish()
    }
}

impl fmt::Debug for dyn TaskExecutor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TaskExecutor").field(&self.label()).finish()
    }
}

impl fmt::Debug for dyn ThreadBoundExecutor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ThreadBoundExecutor").field(&self.label()).finish()
    }
}

/// What a hook wraps. It cannot leave the hook's thread, and running it never panics.
#[must_use = "work that is not run counts as a dropped job"]
pub struct Work<'a>(&'a mut dyn FnMut());

impl<'a> Work<'a> {
    pub(crate) fn new(work: &'a mut dyn FnMut()) -> Self {
        Self(work)
    }

    /// Runs the work here and now.
    pub fn run(self) {
        (self.0)();
    }
}

impl std::panic::UnwindSafe for Work<'_> {}
impl std::panic::RefUnwindSafe for Work<'_> {}

impl fmt::Debug for Work<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Work").finish_non_exhaustive()
    }
}

/// How urgent a job is. Executors may use it or not; it never reorders a mailbox.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Priority {
    /// Background work.
    Low,
    /// Everything that does not say otherwise.
    #[default]
    Normal,
    /// Work that someone is waiting for.
    High,
}

impl Priority {
    /// In the order of their discriminants.
    pub(crate) const ALL: [Self; 3] = [Self::Low, Self::Normal, Self::High];
}

/// An executor's address, which is the same through either trait.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct ExecutorId(usize);

impl ExecutorId {
    #[inline]
    pub(crate) fn of<E: ?Sized>(executor: &E) -> Self {
        Self(ptr::from_ref(executor).addr())
    }

    /// For an executor that is being made.
    pub(crate) fn at<E>(executor: &Weak<E>) -> Self {
        Self(executor.as_ptr().addr())
    }
}
