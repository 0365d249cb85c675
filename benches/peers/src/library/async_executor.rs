//! async-executor in its fastest form, the static one: a task and an async-channel per actor.

use std::future::pending;
use std::thread;

use async_executor::StaticExecutor;
use futures_lite::future::{block_on, yield_now};
use futures_util::FutureExt;

use super::{Address, Behaviour, Library, Runtime, Task, run_in_separate_tokio, wait_for};

static EXECUTOR: StaticExecutor = StaticExecutor::new();

pub fn launch(threads: usize) {
    for _ in 0..threads {
        thread::spawn(|| block_on(EXECUTOR.run(pending::<()>())));
    }
}

pub struct AsyncExecutor;

impl Runtime for AsyncExecutor {
    fn spawn<F: Task>(task: F) -> impl Future<Output = F::Output> + Send + 'static {
        EXECUTOR.spawn(task)
    }

    fn yield_now() -> impl Future<Output = ()> + Send {
        yield_now()
    }

    fn run<F: Task>(task: F) -> F::Output {
        wait_for(task, |task| EXECUTOR.spawn(task).detach())
    }

    fn run_in_tokio<F: Task>(task: F) -> F::Output {
        run_in_separate_tokio(task)
    }
}

type Mailbox<M> = async_channel::Sender<(M, Option<oneshot::Sender<u64>>)>;

impl Library for AsyncExecutor {
    type Address<B: Behaviour> = Mailbox<B::Message>;

    fn start<B: Behaviour>(mut behaviour: B) -> Self::Address<B> {
        let (address, inbox): (Self::Address<B>, _) = async_channel::unbounded();
        let actor = EXECUTOR.spawn(async move {
            while let Ok((message, caller)) = inbox.recv().await {
                behaviour.handle(message);
                if let Some(caller) = caller {
                    caller.send(behaviour.answer()).unwrap();
                }
            }
        });
        actor.detach();
        address
    }
}

impl<B: Behaviour> Address<B> for Mailbox<B::Message> {
    fn send(&self, message: B::Message) {
        self.try_send((message, None)).unwrap();
    }

    fn call(&self, message: B::Message) -> impl Future<Output = u64> + Send {
        let (caller, reply) = oneshot::async_channel();
        self.try_send((message, Some(caller))).unwrap();
        reply.map(Result::unwrap)
    }
}
