//! Spinning before a sleep, only while that pays.

use std::time::{Duration, Instant};

/// Several times a park and unpark. Work that arrives this often is cheaper to wait for awake.
pub(crate) const HOT_GAP: Duration = Duration::from_micros(50);
/// Covers a quick call to a worker that is awake, and is small beside the cost of parking.
pub(crate) const QUICK_CALL: Duration = Duration::from_micros(3);
/// How long a reader leaves a flood's sender in peace. Each batch costs that a few cache misses, which is then small.
pub(crate) const BATCH_WAIT: Duration = Duration::from_micros(4);
/// After this long, the thread that we wait for may be waiting for our core.
const YIELD_AFTER: Duration = Duration::from_micros(5);

/// Remembers whether a thread's last wait for work was short. A trickle of messages then costs no spinning at all.
pub(crate) struct Spin {
    hot: bool,
}

impl Spin {
    pub(crate) const fn new() -> Self {
        Self { hot: false }
    }

    /// How long to spin before sleeping.
    pub(crate) fn window(&self) -> Duration {
        if self.hot { HOT_GAP } else { Duration::ZERO }
    }

    pub(crate) fn found_work_after(&mut self, wait: Duration) {
        self.hot = wait < 2 * HOT_GAP;
    }
}

/// Spins until `ready`, or until `window` has passed since `start`. Says whether it was ready.
pub(crate) fn spin_until(start: Instant, window: Duration, mut ready: impl FnMut() -> bool) -> bool {
    /// Keeps the clock reads to a small part of the loop.
    const POLLS_PER_CLOCK_READ: u32 = 8;
    // Whether a caller spins can depend on the clock, and loom needs every run of a model to take the same steps.
    if cfg!(onstage_loom) {
        return false;
    }
    if window.is_zero() {
        return ready();
    }
    loop {
        for _ in 0..POLLS_PER_CLOCK_READ {
            if ready() {
                return true;
            }
            std::hint::spin_loop();
        }
        let spent = start.elapsed();
        if spent >= window {
            return false;
        }
        if spent >= YIELD_AFTER {
            std::thread::yield_now();
        }
    }
}
