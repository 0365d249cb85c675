//! onstage, on its default settings unless the row is about a setting.

use std::future::pending;
use std::sync::{Arc, OnceLock, mpsc};
use std::thread;
use std::time::Duration;

use futures_util::FutureExt;
use onstage::{
    Actor, ActorRef, ActorSystem, Job, RunLoop, SerialExecutor, SerialQueue, TaskExecutor, TaskGroup, ThreadExecutor,
};

use super::{
    Address, Behaviour, Kind, Library, Runtime, Services, Task, add_across_await, run_in_separate_tokio, wait_for,
};

/// Where the actors and the task that drives them run.
#[derive(Clone, Copy)]
pub enum Place {
    Pool,
    RunLoop,
    ThreadExecutor,
    SerialQueue,
    /// Default actors, driven by a task that prefers a `ThreadExecutor`.
    Preferred,
    /// An executor that a user wrote.
    Custom,
}

static ACTORS_ON: OnceLock<Arc<dyn SerialExecutor>> = OnceLock::new();
static DRIVER_ON: OnceLock<Arc<dyn TaskExecutor>> = OnceLock::new();

pub fn launch(workers: Option<usize>, place: Place) {
    if let Some(workers) = workers {
        ActorSystem::builder().workers(workers).build_global().unwrap();
    }
    match place {
        Place::Pool => {}
        Place::RunLoop => run_all_on(run_loop()),
        Place::ThreadExecutor => run_all_on(ThreadExecutor::new("shared").unwrap()),
        Place::SerialQueue => run_all_on(SerialQueue::new()),
        Place::Preferred => drive_on(ThreadExecutor::new("preferred").unwrap()),
        Place::Custom => run_all_on(ChannelExecutor::new()),
    }
}

fn run_all_on(executor: Arc<impl SerialExecutor + TaskExecutor>) {
    drive_on(executor.clone());
    ACTORS_ON.get_or_init(|| executor);
}

fn drive_on(executor: Arc<dyn TaskExecutor>) {
    DRIVER_ON.get_or_init(|| executor);
}

fn run_loop() -> Arc<RunLoop> {
    let (sender, run_loop) = oneshot::channel();
    thread::spawn(move || {
        let run_loop = RunLoop::new();
        sender.send(run_loop.clone()).unwrap();
        run_loop.run_until(pending::<()>());
    });
    run_loop.recv().unwrap()
}

/// The first executor anyone would write: a channel and a thread.
struct ChannelExecutor(mpsc::Sender<Job>);

impl ChannelExecutor {
    fn new() -> Arc<Self> {
        let (sender, jobs) = mpsc::channel();
        thread::spawn(move || jobs.into_iter().for_each(Job::run_synchronously));
        Arc::new(Self(sender))
    }
}

impl SerialExecutor for ChannelExecutor {
    fn enqueue(&self, job: Job) {
        self.0.send(job).unwrap();
    }
}

impl TaskExecutor for ChannelExecutor {
    fn enqueue(&self, job: Job) {
        SerialExecutor::enqueue(self, job);
    }
}

/// `BY_REF` sends through an `ActorRef`.
pub struct Onstage<const BY_REF: bool = false>;

impl<const BY_REF: bool> Runtime for Onstage<BY_REF> {
    fn spawn<F: Task>(task: F) -> impl Future<Output = F::Output> + Send + 'static {
        onstage::spawn(task).map(Result::unwrap)
    }

    fn yield_now() -> impl Future<Output = ()> + Send {
        onstage::yield_now()
    }

    fn run<F: Task>(task: F) -> F::Output {
        wait_for(task, |task| match DRIVER_ON.get() {
            Some(executor) => drop(onstage::spawn_on(executor.clone(), task)),
            None => drop(onstage::spawn(task)),
        })
    }

    fn block_on<F: Task>(task: F) -> F::Output {
        onstage::block_on(task)
    }

    fn run_in_tokio<F: Task>(task: F) -> F::Output {
        run_in_separate_tokio(task)
    }
}

