//! tokio: a task and a channel per actor. Replies use the oneshot crate, which measures faster than tokio's own.

use std::future::pending;
use std::sync::OnceLock;
use std::thread;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::runtime::{Builder, Handle, RuntimeFlavor};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::{Address, Behaviour, Library, Runtime, Services, Task, add_across_await, wait_for};

/// Messages per `recv_many`. Larger batches gain nothing more.
const BATCH: usize = 256;

static HANDLE: OnceLock<Handle> = OnceLock::new();

/// No `workers` means the current-thread runtime. The timer driver costs a little at every park, so it is opt-in.
pub fn launch(workers: Option<usize>, timers: bool) {
    let mut builder = match workers {
        Some(_) => Builder::new_multi_thread(),
        None => Builder::new_current_thread(),
    };
    if timers {
        builder.enable_time();
    }
    let runtime = builder.worker_threads(workers.unwrap_or(1)).build().unwrap();
    HANDLE.get_or_init(|| runtime.handle().clone());
    thread::spawn(move || runtime.block_on(pending::<()>()));
}

/// A library whose tasks are tokio's.
pub trait OnTokio: 'static {}

impl<L: OnTokio> Runtime for L {
    fn spawn<F: Task>(task: F) -> impl Future<Output = F::Output> + Send + 'static {
        tokio::spawn(task).map(Result::unwrap)
    }

    fn yield_now() -> impl Future<Output = ()> + Send {
        tokio::task::yield_now()
    }

    fn run<F: Task>(task: F) -> F::Output {
        wait_for(task, |task| drop(HANDLE.wait().spawn(task)))
    }

    fn block_on<F: Task>(task: F) -> F::Output {
        match HANDLE.wait().runtime_flavor() {
            RuntimeFlavor::CurrentThread => Self::run(task),
            _ => HANDLE.wait().block_on(task),
        }
    }
}

/// `MANY` receives with `recv_many`.
pub struct Tokio<const MANY: bool>;

impl<const MANY: bool> OnTokio for Tokio<MANY> {}

pub struct Envelope<B: Behaviour>(B::Message, Option<oneshot::Sender<u64>>);

impl<B: Behaviour> Envelope<B> {
    fn deliver(self, behaviour: &mut B) {
        behaviour.handle(self.0);
        if let Some(caller) = self.1 {
            caller.send(behaviour.answer()).unwrap();
        }
    }
}

/// A macro, because the bounded and the unbounded receiver share no trait.
macro_rules! spawn_actor {
    ($behaviour:ident, $channel:expr) => {{
        let (address, mut inbox) = $channel;
        if MANY {
            tokio::spawn(async move {
                let mut batch = Vec::new();
                while inbox.recv_many(&mut batch, BATCH).await > 0 {
                    batch.drain(..).for_each(|envelope| Envelope::deliver(envelope, &mut $behaviour));
                }
            });
        } else {
            tokio::spawn(async move {
                while let Some(envelope) = inbox.recv().await {
                    Envelope::deliver(envelope, &mut $behaviour);
                }
            });
        }
        address
    }};
}

impl<const MANY: bool> Library for Tokio<MANY> {
    type Address<B: Behaviour> = mpsc::UnboundedSender<Envelope<B>>;

    fn start<B: Behaviour>(mut behaviour: B) -> Self::Address<B> {
        spawn_actor!(behaviour, mpsc::unbounded_channel())
    }
}

impl<B: Behaviour> Address<B> for mpsc::UnboundedSender<Envelope<B>> {
    fn send(&self, message: B::Message) {
        self.send(Envelope(message, None)).unwrap();
    }

    #[inline(always)]
    fn call(&self, message: B::Message) -> impl Future<Output = u64> + Send {
        let (caller, reply) = oneshot::async_channel();
        self.send(Envelope(message, Some(caller))).unwrap();
        reply.map(Result::unwrap)
    }
}

impl<const MANY: bool> Services for Tokio<MANY> {
    type Bounded<B: Behaviour> = mpsc::Sender<Envelope<B>>;
    type Awaiting = mpsc::UnboundedSender<oneshot::Sender<u64>>;

    async fn sum_group<F: Task<Output = u64>>(children: impl Iterator<Item = F> + Send) -> u64 {
        let mut set: JoinSet<u64> = children.collect();
        let mut sum = 0;
        while let Some(result) = set.join_next().await {
            sum += result.unwrap();
        }
        sum
    }

    fn sleep(duration: Duration) -> impl Future<Output = ()> + Send {
        tokio::time::sleep(duration)
    }

    fn within(limit: Duration, reply: impl Future<Output = u64> + Send) -> impl Future<Output = u64> + Send {
        tokio::time::timeout(limit, reply).map(Result::unwrap)
    }

    fn spawn_blocking(work: impl FnOnce() -> u64 + Send + 'static) -> impl Future<Output = u64> + Send {
        tokio::task::spawn_blocking(work).map(Result::unwrap)
    }

    fn start_bounded<B: Behaviour>(capacity: usize, mut behaviour: B) -> Self::Bounded<B> {
        spawn_actor!(behaviour, mpsc::channel(capacity))
    }

    async fn send_bounded<B: Behaviour>(actor: &Self::Bounded<B>, message: B::Message) {
        actor.send(Envelope(message, None)).await.unwrap();
    }

    async fn call_bounded<B: Behaviour>(actor: &Self::Bounded<B>, message: B::Message) -> u64 {
        let (caller, reply) = oneshot::async_channel();
        actor.send(Envelope(message, Some(caller))).await.unwrap();
        reply.await.unwrap()
    }

    fn start_awaiting() -> Self::Awaiting {
        let (address, mut inbox) = mpsc::unbounded_channel::<oneshot::Sender<u64>>();
        tokio::spawn(async move {
            let (mut count, mut callers) = (0, Vec::new());
            while inbox.recv_many(&mut callers, if MANY { BATCH } else { 1 }).await > 0 {
                for caller in callers.drain(..) {
                    caller.send(add_across_await(&mut count).await).unwrap();
                }
            }
        });
        address
    }

    fn call_awaiting(actor: &Self::Awaiting) -> impl Future<Output = u64> + Send {
        let (caller, reply) = oneshot::async_channel();
        actor.send(caller).unwrap();
        reply.map(Result::unwrap)
    }
}
