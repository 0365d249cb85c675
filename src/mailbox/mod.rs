//! The parts of a mailbox that know nothing of executors.

mod blocks;
pub(crate) mod queue;
pub(crate) mod reply;
pub(crate) mod room;
pub(crate) mod state;

pub(crate) use blocks::Recycled;
