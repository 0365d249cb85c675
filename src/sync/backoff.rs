//! Waiting for another thread to finish a few instructions.

use std::cell::Cell;
use std::sync::atomic::{AtomicU16, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{hint, thread};

/// The first pause, in spins: about a cache line's trip, so that the holder is left in peace.
const FIRST_PAUSE: u32 = 4;
/// The pause is doubled until it is some microseconds, by which time the holder must have been preempted.
const PAUSES: u32 = 7;
const YIELDS: u32 = 32;
const SLEEP: Duration = Duration::from_micros(50);

/// A thread that has to wait again within this time watches the lock for as long.
const WATCH: Duration = Duration::from_nanos(800);
/// A holder that takes the lock this often in that time is doing little else.
const FLOOD: u16 = 10;
/// After this many waits in a row, two threads get less done than one would.
const LONG_STREAK: u8 = 3;
/// Long enough that handing over the cache lines is a small part of each thread's turn.
const FLOODS_TURN: Duration = Duration::from_micros(24);

pub(crate) struct Backoff(u32);

impl Backoff {
    #[inline]
    pub(crate) fn new() -> Self {
        Self(0)
    }

    /// Whether the wait is longer than any one holder that is running would make it.
    pub(crate) fn is_long(&self) -> bool {
        self.0 >= PAUSES
    }

    /// Spins, then yields in case the holder was preempted, then sleeps in case it has a lower real-time priority.
    #[cold]
    pub(crate) fn wait(&mut self) {
        let waits = self.0;
        self.0 = waits.saturating_add(1);
        match waits {
            #[cfg(onstage_loom)]
            _ if true => super::yield_again(self.0),
            ..PAUSES => (0..FIRST_PAUSE << waits).for_each(|_| hint::spin_loop()),
            _ if waits < PAUSES + YIELDS => thread::yield_now(),
            _ => thread::sleep(SLEEP),
        }
    }
}

/// Runs `acquire`, but first stays away for a while if this thread and another keep fighting over the lock. They then
/// take long turns at full speed, instead of passing its cache line back and forth.
#[cold]
#[inline(never)]
pub(super) fn make_way_for_a_flood(turns: &AtomicU16, acquire: impl FnOnce()) {
    // How many waits have followed closely on each other, and until when the next one would.
    thread_local!(static STREAK: Cell<Option<(u8, Instant)>> = const { Cell::new(None) });
    if cfg!(onstage_loom) {
        return acquire();
    }
    let start = Instant::now();
    let streak = STREAK.get().filter(|&(_, until)| start < until).map_or(0, |(streak, _)| streak.saturating_add(1));
    let holder_floods = || {
        let before = turns.load(Relaxed);
        spin_past(start + WATCH);
        turns.load(Relaxed).wrapping_sub(before) >= FLOOD
    };
    let makes_way = streak >= LONG_STREAK || streak > 0 && holder_floods();
    if makes_way {
        spin_past(start + FLOODS_TURN);
    }
    acquire();
    STREAK.set(Some((streak, Instant::now() + if makes_way { 2 * FLOODS_TURN } else { WATCH })));
}

fn spin_past(end: Instant) {
    while Instant::now() < end {
        hint::spin_loop();
    }
}
