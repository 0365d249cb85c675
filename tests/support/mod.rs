//! What the test binaries share. Declare it as `#[macro_use] mod support;` to get the suite macros too.
#![allow(dead_code, unused_imports, unused_macros, reason = "each test binary uses a different part")]

/// Gives a closure or an async block its own clones: `with!([log, gate], move || ...)`.
macro_rules! with {
    ([$($name:ident),+], $value:expr) => {{
        $(let $name = $name.clone();)+
        $value
    }};
}

mod executors;
mod probes;
#[macro_use]
mod stage;
mod watchdog;

pub use executors::{InlineExecutor, ManualExecutor, OwnThread, Scripted};
pub use probes::{
    DropCounter, Exclusion, Gate, Log, OnDrop, StackGauge, Token, kind_of, on_thread_exit, panic_text, poll_once,
    thread_exit, thread_name,
};
pub use stage::{Kind, Place, Stage, with_pool, with_quota, with_system};
pub use watchdog::{PATIENCE, eventually, in_child_process, watchdog, watchdog_for};
