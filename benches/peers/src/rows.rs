//! The rows of the table: which workload, how large, against whom, and the target.

use crate::contender::{Contender, Family, Threads};
use crate::library::Kind;
use crate::library::onstage::Place;
use crate::workload::Workload;
use crate::workload::counter::{Source, Traffic, Verb};
use crate::workload::savina::Savina;
use crate::workload::services::Service;

pub const HEADLINE: &str = "headline";

#[derive(Clone)]
pub struct Row {
    /// `group/name`.
    pub name: String,
    pub workload: Workload,
    pub size: u64,
    pub unit: Unit,
    pub target: Target,
    pub place: Place,
    /// For every library. By default, one per core.
    pub workers: Option<usize>,
    /// The only peer that the target is stated against, if there is one.
    pub rival: Option<Family>,
    /// A run takes a second or so, so there is time for only a few.
    pub long: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Unit {
    Wall,
    Latency,
    Cpu,
    Bytes,
}

#[derive(Clone, Copy)]
pub enum Target {
    /// The least ratio of the best peer's figure to ours.
    Ratio(f64),
    AtMost(f64),
}

impl Row {
    fn new(name: impl Into<String>, workload: Workload, size: u64) -> Self {
        let (name, unit, target, place) = (name.into(), Unit::Wall, Target::Ratio(2.0), Place::Pool);
        Self { name, workload, size, unit, target, place, workers: None, rival: None, long: false }
    }

    fn ratio(self, ratio: f64) -> Self {
        Self { target: Target::Ratio(ratio), ..self }
    }

    fn against(self, rival: Family) -> Self {
        Self { rival: Some(rival), ..self }
    }

    fn long_if(self, long: bool) -> Self {
        Self { long, ..self }
    }

    pub fn is_headline(&self) -> bool {
        self.name.starts_with(HEADLINE)
    }

    /// What the row times as ours. It is onstage itself, unless that is the rival.
    pub fn ours(&self) -> Contender {
        Contender::of(if self.rival == Some(Family::Onstage) { Family::ActorRef } else { Family::Onstage })
    }

    pub fn peers(&self) -> impl Iterator<Item = Contender> {
        Contender::all().filter(|peer| self.admits(peer))
    }

