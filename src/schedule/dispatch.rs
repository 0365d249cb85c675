//! The only place that hands jobs to executors.

use super::trampoline::Trampoline;
use super::{Kind, Target, context};
use crate::Job;
use crate::system::Core;
use crate::unwind::contain;

/// Hands `job` to `target`, which is where it resolves to. The borrows keep both alive while the job runs elsewhere.
#[inline(always)]
pub(crate) fn dispatch(system: &Core, target: Target<'_>, job: Job, kind: Kind) {
    match (target, &system.pool) {
        (Target::Global, Some(pool)) => pool.submit(job, kind),
        _ => enqueue(system, target, job),
    }
}

/// Dispatches a job for a caller that has no other hold on its actor or task.
#[inline(always)]
pub(crate) fn redispatch(job: Job) {
    context::current().worker.with(
        #[inline(always)]
        |worker| match worker {
            Some(worker) if job.is_for_pool_of(worker.system()) => worker.queue(job),
            _ => job.with_own_target(|system, target, job| dispatch(system, target, job, Kind::Common)),
        },
    );
}

fn enqueue(system: &Core, target: Target<'_>, job: Job) {
    let job = job.counted_in(system);
    let stack = &context::current().enqueues;
    Trampoline::bounce(
        stack,
        Some(target.id(system)),
        job,
        |job| call_enqueue(system, target, job),
        |call, job| {
            job.with_own_target(|system, target, job| {
                call.now_enqueues_on(target.id(system));
                call_enqueue(system, target, job);
            });
        },
    );
}

#[inline]
fn call_enqueue(system: &Core, target: Target<'_>, job: Job) {
    #[cfg(feature = "testing")]
    if let Some(simulator) = &system.simulator {
        return simulator.accept(system, target, job);
    }
    // The executor may run the job here, and what that sends must not be held back.
    context::current().batch.set(None, || contain(|| target.enqueue(system, job)));
}

/// Called before a thread blocks, since it may be waiting for a job that it has put off itself. Those of serial
/// executors stay put off, as their executor is busy with the caller, unless that `pumps` a run loop.
pub(crate) fn enqueue_deferred(pumps: bool) {
    #[cfg(feature = "testing")]
    crate::testing::forbid_blocking();
    let may_run_now = |job: &Job| pumps || job.with_target(|_, target| !matches!(target, Target::Serial(_)));
    let enqueue_one = |call: &Trampoline| {
        let job = call.take_deferred(may_run_now);
        job.map(|job| job.with_own_target(|system, target, job| call_enqueue(system, target, job))).is_some()
    };
    while context::current().enqueues.any(enqueue_one) {}
}
