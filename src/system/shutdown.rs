//! Ending a system.

use std::sync::atomic::Ordering::SeqCst;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use std::{mem, ptr};

use super::watchdog::occupant;
use super::{ActorSystem, Core};
use crate::executors::drive_if_own;
use crate::schedule::context;
use crate::task::Pending;
use crate::{Error, ErrorKind};

/// Quiet is found by polling, so that no send has to signal it.
const POLL_EVERY: Duration = Duration::from_micros(200);
/// A worker that has just answered the caller needs a moment to go idle, and is not unfinished work.
const LEAST_GRACE: Duration = Duration::from_millis(10);
/// How long a handler that is under way gets to return, before its thread is left behind.
pub(super) const HANDLER_PATIENCE: Duration = Duration::from_millis(500);
const MOST_TASKS_NAMED: usize = 8;

pub(super) fn shut_down(system: &ActorSystem, grace: Option<Duration>) -> Result<(), Error> {
    let core = &*system.core;
    let mut unfinished = Vec::new();
    if let Some(grace) = grace
        && !wait_until(grace.max(LEAST_GRACE), || {
            drive_if_own(&*core.global, POLL_EVERY);
            core.is_closed() || is_quiet(core)
        })
    {
        unfinished = describe_unfinished(core);
    }
    if core.closed.swap(true, SeqCst) {
        return Ok(());
    }

    if let Some(pool) = &core.pool {
        pool.close();
    }
    core.tasks.wake_all();
    drive_if_own(&*core.global, HANDLER_PATIENCE);
    let mut helpers = core.blocking().0.close();
    helpers.extend(core.timers.close());
    let workers = mem::take(&mut *system.workers.lock());
    join(core, workers, helpers);
    core.outside_callers.cancel();

    if unfinished.is_empty() {
        return Ok(());
    }
    let message = format!("still unfinished after {:?}: {}", grace.unwrap_or_default(), unfinished.join(", "));
    Err(Error::new(ErrorKind::TimedOut, message))
}

fn wait_until(limit: Duration, mut done: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !done() {
        if start.elapsed() >= limit {
            return false;
        }
        thread::sleep(POLL_EVERY);
    }
    true
}

fn is_own_worker(core: &Core) -> bool {
    context::current().worker.with(|worker| worker.is_some_and(|worker| ptr::eq(&**worker.system(), core)))
}

/// How many jobs have been given to other executors, and how many are unfinished, not counting the caller's own.
fn jobs_elsewhere(core: &Core) -> (u64, u64) {
    let cx = context::current();
    let own = if cx.is_in_job_of(core) { cx.counted_jobs.get() } else { 0 };
    let (begun, unfinished) = core.unfinished_jobs.read();
    (begun, unfinished.saturating_sub(own.into()))
}

/// Up to `most` of the tasks that wait, not counting the caller.
fn waiting(core: &Core, most: usize) -> Vec<Pending> {
    let cx = context::current();
    core.tasks.sample(most, cx.registration.get().filter(|_| cx.is_in_job_of(core)))
}

/// Work moves between the places that are checked, so the system is quiet only if nothing started meanwhile.
fn is_quiet(core: &Core) -> bool {
    let pool_jobs = || core.pool.iter().flat_map(|pool| pool.peers()).map(|peer| peer.jobs_started()).sum::<u64>();
    let pool_is_idle = || core.pool.as_ref().is_none_or(|pool| pool.is_idle_but_for(is_own_worker(core).into()));
    let before = (jobs_elsewhere(core), pool_jobs());
    before.0.1 == 0
        && pool_is_idle()
        && waiting(core, 1).is_empty()
        && pool_is_idle()
        && before == (jobs_elsewhere(core), pool_jobs())
}

fn describe_unfinished(core: &Core) -> Vec<String> {
    let is_caller = |peer| context::current().worker.with(|own| own.is_some_and(|own| ptr::eq(own.peer(), peer)));
    let busy = core.pool.iter().flat_map(|pool| pool.peers()).filter(|&peer| peer.is_busy() && !is_caller(peer));
    let mut unfinished: Vec<_> = busy.map(|peer| occupant(peer, core)).collect();
    let waiting = waiting(core, MOST_TASKS_NAMED + 1);
    unfinished.extend(waiting.iter().take(MOST_TASKS_NAMED).map(ToString::to_string));
    if waiting.len() > MOST_TASKS_NAMED {
        unfinished.push("more tasks".to_owned());
    }
    match core.pool.as_ref().map_or(0, |pool| pool.queued()) {
        0 => {}
        jobs => unfinished.push(format!("{jobs} job(s) queued on the pool")),
    }
    match jobs_elsewhere(core) {
        (_, 0) => {}
        (_, jobs) => unfinished.push(format!("{jobs} job(s) on other executors")),
    }
    unfinished
}

/// Joins every thread but the calling one, and those that user code will not let go of.
fn join(core: &Core, workers: Vec<JoinHandle<()>>, helpers: Vec<JoinHandle<()>>) {
    let start = Instant::now();
    let workers = workers.into_iter().zip(core.pool.iter().flat_map(|pool| pool.peers()).map(Some));
    for (thread, peer) in workers.chain(helpers.into_iter().map(|helper| (helper, None))) {
        if thread.thread().id() == thread::current().id() {
            continue;
        }
        // A worker between jobs is sure to end, however long the kernel keeps it waiting.
        let may_be_stuck = || start.elapsed() >= HANDLER_PATIENCE && peer.is_none_or(|peer| peer.is_busy());
        wait_until(Duration::MAX, || thread.is_finished() || may_be_stuck());
        if thread.is_finished() {
            _ = thread.join();
        }
    }
}
