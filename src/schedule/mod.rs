//! Jobs, and how they find their executors.

pub(crate) mod context;
mod dispatch;
mod executor;
mod job;
mod lane;
mod resolve;
mod run;
mod slot;
mod trampoline;

pub(crate) use dispatch::{dispatch, enqueue_deferred, redispatch};
pub(crate) use executor::ExecutorId;
pub use executor::{Priority, SerialExecutor, TaskExecutor, ThreadBoundExecutor, Work};
pub use job::Job;
pub(crate) use job::{PoolWork, Unit};
pub(crate) use lane::Lane;
pub(crate) use resolve::{Route, Target, resolve};
pub(crate) use slot::{Kind, Slot};
