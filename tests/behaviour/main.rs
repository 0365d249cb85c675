//! What `onstage` promises, tested through its public API. Each test's name is the promise.

#[macro_use]
#[path = "../support/mod.rs"]
mod support;
mod prelude;

mod addresses;
mod async_methods;
mod blocking;
mod calls;
mod capacity;
mod dead_letters;
mod deadlocks;
mod debug_output;
mod faulty_executors;
mod global_executor;
mod hand_offs;
mod isolation;
mod jobs;
mod lifecycle;
#[cfg(target_os = "linux")]
mod linux;
mod local_state;
mod mailboxes;
mod panics;
mod preferences;
mod priorities;
mod quotas;
mod reentry;
mod resolution;
mod run_loop;
mod sends;
mod shutdown;
mod stalls;
mod supervision;
mod system;
mod task_locals;
mod tasks;
mod timers;
mod with_tokio;
#[cfg(feature = "tracing")]
mod with_tracing;
