//! The capacity of a bounded mailbox, and the line of those who wait for it.
//!
//! Senders count the places that they take, under the actor's lock. The reader counts the places that it frees, in
//! [`Freed`], on its own cache line. Senders look at that only when the mailbox seems full, and the reader takes the
//! lock only when someone waits.

use std::collections::BTreeMap;
use std::mem;
use std::num::NonZero;
use std::sync::atomic::Ordering::Relaxed;

use super::queue::Queue;
use super::reply::Replier;
use crate::sync::AtomicU32;
use crate::{Error, Priority};

/// The low bit of `Freed`, raised by the first in line. Sharing a word with the count means that either the reader sees
/// the waiter, or the waiter sees the place. Everything else is ordered by the actor's lock.
const SOMEONE_WAITS: u32 = 1;
/// One place, in all the counts here. They wrap.
const PLACE: u32 = 2;
/// Keeps the difference of two counts from wrapping. That many messages would need at least 8 GiB.
const MOST_PLACES: usize = 1 << 30;

pub(crate) struct Freed(AtomicU32);

impl Freed {
    #[inline]
    pub(crate) fn new() -> Self {
        Self(AtomicU32::new(0))
    }

    /// A message has left the mailbox. Says whether someone waits for its place.
    #[inline]
    pub(crate) fn free_one(&self) -> bool {
        self.0.fetch_add(PLACE, Relaxed) & SOMEONE_WAITS != 0
    }
}

pub(crate) enum Waiter<C> {
    /// A call, in a queue of its own.
    Call(Queue<C>, Priority),
    /// A `reserve`, which is told once it has a place.
    Reserve(Replier<()>),
}

/// A waiter's place in the line.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Position(NonZero<u64>);

pub(crate) struct Room<C> {
    capacity: u32,
    taken: u32,
    last_seen_freed: u32,
    waiters: BTreeMap<Position, Waiter<C>>,
    next: Position,
    /// Made once, as an overloaded actor refuses a great many sends.
    pub(crate) full: Error,
}

impl<C> Room<C> {
    pub(crate) fn new(capacity: usize, full: Error) -> Self {
        let capacity = capacity.min(MOST_PLACES) as u32 * PLACE;
        Self {
            capacity,
            taken: 0,
            last_seen_freed: 0,
            waiters: BTreeMap::new(),
            next: Position(NonZero::<u64>::MIN),
            full,
        }
    }

    pub(crate) fn holds(&self, messages: u32) -> bool {
        self.capacity / PLACE >= messages
    }

    #[inline]
    pub(crate) fn has_waiters(&self) -> bool {
        !self.waiters.is_empty()
    }

    /// Takes a place, if there is one and nobody is waiting for it.
    #[inline]
    pub(crate) fn try_take(&mut self, freed: &Freed) -> bool {
        !self.has_waiters() && self.take(freed)
    }

    #[inline]
    fn take(&mut self, freed: &Freed) -> bool {
        if !self.seems_free() {
            self.see(freed.0.load(Relaxed));
        }
        let free = self.seems_free();
        if free {
            self.taken = self.taken.wrapping_add(PLACE);
        }
        free
    }

    #[inline]
    fn seems_free(&self) -> bool {
        self.taken.wrapping_sub(self.last_seen_freed) < self.capacity
    }

    #[inline]
    fn see(&mut self, freed: u32) {
        self.last_seen_freed = freed & !SOMEONE_WAITS;
    }

    /// A permit was not used. `admit` must follow.
    pub(crate) fn give_back(&mut self) {
        self.taken = self.taken.wrapping_sub(PLACE);
    }

    /// Also says whether a place has come free meanwhile, in which case `admit` must follow.
    pub(crate) fn join(&mut self, waiter: Waiter<C>, freed: &Freed) -> (Position, bool) {
        let is_first = !self.has_waiters();
        if is_first {
            self.see(freed.0.fetch_or(SOMEONE_WAITS, Relaxed));
        }
        let position = self.next;
        self.next = Position(position.0.saturating_add(1));
        self.waiters.insert(position, waiter);
        (position, is_first && self.seems_free())
    }

    pub(crate) fn withdraw(&mut self, position: Position) -> Option<Waiter<C>> {
        self.waiters.remove(&position)
    }

    /// Takes a place for the first waiter, if there are both. Also says whether the next one could have a place too.
    pub(crate) fn admit(&mut self, freed: &Freed) -> Option<(Waiter<C>, bool)> {
        let first = (self.has_waiters() && self.take(freed)).then(|| self.waiters.pop_first()).flatten();
        if !self.has_waiters() {
            freed.0.fetch_and(!SOMEONE_WAITS, Relaxed);
        }
        first.map(|(_, waiter)| (waiter, self.has_waiters() && self.seems_free()))
    }

    pub(crate) fn take_waiters(&mut self) -> impl Iterator<Item = Waiter<C>> + use<C> {
        mem::take(&mut self.waiters).into_values()
    }
}
