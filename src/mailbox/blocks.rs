//! Recycled memory for mailbox chunks, reply cells and async methods, so that a warm send or call allocates nothing.
//!
//! A free block belongs to one [`List`], and its first word links to the next. Each thread keeps two lists of each size
//! to itself. Whole lists go through a bounded depot, because the thread that frees is often not the one that allocates.
//! A block that is in use is touched only by whoever allocated it, or owns its [`Recycled`].
#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::cell::Cell;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::pin::Pin;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crossbeam_utils::CachePadded;
use parking_lot::Mutex;

use crate::unwind::contain;

/// The block sizes. The first is the most that glibc frees without a lock. Anything larger goes straight to the allocator.
pub(super) const SIZES: [usize; CLASSES] = [120, 512, 2048, 8192];
const CLASSES: usize = 4;
const ALIGN: usize = 16;
/// Blocks in a full list: enough to make the depot's lock cheap, few enough that a thread hoards under 128 KiB.
const LIST_LENGTH: [usize; CLASSES] = [32, 16, 8, 4];
/// The bytes that the depot keeps of each size.
const DEPOT_BYTES: usize = 256 << 10;

static DEPOT: [CachePadded<Depot>; CLASSES] =
    [const { CachePadded::new(Depot { lists: Mutex::new(Vec::new()), len: AtomicUsize::new(0) }) }; CLASSES];

struct Depot {
    lists: Mutex<Vec<List>>,
    /// Read first, so that threads which all allocate, or all free, don't fight over the lock for nothing.
    len: AtomicUsize,
}

impl Depot {
    fn take(&self) -> Option<List> {
        (self.len.load(Relaxed) > 0).then(|| self.change(Vec::pop))?
    }

    fn change<R>(&self, change: impl FnOnce(&mut Vec<List>) -> R) -> R {
        let mut lists = self.lists.lock();
        let output = change(&mut lists);
        self.len.store(lists.len(), Relaxed);
        output
    }
}

thread_local! {
    /// Has no destructor of its own, so that reaching it needs no check.
    static SHELVES: [Shelf; CLASSES] = const { [const { Shelf::new() }; CLASSES] };
    static CLEAR_AT_EXIT: ClearShelves = const { ClearShelves };
}

struct ClearShelves;

struct Shelf {
    active: Cell<Option<NonNull<u8>>>,
    /// How many more blocks `active` may take. Zero before the first use and after the thread's exit.
    vacancies: Cell<usize>,
    /// A full list, so that a thread at the edge of one does not visit the depot each time.
    spare: Cell<Option<List>>,
}

struct List(NonNull<u8>);

// SAFETY: a list owns its blocks, which are plain memory.
unsafe impl Send for List {}

/// Memory for `layout`, whose size must not be zero.
#[inline(always)]
pub(super) fn allocate(layout: Layout) -> NonNull<u8> {
    let Some(class) = class_of(layout) else { return allocate_fresh(layout) };
    SHELVES.with(|shelves| shelves[class].pop()).unwrap_or_else(|| restock(class))
}

/// # Safety
/// `block` came from [`allocate`] with this `layout`, and is not used again.
#[inline(always)]
pub(super) unsafe fn release(block: NonNull<u8>, layout: Layout) {
    // SAFETY: the caller gives up the block. It is of that class, or `allocate` gave this layout to the allocator.
    unsafe {
        match class_of(layout) {
            Some(class) if SHELVES.with(|shelves| shelves[class].push(block)) => {}
            Some(class) => release_to_full_shelf(block, class),
            None => alloc::dealloc(block.as_ptr(), layout),
        }
    }
}

#[inline(always)]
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

/// Like a `Box`, in a recycled block. Its value is dropped where it is, so it can be pinned.
pub(crate) struct Recycled<T: ?Sized>(NonNull<T>, PhantomData<T>);

// SAFETY: it owns its `T`.
unsafe impl<T: ?Sized + Send> Send for Recycled<T> {}
// SAFETY: as above.
unsafe impl<T: ?Sized + Sync> Sync for Recycled<T> {}

impl<T> Recycled<T> {
    /// The value is made once the block is there, so that it can be written straight into it.
    #[inline(always)]
    pub(crate) fn new(make: impl FnOnce() -> T) -> Self {
        const { assert!(size_of::<T>() > 0) };
        let block = allocate(Layout::new::<T>()).cast();
        // SAFETY: the block fits a `T`, and is ours.
        unsafe { block.write(make()) };
        Self(block, PhantomData)
    }

