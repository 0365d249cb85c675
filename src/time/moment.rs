use std::sync::LazyLock;
use std::time::{Duration, Instant};

/// A timer is rounded up by at most this share of its length...
const SLACK_DIVISOR: u64 = 16;
/// ...but to no less than this many nanoseconds, as the kernel's own slack is about as much...
const FINEST_STEP: u64 = 1 << 15;
/// ...and to no more than about a millisecond.
const COARSEST_STEP: u64 = 1 << 20;

static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);

/// Nanoseconds on a system's clock. The last one, five centuries on, never comes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Moment(pub(crate) u64);

impl Moment {
    pub(crate) const NEVER: Self = Self(u64::MAX);

    #[inline]
    pub(crate) fn now() -> Self {
        Self(nanos(EPOCH.elapsed()))
    }

    #[inline]
    pub(crate) fn after(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(nanos(duration)))
    }

    pub(crate) fn since(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.0.saturating_sub(earlier.0))
    }

    /// The bucket of a timer of this `length` that is due now.
    #[inline]
    pub(super) fn rounded_up(self, length: Duration) -> Self {
        #[cfg(feature = "testing")]
        if crate::testing::is_simulating() {
            return self;
        }
        let step = 1 << (nanos(length) / SLACK_DIVISOR).clamp(FINEST_STEP, COARSEST_STEP).ilog2();
        Self(self.0.checked_next_multiple_of(step).unwrap_or(u64::MAX))
    }
}

#[inline]
fn nanos(duration: Duration) -> u64 {
    duration.as_nanos().try_into().unwrap_or(u64::MAX)
}
