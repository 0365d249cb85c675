//! Timers. They only wake tasks, so they work on every executor and under any runtime.

mod sleep;
mod timers;

pub use sleep::{Interval, Sleep, interval, sleep, timeout};
pub(crate) use timers::{Moment, Set, Timers};
