//! The right to read a mailbox and to touch the actor's state.
//!
//! There is at most one [`Reader`] for an actor, and it is not `Sync`, so the [`Desk`] is touched by one thread at a
//! time. Code nested in a handler can reach the same reader through the thread's context. That is why no reference to
//! `own` is held across user code, and why the [`Phase`] guards the state.
#![allow(unsafe_code)]

use std::cell::{Cell as Field, OnceCell, RefCell};
use std::marker::PhantomData;
use std::ops::Deref;
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;
use std::time::Duration;

use super::header::{Header, State};
use super::method::Suspension;
use super::{Cell, Keep, Maker};
use crate::mailbox::queue::{Class, Fate, Queue};
use crate::mailbox::state::Release;
use crate::pool::Worker;
use crate::schedule::{Route, Target, Unit, context, redispatch, resolve};
use crate::sync::UnsafeCell;
use crate::thread_bound::ThreadId;
use crate::unwind::contain;
use crate::{Error, Job, Priority};

/// A batch of this many is more than a few callers that wait for their answers.
const FLOOD: u32 = 4;
/// In a smaller mailbox the sender would be waiting for room while the reader waits for its batch.
const ROOM_FOR_A_BATCH: u32 = 512;

/// What the memory of the user's state holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    /// Nothing: it is not made yet, or has been dropped.
    Absent,
    Ready,
    /// A closure further up this thread's stack has it.
    Borrowed,
    /// An async method has it.
    Lent,
    /// A panic may have left it half changed. It is only ever dropped.
    Broken,
}

/// The reader's side of an actor.
#[repr(C)] // `chores` ends the header's line of constants.
pub(super) struct Desk {
    chores: OnceCell<Box<Chores>>,
    own: UnsafeCell<Queue<Reader>>,
}

/// The small part of the reader's side, which fills a gap in the header.
pub(super) struct Notes {
    phase: Field<Phase>,
    /// The last batch from the inbox was part of a flood from another thread.
    flooded: Field<bool>,
}

impl Notes {
    #[inline]
    pub(super) fn new(made: bool) -> Self {
        Self { phase: Field::new(if made { Phase::Ready } else { Phase::Absent }), flooded: Field::new(false) }
    }
}

/// The part of the reader's side that few actors need.
#[derive(Default)]
pub(super) struct Chores {
    /// The thread of a local actor's state.
    pub(super) home: Field<Option<ThreadId>>,
    pub(super) maker: Field<Option<Box<dyn Maker>>>,
    /// Set from a failure until the state has been made again.
    pub(super) restart_after: Field<Option<Duration>>,
    pub(super) suspension: RefCell<Option<Suspension>>,
    pub(super) waker: OnceCell<Waker>,
    /// The method woke itself during its poll.
    pub(super) yielded: Field<bool>,
}

impl Desk {
    #[inline]
    pub(super) fn new(made: bool, local: bool, maker: Option<Box<dyn Maker>>) -> Self {
        let chores = if local || maker.is_some() {
            let home = Field::new((local && made).then(ThreadId::current));
            OnceCell::from(Box::new(Chores { home, maker: Field::new(maker), ..Chores::default() }))
        } else {
            OnceCell::new()
        };
        Self { chores, own: UnsafeCell::new(Queue::default()) }
    }
}

/// Must be passed on, released or ended: dropping it leaves the actor owned for ever.
#[must_use]
pub(crate) struct Reader(Cell, PhantomData<Field<()>>);

/// What came of letting go.
#[must_use]
pub(super) enum Released {
    Idle,
    More(Reader),
    Finished(Reader),
}

impl Deref for Reader {
    type Target = Cell;

    #[inline(always)]
    fn deref(&self) -> &Cell {
        &self.0
    }
}

impl Reader {
    /// Only for the caller that a transition has just made the owner.
    #[inline(always)]
    pub(super) fn new(cell: Cell) -> Self {
        Self(cell, PhantomData)
    }

    /// Tries a transition that says whether the caller became the owner.
    #[inline]
    pub(super) fn claim(cell: &Cell, transition: impl FnOnce(&mut State) -> bool) -> Option<Self> {
        transition(&mut cell.state.lock()).then(|| Self::new(cell.alias()))
    }

    #[inline(always)]
    pub(crate) fn as_ptr(&self) -> *mut Header {
        self.0.0.as_ptr()
    }

    #[inline(always)]
    pub(crate) fn into_raw(self) -> NonNull<()> {
        self.0.0.cast()
    }

    /// # Safety
    /// `raw` came from `into_raw`.
    #[inline(always)]
    pub(crate) unsafe fn from_raw(raw: NonNull<()>) -> Self {
        Self::new(Cell(raw.cast()))
    }

    #[inline(always)]
    pub(super) fn phase(&self) -> Phase {
        self.notes.phase.get()
    }

    #[inline(always)]
    pub(super) fn set_phase(&self, phase: Phase) {
        self.notes.phase.set(phase);
    }

    pub(super) fn chores(&self) -> &Chores {
        self.desk.chores.get_or_init(Box::default)
    }

    #[inline]
    pub(super) fn chores_if_any(&self) -> Option<&Chores> {
        self.desk.chores.get().map(|chores| &**chores)
    }

    /// Whether an async method has the actor.
    #[inline]
    pub(crate) fn is_lent(&self) -> bool {
        self.phase() == Phase::Lent
    }

    #[inline(always)]
    pub(super) fn is_killed(&self) -> bool {
        self.killed.load(Relaxed)
    }

    /// Whether there is something to see to before the next message: a kill, a failure, a method, or state to make.
    #[inline(always)]
    pub(super) fn needs_attention(&self) -> bool {
        self.phase() != Phase::Ready || self.is_killed()
    }

