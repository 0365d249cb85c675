//! What a task knows about itself, and how a wake turns into a job.

use std::num::NonZero;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

use super::{Registration, Scope};
use crate::cell::{Admission, Extras, Handle, Reader};
use crate::mailbox::queue::{Class, Fate, Letter, Queue};
use crate::roster::ShardedKey;
use crate::schedule::{Kind, Route, Target, Unit, redispatch, resolve};
use crate::sync::AtomicU64;
use crate::system::{Core, SystemRef};
use crate::unwind::discard;
use crate::{Error, ErrorKind, Job, SerialExecutor};

/// The right to poll a task once.
pub(crate) type Runnable = async_task::Runnable<Meta>;

const CANCELLED: u64 = 1 << 0;
/// Its executor dropped its job.
const ABANDONED: u64 = 1 << 1;
/// The bits above these hold its registration. As they share a word with `CANCELLED`, either the canceller sees
/// where to wake the task, or the task sees that it is cancelled.
const FLAG_BITS: u32 = 2;

pub(crate) struct Meta {
    system: SystemRef,
    status: AtomicU64,
    pub(super) route: Option<Arc<Route>>,
    pub(super) rare: Option<Box<Rare>>,
}

/// What few tasks have.
#[derive(Default)]
pub(crate) struct Rare {
    pub(crate) name: Option<Arc<str>>,
    /// The task is isolated to this actor, and each poll is a message.
    pub(crate) actor: Option<Arc<Extras>>,
    /// That actor's executor, or the run loop of a local task.
    pub(crate) executor: Option<Arc<dyn SerialExecutor>>,
    /// The tasks of that actor's state.
    pub(crate) scope: Option<Arc<Scope>>,
    pub(crate) is_timer: bool,
    /// The task never runs, and its handle gives this.
    pub(crate) refusal: Option<Error>,
}

impl Meta {
    #[inline]
    pub(super) fn new(system: SystemRef, route: Option<Arc<Route>>, rare: Option<Box<Rare>>) -> Self {
        Self { system, status: AtomicU64::new(0), route, rare }
    }

    #[inline]
    pub(crate) fn system(&self) -> &Arc<Core> {
        &self.system
    }

    #[inline]
    pub(crate) fn target(&self) -> Target<'_> {
        resolve(self.rare.as_ref().and_then(|rare| rare.executor.as_ref()), self.route.as_ref())
    }

    pub(crate) fn name(&self) -> Option<&str> {
        self.rare.as_ref()?.name.as_deref()
    }

    #[inline]
    fn actor(&self) -> Option<&Arc<Extras>> {
        self.rare.as_ref()?.actor.as_ref()
    }

    fn outlived_its_state(&self) -> bool {
        self.rare.as_ref().and_then(|rare| rare.scope.as_ref()).is_some_and(|scope| scope.is_cancelled())
    }

    /// What errors call this task.
    pub(super) fn label(&self) -> String {
        match (self.name(), self.actor()) {
            (Some(name), _) => format!("task {name:?}"),
            (None, Some(actor)) => format!("a task of {}", actor.label()),
            (None, None) => "a task".to_owned(),
        }
    }

    #[inline]
    pub(super) fn must_end(&self) -> bool {
        self.status.load(Acquire) & CANCELLED != 0 || self.system.is_closed()
    }

    pub(super) fn cancel(&self) {
        if let Some(registration) = registration_in(self.status.fetch_or(CANCELLED, AcqRel)) {
            self.system.tasks.wake(registration);
        }
    }

    #[inline]
    pub(super) fn refusal(&self) -> Option<&Error> {
        self.rare.as_ref()?.refusal.as_ref()
    }

    #[inline]
    pub(super) fn registration(&self) -> Option<Registration> {
        registration_in(self.status.load(Acquire))
    }

    pub(super) fn set_registration(&self, registration: Registration) {
        self.status.fetch_or((registration.0.get() as u64) << FLAG_BITS, AcqRel);
    }

    /// Why the task ended with no output.
    #[cold]
    pub(super) fn fate(&self) -> Error {
        if let Some(refusal) = self.refusal() {
            return refusal.clone();
        }
        let (status, task) = (self.status.load(Acquire), self.label());
        let (kind, message) = if status & (ABANDONED | CANCELLED) == ABANDONED {
            let executor = self.target().label(&self.system);
            (ErrorKind::ExecutorGone, format!("the executor {executor:?} dropped the job of {task}"))
        } else {
            (ErrorKind::Cancelled, task + " was cancelled")
        };
        Error::new(kind, message)
    }
}

impl Drop for Meta {
    /// These may be the last hold on an executor, whose destructor is user code.
    #[inline]
    fn drop(&mut self) {
        discard((self.route.take(), self.rare.take()));
    }
}

#[inline]
fn registration_in(status: u64) -> Option<Registration> {
    NonZero::new((status >> FLAG_BITS) as usize).map(ShardedKey)
}

/// Called when the task is spawned, and when it is woken.
#[inline(never)]
pub(super) fn schedule(runnable: Runnable) {
    match runnable.metadata().actor() {
        None => schedule_poll(runnable),
        Some(actor) => schedule_isolated(actor.upgrade(), runnable),
    }
}

#[inline(always)]
pub(crate) fn schedule_poll(runnable: Runnable) {
    let priority = Route::priority(runnable.metadata().route.as_ref());
    redispatch(Job::new(Unit::Poll(runnable), priority));
}

#[inline(never)]
fn schedule_isolated(actor: Option<Handle>, runnable: Runnable) {
    // After a restart it has only its future to drop, and need not wait in the mailbox for the new state.
    if runnable.metadata().outlived_its_state() {
        return schedule_poll(runnable);
    }
    let actor = actor.expect("an isolated task's future holds a handle");
    _ = actor.post(IsolatedPoll(Some(runnable)), None, Kind::Common, Admission::Granted);
}

/// Empty once its task has been taken out, which leaves the mailbox's counts as they are.
struct IsolatedPoll(Option<Runnable>);

/// Takes out the tasks that a restart has cancelled.
pub(crate) fn take_cancelled_polls(mailbox: &mut Queue<Reader>) -> Vec<Runnable> {
    let is_cancelled = |task: &mut Runnable| task.metadata().outlived_its_state();
    mailbox.letters_mut::<IsolatedPoll>().filter_map(|poll| poll.0.take_if(is_cancelled)).collect()
}

impl Letter<Reader> for IsolatedPoll {
    const CLASS: Class = Class::Wake;

    fn open(self, _: &Reader) {
        self.0.map(Runnable::run);
    }

    /// The future is still dropped on the actor's executor, by a job that does not enter the actor.
    fn refuse(self, why: &Error) -> Fate {
        let Some(runnable) = self.0 else { return Fate::Told };
        let meta = runnable.metadata();
        if why.kind() == ErrorKind::ExecutorGone && matches!(meta.target(), Target::Global) {
            // A default actor goes on, so this is no cancellation.
            abandon(runnable);
        } else {
            meta.status.fetch_or(CANCELLED, AcqRel);
            schedule_poll(runnable);
        }
        Fate::Told
    }
}

/// The task's job was dropped.
pub(crate) fn abandon(runnable: Runnable) {
    let meta = runnable.metadata();
    meta.status.fetch_or(if meta.system.is_closed() { CANCELLED } else { ABANDONED }, AcqRel);
    drop(runnable);
}
