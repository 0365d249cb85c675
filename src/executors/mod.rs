//! The built-in executors, other than the work-stealing pool.

mod blocking;
mod inbox;
mod run_loop;
mod serial_queue;
mod thread;
#[cfg(feature = "tokio")]
mod tokio;

use std::any::Any;
use std::time::Duration;

pub use self::blocking::BlockingPool;
pub(crate) use self::inbox::Driver;
pub(crate) use self::run_loop::unattended_main_loop;
pub use self::run_loop::{RunLoop, main_executor};
pub use self::serial_queue::SerialQueue;
pub use self::thread::ThreadExecutor;
use crate::SerialExecutor;

/// Whether `executor` is a built-in one that can run nothing while this thread is blocked.
pub(crate) fn needs_this_thread(executor: &dyn Any) -> bool {
    executor.downcast_ref().is_some_and(RunLoop::is_isolating_current_context)
        || executor.downcast_ref().is_some_and(ThreadExecutor::is_isolating_current_context)
        || executor.downcast_ref().is_some_and(SerialQueue::needs_this_thread)
}

/// Runs the jobs of `executor` if it is a run loop of this thread, which nobody else can do.
pub(crate) fn drive_if_own(executor: &dyn Any, budget: Duration) {
    if let Some(run_loop) = executor.downcast_ref::<RunLoop>().filter(|own| own.is_isolating_current_context()) {
        run_loop.run_pending(budget);
    }
}

/// Makes a type with an inherent `enqueue` both a serial and a task executor.
macro_rules! serial_and_task_executor {
    ($type:ty, label: |$this:ident| $label:expr, isolating: $isolating:expr) => {
        impl crate::SerialExecutor for $type {
            fn enqueue(&self, job: crate::Job) {
                self.enqueue(job);
            }

            fn is_isolating_current_context(&self) -> bool {
                let $this = self;
                $isolating
            }

            fn label(&self) -> &str {
                crate::TaskExecutor::label(self)
            }
        }

        impl crate::TaskExecutor for $type {
            fn enqueue(&self, job: crate::Job) {
                self.enqueue(job);
            }

            fn label(&self) -> &str {
                #[allow(unused_variables)]
                let $this = self;
                $label
            }
        }

        impl std::panic::UnwindSafe for $type {}
        impl std::panic::RefUnwindSafe for $type {}
    };
}
use serial_and_task_executor;
