/// A snapshot of a system's counters, from [`ActorSystem::stats`](crate::ActorSystem::stats).
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Stats {
    /// How often a sleeping worker was woken.
    pub wakeups: u64,
    /// How often a worker took jobs from another.
    pub steals: u64,
    /// Mailboxes held as Lazy that then ran on the worker that held them.
    pub lazy_handoffs: u64,
    /// Mailboxes held as Tail that then ran next, on their sender's quota.
    pub tail_handoffs: u64,
    /// Accepted messages that were never handled, and whose sender could not be told.
    pub dead_letters: u64,
    /// The figures of each worker. Empty if the pool was replaced.
    pub workers: Vec<WorkerStats>,
}

/// One worker's share of [`Stats`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct WorkerStats {
    /// Turns and polls that it has started.
    pub jobs: u64,
    /// See [`Stats::wakeups`].
    pub wakeups: u64,
    /// See [`Stats::steals`].
    pub steals: u64,
    /// See [`Stats::lazy_handoffs`].
    pub lazy_handoffs: u64,
    /// See [`Stats::tail_handoffs`].
    pub tail_handoffs: u64,
    /// Its core, if pinning was asked for and the operating system allowed it.
    pub pinned_to: Option<usize>,
}
