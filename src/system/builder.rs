use std::fmt;
use std::num::NonZero;
use std::sync::{Arc, OnceLock};
use std::thread::available_parallelism;
use std::time::Duration;

use core_affinity::CoreId;
use crossbeam_channel::Sender;
use parking_lot::Mutex;

use super::dead_letters::{self, DeadLetters};
use super::watchdog::{self, Watchdog};
use super::{ActorSystem, Core, GLOBAL, Tally};
use crate::pool::{Deque, Pool, Worker};
use crate::sync::{AtomicBool, Lock};
use crate::task::{Registry, Scope};
use crate::time::Timers;
use crate::unwind::contain;
use crate::{Error, ErrorKind, Quota, TaskExecutor, Work, os};

/// More than any machine has cores, and a likely sign of a wrong number.
const MOST_WORKERS: usize = 1 << 15;

type Wrapper = Arc<dyn Fn(Work<'_>) + Send + Sync>;

/// Sets up an [`ActorSystem`].
#[must_use]
pub struct SystemBuilder {
    workers: Option<usize>,
    pin_workers: bool,
    quota: Quota,
    global_executor: Option<Arc<dyn TaskExecutor>>,
    wrappers: Vec<Wrapper>,
    on_dead_letter: Option<dead_letters::Handler>,
    stall_threshold: Duration,
    on_stall: Option<watchdog::Handler>,
    #[cfg(feature = "tokio")]
    tokio: Option<tokio::runtime::Handle>,
    #[cfg(feature = "testing")]
    simulator: Option<Arc<crate::testing::Simulator>>,
}

impl Default for SystemBuilder {
    fn default() -> Self {
        Self {
            workers: None,
            pin_workers: false,
            quota: Quota::default(),
            global_executor: None,
            wrappers: Vec::new(),
            on_dead_letter: None,
            stall_threshold: Duration::from_secs(1),
            on_stall: None,
            #[cfg(feature = "tokio")]
            tokio: None,
            #[cfg(feature = "testing")]
            simulator: None,
        }
    }
}

impl SystemBuilder {
    /// The size of the pool. The default is [`available_parallelism`].
    pub fn workers(self, count: usize) -> Self {
        Self { workers: Some(count), ..self }
    }

    /// Pins each worker to one of the cores that the calling thread may use. Off by default.
    ///
    /// A worker that the operating system will not pin runs unpinned: see [`WorkerStats`](crate::WorkerStats).
    pub fn pin_workers(self, pin: bool) -> Self {
        Self { pin_workers: pin, ..self }
    }

    /// The quota of every default actor that has none of its own. It needs at least one limit.
    pub fn quota(self, quota: Quota) -> Self {
        Self { quota, ..self }
    }

    /// Replaces the work-stealing pool, so the settings of its workers no longer apply. With a
    /// [`RunLoop`](crate::RunLoop) here, every actor and task runs on that one thread.
    pub fn global_executor(self, executor: Arc<dyn TaskExecutor>) -> Self {
        Self { global_executor: Some(executor), ..self }
    }

    /// Wraps the whole life of each worker thread. Of several wrappers, the first is the outermost.
    pub fn around_workers(mut self, wrap: impl Fn(Work<'_>) + Send + Sync + 'static) -> Self {
        self.wrappers.push(Arc::new(wrap));
        self
    }

    /// Lets tokio's sockets and timers work on this system's pool, where Lazy and Tail sends still apply, and in its
    /// [`enter`](ActorSystem::enter) and [`block_on`](ActorSystem::block_on).
    ///
    /// Someone must drive the runtime's I/O: a multi-threaded one does that itself, even with one worker. Tokio's
    /// budget does not apply here, so a loop over a socket that is always ready needs a
    /// [`yield_now`](crate::yield_now).
    #[cfg(feature = "tokio")]
    pub fn tokio(self, runtime: tokio::runtime::Handle) -> Self {
        Self { tokio: Some(runtime.clone()), ..self }.around_workers(move |work| {
            let _entered = runtime.enter();
            work.run();
        })
    }

    /// Is told of each accepted message that is never handled, with the actor and the cause.
    ///
    /// Without this, those that a failure caused go to stderr, a line a second at most.
    pub fn on_dead_letter(self, report: impl Fn(&Error) + Send + Sync + 'static) -> Self {
        Self { on_dead_letter: Some(Box::new(report)), ..self }
    }

    /// How long a handler or a poll may block a worker, or the main executor's jobs may go undriven, before that is
    /// reported. The default is a second.
    pub fn stall_threshold(self, threshold: Duration) -> Self {
        Self { stall_threshold: threshold, ..self }
    }

    /// Takes the stall reports, which otherwise go to stderr. It runs on the timer thread, so it must be quick.
    pub fn on_stall(self, report: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self { on_stall: Some(Box::new(report)), ..self }
    }

    /// No threads, a virtual clock, and a choice of what runs next after every message.
    #[cfg(feature = "testing")]
    pub(crate) fn simulated_by(self, simulator: Arc<crate::testing::Simulator>) -> Self {
        Self { simulator: Some(simulator.clone()), ..self }
            .global_executor(simulator)
            .quota(Quota::new(1, Duration::ZERO))
    }

    /// Starts the system.
    ///
    /// # Errors
    /// `InvalidConfig`, naming the setting, or `Io` if a thread cannot be started.
    pub fn build(self) -> Result<ActorSystem, Error> {
        self.validate()?;
        let (global, pool, deques) = match self.global_executor {
            Some(global) => (global, None, Vec::new()),
            None => {
                let cores = || os::unpinned(available_parallelism).map_or(1, NonZero::get);
                let (pool, deques) = Pool::new(self.workers.unwrap_or_else(cores));
                (pool.clone() as _, Some(pool), deques)
            }
        };
        let timers = Timers::new();
        #[cfg(feature = "testing")]
        let timers = if self.simulator.is_some() { Timers::simulated() } else { timers };
        let core = Arc::new_cyclic(|this| Core {
            closed: AtomicBool::new(false),
            immortal: false.into(),
            global,
            pool,
            quota: self.quota,
            timers,
            tasks: Registry::new(),
            outside_callers: Scope::new(),
            unfinished_jobs: Tally::default(),
            dead_letters: Box::new(DeadLetters::new(self.on_dead_letter)),
            watchdog: Watchdog::new(this.clone(), self.stall_threshold, self.on_stall),
            inspection: Lock::new(()),
            #[cfg(feature = "testing")]
            simulator: self.simulator,
            blocking: OnceLock::new(),
        });
        let system = ActorSystem {
            core,
            workers: Mutex::default(),
            #[cfg(feature = "tokio")]
            tokio: self.tokio,
        };
        if !deques.is_empty() {
            let cores = self.pin_workers.then(|| os::unpinned(core_affinity::get_core_ids)).flatten();
            start_workers(&system, deques, &cores.unwrap_or_default(), &self.wrappers)?;
        }
        Ok(system)
    }

    /// Sets up the process's own system.
    ///
    /// # Errors
    /// As [`build`](Self::build), and `InvalidConfig` if that system has started already.
    pub fn build_global(self) -> Result<(), Error> {
        let too_late = || invalid("`build_global` came after the first use of the process's own system");
        if GLOBAL.get().is_some() {
            return Err(too_late());
        }
        let mut system = Some(self.build()?);
        GLOBAL.get_or_init(|| system.take().expect("it is taken once").into_global());
        system.map_or(Ok(()), |_| Err(too_late()))
    }

    fn validate(&self) -> Result<(), Error> {
        if self.workers.is_some_and(|count| !(1..=MOST_WORKERS).contains(&count)) {
            Err(Error::new(ErrorKind::InvalidConfig, format!("`workers` must be from 1 to {MOST_WORKERS}")))
        } else if self.quota.is_unlimited() {
            Err(invalid("a system's `quota` must limit the messages or the time of a turn"))
        } else if self.stall_threshold.is_zero() {
            Err(invalid("`stall_threshold` must be more than zero"))
        } else {
            Ok(())
        }
    }
}

fn invalid(message: &'static str) -> Error {
    Error::new(ErrorKind::InvalidConfig, message)
}

/// Returns once every worker is pinned and inside its wrappers.
fn start_workers(
    system: &ActorSystem,
    deques: Vec<Deque>,
    cores: &[CoreId],
    wrappers: &[Wrapper],
) -> Result<(), Error> {
    let (count, (ready, started)) = (deques.len(), crossbeam_channel::unbounded());
    for (index, deque) in deques.into_iter().enumerate() {
        let (core, wrappers, ready) = (system.core.clone(), wrappers.to_vec(), ready.clone());
        let pin = index.checked_rem(cores.len()).map(|nth| cores[nth]);
        let body = move || run_worker(Worker::new(core, index, deque), pin, &wrappers, ready);
        system.workers.lock().push(os::spawn(&format!("onstage-worker-{index}"), body)?);
    }
    drop(ready);
    if started.iter().take(count).count() < count {
        return Err(invalid("the closure given to `around_workers` panicked, or did not run its `Work`"));
    }
    Ok(())
}

fn run_worker(worker: Worker, pin: Option<CoreId>, wrappers: &[Wrapper], ready: Sender<()>) {
    fn wrapped(wrappers: &[Wrapper], work: &mut dyn FnMut()) {
        match wrappers.split_first() {
            Some((outermost, rest)) => contain(|| outermost(Work::new(&mut || wrapped(rest, work)))),
            None => work(),
        }
    }

    if let Some(core) = pin.filter(|&core| os::pin(core)) {
        worker.peer().pinned_to.get_or_init(|| core.id);
    }
    let mut ready = Some(ready);
    wrapped(wrappers, &mut || {
        _ = ready.take().map(|ready| ready.send(()));
        worker.run();
    });
}

impl std::panic::UnwindSafe for SystemBuilder {}
impl std::panic::RefUnwindSafe for SystemBuilder {}

impl fmt::Debug for SystemBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SystemBuilder")
            .field("workers", &self.workers)
            .field("pin_workers", &self.pin_workers)
            .field("quota", &self.quota)
            .field("global_executor", &self.global_executor)
            .field("stall_threshold", &self.stall_threshold)
            .finish_non_exhaustive()
    }
}
