//! The allocation behind an actor, and the two counted rights to it.
//!
//! Anyone with a right may read the header and lock `state`. Only the [`Reader`] may touch `notes`, `desk` and the
//! user's state, which follows the header. The memory is freed by whoever gets `Next::Free`.
#![allow(unsafe_code)]

use std::any::{TypeId, type_name};
use std::mem::{ManuallyDrop, MaybeUninit, offset_of};
use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use super::extras::Label;
use super::reader::{Desk, Notes};
use super::{ActorId, Extras, Maker, Reader, beacon};
use crate::mailbox::room::{Freed, Room};
use crate::mailbox::state::{self, Next};
use crate::schedule::{Target, Unit, context, redispatch, resolve};
use crate::sync::{AtomicBool, AtomicU32, Lock};
use crate::system::{Core, SystemRef};
use crate::unwind::contain;
use crate::{Error, ErrorKind, Job, Priority, Quota, SerialExecutor};

pub(super) type State = state::State<Reader>;

/// What senders write comes first and what the reader writes last, with a whole cache line of constants between them.
/// Senders read `system`, so a shorter gap slows a flood by two thirds at some of the allocation's alignments.
#[repr(C)]
pub(crate) struct Header {
    pub(super) state: Lock<State>,
    system: SystemRef,
    executor: Option<Arc<dyn SerialExecutor>>,
    pub(super) vtable: &'static VTable,
    id: ActorId,
    extras: OnceLock<Arc<Extras>>,
    pub(super) desk: Desk,
    /// The state may be `!Send`.
    pub(super) local: bool,
    pub(super) bounded: bool,
    /// A copy of the locked flag, for the reader to check between messages.
    pub(super) killed: AtomicBool,
    pub(super) notes: Notes,
    /// How many messages have been started. It wraps, and only the reader writes it.
    pub(super) started: AtomicU32,
    pub(super) freed: Freed,
}

#[repr(C)]
struct Allocation<T> {
    header: Header,
    state: MaybeUninit<T>,
}

pub(super) struct VTable {
    pub(super) type_id: fn() -> TypeId,
    type_name: fn() -> &'static str,
    state_offset: usize,
    pub(super) drop_state: unsafe fn(&Cell),
    free: unsafe fn(NonNull<Header>),
}

impl VTable {
    const fn of<T: 'static>() -> Self {
        Self {
            type_id: TypeId::of::<T>,
            type_name: type_name::<T>,
            state_offset: offset_of!(Allocation<T>, state),
            // SAFETY: the reader calls this on a live state of this type, and on its thread if it is local.
            drop_state: |cell| unsafe { cell.state_ptr::<T>().drop_in_place() },
            // SAFETY: `Handle::allocate` boxed it, and no right is left.
            free: |header| drop(unsafe { Box::from_raw(header.cast::<Allocation<T>>().as_ptr()) }),
        }
    }
}

/// How an actor is to be set up.
#[derive(Debug, Default)]
pub(crate) struct Blueprint {
    pub(crate) name: Option<String>,
    pub(crate) executor: Option<Arc<dyn SerialExecutor>>,
    pub(crate) capacity: Option<usize>,
    pub(crate) quota: Option<Quota>,
}

/// A view of an actor, borrowed from one of the rights.
pub(crate) struct Cell(pub(super) NonNull<Header>);

// SAFETY: through a `Cell` only the constants, the atomics and the locked state are reached.
unsafe impl Send for Cell {}
// SAFETY: as above.
unsafe impl Sync for Cell {}

impl Deref for Cell {
    type Target = Header;

    #[inline(always)]
    fn deref(&self) -> &Header {
        // SAFETY: the right that holds this cell keeps the memory.
        unsafe { self.0.as_ref() }
    }
}

impl Cell {
    /// # Safety
    /// The actor's state is a `T`, or `T` is `Hidden`.
    #[inline(always)]
    pub(super) unsafe fn state_ptr<T>(&self) -> *mut T {
        // SAFETY: the allocation then starts with an `Allocation<T>`.
        unsafe { (&raw mut (*self.0.cast::<Allocation<T>>().as_ptr()).state).cast() }
    }

