//! The libraries and their configurations, and how each runs a row.

use std::fmt;

use crate::library::onstage::{self, Onstage};
use crate::library::{Runtime, Services};
use crate::rows::Row;
use crate::sample::Sample;
use crate::workload::{Workload, rings};

#[derive(Clone, Copy, PartialEq)]
pub enum Family {
    Onstage,
    /// onstage, through `ActorRef`s.
    ActorRef,
    Tokio,
    Actix,
    Ractor,
    Kameo,
    AsyncExecutor,
}

impl Family {
    pub fn is_peer(self) -> bool {
        !matches!(self, Self::Onstage | Self::ActorRef)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Threads {
    One,
    Many,
}

#[derive(Clone, Copy)]
pub struct Contender {
    pub family: Family,
    pub threads: Threads,
    pub recv_many: bool,
    /// Large payloads go in a box, to keep a channel's slots small. The actor libraries box every message anyway.
    pub boxed: bool,
}

/// Runs a workload once, at a size.
pub type Runner = fn(Workload, u64) -> Sample;

impl Contender {
    pub fn of(family: Family) -> Self {
        Self { family, threads: Threads::Many, recv_many: false, boxed: false }
    }

    pub fn all() -> impl Iterator<Item = Self> {
        let tokio = [(false, false), (true, false), (false, true), (true, true)].map(|(recv_many, boxed)| Self {
            recv_many,
            boxed,
            ..Self::of(Family::Tokio)
        });
        let others = [Family::Actix, Family::AsyncExecutor, Family::Ractor, Family::Kameo].map(Self::of);
        let peers = tokio.into_iter().chain(others).flat_map(|peer| [Self { threads: Threads::One, ..peer }, peer]);
        [Family::Onstage, Family::ActorRef].map(Self::of).into_iter().chain(peers)
    }

    /// Starts the library's threads, once in a process.
    pub fn launch(self, row: &Row) -> Runner {
        if self.family.is_peer() {
            return peers::launch(self, row);
        }
        onstage::launch(row.workers, row.place);
        if self.family == Family::Onstage { run_with_services::<Onstage> } else { run_by_ref }
    }
}

impl fmt::Display for Contender {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let family = match self.family {
            Family::Onstage => return f.write_str("onstage"),
            Family::ActorRef => return f.write_str("onstage ActorRef"),
            Family::Tokio => "tokio",
            Family::Actix => "actix",
            Family::Ractor => "ractor",
            Family::Kameo => "kameo",
            Family::AsyncExecutor => "async-executor",
        };
        let threads = if self.threads == Threads::One { "1t" } else { "mt" };
        let recv_many = if self.recv_many { " recv_many" } else { "" };
        let boxed = if self.boxed { " boxed" } else { "" };
        write!(f, "{family} {threads}{recv_many}{boxed}")
    }
}

fn run_with_services<L: Services>(workload: Workload, size: u64) -> Sample {
    match workload {
        Workload::Service { service, items } => service.run::<L>(items, size),
        _ => workload.run::<L>(size),
    }
}

/// Only the workloads that have such a row, to spare the compiler the rest.
fn run_by_ref(workload: Workload, size: u64) -> Sample {
    type ByRef = Onstage<true>;
    match workload {
        Workload::Rings { rings, actors, kind } => ByRef::run(rings::pass_tokens::<ByRef>(rings, actors, kind, size)),
        Workload::Counter(traffic) => traffic.run::<ByRef, u64>(size),
        _ => unreachable!("no row runs this through an ActorRef"),
    }
}

#[cfg(feature = "peers")]
mod peers {
    use std::thread::available_parallelism;

    use super::{Contender, Family, Row, Runner, Sample, Threads, Workload, run_with_services};
    use crate::library::tokio::Tokio;
    use crate::library::{Library, actix, async_executor, kameo, ractor, tokio};
    use crate::workload::counter::Bytes;
    use crate::workload::services::Service::{CancelSleep, Sleep, TimeoutAsk};

    pub fn launch(peer: Contender, row: &Row) -> Runner {
        let cores = available_parallelism().map_or(1, usize::from);
        let workers = (peer.threads == Threads::Many).then(|| row.workers.unwrap_or(cores));
        let timers = matches!(row.workload, Workload::Service { service: Sleep | CancelSleep | TimeoutAsk, .. });
        match peer.family {
            Family::Actix => actix::launch(workers.unwrap_or(1)),
            Family::AsyncExecutor => async_executor::launch(workers.unwrap_or(1)),
            _ => tokio::launch(workers, timers),
        }
        match (peer.family, peer.recv_many, peer.boxed) {
            (Family::Actix, ..) => Workload::run::<actix::Actix>,
            (Family::AsyncExecutor, ..) => Workload::run::<async_executor::AsyncExecutor>,
            (Family::Ractor, ..) => Workload::run::<ractor::Ractor>,
            (Family::Kameo, ..) => Workload::run::<kameo::Kameo>,
            (_, false, false) => run_with_services::<Tokio<false>>,
            (_, true, false) => run_with_services::<Tokio<true>>,
            (_, false, true) => run_boxed::<Tokio<false>>,
            (_, true, true) => run_boxed::<Tokio<true>>,
        }
    }

    fn run_boxed<L: Library>(workload: Workload, size: u64) -> Sample {
        match workload {
            Workload::Payload { traffic, bytes: 1024 } => traffic.run::<L, Box<Bytes<1024>>>(size),
            Workload::Payload { traffic, bytes: 16384 } => traffic.run::<L, Box<Bytes<16384>>>(size),
            _ => unreachable!("only large payloads are boxed"),
        }
    }
}

#[cfg(not(feature = "peers"))]
mod peers {
    pub fn launch(peer: super::Contender, _: &super::Row) -> super::Runner {
        panic!("{peer} is not in this build: use --only onstage or --against")
    }
}
