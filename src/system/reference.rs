//! Counted references to a system that don't fight over its count.
//!
//! Every actor, task and sleep holds one. A worker keeps those that are dropped on its thread, as a number, and hands
//! them out again. Each unit of that number is one strong count of the `Arc`, which only that thread may spend.
//!
//! The process's own system is never freed, so references to it are not counted at all. One that was made uncounted is
//! dropped after that, and so sees the flag too.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::{ActorSystem, Core};
use crate::schedule::context;
use crate::unwind::discard;

/// Bounds the work of giving them back when the worker exits.
const MOST_SPARES: usize = 1 << 17;

pub(crate) struct SystemRef(ManuallyDrop<Arc<Core>>);

impl SystemRef {
    #[inline]
    pub(crate) fn current() -> Self {
        context::current().system.with(|system| Self::new(system.unwrap_or_else(|| &ActorSystem::global().core)))
    }

    #[inline]
    pub(crate) fn new(system: &Arc<Core>) -> Self {
        let has_spare = adjust_spares(system, |spares| spares.checked_sub(1));
        // SAFETY: a spare is a strong count that nobody else owns, and an immortal system needs none.
        Self(ManuallyDrop::new(if has_spare { unsafe { std::ptr::read(system) } } else { system.clone() }))
    }
}

impl Drop for SystemRef {
    #[inline]
    fn drop(&mut self) {
        if !adjust_spares(&self.0, |spares| (spares < MOST_SPARES).then_some(spares + 1)) {
            // SAFETY: the count was not kept, and this is the last use of the field.
            discard(unsafe { ManuallyDrop::take(&mut self.0) });
        }
    }
}

impl Deref for SystemRef {
    type Target = Arc<Core>;

    #[inline(always)]
    fn deref(&self) -> &Arc<Core> {
        &self.0
    }
}

/// Says whether `system` needs no counting, or this thread keeps spares of it and `change` gave a new number.
#[inline(always)]
fn adjust_spares(system: &Arc<Core>, change: impl FnOnce(usize) -> Option<usize>) -> bool {
    system.immortal.load(Relaxed)
        || context::current().worker.with(|worker| {
            let refs = worker.map(|worker| &worker.refs).filter(|refs| Arc::ptr_eq(&refs.system, system));
            refs.is_some_and(|refs| change(refs.spares.get()).map(|spares| refs.spares.set(spares)).is_some())
        })
}

pub(crate) struct SpareRefs {
    system: Arc<Core>,
    spares: Cell<usize>,
}

impl SpareRefs {
    pub(crate) fn new(system: Arc<Core>) -> Self {
        Self { system, spares: Cell::new(0) }
    }

    #[inline(always)]
    pub(crate) fn system(&self) -> &Arc<Core> {
        &self.system
    }
}

impl Drop for SpareRefs {
    fn drop(&mut self) {
        for _ in 0..self.spares.get() {
            // SAFETY: each spare is a strong count of ours.
            drop(unsafe { std::ptr::read(&self.system) });
        }
    }
}