    /// Whether more messages are likely to be on their way. It says so once for each batch.
    #[inline(always)]
    pub(super) fn take_flooded(&self) -> bool {
        self.notes.flooded.get() && self.notes.flooded.take()
    }

    /// Whether this thread may touch the state.
    #[inline]
    pub(super) fn is_at_home(&self) -> bool {
        !self.local || self.chores().home.get().is_none_or(|home| home == ThreadId::current())
    }

    /// `f` must run no user code.
    #[inline(always)]
    pub(super) fn with_own<R>(&self, f: impl FnOnce(&mut Queue<Reader>) -> R) -> R {
        // SAFETY: this is the only reader, and `f` does not come back here.
        f(unsafe { &mut *self.desk.own.get() })
    }

    #[inline(always)]
    pub(super) fn front_class(&self) -> Option<Class> {
        self.with_own(|own| own.front_class())
    }

    /// Tells `f`, which must run no user code, where and how urgently the next piece of work runs.
    #[inline(always)]
    pub(crate) fn with_next_target<R>(&self, f: impl FnOnce(Target<'_>, Priority) -> R) -> R {
        let on = |route: Option<&Arc<Route>>| f(resolve(self.executor(), route), Route::priority(route));
        match self.phase() {
            Phase::Ready => self.with_own(|own| on(own.front_route())),
            Phase::Lent => on(self.chores().suspension.borrow().as_ref().and_then(Suspension::route)),
            _ => on(None),
        }
    }

    /// Runs `f` isolated to this actor.
    #[inline(always)]
    pub(super) fn enter<R>(&self, f: impl FnOnce() -> R) -> R {
        context::current().worker.with(
            #[inline(always)]
            |worker| self.enter_on(worker.filter(|worker| ptr::eq(&**worker.system(), &**self.system())), f),
        )
    }

    /// `worker` is this thread, if that is a worker of the actor's system.
    #[inline(always)]
    pub(super) fn enter_on<R>(&self, worker: Option<&Worker>, f: impl FnOnce() -> R) -> R {
        let _shown = worker.map(|worker| worker.beacon().show(self));
        context::current().actors.push(Some(self), f)
    }

    /// Counts the first letter as gone from the mailbox.
    #[inline(always)]
    fn count_front(&self, class: Class) {
        if class != Class::Marker {
            self.started.store(self.started.load(Relaxed).wrapping_add(1), Relaxed);
        }
        if self.bounded && class == Class::Message && self.freed.free_one() {
            // That runs wakers, which must not get at the state ahead of this message.
            let phase = self.notes.phase.replace(Phase::Borrowed);
            self.admit_waiters();
            self.set_phase(phase);
        }
    }

    /// Opens the first letter, which is of this class.
    #[inline(always)]
    pub(super) fn open_front(&self, class: Class) {
        self.count_front(class);
        // SAFETY: the entry is opened at once.
        if let Some(entry) = self.with_own(|own| unsafe { own.pop() }) {
            entry.open(self);
        }
    }

    pub(super) fn refuse_front(&self, class: Class, why: &Error) -> Fate {
        self.count_front(class);
        // SAFETY: the entry is refused at once.
        self.with_own(|own| unsafe { own.pop() }).map_or(Fate::Told, |entry| entry.refuse(why))
    }

    /// Drops the state, or leaks it if it is local and this is not its thread.
    pub(super) fn drop_state(&self) {
        let phase = self.notes.phase.replace(Phase::Absent);
        if matches!(phase, Phase::Ready | Phase::Broken) && self.is_at_home() {
            // SAFETY: the state is live and not borrowed, this thread may touch it, and the phase says that it is gone.
            contain(|| unsafe { (self.vtable.drop_state)(self) });
        }
    }

    #[inline(always)]
    pub(super) fn release(self) -> Released {
        let mut state = self.state.lock();
        let is_done = self.phase() == Phase::Ready && self.with_own(|own| own.is_empty());
        if is_done && state.release_if_quiet() {
            return Released::Idle;
        }
        let release = self.with_own(|own| state.release(own, self.progress(), self.needs_attention()));
        if matches!(release, Release::More) {
            let batch = state.accepted().wrapping_sub(self.progress());
            let may_grow = state.room.as_ref().is_none_or(|room| room.holds(ROOM_FOR_A_BATCH));
            self.notes.flooded.set(batch >= FLOOD && may_grow && state.last_sender != ThreadId::current().short());
        }
        drop(state);
        match release {
            Release::Idle => Released::Idle,
            Release::More => Released::More(self),
            Release::Finished => Released::Finished(self),
        }
    }

    /// Lets go from outside a turn, and leaves whatever is left to a job.
    #[inline(always)]
    pub(super) fn let_go(self) {
        if let Released::More(reader) | Released::Finished(reader) = self.release() {
            reader.carry_on_in_a_job();
        }
    }

    #[inline(never)]
    pub(super) fn carry_on_in_a_job(self) {
        redispatch(self.into_job());
    }

    /// A job that takes this reader along.
    #[inline]
    pub(super) fn into_turn(self) -> Job {
        let priority = self.with_next_target(|_, priority| priority);
        Job::new(Unit::Turn(self), priority)
    }

    /// The job that carries on. An actor with a serial executor is free meanwhile, for code that is isolated to it.
    pub(super) fn into_job(self) -> Job {
        if self.executor().is_none() {
            return self.into_turn();
        }
        let mut state = self.state.lock();
        let ticket = self.with_own(|own| state.hand_over(own));
        drop(state);
        Job::new(Unit::Ticket(Keep(self.0), ticket), Priority::Normal)
    }
}
