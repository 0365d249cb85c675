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
/// Long enough that handing over the cache lines is a small part of each thread's turn.
const FLOODS_TURN: Duration = Duration::from_micros(24);

pub(crate) struct Backoff(u32);

impl Backoff {
    #[inline]
    pub(crate) fn new() -> Self {
        Self(0)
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

/// Runs `acquire`, but first stays away for a while if this thread and another are both flooding the lock. They then
/// take long turns at full speed, instead of passing its cache line back and forth.
pub(super) fn make_way_for_a_flood(turns: &AtomicU16, acquire: impl FnOnce()) {
    thread_local!(static SUSPICIOUS_UNTIL: Cell<Option<(Instant, u32)>> = const { Cell::new(None) });
    if cfg!(onstage_loom) {
        return acquire();
    }
    let (start, mut suspicion) = (Instant::now(), WATCH);
    let streak = SUSPICIOUS_UNTIL.get().filter(|&(until, _)| start < until).map_or(0, |(_, streak)| streak + 1);
    if streak > 0 {
        let before = turns.load(Relaxed);
        spin_past(start + WATCH);
        if turns.load(Relaxed).wrapping_sub(before) >= FLOOD || streak >= 4 {
            spin_past(start + FLOODS_TURN);
            suspicion = 2 * FLOODS_TURN;
        }
    }
    acquire();
    SUSPICIOUS_UNTIL.set(Some((Instant::now() + suspicion, streak.min(9))));
}

fn spin_past(end: Instant) {
    while Instant::now() < end {
        hint::spin_loop();
    }
}
