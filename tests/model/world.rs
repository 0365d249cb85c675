//! The executors and actors that a program runs on.

use std::sync::Arc;
use std::time::Duration;

use onstage::{
    Actor, BlockingPool, Restart, SerialExecutor, SerialQueue, TaskExecutor, ThreadBoundExecutor, ThreadExecutor,
};

use crate::ledger::Ledger;
use crate::program::{ActorPlan, Home, Program, Site};
use crate::support::{Exclusion, Kind, OwnThread, Place, Stage, thread_name};

const GLOBAL_THREAD: &str = "global";
const EXECUTOR_THREAD: &str = "thread-executor";
const CUSTOM_THREAD: &str = "custom";

pub fn stage(program: &Program) -> Stage {
    Stage::configured(Kind::RunLoop, |system| match program.workers {
        Some(workers) => system.workers(workers),
        None => system.global_executor(ThreadExecutor::new(GLOBAL_THREAD).unwrap()),
    })
}

pub fn actor_name(index: usize) -> String {
    format!("subject-{index}")
}

/// What handlers use to look around and to write down what they saw.
pub struct Observer {
    pub ledger: Ledger,
    run_loop: Place,
    /// The queue borrows the global executor's threads, so only an isolation check tells the two apart.
    queue_witness: Actor<()>,
    exclusions: [Exclusion; Site::ALL.len()],
}

impl Observer {
    pub fn site(&self) -> Option<Site> {
        match thread_name().as_str() {
            _ if self.queue_witness.is_isolated() => Some(Site::SerialQueue),
            _ if self.run_loop.is_here() => Some(Site::RunLoop),
            _ if Place::BLOCKING.is_here() => Some(Site::BlockingPool),
            _ if Place::POOL.is_here() => Some(Site::Global),
            GLOBAL_THREAD => Some(Site::Global),
            EXECUTOR_THREAD => Some(Site::ThreadExecutor),
            CUSTOM_THREAD => Some(Site::Custom),
            _ => None,
        }
    }

    pub fn expect_site(&self, expected: Site, what: &str) {
        let site = self.site();
        self.ledger.require(site == Some(expected), || format!("{what} ran on {site:?}, not on {expected:?}"));
        if Site::SERIAL.contains(&expected) {
            self.exclusions[expected as usize].inside(|| ());
        }
    }

    pub fn assert_serial_executors_were_serial(&self) {
        self.exclusions.iter().for_each(Exclusion::assert_kept);
    }
}

pub struct State {
    actor: usize,
    home: Home,
    observer: Arc<Observer>,
    /// Set by a handler that is about to panic.
    pub broken: bool,
}

impl State {
    fn new(actor: usize, home: Home, observer: Arc<Observer>) -> Self {
        observer.ledger.state_made(actor);
        Self { actor, home, observer, broken: false }
    }

    fn expect_home(&self, what: &str) {
        if let Some(site) = self.home.site() {
            self.observer.expect_site(site, what);
        }
    }
}

impl Drop for State {
    fn drop(&mut self) {
        self.expect_home("a state's destructor");
        self.observer.ledger.state_dropped(self.actor);
    }
}

pub struct World<'a> {
    pub observer: Arc<Observer>,
    stage: &'a Stage,
    blocking_pool: Arc<BlockingPool>,
    queue: Arc<SerialQueue>,
    thread: Arc<ThreadExecutor>,
    custom: Arc<OwnThread>,
}

impl<'a> World<'a> {
    pub fn new(stage: &'a Stage, program: &Program) -> Self {
        let queue = SerialQueue::new();
        let observer = Arc::new(Observer {
            ledger: Ledger::new(&program.actors),
            run_loop: stage.place,
            queue_witness: Actor::on(queue.clone(), ()),
            exclusions: Default::default(),
        });
        Self {
            observer,
            stage,
            blocking_pool: BlockingPool::new(2).unwrap(),
            queue,
            thread: ThreadExecutor::new(EXECUTOR_THREAD).unwrap(),
            custom: OwnThread::new(CUSTOM_THREAD),
        }
    }

    pub fn task_executor(&self, site: Site) -> Arc<dyn TaskExecutor> {
        match site {
            Site::Global => onstage::global_executor(),
            Site::BlockingPool => self.blocking_pool.clone(),
            Site::SerialQueue => self.queue.clone(),
            Site::RunLoop => self.stage.task_executor(),
            Site::ThreadExecutor => self.thread.clone(),
            Site::Custom => self.custom.clone(),
        }
    }

    fn serial_executor(&self, site: Site) -> Arc<dyn SerialExecutor> {
        match site {
            Site::SerialQueue => self.queue.clone(),
            _ => self.thread_bound_executor(site),
        }
    }

    fn thread_bound_executor(&self, site: Site) -> Arc<dyn ThreadBoundExecutor> {
        match site {
            Site::RunLoop => self.stage.thread_bound_executor(),
            Site::ThreadExecutor => self.thread.clone(),
            Site::Custom => self.custom.clone(),
            _ => unreachable!("{site:?} has no thread of its own"),
        }
    }

    pub fn start(&self, index: usize, plan: &ActorPlan) -> Actor<State> {
        let mut builder = Actor::builder().name(actor_name(index));
        if let Some(capacity) = plan.capacity {
            builder = builder.capacity(capacity);
        }
        if let Some(quota) = plan.quota {
            builder = builder.quota(quota);
        }
        if let Home::On(site) = plan.home {
            builder = builder.executor(self.serial_executor(site));
        }
        let (home, observer) = (plan.home, self.observer.clone());
        let make = move || {
            let state = State::new(index, home, observer.clone());
            state.expect_home("a state's constructor");
            state
        };
        match (home, restart_policy(plan)) {
            (Home::Local(site), None) => builder.local(self.thread_bound_executor(site), make),
            (Home::Local(site), Some(policy)) => {
                builder.supervise_local(self.thread_bound_executor(site), policy, move || Ok(make()))
            }
            (_, Some(policy)) => builder.supervise(policy, move || Ok(make())),
            (_, None) => builder.start(State::new(index, home, self.observer.clone())),
        }
    }
}

/// A window that no test outlasts, so that the limit is a plain count.
pub fn at_most(restarts: u32) -> Restart {
    Restart::at_most(restarts, Duration::from_secs(24 * 60 * 60))
}

fn restart_policy(plan: &ActorPlan) -> Option<Restart> {
    let policy = at_most(plan.restarts?);
    Some(match plan.backoff {
        Some(first) => policy.backoff(first, 2 * first),
        None => policy,
    })
}
