//! The mailbox that a worker holds back, after a Lazy or Tail send.

use std::cell::Cell;

use crate::Job;

/// What happens to a mailbox that a send takes out of idle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Common,
    Lazy,
    Tail,
}

pub(crate) struct Slot {
    held: Cell<Option<Job>>,
    /// `Common` while nothing is held.
    kind: Cell<Kind>,
}

impl Slot {
    pub(crate) fn new() -> Self {
        Self { held: Cell::new(None), kind: Cell::new(Kind::Common) }
    }

    /// Gives back the job that must be queued, if any.
    ///
    /// | Slot | Common X | Lazy or Tail X |
    /// |---|---|---|
    /// | empty | queue X | hold X |
    /// | Lazy P | queue X | queue P, hold X |
    /// | Tail P | queue X | queue X |
    #[inline]
    pub(crate) fn offer(&self, job: Job, kind: Kind) -> Option<Job> {
        if kind == Kind::Common || self.holds_tail() {
            return Some(job);
        }
        self.kind.set(kind);
        self.held.replace(Some(job))
    }

    #[inline]
    pub(crate) fn holds_tail(&self) -> bool {
        self.kind.get() == Kind::Tail
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.kind.get() == Kind::Common
    }

    #[inline]
    pub(crate) fn take(&self) -> Option<(Job, Kind)> {
        if self.is_empty() {
            return None;
        }
        Some((self.held.take()?, self.kind.replace(Kind::Common)))
    }
}
