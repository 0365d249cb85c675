//! Running a job, and giving one up.

use std::sync::Arc;

use super::{ExecutorId, Target, Unit, context, redispatch};
use crate::cell::turn::{self, Following};
use crate::system::{Core, SystemRef};
use crate::unwind::contain;
use crate::{Job, TaskExecutor, Work, task};

impl Job {
    /// Runs the job here and now, through the `run_synchronously` hook of the executor that it was made for.
    ///
    /// It never panics, and leaves the thread's context as it found it.
    pub fn run_synchronously(self) {
        let counted = self.is_counted();
        if self.has_ticket() {
            // The keep outlasts the turn, and holds the system and the executor with no further counting.
            let (keep, ticket) = self.into_ticket();
            let ran = run_hooked(keep.system(), keep.target(), |_| turn::run_ticket(&keep, ticket));
            if !ran {
                turn::abandon_ticket(&keep);
            }
            return keep.system().finish_job(counted);
        }
        self.with_own_target(|system, target, job| {
            let mut job = Some(job);
            if run_hooked(system, target, |here| job.take()?.into_unit().run(here, None)) {
                system.finish_job(counted);
            }
        });
    }

    /// Runs the job for a built-in `executor`. That has no hook, and the caller keeps it alive, so its own jobs need no
    /// hold on it or on their actor.
    #[inline]
    pub(crate) fn run_on(self, executor: &impl TaskExecutor, following: Following<'_>) {
        let here = ExecutorId::of(executor);
        let Some(system) =
            self.with_target(|system, target| (target.id(system) == here).then(|| SystemRef::new(system)))
        else {
            return self.run_synchronously();
        };
        let (counted, mut next) = (self.is_counted(), None);
        context::current().as_job(&system, here, || next = self.into_unit().run(here, Some(following)));
        if let Some(next) = next {
            redispatch(next);
        }
        system.finish_job(counted);
    }

    /// Tells those who wait for the job that it will never run.
    pub(super) fn abandon(self) {
        let system = self.is_counted().then(|| self.with_target(|system, _| SystemRef::new(system)));
        contain(|| match self.into_unit() {
            Unit::Turn(reader) => turn::abandon(reader),
            Unit::Ticket(keep, _) => turn::abandon_ticket(&keep),
            Unit::Poll(runnable) => task::abandon(runnable),
            Unit::Lane(lane) => lane.abandon(),
        });
        if let Some(system) = system {
            system.finish_job(true);
        }
    }
}

impl Unit {
    /// Gives back the job that carries on, if there is more to do.
    #[inline(always)]
    fn run(self, here: ExecutorId, following: Option<Following<'_>>) -> Option<Job> {
        match self {
            Self::Turn(reader) => turn::run(reader, here),
            Self::Ticket(keep, ticket) => turn::run_ticket_once(keep, ticket, following),
            Self::Poll(runnable) => {
                runnable.run();
                None
            }
            Self::Lane(lane) => lane.run(),
        }
    }
}

/// Runs `work` as a job of `target`, and dispatches the job that it gives back. Says whether the hook ran it.
#[inline]
fn run_hooked(system: &Arc<Core>, target: Target<'_>, mut work: impl FnMut(ExecutorId) -> Option<Job>) -> bool {
    let (cx, here) = (context::current(), target.id(system));
    let mut outcome = None;
    let mut run = || {
        outcome = Some(None);
        // The hook may have entered another system.
        contain(|| outcome = Some(cx.system.set(Some(system), || work(here))));
    };
    cx.as_job(system, here, || target.run_hook(system, Work::new(&mut run)));
    let Some(next) = outcome else { return false };
    if let Some(next) = next {
        redispatch(next);
    }
    true
}
