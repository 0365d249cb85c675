//! What executors run.
//!
//! A [`Job`] is a [`Unit`] packed into a pointer and a tag, so that it travels in two registers. The job owns the unit,
//! and the tag says which kind of pointer it has.
#![allow(unsafe_code)]

use std::fmt;
use std::mem::ManuallyDrop;
use std::ptr::{self, NonNull};
use std::sync::Arc;

use super::resolve::OwnedTarget;
use super::trampoline::Trampoline;
use super::{Lane, Target, context};
use crate::Priority;
use crate::cell::{Keep, Reader};
use crate::system::{Core, SystemRef};
use crate::task::Runnable;
use crate::unwind::discard;

/// A turn of an actor's mailbox, or a poll of a task. It knows its executor and keeps it alive.
///
/// Dropping a job tells those who wait for it that its executor is gone. That runs destructors, so an executor should
/// not do it under its own locks.
#[must_use = "dropping a job ends its actor or task"]
pub struct Job {
    pointer: NonNull<()>,
    /// From the low end: a byte for the variant, one for the priority, `COUNTED`, and the ticket in the high half.
    tag: u64,
}

const VARIANT: u64 = 0xff;
const TURN: u64 = 0;
const TICKET: u64 = 1;
const POLL: u64 = 2;
const LANE: u64 = 3;
/// The system counts this job as unfinished. Jobs for its own pool are not counted, as it can see those.
const COUNTED: u64 = 1 << 16;

pub(crate) enum Unit {
    /// A mailbox whose reader's side this job owns.
    Turn(Reader),
    /// A message to an actor with a serial executor.
    Ticket(Keep, u32),
    Poll(Runnable),
    /// The jobs of a `SerialQueue`.
    Lane(Arc<Lane>),
}

pub(crate) enum PoolWork {
    Turn(Reader),
    Poll(Runnable),
    /// It came through the pool's `enqueue`, and needs its own executor's hook.
    Foreign(Job),
}

// SAFETY: every unit may move between threads: an actor's state is guarded, and so is a local task's future.
unsafe impl Send for Job {}
// SAFETY: the public methods on `&Job` read only the tag.
unsafe impl Sync for Job {}

impl Job {
    #[inline(always)]
    pub(crate) fn new(unit: Unit, priority: Priority) -> Self {
        let (pointer, tag) = match unit {
            Unit::Turn(reader) => (reader.into_raw(), TURN),
            Unit::Ticket(keep, ticket) => (keep.into_raw(), TICKET | u64::from(ticket) << 32),
            Unit::Poll(runnable) => (runnable.into_raw(), POLL),
            Unit::Lane(lane) => {
                (NonNull::new(Arc::into_raw(lane).cast_mut()).expect("an `Arc` is not null").cast(), LANE)
            }
        };
        Self { pointer, tag: tag | (priority as u64) << 8 }
    }

    /// The job still owns the result.
    #[inline(always)]
    fn unpack(&self) -> ManuallyDrop<Unit> {
        // SAFETY: `new` got the pointer from this variant's `into_raw`.
        ManuallyDrop::new(unsafe {
            match self.tag & VARIANT {
                TURN => Unit::Turn(Reader::from_raw(self.pointer)),
                TICKET => Unit::Ticket(Keep::from_raw(self.pointer), (self.tag >> 32) as u32),
                POLL => Unit::Poll(Runnable::from_raw(self.pointer)),
                _ => Unit::Lane(Arc::from_raw(self.pointer.cast().as_ptr())),
            }
        })
    }

    #[inline(always)]
    pub(super) fn into_unit(self) -> Unit {
        ManuallyDrop::into_inner(ManuallyDrop::new(self).unpack())
    }

    #[inline(always)]
    pub(crate) fn has_normal_priority(&self) -> bool {
        (self.tag >> 8) as u8 == Priority::Normal as u8
    }

    /// The priority of the task that this job polls, or that sent its message.
    #[inline]
    pub fn priority(&self) -> Priority {
        Priority::ALL[usize::from((self.tag >> 8) as u8).min(Priority::High as usize)]
    }

