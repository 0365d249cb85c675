//! Takes every job of one system, and runs them on one thread in an order that a seed decides.

use std::panic::{self, PanicHookInfo};
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::{Context, Poll, Wake, Waker};

use fastrand::Rng;
use parking_lot::Mutex;

use super::ready::{Discipline, Ready};
use super::{Failure, FailureKind, Simulation};
use crate::schedule::{ExecutorId, Target, context};
use crate::system::Core;
use crate::unwind::catch;
use crate::{Job, TaskExecutor};

/// A job that blocks stays on the stack while others run. Past this many, blocking pools act as if they were full.
const MOST_NESTED_JOBS: u32 = 16;
/// What is still busy this long after the test is taken to be endless, which is no fault in background work.
const MOST_STEPS_AFTER_THE_TEST: u32 = 10_000;
const MOST_WAITERS_NAMED: usize = 16;

pub(crate) struct Simulator {
    settings: Simulation,
    seed: u64,
    /// Never held while user code runs.
    state: Mutex<State>,
}

struct State {
    /// `None` once the simulation is over.
    ready: Option<Ready>,
    rng: Rng,
    steps: u64,
    /// The jobs on the stack. All but the innermost are blocked.
    nested_jobs: u32,
    /// The first one.
    failure: Option<Failure>,
}

enum Step {
    Run(Job, Option<ExecutorId>),
    /// Poll the future that is being waited for.
    Poll,
    Idle,
}

/// The simulation has failed, and knows why.
struct Halted;

/// Whether the running code belongs to a simulation.
#[inline]
pub(crate) fn is_simulating() -> bool {
    context::current().system.with(|system| system.is_some_and(|system| system.simulator.is_some()))
}

/// Fails the running simulation, if there is one, since nothing could wake its thread.
pub(crate) fn forbid_blocking() {
    if let Some((simulator, system)) = Simulator::current() {
        let cause = "`RunLoop::run_until` would wait for ever. The simulation drives every run loop: await the future";
        simulator.fail(&system, FailureKind::Blocked, cause.to_owned()).unwind();
    }
}

impl Simulator {
    pub(super) fn new(settings: Simulation, seed: u64) -> Arc<Self> {
        let state =
            State { ready: Some(Ready::default()), rng: Rng::with_seed(seed), steps: 0, nested_jobs: 0, failure: None };
        Arc::new(Self { settings, seed, state: Mutex::new(state) })
    }

    pub(crate) fn current() -> Option<(Arc<Self>, Arc<Core>)> {
        context::current().system.with(|system| Some((system?.simulator.clone()?, system?.clone())))
    }

    pub(crate) fn accept(&self, system: &Core, target: Target<'_>, job: Job) {
        self.push(job, Discipline::of(system, target));
    }

    fn push(&self, job: Job, discipline: Discipline) {
        let mut state = self.state.lock();
        match &mut state.ready {
            Some(ready) => ready.push(job, discipline),
            None => {
                drop(state);
                drop(job);
            }
        }
    }

    /// Runs `test`, and then what it left ready, as a panic there is the test's business too.
    pub(super) fn run<F: Future>(&self, system: &Core, test: F) -> Result<F::Output, Failure> {
        let output = catch(|| self.drive(system, test, || self.has_failed()))
            .unwrap_or_else(|panic| Err(self.fail(system, FailureKind::Panicked, panic.blame("the test").to_string())));
        for _ in 0..MOST_STEPS_AFTER_THE_TEST {
            if self.has_failed() {
                break;
            }
            let Step::Run(job, executor) = self.choose(false) else { break };
            self.run_job(job, executor);
        }
        let failure = self.state.lock().failure.take();
        failure.map_or_else(|| Ok(output.ok().expect("only a failure halts a simulation")), Err)
    }

    /// Stands in for blocking the thread: other jobs run on top of the caller until `future` is ready.
    pub(crate) fn wait_for<F: Future>(&self, system: &Core, future: F) -> F::Output {
        if context::current().is_job_of(Target::Global.id(system)) {
            let cause = "`block_on` or `call_blocking` would block a worker of the pool: await instead, or move that \
                         code to `spawn_blocking`";
            self.fail(system, FailureKind::Blocked, cause.to_owned()).unwind();
        }
        // It goes on after a failure elsewhere, as the caller may be a destructor that cannot unwind.
        context::current().route.set(None, || self.drive(system, future, || false)).unwrap_or_else(|why| why.unwind())
    }

