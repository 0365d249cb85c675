//! A slab that gives its memory back as it empties.

use std::num::NonZero;

use slab::Slab;

/// Small enough that a survivor of a burst pins little memory, and large enough that the list of pages stays small.
const PAGE: usize = 512;

/// An index into one of several slabs, in one word.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct ShardedKey<const SHARDS: usize>(pub(crate) NonZero<usize>);

impl<const SHARDS: usize> ShardedKey<SHARDS> {
    pub(crate) fn new(shard: usize, index: usize) -> Self {
        Self(NonZero::<usize>::MIN.saturating_add(index * SHARDS + shard))
    }

    pub(crate) fn shard(self) -> usize {
        (self.0.get() - 1) % SHARDS
    }

    pub(crate) fn index(self) -> usize {
        (self.0.get() - 1) / SHARDS
    }
}

pub(crate) struct Roster<T> {
    pages: Slab<Slab<T>>,
    /// The page that takes new entries. It alone is kept when empty.
    open: usize,
}

impl<T> Roster<T> {
    pub(crate) const fn new() -> Self {
        Self { pages: Slab::new(), open: 0 }
    }

    pub(crate) fn insert(&mut self, value: T) -> usize {
        if self.pages.get(self.open).is_none_or(|page| page.len() == PAGE) {
            self.open = self.pages.insert(Slab::new());
        }
        self.open * PAGE + self.pages[self.open].insert(value)
    }

    pub(crate) fn get_mut(&mut self, key: usize) -> Option<&mut T> {
        self.pages.get_mut(key / PAGE)?.get_mut(key % PAGE)
    }

    pub(crate) fn remove(&mut self, key: usize) -> Option<T> {
        let index = key / PAGE;
        let page = self.pages.get_mut(index)?;
        let value = page.try_remove(key % PAGE);
        if page.is_empty() && index != self.open {
            self.pages.remove(index);
        }
        value
    }

    pub(crate) fn into_values(self) -> impl Iterator<Item = T> {
        self.pages.into_iter().flat_map(|(_, page)| page).map(|(_, value)| value)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (usize, &T)> {
        self.pages.iter().flat_map(|(index, page)| page.iter().map(move |(key, value)| (index * PAGE + key, value)))
    }
}