    /// Whether this is a message to `actor`, which has a serial executor.
    #[inline(always)]
    pub(crate) fn is_message_to(&self, actor: &Reader) -> bool {
        self.has_ticket() && self.pointer.as_ptr() == actor.as_ptr().cast()
    }

    #[inline(always)]
    pub(super) fn has_ticket(&self) -> bool {
        self.tag & VARIANT == TICKET
    }

    #[inline(always)]
    pub(super) fn is_counted(&self) -> bool {
        self.tag & COUNTED != 0
    }

    #[inline]
    pub(super) fn counted_in(mut self, system: &Core) -> Self {
        system.unfinished_jobs.begin();
        self.tag |= COUNTED;
        self
    }

    /// # Panics
    /// If the job has no ticket.
    #[inline(always)]
    pub(crate) fn into_ticket(self) -> (Keep, u32) {
        assert!(self.has_ticket());
        let job = ManuallyDrop::new(self);
        // SAFETY: `new` got the pointer from a keep.
        (unsafe { Keep::from_raw(job.pointer) }, (job.tag >> 32) as u32)
    }

    /// # Panics
    /// If the job is no turn.
    #[inline(always)]
    pub(crate) fn into_reader(self) -> Reader {
        assert!(self.tag & VARIANT == TURN);
        // SAFETY: `new` got the pointer from a reader.
        unsafe { Reader::from_raw(ManuallyDrop::new(self).pointer) }
    }

    /// For a job from a pool's queue.
    #[inline(always)]
    pub(crate) fn into_pool_work(self) -> PoolWork {
        match self.tag & (COUNTED | VARIANT) {
            TURN => PoolWork::Turn(self.into_reader()),
            // SAFETY: `new` got the pointer from a runnable.
            POLL => PoolWork::Poll(unsafe { Runnable::from_raw(ManuallyDrop::new(self).pointer) }),
            _ => PoolWork::Foreign(self),
        }
    }

    /// Whether the job resolves to the global executor of `system`.
    #[inline(always)]
    pub(crate) fn is_for_pool_of(&self, system: &Core) -> bool {
        self.with_target(|own, target| matches!(target, Target::Global) && ptr::eq(&**own, system))
    }

    #[inline(always)]
    pub(crate) fn with_target<R>(&self, f: impl FnOnce(&Arc<Core>, Target<'_>) -> R) -> R {
        match &*self.unpack() {
            Unit::Turn(reader) => reader.with_next_target(|target, _| f(reader.system(), target)),
            Unit::Ticket(keep, _) => f(keep.system(), keep.target()),
            Unit::Poll(runnable) => f(runnable.metadata().system(), runnable.metadata().target()),
            Unit::Lane(lane) => f(&lane.system(), lane.target()),
        }
    }

    /// Gives `f` the job, with a system and an executor that outlive it.
    #[inline(never)]
    pub(super) fn with_own_target(self, f: impl FnOnce(&Arc<Core>, Target<'_>, Self)) {
        let (system, target, counted) = self.with_target(|system, target| {
            let counted = !context::current().is_job_of(target.id(system));
            // SAFETY: the copy is not dropped, and the job that is running here keeps its executor for longer.
            let uncounted = |target| unsafe {
                match target {
                    Target::Serial(executor) => OwnedTarget::Serial(ptr::read(executor)),
                    Target::Preferred(executor) => OwnedTarget::Preferred(ptr::read(executor)),
                    Target::Global => OwnedTarget::Global,
                }
            };
            let target = ManuallyDrop::new(if counted { target.to_owned() } else { uncounted(target) });
            (SystemRef::new(system), target, counted)
        });
        f(&system, target.borrow(), self);
        if counted {
            discard(ManuallyDrop::into_inner(target));
        }
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        let job = Self { pointer: self.pointer, tag: self.tag };
        Trampoline::bounce(&context::current().teardowns, None, job, Self::abandon, |_, job| job.abandon());
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let of = ["an actor", "an actor", "a task", "a serial queue"][usize::from(self.tag as u8)];
        f.debug_struct("Job").field("of", &of).field("priority", &self.priority()).finish()
    }
}
