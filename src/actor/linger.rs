//! When a thread outside the pool waits for an answer inside the reply's poll.
//!
//! A foreign runtime parks its thread at `Pending`, and waking that takes ten times as long as a quick call to a worker
//! that is awake. But spinning holds up the thread's other tasks, so it is done only for one call after another, with no
//! other reply awaited in between.

use std::cell::Cell;
use std::time::Instant;

use crate::sync::{HOT_GAP, QUICK_CALL, spin_until};

/// After this many, a call returns `Pending`. That lets other tasks run, and shows whether they are calling too.
const MOST_IN_A_ROW: i16 = 128;
/// How many calls don't try after one that spun in vain. The worker may need this very core.
const PAUSE: i16 = 16;

thread_local! {
    /// How many more calls may spin, or minus how many must not.
    static CREDIT: Cell<i16> = const { Cell::new(0) };
    /// After a long gap the workers are asleep.
    static LAST_CALL: Cell<Option<Instant>> = const { Cell::new(None) };
    static EVENTS: Cell<u32> = const { Cell::new(0) };
}

/// Numbers the starts and ends of this thread's waits. A wait was alone if its two are consecutive.
fn next_event() -> u32 {
    EVENTS.replace(EVENTS.get().wrapping_add(1))
}

/// A reply's part in this.
#[derive(Default)]
pub(super) enum Linger {
    /// Its answer does not come from the pool's threads, or the call was made in a job.
    #[default]
    Never,
    Unpolled,
    PendingSince(u32),
}

impl Linger {
    /// Says whether the answer came.
    pub(super) fn spin(&mut self, is_answered: impl FnMut() -> bool) -> bool {
        let Self::Unpolled = self else { return false };
        if CREDIT.get() > 0
            && let now = Instant::now()
            && LAST_CALL.replace(Some(now)).is_some_and(|last| now - last < HOT_GAP)
        {
            if spin_until(now, QUICK_CALL, is_answered) {
                CREDIT.set(CREDIT.get() - 1);
                *self = Self::Never;
                return true;
            }
            CREDIT.set(-PAUSE);
        }
        *self = Self::PendingSince(next_event());
        false
    }
}

impl Drop for Linger {
    fn drop(&mut self) {
        if let Self::PendingSince(start) = *self {
            let (was_alone, credit) = (next_event() == start.wrapping_add(1), CREDIT.get());
            CREDIT.set(match credit {
                ..0 => credit + 1,
                _ if was_alone => MOST_IN_A_ROW,
                _ => 0,
            });
        }
    }
}

#[cfg(all(test, not(onstage_loom)))]
mod tests {
    use std::iter;

    use super::*;

    fn call_spins() -> bool {
        Linger::Unpolled.spin(|| true)
    }

    fn until_a_call_spins() {
        while !call_spins() {}
    }

    #[test]
    fn a_run_of_quick_calls_still_returns_pending() {
        until_a_call_spins();
        let in_a_row = iter::repeat_with(call_spins).take(1000).take_while(|&spun| spun).count();
        assert!(in_a_row < MOST_IN_A_ROW as usize);
    }

    #[test]
    fn spinning_in_vain_is_not_tried_again_at_once() {
        let mut asked = false;
        while !asked {
            Linger::Unpolled.spin(|| {
                asked = true;
                false
            });
        }
        assert!(!iter::repeat_with(call_spins).take(PAUSE as usize).any(|spun| spun));
    }

    #[test]
    fn replies_that_wait_side_by_side_do_not_spin() {
        let mut earlier = Linger::Never;
        for _ in 0..1000 {
            let mut next = Linger::Unpolled;
            assert!(!next.spin(|| true));
            earlier = next;
        }
        drop(earlier);
    }
}