    /// # Safety
    /// `unsize` only coerces the pointer.
    #[inline(always)]
    pub(crate) unsafe fn pin_as<U: ?Sized>(self, unsize: fn(NonNull<T>) -> NonNull<U>) -> Pin<Recycled<U>> {
        // SAFETY: the value does not move until it has been dropped.
        unsafe { Pin::new_unchecked(Recycled(unsize(ManuallyDrop::new(self).0), PhantomData)) }
    }
}

impl<T: ?Sized> Deref for Recycled<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: it owns its `T`.
        unsafe { self.0.as_ref() }
    }
}

impl<T: ?Sized> DerefMut for Recycled<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: it owns its `T`.
        unsafe { self.0.as_mut() }
    }
}

impl<T: ?Sized> Drop for Recycled<T> {
    #[inline(never)]
    fn drop(&mut self) {
        // SAFETY: it owns both the value and the block, and this is their last use. The layout is read afterwards, as a
        // live future may have lent itself out.
        unsafe {
            contain(|| self.0.drop_in_place());
            release(self.0.cast(), Layout::for_value(self.0.as_ref()));
        }
    }
}

/// Whether this thread may keep blocks. The first call arranges for them to be freed when it exits.
fn may_keep_blocks() -> bool {
    CLEAR_AT_EXIT.try_with(|_| ()).is_ok()
}

#[cold]
fn restock(class: usize) -> NonNull<u8> {
    let recycled = SHELVES.with(|shelves| {
        let shelf = &shelves[class];
        let full = shelf.spare.take().or_else(|| may_keep_blocks().then(|| DEPOT[class].take())?)?;
        shelf.active.set(Some(full.0));
        shelf.vacancies.set(0);
        shelf.pop()
    });
    recycled.unwrap_or_else(|| allocate_fresh(class_layout(class)))
}

/// # Safety
/// `block` is of this class, and the caller's to give.
#[cold]
unsafe fn release_to_full_shelf(block: NonNull<u8>, class: usize) {
    if !may_keep_blocks() {
        // SAFETY: this is the layout of its class.
        return unsafe { alloc::dealloc(block.as_ptr(), class_layout(class)) };
    }
    let surplus = SHELVES.with(|shelves| {
        let shelf = &shelves[class];
        let surplus = shelf.active.take().and_then(|full| shelf.spare.replace(Some(List(full))));
        shelf.vacancies.set(LIST_LENGTH[class]);
        // SAFETY: passed on from the caller.
        unsafe { shelf.push(block) };
        surplus
    });
    let Some(surplus) = surplus else { return };
    if DEPOT[class].len.load(Relaxed) * LIST_LENGTH[class] * SIZES[class] < DEPOT_BYTES {
        DEPOT[class].change(|lists| lists.push(surplus));
    } else {
        surplus.free(class);
    }
}

impl Shelf {
    const fn new() -> Self {
        Self { active: Cell::new(None), vacancies: Cell::new(0), spare: Cell::new(None) }
    }

    #[inline(always)]
    fn pop(&self) -> Option<NonNull<u8>> {
        let block = self.active.get()?;
        // SAFETY: `push` wrote the link.
        self.active.set(unsafe { block.cast().read() });
        self.vacancies.set(self.vacancies.get() + 1);
        Some(block)
    }

    /// Says whether there was room.
    ///
    /// # Safety
    /// `block` is of this shelf's class, and the caller's to give.
    #[inline(always)]
    unsafe fn push(&self, block: NonNull<u8>) -> bool {
        let Some(vacancies) = self.vacancies.get().checked_sub(1) else { return false };
        // SAFETY: every class has room and alignment for a link.
        unsafe { block.cast().write(self.active.replace(Some(block))) };
        self.vacancies.set(vacancies);
        true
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

impl Drop for ClearShelves {
    fn drop(&mut self) {
        SHELVES.with(|shelves| {
            for (class, shelf) in shelves.iter().enumerate() {
                shelf.vacancies.set(0);
                shelf.active.take().map(List).into_iter().chain(shelf.spare.take()).for_each(|list| list.free(class));
            }
        });
    }
}
