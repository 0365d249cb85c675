//! What is running on this thread.
//!
//! Only its own thread touches a [`Context`]. It has no destructor, so it still works in those of other thread-locals.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ptr;
use std::sync::Arc;

use super::trampoline::Trampoline;
use super::{ExecutorId, Route};
use crate::ActorId;
use crate::cell::Reader;
use crate::executors::Driver;
use crate::mailbox::reply::Lead;
use crate::pool::{Batch, Worker};
use crate::sync::{Scoped, Stack, per_thread};
use crate::system::Core;
use crate::task::{Binding, Registration};
use crate::unwind::contain;

pub(crate) struct Context {
    pub(crate) system: Scoped<Arc<Core>>,
    /// Set for the whole life of a pool's thread, whoever's job it is running.
    pub(crate) worker: Scoped<Worker>,
    pub(crate) batch: Scoped<Batch>,
    /// The executors whose jobs are running here.
    pub(crate) executors: Stack<ExecutorId>,
    /// The actors that this thread owns. The running code is isolated to the top one.
    pub(crate) actors: Stack<Reader>,
    pub(crate) route: Scoped<Arc<Route>>,
    pub(crate) task_locals: Scoped<Arc<Binding>>,
    /// The run loops being driven here.
    pub(crate) drivers: Stack<Driver>,
    /// Inline calls since the running task was last polled.
    pub(crate) inline_calls: Cell<u32>,
    /// Where the running task or async method is listed, and how many tallied jobs are on this stack: a shutdown does
    /// not wait for its own caller.
    pub(crate) registration: Cell<Option<Registration>>,
    pub(crate) counted_jobs: Cell<u32>,
    /// The system whose task or async method is being polled. Only compared.
    polled_by: Cell<*const Core>,
    pub(super) enqueues: Stack<Trampoline>,
    pub(super) teardowns: Stack<Trampoline>,
}

per_thread!(static CONTEXT: Context = Context {
    system: Scoped::new(),
    worker: Scoped::new(),
    batch: Scoped::new(),
    executors: Stack::new(),
    actors: Stack::new(),
    route: Scoped::new(),
    task_locals: Scoped::new(),
    drivers: Stack::new(),
    inline_calls: Cell::new(0),
    registration: Cell::new(None),
    counted_jobs: Cell::new(0),
    polled_by: Cell::new(ptr::null()),
    enqueues: Stack::new(),
    teardowns: Stack::new(),
});

/// This thread's context. Keep the reference on the stack only.
#[inline(always)]
pub(crate) fn current() -> &'static Context {
    // SAFETY: a context is not `Sync`, so the reference stays on this thread, and no call on it outlives the thread.
    unsafe { &*CONTEXT.with(ptr::from_ref) }
}

impl Context {
    /// Runs `f` in `system`, with nothing of the calling task.
    #[inline(always)]
    pub(crate) fn apart_from_task<R>(&self, system: &Arc<Core>, f: impl FnOnce() -> R) -> R {
        self.system.set(
            Some(system),
            #[inline(always)]
            || {
                self.route.set(
                    None,
                    #[inline(always)]
                    || self.task_locals.set(None, f),
                )
            },
        )
    }

    /// Runs `f` in `system`, with nothing of the calling task or actor.
    #[inline(always)]
    pub(crate) fn apart<R>(&self, system: &Arc<Core>, f: impl FnOnce() -> R) -> R {
        self.apart_from_task(system, || self.actors.push(None, f))
    }

    /// Runs `f` as a tallied job of `executor`, which must stay alive for as long as user code runs.
    #[inline(always)]
    pub(super) fn as_job(&self, system: &Arc<Core>, executor: ExecutorId, f: impl FnOnce()) {
        self.counted_jobs.set(self.counted_jobs.get() + 1);
        self.apart(
            system,
            #[inline(always)]
            || {
                self.executors.push(
                    Some(&executor),
                    #[inline(always)]
                    || contain(f),
                )
            },
        );
        self.counted_jobs.set(self.counted_jobs.get() - 1);
    }

    /// Whether the running code is a job of this executor.
    #[inline]
    pub(crate) fn is_job_of(&self, executor: ExecutorId) -> bool {
        self.executors.top(|top| top == Some(&executor))
    }

    /// Whether the running code is a job of this system, on any executor.
    #[inline]
    pub(crate) fn is_in_job_of(&self, system: &Core) -> bool {
        let is_current = self.system.with(|current| current.is_some_and(|current| ptr::eq(&**current, system)));
        is_current && self.is_in_job()
    }

    #[inline]
    pub(crate) fn is_in_job(&self) -> bool {
        self.executors.top(|executor| executor.is_some())
    }

    /// Runs one poll of a task or an async method. `poll` must not unwind.
    #[inline(always)]
    pub(crate) fn polling<R>(
        &self,
        system: &Core,
        route: Option<&Arc<Route>>,
        listed: Option<Registration>,
        poll: impl FnOnce() -> R,
    ) -> R {
        self.inline_calls.set(0);
        let (outer_listed, outer_system) = (self.registration.replace(listed), self.polled_by.replace(system));
        let output = self.route.set(route, poll);
        self.registration.set(outer_listed);
        self.polled_by.set(outer_system);
        output
    }

    /// Whether the running code is a task or an async method that a shutdown of this system would cancel.
    #[inline(always)]
    pub(crate) fn is_in_task_of(&self, system: &Core) -> bool {
        ptr::eq(self.polled_by.get(), system)
    }

    /// Runs code that may block its thread: it prefers no executor, and no cancellation can reach it.
    pub(crate) fn blocking<R>(&self, f: impl FnOnce() -> R) -> R {
        let outer = self.polled_by.replace(ptr::null());
        let output = self.route.set(None, f);
        self.polled_by.set(outer);
        output
    }

    /// A guess at whether the job that answers a call is queued on this thread, where a yield would go behind it.
    #[inline(always)]
    pub(crate) fn answers_within_a_yield(&self, actor: ActorId, lead: Lead) -> bool {
        self.worker.with(|worker| match worker {
            Some(worker) => worker.has_queued_turn_of(actor, lead),
            None => self.drivers.top(|driver| lead == Lead::NewJob && driver.is_some_and(Driver::has_one_job_next)),
        })
    }

    #[inline]
    pub(crate) fn is_worker(&self) -> bool {
        self.worker.with(|worker| worker.is_some())
    }
}