    fn admits(&self, peer: &Contender) -> bool {
        let (has_actors, has_large_payload) = match self.workload {
            Workload::Spawn | Workload::Yield => (false, false),
            Workload::Service { service, .. } => (service.has_actors(), false),
            Workload::Payload { bytes, .. } => (true, bytes >= 1024),
            _ => (true, false),
        };
        let invited = self.rival.map_or(peer.family.is_peer(), |rival| peer.family == rival);
        // Without actors, the other libraries and ways to receive are just tokio again.
        let distinct = has_actors || matches!(peer.family, Family::Tokio | Family::AsyncExecutor) && !peer.recv_many;
        let has_the_workers = self.workers.is_none_or(|workers| workers == 1 || peer.threads == Threads::Many);
        invited && distinct && has_the_workers && (has_large_payload || !peer.boxed)
    }
}

pub fn all() -> Vec<Row> {
    let groups = [
        (HEADLINE, headline()),
        ("savina", savina()),
        ("payload", payloads()),
        ("scale", scale()),
        ("workers", workers()),
        ("from", ways_in()),
        ("on", places()),
        ("load", load()),
        ("service", services()),
        ("mailbox", mailboxes()),
    ];
    let named = |group, row: Row| Row { name: format!("{group}/{}", row.name), ..row };
    groups.into_iter().flat_map(|(group, rows)| rows.into_iter().map(move |row| named(group, row))).collect()
}

const PING_PONG: Workload = rings(1, 2, Kind::Common);
const PAIRS: Workload = rings(64, 2, Kind::Common);
const ASK: Workload = counter(Verb::Call, Source::Tasks(1));
const COUNT: Workload = counter(Verb::Send, Source::Tasks(1));
const FAN_IN: Workload = counter(Verb::Send, Source::Tasks(100));
const FAN_OUT: Workload = Workload::FanOut { actors: 1000 };

const fn rings(rings: u64, actors: u64, kind: Kind) -> Workload {
    Workload::Rings { rings, actors, kind }
}

const fn counter(verb: Verb, from: Source) -> Workload {
    Workload::Counter(Traffic { verb, from })
}

fn idle_actors(name: &str, actors: u64) -> Row {
    Row { unit: Unit::Bytes, target: Target::AtMost(200.0), ..Row::new(name, Workload::IdleMemory, actors) }
}

fn headline() -> Vec<Row> {
    let shared = Row { place: Place::ThreadExecutor, ..Row::new("ping-pong-shared", PING_PONG, 1_000_000) };
    vec![
        Row::new("ping-pong-send", PING_PONG, 1_000_000),
        Row::new("ping-pong-lazy", rings(1, 2, Kind::Lazy), 1_000_000).ratio(3.0),
        Row::new("ping-pong-tail", rings(1, 2, Kind::Tail), 1_000_000).ratio(4.0),
        shared.against(Family::Actix),
        Row::new("ring", rings(1, 503, Kind::Common), 1_000_000),
        Row::new("pairs", PAIRS, 64 * 20_000),
        Row::new("ask-call", ASK, 500_000),
        Row::new("ask-inline", counter(Verb::CallInline, Source::Tasks(1)), 500_000).ratio(8.0),
        Row::new("count", COUNT, 2_000_000),
        Row::new("fan-in", FAN_IN, 2_000_000),
        Row::new("fan-out", FAN_OUT, 2_000_000),
        Row::new("skynet", Workload::Skynet, 100_000),
        Row::new("spawn", Workload::Spawn, 500_000).against(Family::Tokio),
        Row::new("spawn-static", Workload::Spawn, 500_000).against(Family::AsyncExecutor).ratio(1.0),
        Row::new("yield", Workload::Yield, 1_000_000),
        Row::new("blocking-hot", Workload::BlockingHot, 5000).ratio(5.0),
        Row { unit: Unit::Latency, ..Row::new("blocking-cold", Workload::BlockingCold, 100).ratio(1.0) },
        Row::new("heavy", Workload::Heavy, 2400).ratio(1.0),
        idle_actors("idle-actor", 100_000),
    ]
}

fn savina() -> Vec<Row> {
    let programs = [
        ("banking", Savina::Banking, 200_000),
        ("bounded-buffer", Savina::BoundedBuffer, 100_000),
        ("chameneos", Savina::Chameneos, 100_000),
        ("philosophers", Savina::Philosophers, 100_000),
        ("queens", Savina::Queens, 50),
    ];
    programs.map(|(name, program, size)| Row::new(name, Workload::Savina(program), size)).into()
}

fn payloads() -> Vec<Row> {
    let mut rows = Vec::new();
    for (bytes, sends, calls) in
        [(0, 1_000_000, 200_000), (64, 400_000, 200_000), (1024, 30_000, 100_000), (16384, 2000, 10_000)]
    {
        for (name, verb, size) in [("count", Verb::Send, sends), ("ask", Verb::Call, calls)] {
            let traffic = Traffic { verb, from: Source::Tasks(1) };
            rows.push(Row::new(format!("{name}-{bytes}"), Workload::Payload { traffic, bytes }, size));
        }
    }
    rows
}

fn scale() -> Vec<Row> {
    let ring = |actors, size| Row::new(format!("ring-{actors}"), rings(1, actors, Kind::Common), size);
    let fan_out = |actors| Row::new(format!("fan-out-{actors}"), Workload::FanOut { actors }, 1_000_000);
    let callers = |tasks| Row::new(format!("callers-{tasks}"), counter(Verb::Call, Source::Tasks(tasks)), 200_000);
    vec![
        ring(10_000, 200_000),
        ring(100_000, 200_000).long_if(true),
        ring(1_000_000, 1_000_000).long_if(true),
        fan_out(10),
        fan_out(10_000),
        callers(10),
        callers(100),
        callers(10_000),
        // Ten times their headline rows, for the cost per operation to be held against those.
        Row::new("count-tenfold", COUNT, 20_000_000).long_if(true),
        Row::new("skynet-tenfold", Workload::Skynet, 1_000_000).long_if(true),
        idle_actors("idle-actor-tenfold", 1_000_000).long_if(true),
    ]
}

fn workers() -> Vec<Row> {
    let mut rows = Vec::new();
    for workers in [1, 2, 8, 64] {
        for (name, workload, size) in
            [("ping-pong", PING_PONG, 200_000), ("pairs", PAIRS, 500_000), ("fan-out", FAN_OUT, 500_000)]
        {
            rows.push(Row { workers: Some(workers), ..Row::new(format!("{workers}-{name}"), workload, size) });
        }
    }
    rows
}

/// The ways in that the headline rows leave out.
fn ways_in() -> Vec<Row> {
    vec![
        Row::new("handler-count", counter(Verb::Send, Source::Handler), 1_000_000),
        Row::new("thread-count", counter(Verb::Send, Source::Thread), 1_000_000),
        Row::new("block-on-count", counter(Verb::Send, Source::BlockOn), 1_000_000),
        Row::new("block-on-ask", counter(Verb::Call, Source::BlockOn), 10_000),
        Row::new("tokio-task-count", counter(Verb::Send, Source::TokioTask), 1_000_000),
        Row::new("tokio-task-ask", counter(Verb::Call, Source::TokioTask), 10_000),
    ]
}

fn places() -> Vec<Row> {
    let places = [
        ("run-loop", Place::RunLoop),
        ("thread-executor", Place::ThreadExecutor),
        ("serial-queue", Place::SerialQueue),
        ("preferred", Place::Preferred),
        ("custom", Place::Custom),
    ];
    let mut rows = Vec::new();
    for (on, place) in places {
        let row = |name, workload, size| Row { place, ..Row::new(format!("{on}-{name}"), workload, size) };
        // Handlers and plain threads have no preference, so these would only time the pool again.
        if !matches!(place, Place::Preferred) {
            rows.push(row("ping-pong", PING_PONG, 300_000));
            rows.push(row("thread-count", counter(Verb::Send, Source::Thread), 200_000));
        }
        rows.extend([row("ask", ASK, 150_000), row("count", COUNT, 500_000)]);
    }
    rows
}

fn load() -> Vec<Row> {
    let latency = |name, percent| Row { unit: Unit::Latency, ..Row::new(name, Workload::Latency { percent }, 500) };
    let cpu = |name, workload| Row { unit: Unit::Cpu, ..Row::new(name, workload, 150) };
    vec![
        latency("latency-median", 50),
        latency("latency-p99", 99),
        cpu("cpu-idle", Workload::IdleCpu).against(Family::Tokio).ratio(1.0 / 1.5),
        cpu("cpu-trickle", Workload::Trickle).against(Family::Tokio).ratio(1.0 / 1.5),
    ]
}

fn service(name: String, service: Service, items: u64, size: u64) -> Row {
    Row::new(name, Workload::Service { service, items }, size).against(Family::Tokio)
}

fn services() -> Vec<Row> {
    // With the sizes for 10 and for 10,000 items at once. A million run once.
    let services = [
        ("group", Service::Group, 100_000, 100_000),
        ("sleep", Service::Sleep, 200, 100_000),
        ("cancel-sleep", Service::CancelSleep, 200_000, 200_000),
        ("timeout-ask", Service::TimeoutAsk, 100_000, 100_000),
        ("spawn-blocking", Service::SpawnBlocking, 10_000, 10_000),
        ("call-async", Service::CallAsync, 100_000, 100_000),
    ];
    let mut rows = Vec::new();
    for (name, kind, few, many) in services {
        for (items, size) in [(10, few), (10_000, many), (1_000_000, 1_000_000)] {
            rows.push(service(format!("{name}-{items}"), kind, items, size).long_if(items == 1_000_000));
        }
    }
    rows
}

fn mailboxes() -> Vec<Row> {
    let bounded = |name: &str, capacity, senders| service(name.into(), Service::Bounded { capacity }, senders, 500_000);
    let by_ref = |name, workload| Row::new(name, workload, 1_000_000).against(Family::Onstage).ratio(1.0 / 1.2);
    vec![
        bounded("bounded-16", 16, 1),
        bounded("bounded-1024", 1024, 1),
        bounded("bounded-1024-fan-in", 1024, 100),
        by_ref("actor-ref-ping-pong", PING_PONG),
        by_ref("actor-ref-count", COUNT),
    ]
}
