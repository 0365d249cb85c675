//! A private system with one executor under test, and the macros that run a test on each kind of executor.
//!
//! ```ignore
//! on_every_executor!(a_call_gives_its_result);
//! fn a_call_gives_its_result(stage: &Stage) {
//!     assert_eq!(stage.actor(1).call_blocking(|n| *n + 1).unwrap(), 2);
//! }
//! ```

use std::sync::{Arc, mpsc};
use std::thread;

use onstage::{
    Actor, ActorBuilder, ActorSystem, BlockingPool, Error, JoinHandle, Quota, RunLoop, SerialExecutor, SerialQueue,
    SystemBuilder, TaskExecutor, ThreadBoundExecutor, ThreadExecutor,
};

use super::{Gate, Log, OwnThread, thread_name, watchdog};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Default actors on the work-stealing pool, with this many workers.
    Pool(usize),
    /// Default actors, with a `BlockingPool` for the global executor.
    BlockingPool,
    /// Default actors, with a `RunLoop` for the global executor.
    Cooperative,
    RunLoop,
    ThreadExecutor,
    SerialQueue,
    /// A user's own executor.
    Custom,
}

impl Kind {
    pub const ALL: [Kind; 8] = [
        Kind::Pool(1),
        Kind::Pool(4),
        Kind::BlockingPool,
        Kind::Cooperative,
        Kind::RunLoop,
        Kind::ThreadExecutor,
        Kind::SerialQueue,
        Kind::Custom,
    ];
}

/// Tells whether the running code is on the threads of the executor under test.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    thread_prefix: &'static str,
}

impl Place {
    pub const POOL: Place = Place { thread_prefix: "onstage-worker-" };
    pub const BLOCKING: Place = Place { thread_prefix: "onstage-blocking" };
    const DEDICATED: Place = Place { thread_prefix: "under-test" };

    pub const fn named(thread_prefix: &'static str) -> Self {
        Self { thread_prefix }
    }

    /// Checks thread names that were collected as the code ran.
    #[track_caller]
    pub fn assert_ran(self, threads: &[String]) {
        assert!(!threads.is_empty(), "nothing ran");
        assert!(threads.iter().all(|name| name.starts_with(self.thread_prefix)), "{threads:?} are not all {self:?}");
    }

    pub fn is_here(self) -> bool {
        thread_name().starts_with(self.thread_prefix)
    }
}

pub struct Stage {
    pub kind: Kind,
    pub system: ActorSystem,
    pub place: Place,
    pub dead_letters: Log<Error>,
    roles: Roles,
    // Declared after the system, so that the loop still runs while the system shuts down.
    _driver: Option<Driver>,
}

/// The executor under test, as each trait that it implements. All are `None` when it is the global one.
#[derive(Default)]
struct Roles {
    task: Option<Arc<dyn TaskExecutor>>,
    serial: Option<Arc<dyn SerialExecutor>>,
    thread_bound: Option<Arc<dyn ThreadBoundExecutor>>,
}

impl Roles {
    fn serial(executor: Arc<impl SerialExecutor + TaskExecutor>) -> Self {
        Self { task: Some(executor.clone()), serial: Some(executor), thread_bound: None }
    }

    fn thread_bound(executor: Arc<impl ThreadBoundExecutor + TaskExecutor>) -> Self {
        Self { thread_bound: Some(executor.clone()), ..Self::serial(executor) }
    }
}

impl Stage {
    pub fn new(kind: Kind) -> Self {
        Self::configured(kind, |builder| builder)
    }

    pub fn configured(kind: Kind, configure: impl FnOnce(SystemBuilder) -> SystemBuilder) -> Self {
        let dead_letters = Log::new();
        let log = dead_letters.clone();
        let builder = ActorSystem::builder().on_dead_letter(move |error| log.push(error.clone())).on_stall(|_| ());
        let driver = matches!(kind, Kind::Cooperative | Kind::RunLoop).then(Driver::start);
        let run_loop = || driver.as_ref().unwrap().run_loop.clone();
        let builder = match kind {
            Kind::Pool(workers) => builder.workers(workers),
            Kind::BlockingPool => builder.global_executor(BlockingPool::new(4).unwrap()),
            Kind::Cooperative => builder.global_executor(run_loop()),
            _ => builder.workers(2),
        };
        let system = configure(builder).build().unwrap();
        let name = Place::DEDICATED.thread_prefix;
        let (roles, place) = system.enter(|| match kind {
            Kind::Pool(_) => (Roles::default(), Place::POOL),
            Kind::BlockingPool => (Roles::default(), Place::BLOCKING),
            Kind::Cooperative => (Roles::default(), Place::DEDICATED),
            Kind::RunLoop => (Roles::thread_bound(run_loop()), Place::DEDICATED),
            Kind::ThreadExecutor => (Roles::thread_bound(ThreadExecutor::new(name).unwrap()), Place::DEDICATED),
            Kind::SerialQueue => (Roles::serial(SerialQueue::new()), Place::POOL),
            Kind::Custom => (Roles::thread_bound(OwnThread::new(name)), Place::DEDICATED),
        });
        Self { kind, system, place, dead_letters, roles, _driver: driver }
    }

