//! A global executor, timers and counters.

mod builder;
mod dead_letters;
mod patience;
mod reference;
mod shutdown;
mod tally;
mod watchdog;

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;
use std::time::Duration;

use parking_lot::Mutex;

pub use self::builder::SystemBuilder;
use self::dead_letters::DeadLetters;
pub(crate) use self::patience::Patience;
pub(crate) use self::reference::{SpareRefs, SystemRef};
use self::tally::Tally;
use self::watchdog::Watchdog;
use crate::pool::Pool;
use crate::schedule::{Route, context};
use crate::sync::{AtomicBool, Lock};
use crate::task::{Launch, Registry, Scope};
use crate::time::Timers;
use crate::{BlockingPool, Error, Priority, Quota, Stats, TaskExecutor, WorkerStats};

/// As in tokio: far more than there are cores, as these threads mostly wait.
const MOST_BLOCKING_THREADS: usize = 512;

static GLOBAL: OnceLock<ActorSystem> = OnceLock::new();

/// The current system's global executor.
pub fn global_executor() -> Arc<dyn TaskExecutor> {
    SystemRef::current().global.clone()
}

/// A global executor, timers and counters, and the owner of their threads.
///
/// Actors, tasks and timers belong to the system that was current when they were made: the one whose job is running
/// here, or that was [entered](Self::enter), or else the [process's own](Self::global).
///
/// Dropping a system is a [`shutdown`](Self::shutdown) with no grace.
pub struct ActorSystem {
    core: Arc<Core>,
    workers: Mutex<Vec<JoinHandle<()>>>,
    #[cfg(feature = "tokio")]
    tokio: Option<tokio::runtime::Handle>,
}

/// What actors and tasks hold of their system. It is passive, and may outlive the threads.
#[repr(align(128))] // Every send reads it, so it stays off the cache line of the reference count.
pub(crate) struct Core {
    closed: AtomicBool,
    /// It is in `GLOBAL`.
    immortal: std::sync::atomic::AtomicBool,
    pub(crate) global: Arc<dyn TaskExecutor>,
    /// The same object as `global`, unless that was replaced.
    pub(crate) pool: Option<Arc<Pool>>,
    pub(crate) quota: Quota,
    pub(crate) timers: Arc<Timers>,
    pub(crate) tasks: Registry,
    outside_callers: Arc<Scope>,
    pub(crate) unfinished_jobs: Tally,
    pub(crate) dead_letters: Box<DeadLetters>,
    pub(crate) watchdog: Arc<Watchdog>,
    /// Held while following a worker's beacon.
    pub(crate) inspection: Lock<()>,
    /// Takes every job, whichever executor it is for. The same object as `global`.
    #[cfg(feature = "testing")]
    pub(crate) simulator: Option<Arc<crate::testing::Simulator>>,
    blocking: OnceLock<(Arc<BlockingPool>, Arc<Route>)>,
}

impl Core {
    /// A shutdown also takes the locks of all that could otherwise miss it.
    #[inline(always)]
    pub(crate) fn is_closed(&self) -> bool {
        self.closed.load(Relaxed)
    }

    #[inline]
    pub(crate) fn finish_job(&self, counted: bool) {
        if counted {
            self.unfinished_jobs.finish();
        }
    }

    pub(crate) fn blocking_route(&self) -> Arc<Route> {
        self.blocking().1.clone()
    }

    fn blocking(&self) -> &(Arc<BlockingPool>, Arc<Route>) {
        self.blocking.get_or_init(|| {
            let pool = BlockingPool::new(MOST_BLOCKING_THREADS).expect("the size is not zero");
            (pool.clone(), Arc::new(Route { preference: Some(pool), priority: Priority::Normal }))
        })
    }
}

impl ActorSystem {
    /// Sets up a system.
    pub fn builder() -> SystemBuilder {
        SystemBuilder::default()
    }

    /// The process's own system. It starts on first use, with the defaults unless
    /// [`build_global`](SystemBuilder::build_global) came first.
    ///
    /// # Panics
    /// If its threads cannot be started.
    pub fn global() -> &'static ActorSystem {
        GLOBAL.get_or_init(|| Self::builder().build().unwrap_or_else(|error| panic!("{error}")).into_global())
    }

    /// Only for the closure that fills `GLOBAL`.
    fn into_global(self) -> Self {
        self.core.immortal.store(true, Relaxed);
        self
    }

    /// Makes this the current system while `f` runs.
    pub fn enter<R>(&self, f: impl FnOnce() -> R) -> R {
        #[cfg(feature = "tokio")]
        let _entered = self.tokio.as_ref().map(tokio::runtime::Handle::enter);
        context::current().system.set(Some(&self.core), f)
    }

    /// [`block_on`](crate::block_on), with this as the current system.
    #[track_caller]
    pub fn block_on<F: Future>(&self, future: F) -> F::Output {
        self.enter(|| crate::block_on(future))
    }

    /// [`spawn`](crate::spawn), in this system.
    #[track_caller]
    pub fn spawn<F>(&self, future: F) -> crate::JoinHandle<F::Output>
    where
        F: Future<Output: Send + 'static> + Send + 'static,
    {
        Launch::new(SystemRef::new(&self.core)).spawn(future)
    }

    /// The counters since the system started.
    pub fn stats(&self) -> Stats {
        let workers = self.core.pool.as_ref().map_or_else(Vec::new, |pool| pool.stats());
        let sum = |figure: fn(&WorkerStats) -> u64| workers.iter().map(figure).sum();
        Stats {
            wakeups: sum(|worker| worker.wakeups),
            steals: sum(|worker| worker.steals),
            lazy_handoffs: sum(|worker| worker.lazy_handoffs),
            tail_handoffs: sum(|worker| worker.tail_handoffs),
            dead_letters: self.core.dead_letters.count(),
            workers,
        }
    }

    /// Lets the system run until it is quiet or `grace` is over, and then ends it for good.
    ///
    /// It is quiet when no job is queued or running and no task is waiting; actors' timers don't count. Then the tasks
    /// that are left are cancelled, queued messages are refused, and the threads are joined. Later sends and spawns
    /// fail with `Stopped`. A handler that does not return is given half a second and then left behind, and the calls
    /// that wait for it fail.
    ///
    /// # Errors
    /// `TimedOut`, saying what was still unfinished after `grace`.
    pub fn shutdown(&self, grace: Duration) -> Result<(), Error> {
        shutdown::shut_down(self, Some(grace))
    }
}

impl Drop for ActorSystem {
    fn drop(&mut self) {
        _ = shutdown::shut_down(self, None);
    }
}

impl UnwindSafe for ActorSystem {}
impl RefUnwindSafe for ActorSystem {}

impl fmt::Debug for ActorSystem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ActorSystem")
            .field("global", &self.core.global.label())
            .field("workers", &self.core.pool.as_ref().map_or(0, |pool| pool.peers().len()))
            .field("quota", &self.core.quota)
            .field("shut_down", &self.core.is_closed())
            .finish()
    }
}
