//! Tools for your tests.
//!
//! - [`explore`] runs unchanged actor and task code in many orders, with virtual time, and names the seed of the first
//!   order that fails. [`Simulation`] has the settings and the limits.
//! - [`check_serial_executor`], [`check_task_executor`] and [`check_thread_bound_executor`] say which [`Duty`] an
//!   executor breaks. [`ExecutorCheck`] has the settings.

mod check;
mod panics;
mod probe;
mod ready;
mod simulation;
mod simulator;

pub use check::{
    Duty, ExecutorCheck, Violation, check_serial_executor, check_task_executor, check_thread_bound_executor,
};
pub use simulation::{Failure, FailureKind, Simulation, elapsed, explore};
pub(crate) use simulator::{Simulator, forbid_blocking, is_simulating};