    /// Runs `test` under the watchdog, on a plain thread that has entered a fresh stage's system.
    pub fn run(kind: Kind, test: impl FnOnce(&Stage) + Send + 'static) {
        watchdog(move || Stage::new(kind).enter(test));
    }

    pub fn enter<R>(&self, test: impl FnOnce(&Stage) -> R) -> R {
        self.system.enter(|| test(self))
    }

    /// A builder for an actor on the executor under test.
    pub fn builder<T: 'static>(&self) -> ActorBuilder<T> {
        match &self.roles.serial {
            Some(executor) => Actor::builder().executor(executor.clone()),
            None => Actor::builder(),
        }
    }

    pub fn actor<T: Send + 'static>(&self, state: T) -> Actor<T> {
        self.system.enter(|| self.builder().start(state))
    }

    /// Spawns a task that prefers the executor under test.
    pub fn spawn<F: Future<Output: Send + 'static> + Send + 'static>(&self, future: F) -> JoinHandle<F::Output> {
        self.system.enter(|| onstage::spawn_on(self.task_executor(), future))
    }

    /// Spawns such a task and waits for its output.
    #[track_caller]
    pub fn run_task<F: Future<Output: Send + 'static> + Send + 'static>(&self, future: F) -> F::Output {
        self.system.block_on(self.spawn(future)).unwrap()
    }

    /// The Lazy and the Tail hand-offs so far.
    pub fn handoffs(&self) -> (u64, u64) {
        let stats = self.system.stats();
        (stats.lazy_handoffs, stats.tail_handoffs)
    }

    pub fn task_executor(&self) -> Arc<dyn TaskExecutor> {
        self.roles.task.clone().unwrap_or_else(|| self.system.enter(onstage::global_executor))
    }

    pub fn serial_executor(&self) -> Arc<dyn SerialExecutor> {
        self.roles.serial.clone().expect("this stage has no serial executor")
    }

    pub fn thread_bound_executor(&self) -> Arc<dyn ThreadBoundExecutor> {
        self.roles.thread_bound.clone().expect("this stage has no thread-bound executor")
    }
}

/// Runs `test` with a private work-stealing pool for the current system.
pub fn with_pool(workers: usize, test: impl FnOnce(&Stage) + Send + 'static) {
    Stage::run(Kind::Pool(workers), test);
}

/// The same, with a quota for the system.
pub fn with_quota(workers: usize, quota: Quota, test: impl FnOnce(&Stage) + Send + 'static) {
    with_system(workers, move |system| system.quota(quota), test);
}

/// The same, with any further settings.
pub fn with_system(
    workers: usize,
    configure: impl FnOnce(SystemBuilder) -> SystemBuilder + Send + 'static,
    test: impl FnOnce(&Stage) + Send + 'static,
) {
    watchdog(move || Stage::configured(Kind::Pool(workers), configure).enter(test));
}

/// A thread that drives a run loop until this is dropped.
struct Driver {
    run_loop: Arc<RunLoop>,
    finish: Gate,
}

impl Driver {
    fn start() -> Self {
        let (made, run_loop) = mpsc::channel();
        let finish = Gate::new();
        let finished = finish.opened();
        let drive = move || {
            let run_loop = RunLoop::new();
            made.send(run_loop.clone()).unwrap();
            run_loop.run_until(finished);
        };
        thread::Builder::new().name(Place::DEDICATED.thread_prefix.into()).spawn(drive).unwrap();
        Self { run_loop: run_loop.recv().unwrap(), finish }
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        self.finish.open();
    }
}

/// Makes a module named after `fn $test(&Stage)`, with a `#[test]` for each of the given kinds.
macro_rules! on_executors {
    ($test:ident: $($name:ident = $kind:expr,)+) => {
        mod $test {
            use $crate::support::{Kind, Stage};
            $(#[test]
            fn $name() {
                Stage::run($kind, super::$test);
            })+
        }
    };
}

macro_rules! on_thread_bound_executors {
    ($test:ident $(: $($more:tt)+)?) => {
        on_executors!($test:
            run_loop = Kind::RunLoop,
            thread_executor = Kind::ThreadExecutor,
            custom = Kind::Custom,
            $($($more)+)?
        );
    };
}

macro_rules! on_serial_executors {
    ($test:ident $(: $($more:tt)+)?) => {
        on_thread_bound_executors!($test: serial_queue = Kind::SerialQueue, $($($more)+)?);
    };
}

macro_rules! on_every_executor {
    ($test:ident) => {
        on_serial_executors!($test:
            one_worker = Kind::Pool(1),
            four_workers = Kind::Pool(4),
            blocking_pool = Kind::BlockingPool,
            cooperative = Kind::Cooperative,
        );
    };
}
