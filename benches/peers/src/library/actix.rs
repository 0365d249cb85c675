//! actix: one arbiter, or one per core with each group of actors kept on one of them.

use std::sync::OnceLock;

use actix::{Actor, Addr, Arbiter, ArbiterHandle, Context, Handler, Message, System};
use futures_util::FutureExt;

use super::{Address, Behaviour, Library, Runtime, Task, wait_for};

/// actix's way to say that a mailbox has no limit.
const UNBOUNDED: usize = 0;

static ARBITERS: OnceLock<Vec<ArbiterHandle>> = OnceLock::new();

pub fn launch(arbiters: usize) {
    // The system only has to exist, for as long as the process does.
    Box::leak(Box::new(System::new()));
    // The default runtime would poll for I/O, which no workload needs.
    let runtime = || tokio::runtime::Builder::new_current_thread().build().unwrap();
    ARBITERS.get_or_init(|| (0..arbiters).map(|_| Arbiter::with_tokio_rt(runtime).handle()).collect());
}

pub struct Actix;

impl Runtime for Actix {
    fn spawn<F: Task>(task: F) -> impl Future<Output = F::Output> + Send + 'static {
        actix::spawn(task).map(Result::unwrap)
    }

    fn yield_now() -> impl Future<Output = ()> + Send {
        tokio::task::yield_now()
    }

    fn run<F: Task>(task: F) -> F::Output {
        wait_for(task, |task| assert!(ARBITERS.wait()[0].spawn(task)))
    }
}

impl Library for Actix {
    type Address<B: Behaviour> = Addr<Host<B>>;

    fn start<B: Behaviour>(behaviour: B) -> Self::Address<B> {
        Host::create(|context| Host::new(behaviour, context))
    }

    fn start_in<B: Behaviour>(group: u64, behaviour: B) -> Self::Address<B> {
        let arbiters = ARBITERS.wait();
        Host::start_in_arbiter(&arbiters[group as usize % arbiters.len()], |context| Host::new(behaviour, context))
    }
}

pub struct Host<B>(B);

impl<B: Behaviour> Host<B> {
    fn new(behaviour: B, context: &mut Context<Self>) -> Self {
        context.set_mailbox_capacity(UNBOUNDED);
        Self(behaviour)
    }
}

impl<B: Behaviour> Actor for Host<B> {
    type Context = Context<Self>;
}

struct Mail<M>(M);

impl<M> Message for Mail<M> {
    type Result = u64;
}

impl<B: Behaviour> Handler<Mail<B::Message>> for Host<B> {
    type Result = u64;

    fn handle(&mut self, Mail(message): Mail<B::Message>, _: &mut Context<Self>) -> u64 {
        self.0.reply_to(message)
    }
}

impl<B: Behaviour> Address<B> for Addr<Host<B>> {
    fn send(&self, message: B::Message) {
        self.do_send(Mail(message));
    }

    fn call(&self, message: B::Message) -> impl Future<Output = u64> + Send {
        self.send(Mail(message)).map(Result::unwrap)
    }
}
