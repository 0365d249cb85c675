//! Shows other threads which actor a worker is in, for the stall report and for shutdown.
//!
//! Only the worker writes its beacon, and only with actors of its own system. The pointer is uncounted, so that a turn
//! pays two plain stores for it. An inspector follows it under the system's `inspection` lock, and whoever frees an
//! actor first waits until that lock is free.

use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use super::header::Header;
use super::{Cell, Keep, Reader};
use crate::sync::{AtomicPtr, fence};
use crate::system::Core;

pub(crate) struct Beacon(AtomicPtr<Header>);

impl Beacon {
    pub(crate) fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }

    /// The actor must belong to the system that inspects this beacon.
    #[inline(always)]
    pub(crate) fn show<'a>(&'a self, actor: &'a Reader) -> Shown<'a> {
        let outer = self.0.load(Relaxed);
        self.0.store(actor.as_ptr(), Release);
        Shown { beacon: self, outer }
    }

    pub(crate) fn inspect(&self, system: &Core) -> Option<Keep> {
        let _inspecting = system.inspection.lock();
        // Pairs with `wait_for_inspector`: either we see the beacon cleared, or it sees the lock taken.
        fence(SeqCst);
        let cell = Cell(NonNull::new(self.0.load(Acquire))?);
        let mut state = cell.state.lock();
        if state.has_ended() {
            return None;
        }
        state.add_keep();
        drop(state);
        Some(Keep(cell))
    }
}

pub(crate) struct Shown<'a> {
    beacon: &'a Beacon,
    outer: *mut Header,
}

impl Drop for Shown<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.beacon.0.store(self.outer, Release);
    }
}

#[inline]
pub(super) fn wait_for_inspector(system: &Core) {
    // Pairs with `inspect`.
    fence(SeqCst);
    system.inspection.wait_until_free();
}