impl Library for Onstage {
    type Address<B: Behaviour> = Actor<B>;

    fn start<B: Behaviour>(behaviour: B) -> Actor<B> {
        match ACTORS_ON.get() {
            Some(executor) => Actor::on(executor.clone(), behaviour),
            None => Actor::new(behaviour),
        }
    }
}

impl<B: Behaviour> Address<B> for Actor<B> {
    fn send(&self, message: B::Message) {
        self.send(move |state| state.handle(message)).unwrap();
    }

    #[inline(always)]
    fn call(&self, message: B::Message) -> impl Future<Output = u64> + Send {
        self.call(move |state| state.reply_to(message)).map(Result::unwrap)
    }

    fn send_as(&self, kind: Kind, message: B::Message) {
        let handler = move |state: &mut B| state.handle(message);
        match kind {
            Kind::Common => self.send(handler).unwrap(),
            Kind::Lazy => self.send_lazy(handler).unwrap(),
            Kind::Tail => self.send_tail(handler).unwrap(),
        }
    }

    #[inline(always)]
    fn call_inline(&self, message: B::Message) -> impl Future<Output = u64> + Send {
        self.call_inline(move |state| state.reply_to(message)).map(Result::unwrap)
    }

    fn call_blocking(&self, message: B::Message) -> u64 {
        self.call_blocking(move |state| state.reply_to(message)).unwrap()
    }
}

impl Library for Onstage<true> {
    type Address<B: Behaviour> = ActorRef<B::Message, u64>;

    fn start<B: Behaviour>(behaviour: B) -> Self::Address<B> {
        Actor::new(behaviour).to_ref(B::reply_to)
    }
}

impl<B: Behaviour> Address<B> for ActorRef<B::Message, u64> {
    fn send(&self, message: B::Message) {
        self.send(message).unwrap();
    }

    #[inline(always)]
    fn call(&self, message: B::Message) -> impl Future<Output = u64> + Send {
        self.call(message).map(Result::unwrap)
    }
}

impl Services for Onstage {
    type Bounded<B: Behaviour> = Actor<B>;
    type Awaiting = Actor<u64>;

    async fn sum_group<F: Task<Output = u64>>(children: impl Iterator<Item = F> + Send) -> u64 {
        let mut group = TaskGroup::new();
        children.for_each(|child| group.spawn(child));
        let mut sum = 0;
        while let Some(result) = group.join_next().await {
            sum += result.unwrap();
        }
        sum
    }

    fn sleep(duration: Duration) -> impl Future<Output = ()> + Send {
        onstage::sleep(duration)
    }

    fn within(limit: Duration, reply: impl Future<Output = u64> + Send) -> impl Future<Output = u64> + Send {
        onstage::timeout(limit, reply).map(Result::unwrap)
    }

    fn spawn_blocking(work: impl FnOnce() -> u64 + Send + 'static) -> impl Future<Output = u64> + Send {
        onstage::spawn_blocking(work).map(Result::unwrap)
    }

    fn start_bounded<B: Behaviour>(capacity: usize, behaviour: B) -> Actor<B> {
        Actor::builder().capacity(capacity).start(behaviour)
    }

    async fn send_bounded<B: Behaviour>(actor: &Actor<B>, message: B::Message) {
        actor.reserve().await.unwrap().send(move |state| state.handle(message)).unwrap();
    }

    fn call_bounded<B: Behaviour>(actor: &Actor<B>, message: B::Message) -> impl Future<Output = u64> + Send {
        Address::call(actor, message)
    }

    fn start_awaiting() -> Actor<u64> {
        Actor::new(0)
    }

    fn call_awaiting(actor: &Actor<u64>) -> impl Future<Output = u64> + Send {
        actor.call_async(add_across_await).map(Result::unwrap)
    }
}
