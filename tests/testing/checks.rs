//! The checks pass every correct executor, and name the duty that a faulty one breaks.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Barrier};
use std::time::Duration;

use onstage::testing::{
    Duty, ExecutorCheck, Violation, check_serial_executor, check_task_executor, check_thread_bound_executor,
};
use onstage::{BlockingPool, Job, RunLoop, SerialExecutor, SerialQueue, ThreadExecutor, Work, global_executor};
use parking_lot::Mutex;

use crate::assert_mentions;
use crate::faulty::{Fault, Faulty, LABEL};
use crate::support::{ManualExecutor, Scripted, watchdog};

fn broken(outcome: Result<(), Violation>) -> Option<Duty> {
    outcome.err().as_ref().map(Violation::duty)
}

#[test]
fn the_built_in_task_executors_pass() {
    watchdog(|| {
        check_task_executor(global_executor()).unwrap();
        check_task_executor(BlockingPool::new(4).unwrap()).unwrap();
        check_task_executor(SerialQueue::new()).unwrap();
        check_task_executor(ThreadExecutor::new("checked").unwrap()).unwrap();
        check_task_executor(RunLoop::new()).unwrap();
    });
}

#[test]
fn the_built_in_serial_executors_pass() {
    watchdog(|| {
        check_serial_executor(SerialQueue::new()).unwrap();
        check_serial_executor(SerialQueue::on(BlockingPool::new(4).unwrap())).unwrap();
        check_thread_bound_executor(ThreadExecutor::new("checked").unwrap()).unwrap();
        check_thread_bound_executor(RunLoop::new()).unwrap();
    });
}

#[cfg(feature = "tokio")]
#[test]
fn a_tokio_runtime_passes() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let handle = Arc::new(runtime.handle().clone());
    watchdog(|| check_task_executor(handle)).unwrap();
}

#[test]
fn an_executor_that_the_caller_drives_passes() {
    watchdog(|| {
        let executor = ManualExecutor::new();
        ExecutorCheck::new().driven_by(|| _ = executor.run_all()).thread_bound(executor.clone()).unwrap();
    });
}

#[test]
fn an_executor_that_excludes_by_a_lock_in_its_hook_passes() {
    let lock = Mutex::new(());
    let executor = Scripted::forwarding(BlockingPool::new(4).unwrap(), move |work| {
        let _held = lock.lock();
        work.run();
    });
    watchdog(|| check_serial_executor(executor)).unwrap();
}

/// For each fault, what it breaks as a task, a serial and a thread-bound executor.
macro_rules! verdicts {
    ($($name:ident: $fault:ident => $expected:pat,)+) => {$(
        #[test]
        fn $name() {
            use Duty::*;
            let faulty = || Faulty::new(Fault::$fault);
            let verdicts = watchdog(move || {
                [check_task_executor(faulty()), check_serial_executor(faulty()), check_thread_bound_executor(faulty())]
            });
            verdicts.iter().filter_map(|verdict| verdict.as_ref().err()).for_each(|v| assert_mentions(v, &[LABEL]));
            assert!(matches!(verdicts.clone().map(broken), $expected), "{verdicts:#?}");
        }
    )+};
}

verdicts! {
    two_at_once: TwoAtOnce => [None, Some(RunOneAtATime), Some(RunOneAtATime | StayOnOneThread)],
    wrong_thread: WrongThread => [None, None, Some(StayOnOneThread)],
    runs_in_enqueue: RunsInEnqueue => [None, Some(RunOneAtATime), Some(StayOnOneThread)],
    runs_in_enqueue_under_lock: RunsInEnqueueUnderLock => [None, None, Some(StayOnOneThread)],
    drops_jobs: DropsJobs => [Some(RunEveryJob), Some(RunEveryJob), Some(RunEveryJob)],
    panics_in_enqueue: PanicsInEnqueue => [Some(NeverPanic), Some(NeverPanic), Some(NeverPanic)],
    panics_before_work: PanicsBeforeWork => [Some(NeverPanic), Some(NeverPanic), Some(NeverPanic)],
    panics_after_work: PanicsAfterWork => [Some(NeverPanic), Some(NeverPanic), Some(NeverPanic)],
    skips_work: SkipsWork => [Some(RunTheWork), Some(RunTheWork), Some(RunTheWork)],
    forgets_work: ForgetsWork => [Some(RunTheWork), Some(RunTheWork), Some(RunTheWork)],
    lies_about_isolation: LiesAboutIsolation => [None, Some(VouchTruthfully), Some(VouchTruthfully)],
}

#[test]
fn reordering_breaks_no_duty() {
    watchdog(|| check_thread_bound_executor(Faulty::new(Fault::Reverses))).unwrap();
}

#[test]
fn vouching_for_everyone_while_a_job_runs_is_caught() {
    struct Flagged(Arc<SerialQueue>, AtomicBool);

    impl SerialExecutor for Flagged {
        fn enqueue(&self, job: Job) {
            self.0.enqueue(job);
        }

        fn run_synchronously(&self, work: Work<'_>) {
            self.1.store(true, SeqCst);
            work.run();
            self.1.store(false, SeqCst);
        }

        fn is_isolating_current_context(&self) -> bool {
            self.1.load(SeqCst)
        }
    }

    let executor = Arc::new(Flagged(SerialQueue::new(), AtomicBool::new(false)));
    assert_eq!(broken(watchdog(|| check_serial_executor(executor))), Some(Duty::VouchTruthfully));
}

fn assert_given_up_on(executor: Arc<dyn SerialExecutor>) {
    let check = || ExecutorCheck::new().patience(Duration::from_millis(50)).serial(executor);
    let violation = watchdog(check).unwrap_err();
    assert_eq!(violation.duty(), Duty::RunEveryJob);
    assert_mentions(violation, &["no progress", "driven_by"]);
}

#[test]
fn jobs_that_never_run_do_not_hang_the_check() {
    let executor = ManualExecutor::new();
    assert_given_up_on(executor.clone());
    drop(executor.take_all());
    // The check runs on another thread, so it cannot drive this one's loop.
    assert_given_up_on(RunLoop::new());
}

#[test]
fn an_enqueue_that_blocks_does_not_hang_the_check() {
    let gate = Arc::new(Barrier::new(2));
    assert_given_up_on(Scripted::new(with!([gate], move |_job| _ = gate.wait()), |work| work.run()));
    gate.wait();
}
