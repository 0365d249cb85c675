use std::fmt;
use std::time::{Duration, Instant};

/// How long one turn of a default actor's mailbox may last before other work gets the thread.
///
/// Limits are checked between messages, so a turn handles at least one. A time limit given to [`Quota::new`] is kept to
/// within one message, at the price of a clock read for each. The default is 1,000 messages or 200 µs, with the
/// clock read only now and then: slow handlers can overrun it by 16 messages.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Quota {
    /// `messages` and `first_check`. Every hop copies or compares a quota, and two words are quicker than three fields.
    counts: u64,
    nanos: u64,
}

/// After each turn, all the senders to a full mailbox line up again, and this many messages make that a small cost.
pub(crate) const DEFAULT_MESSAGES: u32 = 1000;
/// The default quota starts its clock after this many messages, so that short turns never read it.
const FIRST_CLOCK_READ: u32 = 8;
/// A clock read costs as much as several messages.
const CLOCK_READ_EVERY: u32 = 16;

impl Quota {
    /// Zero means no limit of that kind.
    pub const fn new(messages: u32, time: Duration) -> Self {
        let nanos = if time.as_nanos() > u64::MAX as u128 { u64::MAX } else { time.as_nanos() as u64 };
        let first_check = match (messages, nanos) {
            (0, 0) => u32::MAX,
            (_, 0) => messages,
            _ => 1,
        };
        Self::of(messages, first_check, nanos)
    }

    const fn of(messages: u32, first_check: u32, nanos: u64) -> Self {
        Self { counts: (messages as u64) << u32::BITS | first_check as u64, nanos }
    }

    fn messages(&self) -> u32 {
        (self.counts >> u32::BITS) as u32
    }

    /// After how many messages the limits are first checked. One, if the clock is read for each.
    #[inline(always)]
    fn first_check(&self) -> u32 {
        self.counts as u32
    }

    pub(crate) fn is_unlimited(&self) -> bool {
        self.messages() == 0 && self.nanos == 0
    }

    fn message_limit(&self) -> u64 {
        if self.messages() == 0 { u64::MAX } else { self.messages().into() }
    }

    fn deadline(&self) -> Option<Instant> {
        if self.nanos == 0 { None } else { Instant::now().checked_add(Duration::from_nanos(self.nanos)) }
    }
}

impl Default for Quota {
    /// 1,000 messages, or 200 µs, which keeps the neighbours responsive.
    fn default() -> Self {
        Self::of(DEFAULT_MESSAGES, FIRST_CLOCK_READ, 200_000)
    }
}

impl fmt::Debug for Quota {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let time = Duration::from_nanos(self.nanos);
        f.debug_struct("Quota").field("messages", &self.messages()).field("time", &time).finish()
    }
}

/// What is left of a quota during one turn, or one chain of Tail sends.
pub(crate) struct Budget {
    quota: Quota,
    /// Zero once the budget is spent.
    until_check: u32,
    /// Worked out at the first check, which most turns never reach.
    limits: Option<Limits>,
}

struct Limits {
    /// How many messages may follow the next check.
    messages: u64,
    deadline: Option<Instant>,
    check_every: u32,
}

impl Budget {
    #[inline(always)]
    pub(crate) fn new(quota: &Quota) -> Self {
        let mut budget = Self { quota: *quota, until_check: 0, limits: None };
        budget.renew(quota);
        budget
    }

    #[inline(always)]
    pub(crate) fn renew(&mut self, quota: &Quota) {
        (self.quota, self.until_check, self.limits) = (*quota, quota.first_check(), None);
        if quota.first_check() == 1 {
            self.limits();
        }
    }

    /// Counts one message. The budget must not be spent.
    #[inline(always)]
    pub(crate) fn spend(&mut self) {
        self.until_check -= 1;
        if self.until_check == 0 {
            self.check();
        }
    }

    #[inline(always)]
    pub(crate) fn is_spent(&self) -> bool {
        self.until_check == 0
    }

    /// How many messages may follow the next one before anything needs checking.
    pub(crate) fn slack(&self) -> u32 {
        self.until_check.saturating_sub(1)
    }

    /// Keeps what is left within `quota` too.
    #[inline(always)]
    pub(crate) fn narrow(&mut self, quota: &Quota) {
        if *quota != self.quota {
            self.narrow_to_other(quota);
        }
    }

    #[cold]
    fn narrow_to_other(&mut self, quota: &Quota) {
        let until_check = std::mem::replace(&mut self.until_check, 1);
        let limits = self.limits();
        limits.messages = limits.messages.saturating_add(until_check.into()).min(quota.message_limit()) - 1;
        limits.deadline = [limits.deadline, quota.deadline()].into_iter().flatten().min();
        limits.check_every = 1;
    }

    #[cold]
    fn limits(&mut self) -> &mut Limits {
        let quota = &self.quota;
        self.limits.get_or_insert_with(|| Limits {
            messages: quota.message_limit() - u64::from(quota.first_check()),
            deadline: quota.deadline(),
            check_every: if quota.first_check() == 1 { 1 } else { CLOCK_READ_EVERY },
        })
    }

    #[cold]
    fn check(&mut self) {
        let clock_was_running = self.limits.is_some();
        let limits = self.limits();
        if limits.messages == 0 || clock_was_running && limits.deadline.is_some_and(|end| Instant::now() >= end) {
            return;
        }
        let step = if clock_was_running { limits.check_every } else { FIRST_CLOCK_READ };
        let step = limits.messages.min(step.into());
        limits.messages -= step;
        self.until_check = step as u32;
    }
}
