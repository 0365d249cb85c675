use std::time::Duration;
use std::{env, fmt};

use super::{Simulator, panics};
use crate::ActorSystem;
use crate::schedule::context;
use crate::system::SystemRef;

const SEED_VARIABLE: &str = "ONSTAGE_SEED";

/// Runs `test` in a simulation once for each seed: [`Simulation::explore`] with the default settings.
///
/// ```
/// use onstage::{Actor, spawn};
///
/// onstage::testing::explore(0..100, async || {
///     let counter = Actor::new(0);
///     let other = spawn(counter.call(|n| *n += 1));
///     counter.send(|n| *n += 1).unwrap();
///     other.await.unwrap().unwrap();
///     assert_eq!(counter.call(|n| *n).await.unwrap(), 2);
/// });
/// ```
#[track_caller]
pub fn explore(seeds: impl IntoIterator<Item = u64>, test: impl AsyncFnMut()) {
    Simulation::new().explore(seeds, test);
}

/// The virtual time since the running simulation began.
///
/// # Panics
/// Outside a simulation.
#[track_caller]
pub fn elapsed() -> Duration {
    let (_, system) = Simulator::current().expect("`elapsed` works only inside a simulation");
    system.timers.elapsed()
}

/// Runs actors and tasks on the calling thread, with virtual time, in an order that a seed decides.
///
/// Each run has a system of its own. After every message and every poll, the seed picks among all that could come next.
/// A serial executor's jobs keep their order. The clock stands still while anything can run, and then skips to the next
/// timer. Jobs go through their executor's `run_synchronously` hook, but never reach its `enqueue` or its threads.
///
/// Only what is made inside the test is simulated. A wait for anything else, such as a socket, a thread or an actor in
/// a `static`, counts as [stuck](FailureKind::Stuck).
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Simulation {
    pub(super) step_limit: u64,
    pub(super) allow_panics: bool,
}

impl Default for Simulation {
    /// A debug build takes a second or two for this many steps.
    fn default() -> Self {
        Self { step_limit: 1_000_000, allow_panics: false }
    }
}

impl Simulation {
    /// A million steps at most, and every panic is a failure.
    pub fn new() -> Self {
        Self::default()
    }

    /// How many messages, polls and moves of the clock a run may take before it fails as
    /// [endless](FailureKind::Endless).
    pub fn step_limit(self, steps: u64) -> Self {
        Self { step_limit: steps, ..self }
    }

    /// Lets handlers and tasks panic, to test supervision. A panic of the test itself is still a failure.
    pub fn allow_panics(self) -> Self {
        Self { allow_panics: true, ..self }
    }

    /// Runs `test` in the order of `seed`. The same seed gives the same order.
    ///
    /// Once the test has ended, what is ready still runs, with the clock stopped. The rest is cancelled.
    pub fn run<F: Future>(&self, seed: u64, test: F) -> Result<F::Output, Failure> {
        panics::watch();
        let simulator = Simulator::new(*self, seed);
        let owner = ActorSystem::builder().simulated_by(simulator.clone()).build().expect("it starts no threads");
        let (system, cx) = (owner.enter(SystemRef::current), context::current());
        // It decides when an inline call yields, so an earlier run must not show in it.
        cx.inline_calls.set(0);
        cx.apart(&system, || {
            let outcome = simulator.run(&system, test);
            drop(owner);
            simulator.close();
            outcome
        })
    }

    /// Runs `test` once for each seed, or only for the one in the environment variable `ONSTAGE_SEED` if that is set.
    ///
    /// # Panics
    /// At the first failure, with its seed. Also if there are no seeds, or the variable is not a number.
    #[track_caller]
    pub fn explore(&self, seeds: impl IntoIterator<Item = u64>, test: impl AsyncFnMut()) {
        let outcome = match env::var_os(SEED_VARIABLE) {
            None => self.try_explore(seeds, test),
            Some(text) => match text.to_str().and_then(|text| text.parse().ok()) {
                Some(seed) => self.try_explore([seed], test),
                None => panic!("{SEED_VARIABLE} must be a whole number, and is {text:?}"),
            },
        };
        if let Err(failure) = outcome {
            panic!("{failure}\nTo replay it, run this test with {SEED_VARIABLE}={}", failure.seed);
        }
    }

    /// Runs `test` once for each seed, and gives the first failure. It ignores the environment.
    ///
    /// # Panics
    /// If there are no seeds, as nothing would be tested.
    #[track_caller]
    pub fn try_explore(
        &self,
        seeds: impl IntoIterator<Item = u64>,
        mut test: impl AsyncFnMut(),
    ) -> Result<(), Failure> {
        let mut seeds = seeds.into_iter().peekable();
        assert!(seeds.peek().is_some(), "there are no seeds to explore");
        // Called inside the run, since a closure may make actors before it gives its future.
        seeds.try_for_each(|seed| self.run(seed, async { test().await }))
    }
}

/// Why a simulation failed, and the seed that makes it fail again.
#[derive(Clone, PartialEq, Eq)]
pub struct Failure {
    pub(super) seed: u64,
    pub(super) kind: FailureKind,
    pub(super) at: Duration,
    pub(super) cause: String,
}

/// The class of a [`Failure`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FailureKind {
    /// The test panicked, or a handler or a task did.
    Panicked,
    /// Everything is waiting, and no timer is set.
    Stuck,
    /// The test did not end within the [step limit](Simulation::step_limit).
    Endless,
    /// Code would block a worker of the pool, or wait in [`RunLoop::run_until`](crate::RunLoop::run_until).
    Blocked,
}

impl Failure {
    /// Give this to [`Simulation::run`] to replay the failure.
    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// The class of this failure, to match on.
    pub fn kind(&self) -> FailureKind {
        self.kind
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "seed {} failed after {:?} of virtual time: {}", self.seed, self.at, self.cause)
    }
}

/// Reads as a sentence, since `unwrap` shows it.
impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.kind)
    }
}

impl std::error::Error for Failure {}
