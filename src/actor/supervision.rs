//! Making an actor's state on its executor, and making it again after a panic.

use std::collections::VecDeque;
use std::marker::PhantomData;
use std::time::Duration;

use crate::cell::{Maker, Reader};
use crate::time::Moment;
use crate::unwind::catch;
use crate::{Error, ErrorKind};

pub(super) type MakeError = Box<dyn std::error::Error + Send + Sync>;

/// How often a supervised actor gets fresh state, and how long it waits for it.
#[derive(Clone, Debug)]
pub struct Restart {
    times: u32,
    within: Duration,
    first_wait: Duration,
    longest_wait: Duration,
}

impl Restart {
    /// Up to `times` restarts in any span of `within`, each at once. The next failure ends the actor.
    pub fn at_most(times: u32, within: Duration) -> Self {
        Self { times, within, first_wait: Duration::ZERO, longest_wait: Duration::ZERO }
    }

    /// Waits `first` before a restart, and twice as long for each earlier one in the span, up to `longest`. Messages
    /// wait in the mailbox meanwhile.
    #[must_use]
    pub fn backoff(self, first: Duration, longest: Duration) -> Self {
        Self { first_wait: first, longest_wait: longest, ..self }
    }
}

pub(super) struct Supervisor<T, F> {
    make: F,
    policy: Restart,
    /// The times of the restarts in the last span.
    recent: VecDeque<Moment>,
    _state: PhantomData<fn() -> T>,
}

impl<T: 'static, F: FnMut() -> Result<T, MakeError> + Send + 'static> Supervisor<T, F> {
    pub(super) fn boxed(policy: Restart, make: F) -> Box<dyn Maker> {
        Box::new(Self { make, policy, recent: VecDeque::new(), _state: PhantomData })
    }
}

impl<T: 'static, F: FnMut() -> Result<T, MakeError> + Send> Maker for Supervisor<T, F> {
    fn make(&mut self, actor: &Reader) -> Result<(), Error> {
        let label = actor.label();
        let failed = |cause| Error::new(ErrorKind::Io, format!("the state of {label} could not be made: {cause}"));
        catch(|| (self.make)().map(|state| actor.install(state)).map_err(failed)).map_err(|panic| panic.blame(label))?
    }

    fn restart_after(&mut self, now: Moment) -> Option<Duration> {
        let Restart { times, within, first_wait, longest_wait } = self.policy;
        while self.recent.front().is_some_and(|&restart| now.since(restart) >= within) {
            self.recent.pop_front();
        }
        let earlier = u32::try_from(self.recent.len()).ok().filter(|&earlier| earlier < times)?;
        self.recent.push_back(now);
        Some(first_wait.saturating_mul(2u32.saturating_pow(earlier)).min(longest_wait))
    }
}