    fn drive<F: Future>(&self, system: &Core, future: F, gives_up: impl Fn() -> bool) -> Result<F::Output, Halted> {
        let woken = Arc::new(Woken(AtomicBool::new(true)));
        let (waker, mut future) = (Waker::from(woken.clone()), pin!(future));
        while !gives_up() {
            self.count_step(system)?;
            match self.choose(woken.0.load(SeqCst)) {
                Step::Run(job, executor) => self.run_job(job, executor),
                Step::Poll => {
                    woken.0.store(false, SeqCst);
                    if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
                        return Ok(output);
                    }
                }
                Step::Idle if system.timers.skip_ahead() => {}
                Step::Idle => {
                    let cause = format!("nothing can run and no timer is set. Waiting: {}", self.waiters(system));
                    return Err(self.fail(system, FailureKind::Stuck, cause));
                }
            }
        }
        Err(Halted)
    }

    fn count_step(&self, system: &Core) -> Result<(), Halted> {
        let (mut state, limit) = (self.state.lock(), self.settings.step_limit);
        if state.steps < limit {
            state.steps += 1;
            return Ok(());
        }
        // Destructors that block get steps of their own.
        state.steps = 0;
        drop(state);
        let cause = format!(
            "the test has not ended after {limit} steps. Something yields, sends or ticks for ever, or the test needs \
             a higher `step_limit`. Unfinished: {}",
            self.waiters(system)
        );
        Err(self.fail(system, FailureKind::Endless, cause))
    }

    fn choose(&self, may_poll: bool) -> Step {
        let State { ready, rng, nested_jobs, .. } = &mut *self.state.lock();
        let jobs = ready.as_ref().map_or(0, |ready| ready.count(*nested_jobs < MOST_NESTED_JOBS));
        let choices = jobs + usize::from(may_poll);
        if choices == 0 {
            return Step::Idle;
        }
        // Drawn as a `u64`, so that a seed means the same on every platform.
        let index = rng.u64(..choices as u64) as usize;
        match ready.as_mut().filter(|_| index < jobs).map(|ready| ready.take(index)) {
            Some((job, executor)) => Step::Run(job, executor),
            None => Step::Poll,
        }
    }

    fn run_job(&self, job: Job, executor: Option<ExecutorId>) {
        self.state.lock().nested_jobs += 1;
        job.run_synchronously();
        let mut state = self.state.lock();
        state.nested_jobs -= 1;
        if let (Some(ready), Some(executor)) = (&mut state.ready, executor) {
            ready.release(executor);
        }
    }

    fn waiters(&self, system: &Core) -> String {
        let tasks = system.tasks.sample(MOST_WAITERS_NAMED + 1, None);
        let mut names = vec!["the test".to_owned()];
        names.extend(tasks.iter().take(MOST_WAITERS_NAMED).map(ToString::to_string));
        if tasks.len() > MOST_WAITERS_NAMED {
            names.push("more tasks".to_owned());
        }
        if let jobs @ 1.. = self.state.lock().nested_jobs {
            names.push(format!("{jobs} job(s) in `block_on` or `call_blocking`, of which only the last can go on"));
        }
        names.join(", ")
    }

    /// Called by the panic hook. A panic of the test itself unwinds to `run` instead, unless the test catches it.
    pub(super) fn notice_panic(&self, system: &Core, panic: &PanicHookInfo<'_>) {
        if self.settings.allow_panics || self.state.try_lock().is_none_or(|state| state.nested_jobs == 0) {
            return;
        }
        let actor = context::current().actors.top(|actor| actor.map(|actor| actor.label().to_string()));
        let cause = format!("{} {panic}", actor.as_deref().unwrap_or("a task"));
        self.fail(system, FailureKind::Panicked, cause);
    }

    fn fail(&self, system: &Core, kind: FailureKind, cause: String) -> Halted {
        self.state.lock().failure.get_or_insert(Failure { seed: self.seed, kind, at: system.timers.elapsed(), cause });
        Halted
    }

    fn has_failed(&self) -> bool {
        self.state.lock().failure.is_some()
    }

    /// Drops the queued jobs and all later ones. They hold the system, which holds this.
    pub(super) fn close(&self) {
        let left = self.state.lock().ready.take();
        drop(left);
    }
}

impl TaskExecutor for Simulator {
    fn enqueue(&self, job: Job) {
        self.push(job, Discipline::AnyOrder);
    }

    fn label(&self) -> &str {
        "simulation"
    }
}

impl Halted {
    /// Leaves a call that has nothing to return, without a message from the panic hook.
    fn unwind(self) -> ! {
        panic::resume_unwind(Box::new("the simulation has failed"))
    }
}

struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, SeqCst);
    }
}
