//! What a workload needs from a library.
//!
//! Every workload is written once against these traits. They are dispatched statically and add no queue, box or
//! lock, so each library runs the code that its own users would have written.

#[cfg(feature = "peers")]
pub mod actix;
#[cfg(feature = "peers")]
pub mod async_executor;
#[cfg(feature = "peers")]
pub mod kameo;
pub mod onstage;
#[cfg(feature = "peers")]
pub mod ractor;
#[cfg(feature = "peers")]
pub mod tokio;

use std::time::Duration;

use futures_lite::future::block_on;

/// An actor's state and logic.
pub trait Behaviour: Send + Unpin + Sized + 'static {
    type Message: Send + 'static;

    fn handle(&mut self, message: Self::Message);

    /// What a caller gets back once its message is handled.
    fn answer(&self) -> u64 {
        0
    }

    fn reply_to(&mut self, message: Self::Message) -> u64 {
        self.handle(message);
        self.answer()
    }
}

/// A handle to an actor with an unbounded mailbox. The actor ends with its last handle.
pub trait Address<B: Behaviour>: Clone + Send + Sync + Unpin + 'static {
    fn send(&self, message: B::Message);

    fn call(&self, message: B::Message) -> impl Future<Output = u64> + Send;

    /// The peers have only one kind of send.
    fn send_as(&self, _: Kind, message: B::Message) {
        self.send(message);
    }

    /// The peers have only one kind of call.
    fn call_inline(&self, message: B::Message) -> impl Future<Output = u64> + Send {
        self.call(message)
    }

    fn call_blocking(&self, message: B::Message) -> u64 {
        block_on(self.call(message))
    }
}

/// Threads and tasks. A process launches one runtime, and its main thread stays outside it.
pub trait Runtime: 'static {
    /// From inside the runtime.
    fn spawn<F: Task>(task: F) -> impl Future<Output = F::Output> + Send + 'static;

    fn yield_now() -> impl Future<Output = ()> + Send;

    /// From the main thread: runs `task` as a spawned task, and waits for it.
    fn run<F: Task>(task: F) -> F::Output;

    /// From the main thread: runs `task` in the runtime's own `block_on`.
    ///
    /// A single-threaded peer runs everything inside its `block_on`, so by default this joins the runtime's thread.
    fn block_on<F: Task>(task: F) -> F::Output {
        Self::run(task)
    }

    /// From the main thread: runs `task` as a tokio task. Most peers' tasks are just that.
    fn run_in_tokio<F: Task>(task: F) -> F::Output {
        Self::run(task)
    }
}

pub trait Library: Runtime {
    type Address<B: Behaviour>: Address<B>;

    /// From inside the runtime.
    fn start<B: Behaviour>(behaviour: B) -> Self::Address<B>;

    /// For a library that leaves placement to its user: actors of one group belong on one thread.
    fn start_in<B: Behaviour>(_group: u64, behaviour: B) -> Self::Address<B> {
        Self::start(behaviour)
    }
}

/// What onstage and tokio offer beyond plain actors.
pub trait Services: Library {
    type Bounded<B: Behaviour>: Clone + Send + Sync + 'static;
    type Awaiting: Clone + Send + Sync + 'static;

    /// Spawns `children` in one group, and sums their results as they finish.
    fn sum_group<F: Task<Output = u64>>(children: impl Iterator<Item = F> + Send) -> impl Future<Output = u64> + Send;

    fn sleep(duration: Duration) -> impl Future<Output = ()> + Send;

    /// Panics if the time runs out.
    fn within(limit: Duration, reply: impl Future<Output = u64> + Send) -> impl Future<Output = u64> + Send;

    fn spawn_blocking(work: impl FnOnce() -> u64 + Send + 'static) -> impl Future<Output = u64> + Send;

    fn start_bounded<B: Behaviour>(capacity: usize, behaviour: B) -> Self::Bounded<B>;

    /// Waits for room.
    fn send_bounded<B: Behaviour>(actor: &Self::Bounded<B>, message: B::Message) -> impl Future<Output = ()> + Send;

    fn call_bounded<B: Behaviour>(actor: &Self::Bounded<B>, message: B::Message) -> impl Future<Output = u64> + Send;

    /// A counter whose handler is [`add_across_await`].
    fn start_awaiting() -> Self::Awaiting;

    fn call_awaiting(actor: &Self::Awaiting) -> impl Future<Output = u64> + Send;
}

/// Loses updates unless the actor is kept from other messages during the await.
pub async fn add_across_await(count: &mut u64) -> u64 {
    let before = *count;
    futures_lite::future::yield_now().await;
    *count = before + 1;
    *count
}

/// A future that can be spawned.
pub trait Task: Future<Output: Send + 'static> + Send + 'static {}

impl<F: Future<Output: Send + 'static> + Send + 'static> Task for F {}

#[derive(Clone, Copy)]
pub enum Kind {
    Common,
    Lazy,
    Tail,
}

/// Hands `task` to `spawn`, and parks this thread until it is done.
fn wait_for<F: Task>(task: F, spawn: impl FnOnce(futures_lite::future::Boxed<()>)) -> F::Output {
    let (sender, output) = oneshot::channel();
    spawn(Box::pin(async move { sender.send(task.await).expect("the main thread waits") }));
    output.recv().expect("the task finishes")
}

/// For the libraries that do not run on tokio.
fn run_in_separate_tokio<F: Task>(task: F) -> F::Output {
    let runtime = ::tokio::runtime::Builder::new_current_thread().build().unwrap();
    runtime.block_on(runtime.spawn(task)).unwrap()
}
