//! Floods of messages and runs of calls, to actors that only count them.

use std::hint::black_box;
use std::marker::PhantomData;
use std::thread;
use std::time::{Duration, Instant};

use super::crowd;
use crate::library::{Address, Behaviour, Library};
use crate::sample::{Clock, Sample, median};

/// What a message to a [`Counter`] carries.
pub trait Payload: Send + 'static {
    fn one() -> Self;

    /// One, unless the payload was damaged on its way.
    fn amount(&self) -> u64;
}

impl Payload for u64 {
    fn one() -> Self {
        1
    }

    fn amount(&self) -> u64 {
        *self
    }
}

pub struct Bytes<const N: usize>([u8; N]);

impl<const N: usize> Payload for Bytes<N> {
    fn one() -> Self {
        Self([black_box(1); N])
    }

    fn amount(&self) -> u64 {
        black_box(&self.0).last().map_or(1, |&byte| byte.into())
    }
}

impl<P: Payload> Payload for Box<P> {
    fn one() -> Self {
        Box::new(P::one())
    }

    fn amount(&self) -> u64 {
        P::amount(self)
    }
}

pub struct Counter<P = u64>(u64, PhantomData<fn(P)>);

impl<P> Counter<P> {
    pub fn new() -> Self {
        Self(0, PhantomData)
    }
}

impl<P: Payload> Behaviour for Counter<P> {
    type Message = P;

    fn handle(&mut self, payload: P) {
        self.0 += payload.amount();
    }

    fn answer(&self) -> u64 {
        self.0
    }
}

/// From the main thread: a counter that has started and is at zero.
pub fn start_counter<L: Library>() -> L::Address<Counter> {
    let counter = L::run(async { L::start(Counter::new()) });
    assert_eq!(counter.call_blocking(0), 0);
    counter
}

/// Who sends to one counter, and how.
#[derive(Clone, Copy)]
pub struct Traffic {
    pub verb: Verb,
    pub from: Source,
}

#[derive(Clone, Copy)]
pub enum Verb {
    Send,
    Call,
    CallInline,
}

#[derive(Clone, Copy)]
pub enum Source {
    Tasks(u64),
    /// Another actor's handler, which can only send.
    Handler,
    BlockOn,
    Thread,
    TokioTask,
}

impl Traffic {
    pub fn run<L: Library, P: Payload>(self, size: u64) -> Sample {
        let counter = L::run(async { L::start(Counter::<P>::new()) });
        assert_eq!(counter.call_blocking(P::one()), 1);
        let drive = |tasks| drive::<L, P>(counter.clone(), self.verb, tasks, size);
        match self.from {
            Source::Tasks(tasks) => L::run(drive(tasks)),
            Source::Handler => L::run(flood_from_handler::<L, P>(counter, size)),
            Source::BlockOn => L::block_on(drive(1)),
            Source::Thread => futures_lite::future::block_on(drive(1)),
            Source::TokioTask => L::run_in_tokio(drive(1)),
        }
    }
}

async fn drive<L: Library, P: Payload>(counter: L::Address<Counter<P>>, verb: Verb, tasks: u64, size: u64) -> Sample {
    let work = |share| {
        let counter = counter.clone();
        async move {
            match verb {
                Verb::Send => (0..share).for_each(|_| counter.send(P::one())),
                Verb::Call => ask(share, || counter.call(P::one())).await,
                Verb::CallInline => ask(share, || counter.call_inline(P::one())).await,
            }
        }
    };
    let (clock, sent) = crowd::<L, _>(tasks, size, work).await;
    drain::<L, P>(&counter, clock, sent).await
}

/// Awaits one reply after another, each of which must be a higher count than the last.
pub async fn ask<F: Future<Output = u64>>(calls: u64, call: impl Fn() -> F) {
    let mut last = 0;
    for _ in 0..calls {
        let count = call().await;
        assert!(count > last);
        last = count;
    }
}

/// Stops the clock once all that was sent is handled.
async fn drain<L: Library, P: Payload>(counter: &L::Address<Counter<P>>, clock: Clock, sent: u64) -> Sample {
    let count = counter.call(P::one()).await;
    let sample = clock.stop(sent);
    assert_eq!(count, sent + 2, "the messages, and a call on either side of them");
    sample
}

struct Flooder<L: Library, P: Payload>(L::Address<Counter<P>>);

impl<L: Library, P: Payload> Behaviour for Flooder<L, P> {
    type Message = u64;

    fn handle(&mut self, messages: u64) {
        (0..messages).for_each(|_| self.0.send(P::one()));
    }
}

async fn flood_from_handler<L: Library, P: Payload>(counter: L::Address<Counter<P>>, size: u64) -> Sample {
    let flooder = L::start_in(1, Flooder::<L, P>(counter.clone()));
    flooder.call(0).await;
    let clock = Clock::start();
    flooder.call(size).await;
    drain::<L, P>(&counter, clock, size).await
}

/// One task sends rounds of one message to each of `actors` actors, and then asks each for its count.
pub async fn fan_out<L: Library>(actors: u64, size: u64) -> Sample {
    let actors = actors.min(size);
    let rounds = size / actors;
    let counters: Vec<_> = (0..actors).map(|group| L::start_in(group, Counter::<u64>::new())).collect();
    for counter in &counters {
        counter.call(0).await;
    }

    let clock = Clock::start();
    for _ in 0..rounds {
        counters.iter().for_each(|counter| counter.send(1));
    }
    for counter in &counters {
        assert_eq!(counter.call(0).await, rounds);
    }
    clock.stop(rounds * actors)
}

/// A plain thread calls back to back.
pub fn blocking_hot<L: Library>(calls: u64) -> Sample {
    let counter = start_counter::<L>();
    let clock = Clock::start();
    (1..=calls).for_each(|count| assert_eq!(counter.call_blocking(1), count));
    clock.stop(calls)
}

/// A plain thread calls a runtime that has had a millisecond to fall asleep. Gives the median call.
pub fn blocking_cold<L: Library>(calls: u64) -> Sample {
    let counter = start_counter::<L>();
    let clock = Clock::start();
    let value = median((1..=calls).map(|count| {
        thread::sleep(Duration::from_millis(1));
        let start = Instant::now();
        assert_eq!(counter.call_blocking(1), count);
        start.elapsed().as_nanos() as f64
    }));
    Sample { value, ..clock.stop(calls) }
}