    #[inline(always)]
    pub(crate) fn state_address(&self) -> NonNull<()> {
        // SAFETY: the vtable is that of this allocation.
        unsafe { self.0.byte_add(self.vtable.state_offset).cast() }
    }

    /// For a right that a transition has just granted.
    #[inline(always)]
    pub(super) fn alias(&self) -> Self {
        Self(self.0)
    }

    #[inline]
    pub(crate) fn is(&self, other: &Cell) -> bool {
        self.0 == other.0
    }

    #[inline]
    pub(crate) fn id(&self) -> ActorId {
        self.id
    }

    #[inline]
    pub(crate) fn system(&self) -> &Arc<Core> {
        &self.system
    }

    #[inline]
    pub(crate) fn executor(&self) -> Option<&Arc<dyn SerialExecutor>> {
        self.executor.as_ref()
    }

    /// Where a message with no preference runs.
    #[inline]
    pub(crate) fn target(&self) -> Target<'_> {
        resolve(self.executor(), None)
    }

    pub(crate) fn is_local(&self) -> bool {
        self.local
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.state.lock().is_closed() || self.system.is_closed()
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.state.lock().has_ended()
    }

    /// A number that changes with each message.
    pub(crate) fn progress(&self) -> u32 {
        self.started.load(Relaxed)
    }

    pub(crate) fn depth(&self) -> usize {
        let state = self.state.lock();
        if state.has_ended() { 0 } else { state.accepted().wrapping_sub(self.progress()) as usize }
    }

    #[inline]
    pub(crate) fn quota(&self) -> &Quota {
        #[cfg(feature = "testing")]
        if self.system.simulator.is_some() {
            return &self.system.quota;
        }
        self.extras.get().and_then(|extras| extras.quota.as_ref()).unwrap_or(&self.system.quota)
    }

    pub(crate) fn label(&self) -> Label<'_> {
        let name = self.extras.get().and_then(|extras| extras.label().name);
        Label { id: self.id, type_name: (self.vtable.type_name)(), name }
    }

    #[inline]
    pub(super) fn extras_if_any(&self) -> Option<&Arc<Extras>> {
        self.extras.get()
    }

    pub(crate) fn extras(&self) -> &Arc<Extras> {
        self.extras.get_or_init(|| self.new_extras(None, None))
    }

    fn new_extras(&self, name: Option<String>, quota: Option<Quota>) -> Arc<Extras> {
        Extras::new(Link(self.alias()), self.id, (self.vtable.type_name)(), name, quota)
    }

    /// Makes a transition, and does what it asks for.
    #[inline]
    pub(super) fn transition(&self, change: impl FnOnce(&mut State) -> Next) {
        let next = change(&mut self.state.lock());
        self.duty(next).perform();
    }

    /// Takes what a transition of this actor has just granted. The actor may be gone if that is nothing.
    #[inline]
    pub(super) fn duty(&self, next: Next) -> Duty {
        Duty { header: self.0, next }
    }
}

/// What a transition left to do once no lock is held.
#[must_use]
pub(super) struct Duty {
    header: NonNull<Header>,
    next: Next,
}

impl Duty {
    #[inline]
    pub(super) fn perform(self) {
        self.perform_at(Priority::Normal);
    }

    #[inline]
    pub(super) fn perform_at(self, priority: Priority) {
        if self.next != Next::Nothing {
            self.perform_now(priority);
        }
    }

    #[inline(never)]
    fn perform_now(self, priority: Priority) {
        let cell = Cell(self.header);
        match self.next {
            Next::Nothing => {}
            Next::Turn => redispatch(Reader::new(cell).into_turn()),
            Next::Ticket(ticket) => redispatch(Job::new(Unit::Ticket(Keep(cell), ticket), priority)),
            // A dropped turn ends a finished actor, and does it with a flat stack.
            Next::End => drop(Reader::new(cell).into_turn()),
            Next::Free => {
                if let Some(extras) = cell.extras_if_any() {
                    extras.unlink();
                }
                beacon::wait_for_inspector(&cell.system);
                let free = cell.vtable.free;
                // SAFETY: no right is left, and the two ways to get one without another have just been shut.
                contain(|| unsafe { free(self.header) });
            }
        }
    }
}

