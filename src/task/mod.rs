//! Tasks: futures that the library polls in jobs.

mod block_on;
mod group;
mod local;
mod meta;
mod raw;
mod registry;
mod spawn;

pub use block_on::block_on;
pub(crate) use block_on::wait_for;
pub use group::TaskGroup;
pub(crate) use local::Binding;
pub use local::TaskLocal;
pub(crate) use meta::{Meta, Rare, Runnable, abandon, schedule_poll, take_cancelled_polls};
pub use raw::JoinHandle;
pub(crate) use raw::Launch;
pub(crate) use registry::{Pending, Registration, Registry, Scope};
pub use spawn::{
    TaskBuilder, executor_preference, spawn, spawn_blocking, spawn_on, with_executor_preference, yield_now,
};
