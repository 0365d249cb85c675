//! A FIFO of closures, stored inline in recycled chunks. An empty queue holds no memory.
//!
//! The queue is not concurrent: whoever has `&mut Queue` may touch its chunks. In a chunk, `read..write` holds whole
//! entries and is never empty. An entry is a pointer to a [`VTable`], padding, and the letter. The queue owns a letter
//! until `pop` gives it to an [`Entry`]. A [`Marker`] may borrow its route from a later one in the same queue.
#![allow(unsafe_code)]

use std::alloc::Layout;
use std::any::TypeId;
use std::iter;
use std::marker::PhantomData;
use std::mem::{self, ManuallyDrop};
use std::ptr::NonNull;
use std::sync::Arc;

use super::blocks::{self, SIZES};
use crate::Error;
use crate::schedule::Route;
use crate::unwind::discard;

/// What a queue holds. `C` is what the reader brings to open one. Neither method may unwind.
pub(crate) trait Letter<C>: Send + 'static {
    const CLASS: Class = Class::Message;

    fn open(self, reader: &C);

    /// The letter will never be opened.
    fn refuse(self, why: &Error) -> Fate;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Class {
    Message,
    /// The wake of an isolated task, which needs no room in a bounded mailbox.
    Wake,
    /// Says where the next message wants to run, so that plain sends don't pay for preferences.
    Marker,
}

/// What came of a letter that was never opened.
#[must_use]
#[derive(PartialEq, Eq)]
pub(crate) enum Fate {
    /// Whoever cares has been told.
    Told,
    DeadLetter,
}

/// Of a run of markers with one route, only the last `OWNS` a count of it. That one is opened last.
#[repr(transparent)]
struct Marker<const OWNS: bool>(ManuallyDrop<Arc<Route>>);

impl<const OWNS: bool> Marker<OWNS> {
    #[inline]
    fn discard(self) {
        if OWNS {
            discard(ManuallyDrop::into_inner(self.0));
        }
    }
}

impl<C, const OWNS: bool> Letter<C> for Marker<OWNS> {
    const CLASS: Class = Class::Marker;

    fn open(self, _: &C) {
        self.discard();
    }

    fn refuse(self, _: &Error) -> Fate {
        self.discard();
        Fate::Told
    }
}

struct VTable<C> {
    open: unsafe fn(NonNull<u8>, &C),
    refuse: unsafe fn(NonNull<u8>, &Error) -> Fate,
    /// The bytes of the whole entry, with the most padding that it could need.
    stride: usize,
    class: Class,
    type_id: fn() -> TypeId,
}

const CACHE_LINE: usize = 64;
const WORD: usize = size_of::<usize>();

impl<C> VTable<C> {
    const fn of<L: Letter<C>>() -> Self {
        Self {
            // SAFETY: `Entry` calls one of the two, once, with the place where `push` wrote an `L`.
            open: |entry, reader| unsafe { letter_in::<L>(entry).read() }.open(reader),
            // SAFETY: as above.
            refuse: |entry, why| unsafe { letter_in::<L>(entry).read() }.refuse(why),
            stride: if align_of::<L>() > WORD { align_of::<L>() } else { WORD } + size_of::<L>().next_multiple_of(WORD),
            class: L::CLASS,
            type_id: TypeId::of::<L>,
        }
    }
}

/// # Safety
/// `entry` is word-aligned, with room for the stride of an `L`.
#[inline(always)]
unsafe fn letter_in<L>(entry: NonNull<u8>) -> NonNull<L> {
    let padding = if align_of::<L>() > WORD { (entry.addr().get() + WORD).wrapping_neg() % align_of::<L>() } else { 0 };
    // SAFETY: the stride allows for this padding.
    unsafe { entry.add(WORD + padding).cast() }
}

/// The head of a block whose remaining bytes hold entries. The numbers are offsets from its start.
struct Chunk {
    next: Option<NonNull<Chunk>>,
    read: usize,
    write: usize,
    end: usize,
    /// Zero if it has had none.
    last_marker: usize,
}

/// Chunks grow to this size as a backlog builds up. Only a letter that needs more gets more.
const LARGEST_USUAL_CHUNK: usize = SIZES[SIZES.len() - 1];

/// Whether a closure or a future is better boxed at once. Copying it would cost more than the allocation, and a debug
/// build keeps each copy on the stack.
pub(crate) const fn is_bulky<F>() -> bool {
    size_of::<F>() > LARGEST_USUAL_CHUNK / 2
}

impl Chunk {
    #[inline(always)]
    fn layout(size: usize) -> Layout {
        Layout::from_size_align(size, align_of::<Self>()).expect("a letter is smaller than the address space")
    }

