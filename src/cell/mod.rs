//! An actor's memory, and the rights to it.
//!
//! | Right | Keeps the memory by | May touch |
//! |---|---|---|
//! | [`Handle`] | the handle count | the header, and the locked state |
//! | [`Keep`] | the keep count, which does not keep the actor going | the same |
//! | [`Reader`] | the `OWNED` flag, so there is at most one | also the reader's side and the user's state |
//!
//! Rights come only from the transitions in `mailbox::state`. Each dereferences to a [`Cell`].

mod beacon;
mod capacity;
mod extras;
mod header;
mod life;
mod method;
mod post;
mod reader;
pub(crate) mod turn;
mod typed;

pub(crate) use beacon::Beacon;
pub(crate) use capacity::{Place, Queued, Reservation};
pub use extras::ActorId;
pub(crate) use extras::{Extras, Watcher};
pub(crate) use header::{Blueprint, Cell, Handle, Keep};
pub(crate) use life::Maker;
pub use method::AsyncMethod;
pub(crate) use post::{Admission, Posted};
pub(crate) use reader::Reader;
pub(crate) use typed::{Held, Hidden, Message, Strong};
