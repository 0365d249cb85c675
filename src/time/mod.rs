//! Timers. They only wake tasks, so they work on every executor and under any runtime.

mod buckets;
mod moment;
mod sleep;
mod timers;

pub(crate) use buckets::Set;
pub(crate) use moment::Moment;
pub use sleep::{Interval, Sleep, interval, sleep, timeout};
pub(crate) use timers::Timers;
