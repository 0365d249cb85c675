use std::time::{Duration, Instant};

/// How long one turn of a default actor's mailbox may last before other work gets the thread.
///
/// Limits are checked between messages, so a turn handles at least one. A time limit given to [`Quota::new`] is kept to
/// within one message, at the price of a clock read for each. The default is 256 messages or 200 µs, with the clock
/// read only now and then: slow handlers can overrun it by 16 messages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Quota {
    messages: u32,
    time: Duration,
    exact: bool,
}

impl Quota {
    /// Zero means no limit of that kind.
    pub const fn new(messages: u32, time: Duration) -> Self {
        Self { messages, time, exact: !time.is_zero() }
    }

    pub(crate) fn is_unlimited(&self) -> bool {
        self.messages == 0 && self.time.is_zero()
    }

    #[inline]
    fn message_limit(&self) -> u64 {
        if self.messages == 0 { u64::MAX } else { self.messages.into() }
    }

    fn deadline(&self) -> Option<Instant> {
        if self.time.is_zero() { None } else { Instant::now().checked_add(self.time) }
    }
}

impl Default for Quota {
    /// 256 quick messages make the trip through the queue negligible; 200 µs keeps the neighbours responsive.
    fn default() -> Self {
        Self { messages: 256, time: Duration::from_micros(200), exact: false }
    }
}

/// A coarse budget starts its clock after this many messages, so that short turns never read it.
const FIRST_CLOCK_READ: u64 = 8;
/// A clock read costs as much as several messages.
const CLOCK_READ_EVERY: u64 = 16;

/// What is left of a quota during one turn, or one chain of Tail sends.
pub(crate) struct Budget {
    quota: Quota,
    used: u64,
    limit: u64,
    /// Until `used` gets here, nothing needs checking. Zero once the budget is spent.
    checkpoint: u64,
    deadline: Option<Instant>,
}

impl Budget {
    #[inline]
    pub(crate) fn new(quota: &Quota) -> Self {
        let limit = quota.message_limit();
        let (checkpoint, deadline) = if quota.exact { (1, quota.deadline()) } else { (FIRST_CLOCK_READ, None) };
        Self { quota: *quota, used: 0, limit, checkpoint: checkpoint.min(limit), deadline }
    }

    /// Counts one message, and says whether another may follow.
    #[inline]
    pub(crate) fn spend(&mut self) -> bool {
        self.used += 1;
        self.used < self.checkpoint || self.check()
    }

    #[inline]
    pub(crate) fn is_spent(&self) -> bool {
        self.checkpoint == 0
    }

    /// Keeps what is left within `quota` too.
    #[inline]
    pub(crate) fn narrow(&mut self, quota: &Quota) {
        if *quota != self.quota {
            self.narrow_to_other(quota);
        }
    }

    #[cold]
    fn narrow_to_other(&mut self, quota: &Quota) {
        self.limit = self.limit.min(self.used.saturating_add(quota.message_limit()));
        self.deadline = [self.deadline.or_else(|| self.quota.deadline()), quota.deadline()].into_iter().flatten().min();
        self.quota.exact |= quota.exact;
        self.checkpoint = self.used + 1;
    }

    #[cold]
    fn check(&mut self) -> bool {
        if self.used >= self.limit || self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            self.checkpoint = 0;
            return false;
        }
        self.deadline = self.deadline.or_else(|| self.quota.deadline());
        let next = if self.quota.exact { self.used + 1 } else { (self.used + 1).next_multiple_of(CLOCK_READ_EVERY) };
        self.checkpoint = next.min(self.limit);
        true
    }
}
