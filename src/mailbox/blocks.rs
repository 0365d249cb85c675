//! Recycled memory for mailbox chunks and reply cells, so that a warm send or call allocates nothing.
//!
//! A free block belongs to one [`List`], and its first word links to the next. Each thread keeps two lists of each size
//! to itself. Whole lists go through a bounded depot, because the thread that frees is often not the one that allocates.
#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::cell::Cell;
use std::ptr::NonNull;

use parking_lot::Mutex;

/// The block sizes. Anything larger goes straight to the allocator.
pub(super) const SIZES: [usize; CLASSES] = [128, 512, 2048, 8192, 32768];
const CLASSES: usize = 5;
const ALIGN: usize = 16;
/// Blocks in a full list: enough to make the depot's lock cheap, few enough that a thread hoards under 256 KiB.
const LIST_LENGTH: [usize; CLASSES] = [32, 16, 8, 4, 2];
/// The bytes that the depot keeps of each size.
const DEPOT_BYTES: usize = 256 << 10;

static DEPOT: [Mutex<Vec<List>>; CLASSES] = [const { Mutex::new(Vec::new()) }; CLASSES];

thread_local! {
    static CACHE: Cache = const { Cache([const { Shelf::new() }; CLASSES]) };
}

struct Cache([Shelf; CLASSES]);

struct Shelf {
    active: Cell<Option<NonNull<u8>>>,
    len: Cell<usize>,
    /// A full list, so that a thread at the edge of one does not visit the depot each time.
    spare: Cell<Option<List>>,
}

struct List(NonNull<u8>);

// SAFETY: a list owns its blocks, which are plain memory.
unsafe impl Send for List {}

/// Memory for `layout`, whose size must not be zero.
#[inline]
pub(super) fn allocate(layout: Layout) -> NonNull<u8> {
    let Some(class) = class_of(layout) else { return allocate_fresh(layout) };
    let recycled = CACHE.try_with(|cache| cache.0[class].pop(class));
    recycled.ok().flatten().unwrap_or_else(|| allocate_fresh(class_layout(class)))
}

/// # Safety
/// `block` came from [`allocate`] with this `layout`, and is not used again.
#[inline]
pub(super) unsafe fn release(block: NonNull<u8>, layout: Layout) {
    let class = class_of(layout);
    // SAFETY: the caller gives up a block of this class.
    let kept = class.is_some_and(|class| CACHE.try_with(|cache| unsafe { cache.0[class].push(block, class) }).is_ok());
    if !kept {
        // SAFETY: this is the layout that `allocate` gave to the allocator.
        unsafe { alloc::dealloc(block.as_ptr(), class.map_or(layout, class_layout)) }
    }
}

#[inline]
fn class_of(layout: Layout) -> Option<usize> {
    SIZES.iter().position(|&size| layout.size() <= size).filter(|_| layout.align() <= ALIGN)
}

fn class_layout(class: usize) -> Layout {
    Layout::from_size_align(SIZES[class], ALIGN).expect("the sizes are small")
}

#[cold]
fn allocate_fresh(layout: Layout) -> NonNull<u8> {
    assert_ne!(layout.size(), 0);
    // SAFETY: the size is not zero.
    NonNull::new(unsafe { alloc::alloc(layout) }).unwrap_or_else(|| alloc::handle_alloc_error(layout))
}

impl Shelf {
    const fn new() -> Self {
        Self { active: Cell::new(None), len: Cell::new(0), spare: Cell::new(None) }
    }

    #[inline]
    fn pop(&self, class: usize) -> Option<NonNull<u8>> {
        let block = self.active.get().or_else(|| self.restock(class))?;
        // SAFETY: `push` wrote the link.
        self.active.set(unsafe { block.cast().read() });
        self.len.set(self.len.get() - 1);
        Some(block)
    }

    /// # Safety
    /// `block` is of this class, and the caller's to give.
    #[inline]
    unsafe fn push(&self, block: NonNull<u8>, class: usize) {
        if self.len.get() == LIST_LENGTH[class] {
            self.set_full_list_aside(class);
        }
        // SAFETY: every class has room and alignment for a link.
        unsafe { block.cast().write(self.active.replace(Some(block))) };
        self.len.set(self.len.get() + 1);
    }

    #[cold]
    fn restock(&self, class: usize) -> Option<NonNull<u8>> {
        let full = self.spare.take().or_else(|| DEPOT[class].lock().pop())?;
        self.len.set(LIST_LENGTH[class]);
        Some(full.0)
    }

    #[cold]
    fn set_full_list_aside(&self, class: usize) {
        self.len.set(0);
        let Some(surplus) = self.spare.replace(self.active.take().map(List)) else { return };
        let mut depot = DEPOT[class].lock();
        if depot.len() * LIST_LENGTH[class] * SIZES[class] < DEPOT_BYTES {
            depot.push(surplus);
        } else {
            drop(depot);
            surplus.free(class);
        }
    }
}

impl List {
    fn free(self, class: usize) {
        let mut next = Some(self.0);
        while let Some(block) = next {
            // SAFETY: the list owns its blocks, and sits only in its own class's places.
            unsafe {
                next = block.cast().read();
                alloc::dealloc(block.as_ptr(), class_layout(class));
            }
        }
    }
}

impl Drop for Cache {
    fn drop(&mut self) {
        for (class, shelf) in self.0.iter().enumerate() {
            shelf.active.take().map(List).into_iter().chain(shelf.spare.take()).for_each(|list| list.free(class));
        }
    }
}