    #[inline(always)]
    fn allocate(at_least: usize) -> NonNull<Self> {
        let end = SIZES.into_iter().find(|&size| size >= at_least).unwrap_or(at_least);
        let chunk = blocks::allocate(Self::layout(end)).cast();
        let start = size_of::<Self>();
        // SAFETY: the block is ours, and large and aligned enough.
        unsafe { chunk.write(Self { next: None, read: start, write: start, end, last_marker: 0 }) };
        chunk
    }

    /// # Safety
    /// The chunk is in no queue, and its letters are gone.
    #[inline(always)]
    unsafe fn free(chunk: NonNull<Self>) {
        // SAFETY: `allocate` used this layout. The smallest size is spelled out so that its class is a constant.
        unsafe {
            match chunk.as_ref().end {
                size if size == SIZES[0] => blocks::release(chunk.cast(), Self::layout(SIZES[0])),
                _ => Self::free_large(chunk),
            }
        }
    }

    /// # Safety
    /// As for `free`.
    #[inline(never)]
    unsafe fn free_large(chunk: NonNull<Self>) {
        // SAFETY: `allocate` used this layout.
        unsafe { blocks::release(chunk.cast(), Self::layout(chunk.as_ref().end)) }
    }
}

/// Dropping one that is not empty leaks its letters: they must be opened or refused.
pub(crate) struct Queue<C> {
    head: Option<NonNull<Chunk>>,
    /// `Some` exactly when `head` is.
    tail: Option<NonNull<Chunk>>,
    _reader: PhantomData<fn(&C)>,
}

// SAFETY: the queue owns its chunks, and letters are `Send`.
unsafe impl<C> Send for Queue<C> {}

impl<C> Default for Queue<C> {
    #[inline]
    fn default() -> Self {
        Self { head: None, tail: None, _reader: PhantomData }
    }
}