/// A strong reference: the actor goes on while there is one.
pub(crate) struct Handle(pub(super) Cell);

impl Handle {
    /// With a `maker` the state is left unmade, and an owner must be summoned to make it.
    ///
    /// # Safety
    /// Unless `local`, `T` is `Send`. If `local`, there is an executor.
    #[inline]
    pub(super) unsafe fn allocate<T: 'static>(
        blueprint: Blueprint,
        local: bool,
        state: Option<T>,
        maker: Option<Box<dyn Maker>>,
    ) -> Self {
        let Blueprint { name, executor, capacity, quota } = blueprint;
        let header = Header {
            state: Lock::new(State::new(executor.is_some())),
            system: SystemRef::current(),
            executor,
            vtable: &const { VTable::of::<T>() },
            id: ActorId::next(),
            extras: OnceLock::new(),
            desk: Desk::new(state.is_some(), local, maker),
            local,
            bounded: capacity.is_some(),
            killed: AtomicBool::new(false),
            notes: Notes::new(state.is_some()),
            started: AtomicU32::new(0),
            freed: Freed::new(),
        };
        let state = state.map_or(MaybeUninit::uninit(), MaybeUninit::new);
        let handle = Self(Cell(NonNull::from(Box::leak(Box::new(Allocation { header, state }))).cast()));
        if name.is_some() || quota.is_some() {
            handle.extras.get_or_init(|| handle.new_extras(name, quota));
        }
        if let Some(capacity) = capacity {
            handle.bound(capacity);
        }
        handle
    }

    fn bound(&self, capacity: usize) {
        let full = format!("the mailbox of {} is full (capacity {capacity})", self.label());
        self.state.lock().room = Some(Box::new(Room::new(capacity, Error::new(ErrorKind::Full, full))));
        if capacity == 0 {
            let message = format!("{} was given a capacity of 0, and needs at least 1", self.label());
            self.kill(Some(&Error::new(ErrorKind::InvalidConfig, message)));
        }
    }

    /// Counts a handle, under the lock of `cell` that `state` came from.
    #[inline]
    pub(super) fn counted(cell: &Cell, state: &mut State) -> Self {
        state.add_handle();
        Self(cell.alias())
    }

    /// Also for a running actor that has no handle left.
    #[inline]
    pub(crate) fn to(cell: &Cell) -> Self {
        Self::counted(cell, &mut cell.state.lock())
    }

    pub(crate) fn is_isolated(&self) -> bool {
        let cx = context::current();
        match self.executor() {
            Some(executor) => cx.is_job_of(self.target().id(&self.system)) || executor.is_isolating_current_context(),
            None => cx.actors.top(|top| top.is_some_and(|running| running.is(self))),
        }
    }
}

impl Clone for Handle {
    #[inline]
    fn clone(&self) -> Self {
        Self::to(self)
    }
}

impl Drop for Handle {
    #[inline]
    fn drop(&mut self) {
        self.0.transition(State::drop_handle);
    }
}

impl Deref for Handle {
    type Target = Cell;

    #[inline(always)]
    fn deref(&self) -> &Cell {
        &self.0
    }
}

/// Keeps the actor's memory and its executor, but does not keep the actor going.
pub(crate) struct Keep(pub(super) Cell);

impl Keep {
    #[inline(always)]
    pub(crate) fn into_raw(self) -> NonNull<()> {
        ManuallyDrop::new(self).0.0.cast()
    }

    /// # Safety
    /// `raw` came from `into_raw`.
    #[inline(always)]
    pub(crate) unsafe fn from_raw(raw: NonNull<()>) -> Self {
        Self(Cell(raw.cast()))
    }
}

impl Drop for Keep {
    #[inline]
    fn drop(&mut self) {
        self.0.transition(State::drop_keep);
    }
}

impl Deref for Keep {
    type Target = Cell;

    #[inline(always)]
    fn deref(&self) -> &Cell {
        &self.0
    }
}

/// An uncounted pointer in the actor's [`Extras`]. It is taken out, under its lock, before the memory is freed.
pub(super) struct Link(pub(super) Cell);
