//! The workloads, each written once for every library.
//!
//! A workload is called on the main thread with a `size`, mostly its number of operations. It sets up, times only the
//! work, panics unless the result is right, and leaves no cycle of handles behind.

pub mod counter;
pub mod load;
pub mod rings;
pub mod savina;
pub mod services;
pub mod tasks;
pub mod tree;

use crate::library::{Kind, Library, Runtime, Task};
use crate::sample::{Clock, Sample};
use counter::{Bytes, Traffic};
use savina::Savina;
use services::Service;

#[derive(Clone, Copy)]
pub enum Workload {
    Rings { rings: u64, actors: u64, kind: Kind },
    Counter(Traffic),
    Payload { traffic: Traffic, bytes: usize },
    FanOut { actors: u64 },
    Skynet,
    Spawn,
    Yield,
    BlockingHot,
    BlockingCold,
    Heavy,
    IdleMemory,
    IdleCpu,
    Trickle,
    Latency { percent: usize },
    Savina(Savina),
    Service { service: Service, items: u64 },
}

impl Workload {
    /// Runs anything but a [`Workload::Service`], which needs more than a [`Library`].
    pub fn run<L: Library>(self, size: u64) -> Sample {
        match self {
            Self::Rings { rings, actors, kind } => L::run(rings::pass_tokens::<L>(rings, actors, kind, size)),
            Self::Counter(traffic) => traffic.run::<L, u64>(size),
            Self::Payload { traffic, bytes: 0 } => traffic.run::<L, Bytes<0>>(size),
            Self::Payload { traffic, bytes: 64 } => traffic.run::<L, Bytes<64>>(size),
            Self::Payload { traffic, bytes: 1024 } => traffic.run::<L, Bytes<1024>>(size),
            Self::Payload { traffic, bytes: 16384 } => traffic.run::<L, Bytes<16384>>(size),
            Self::Payload { bytes, .. } => unreachable!("no payload type has {bytes} bytes"),
            Self::FanOut { actors } => L::run(counter::fan_out::<L>(actors, size)),
            Self::Skynet => L::run(tree::skynet::<L>(size)),
            Self::Spawn => L::run(tasks::spawn_and_join::<L>(size)),
            Self::Yield => L::run(tasks::yield_in_turn::<L>(size)),
            Self::BlockingHot => counter::blocking_hot::<L>(size),
            Self::BlockingCold => counter::blocking_cold::<L>(size),
            Self::Heavy => L::run(load::heavy_handlers::<L>(size)),
            Self::IdleMemory => L::run(load::idle_memory::<L>(size)),
            Self::IdleCpu => load::idle_cpu::<L>(size),
            Self::Trickle => load::trickle::<L>(size),
            Self::Latency { percent } => load::latency_under_flood::<L>(percent, size),
            Self::Savina(program) => program.run::<L>(size),
            Self::Service { .. } => unreachable!("this library has no services"),
        }
    }
}

/// Runs `tasks` tasks that share `size` operations, each doing `work(its share)`. Returns a clock that has run since
/// they began, and the number of operations: `size`, rounded down to equal shares.
///
/// The tasks wait at a gate until all are spawned, to keep the spawning off the clock.
async fn crowd<R: Runtime, F: Task<Output = ()>>(tasks: u64, size: u64, work: impl Fn(u64) -> F) -> (Clock, u64) {
    let tasks = tasks.min(size);
    let share = size / tasks;
    if tasks == 1 {
        let clock = Clock::start();
        work(share).await;
        return (clock, share);
    }

    let (arrive, arrivals) = async_channel::unbounded();
    let spawn = |_| {
        let (arrive, work) = (arrive.clone(), work(share));
        R::spawn(async move {
            let (gate, opened) = oneshot::async_channel();
            arrive.try_send(gate).unwrap();
            opened.await.unwrap();
            work.await;
        })
    };
    let handles: Vec<_> = (0..tasks).map(spawn).collect();
    let mut gates = Vec::new();
    for _ in 0..tasks {
        gates.push(arrivals.recv().await.unwrap());
    }

    let clock = Clock::start();
    gates.into_iter().for_each(|gate| gate.send(()).unwrap());
    for handle in handles {
        handle.await;
    }
    (clock, tasks * share)
}

/// How an actor tells the driver that it has finished, and with what result.
#[derive(Clone)]
struct Finish(async_channel::Sender<u64>);

struct Results(async_channel::Receiver<u64>);

fn finish_line() -> (Finish, Results) {
    let (sender, receiver) = async_channel::unbounded();
    (Finish(sender), Results(receiver))
}

impl Finish {
    fn report(&self, result: u64) {
        self.0.try_send(result).unwrap();
    }
}

impl Results {
    /// The sum of the next `count` results.
    async fn sum(&self, count: u64) -> u64 {
        let mut sum = 0;
        for _ in 0..count {
            sum += self.0.recv().await.unwrap();
        }
        sum
    }
}

/// 1 + 2 + … + `n`.
fn triangle(n: u64) -> u64 {
    n * (n + 1) / 2
}