impl<C: 'static> Queue<C> {
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.head.is_none()
    }

    #[inline(always)]
    pub(crate) fn push<L: Letter<C>>(&mut self, letter: L) {
        let vtable: &'static VTable<C> = &const { VTable::of::<L>() };
        // SAFETY: the queue owns its chunks, and the one chosen has `stride` free bytes at `write`.
        unsafe {
            let chunk = match self.tail {
                Some(tail) if tail.as_ref().write + vtable.stride <= tail.as_ref().end => tail,
                Some(tail) => self.grow(tail, vtable.stride),
                None => {
                    self.head = Some(Chunk::allocate(size_of::<Chunk>() + vtable.stride));
                    self.tail = self.head;
                    self.head.unwrap_unchecked()
                }
            };
            let write = chunk.as_ref().write;
            (*chunk.as_ptr()).write = write + vtable.stride;
            let entry = chunk.cast::<u8>().add(write);
            entry.cast().write(vtable);
            letter_in::<L>(entry).write(letter);
        }
    }

    /// Applies to the next letter pushed.
    #[inline(never)]
    pub(crate) fn push_route(&mut self, route: &Arc<Route>) {
        let count = self.take_over_count(route).unwrap_or_else(|| route.clone());
        self.push(Marker::<true>(ManuallyDrop::new(count)));
        // SAFETY: the marker has just been written at the end of the tail.
        let tail = unsafe { self.tail.unwrap_unchecked().as_mut() };
        tail.last_marker = tail.write - VTable::<C>::of::<Marker<true>>().stride;
    }

    /// Takes the last marker's count, if it is one of `route`. A marker that owns it must be pushed next.
    #[inline]
    fn take_over_count(&mut self, route: &Arc<Route>) -> Option<Arc<Route>> {
        let tail = self.tail?;
        // SAFETY: the queue owns its tail. From `read` on, `last_marker` is the entry of a marker that owns its count,
        // and the two kinds have one layout.
        unsafe {
            let Chunk { read, last_marker, .. } = *tail.as_ref();
            let entry = (last_marker >= read).then(|| tail.cast::<u8>().add(last_marker))?;
            let Marker(count) = letter_in::<Marker<true>>(entry).read();
            Arc::ptr_eq(&count, route).then(|| {
                entry.cast::<&VTable<C>>().write(&const { VTable::of::<Marker<false>>() });
                ManuallyDrop::into_inner(count)
            })
        }
    }

    /// # Safety
    /// `tail` is this queue's.
    #[cold]
    unsafe fn grow(&mut self, tail: NonNull<Chunk>, stride: usize) -> NonNull<Chunk> {
        // SAFETY: the queue owns its tail.
        let tail = unsafe { &mut *tail.as_ptr() };
        let chunk = Chunk::allocate((tail.end + 1).min(LARGEST_USUAL_CHUNK).max(size_of::<Chunk>() + stride));
        // Another core may have read this block last. Writing to each line now fetches them all at once; otherwise each
        // send's lock would wait for one in turn.
        if stride < 2 * CACHE_LINE {
            // SAFETY: the chunk is ours, and these bytes are within it and past its head.
            unsafe {
                (CACHE_LINE..chunk.as_ref().end).step_by(CACHE_LINE).for_each(|at| chunk.cast::<u8>().add(at).write(0));
            }
        }
        tail.next = Some(chunk);
        self.tail = Some(chunk);
        chunk
    }

    /// Moves all of `later` to the back of this queue.
    #[inline]
    pub(crate) fn append(&mut self, later: &mut Self) {
        let later = mem::take(later);
        match self.tail {
            None => *self = later,
            Some(_) if later.is_empty() => {}
            Some(tail) => {
                // SAFETY: the queue owns its tail.
                unsafe { (*tail.as_ptr()).next = later.head };
                self.tail = later.tail;
            }
        }
    }

    #[inline]
    fn front(&self) -> Option<(NonNull<u8>, &'static VTable<C>)> {
        let chunk = self.head?;
        // SAFETY: a chunk in the queue has an entry at `read`.
        unsafe {
            let entry = chunk.cast::<u8>().add(chunk.as_ref().read);
            Some((entry, entry.cast().read()))
        }
    }

    #[inline]
    pub(crate) fn front_class(&self) -> Option<Class> {
        self.front().map(|(_, vtable)| vtable.class)
    }

    /// The route of the first message, if it has one.
    #[inline]
    pub(crate) fn front_route(&self) -> Option<&Arc<Route>> {
        let (entry, _) = self.front().filter(|(_, vtable)| vtable.class == Class::Marker)?;
        // SAFETY: only markers have that class, and the borrow of the queue keeps it there, with the one that owns it.
        Some(unsafe { &letter_in::<Marker<false>>(entry).as_ref().0 })
    }

    /// The letters of this type, in place.
    pub(crate) fn letters_mut<L: Letter<C>>(&mut self) -> impl Iterator<Item = &mut L> {
        // SAFETY: the queue owns its chunks, and is borrowed for as long as the iterator lives.
        let chunks = iter::successors(self.head, |chunk| unsafe { chunk.as_ref() }.next);
        let entries = chunks.flat_map(|chunk| {
            // SAFETY: as above.
            let Chunk { mut read, write, .. } = *unsafe { chunk.as_ref() };
            iter::from_fn(move || {
                // SAFETY: `read..write` holds whole entries.
                (read < write).then(|| unsafe {
                    let entry = chunk.cast::<u8>().add(read);
                    let vtable: &VTable<C> = entry.cast().read();
                    read += vtable.stride;
                    (entry, (vtable.type_id)())
                })
            })
        });
        // SAFETY: the entry holds an `L`, and each is visited once.
        entries.filter(|&(_, id)| id == TypeId::of::<L>()).map(|(entry, _)| unsafe { letter_in::<L>(entry).as_mut() })
    }

    /// # Safety
    /// The entry must be opened or refused before the next `pop`, which could free its chunk.
    #[inline(always)]
    pub(crate) unsafe fn pop(&mut self) -> Option<Entry<C>> {
        let (entry, vtable) = self.front()?;
        // SAFETY: the queue owns its head.
        let head = unsafe { &mut *self.head?.as_ptr() };
        head.read += vtable.stride;
        let mut emptied = None;
        if head.read == head.write {
            emptied = mem::replace(&mut self.head, head.next);
            if self.head.is_none() {
                self.tail = None;
            }
        }
        Some(Entry { entry, vtable, emptied })
    }

    /// Refuses every letter, in order, and says how many were dead letters.
    pub(crate) fn refuse_all(mut self, why: &Error) -> u64 {
        let mut dead = 0;
        // SAFETY: each entry is refused at once.
        while let Some(entry) = unsafe { self.pop() } {
            dead += u64::from(entry.refuse(why) == Fate::DeadLetter);
        }
        dead
    }
}

/// A letter taken off its queue. Both methods move it out of the chunk before any other code runs.
#[must_use]
pub(crate) struct Entry<C: 'static> {
    entry: NonNull<u8>,
    vtable: &'static VTable<C>,
    /// The chunk, if this was its last letter.
    emptied: Option<NonNull<Chunk>>,
}

impl<C> Entry<C> {
    #[inline(always)]
    pub(crate) fn open(self, reader: &C) {
        // SAFETY: the vtable is the letter's, and consuming `self` makes this its only use.
        unsafe { (self.vtable.open)(self.entry, reader) };
        self.finish();
    }

    pub(crate) fn refuse(self, why: &Error) -> Fate {
        // SAFETY: as in `open`.
        let fate = unsafe { (self.vtable.refuse)(self.entry, why) };
        self.finish();
        fate
    }

    #[inline(always)]
    fn finish(self) {
        if let Some(chunk) = self.emptied {
            // SAFETY: `pop` unlinked it, and this was its last letter.
            unsafe { Chunk::free(chunk) }
        }
    }
}
