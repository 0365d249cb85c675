//! The extremes of load: nothing to do, a trickle, heavy handlers, and a flood all around.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use futures_util::future::join_all;

use super::counter::{Counter, start_counter};
use crate::library::{Address, Behaviour, Library};
use crate::sample::{Clock, Sample, percentile};

const MILLISECOND: Duration = Duration::from_millis(1);

const HEAVY_ACTORS: u64 = 8;
const HEAVY_WORK: Duration = Duration::from_micros(30);

const FLOODS: u64 = 16;
/// A flooding task waits for its actor after this many messages, which keeps the backlog from growing for ever.
const FLOOD_BURST: u64 = 1000;
const PROBE_GAP: Duration = Duration::from_micros(100);

struct Busy(u64);

impl Behaviour for Busy {
    type Message = Duration;

    fn handle(&mut self, work: Duration) {
        let start = Instant::now();
        while start.elapsed() < work {}
        self.0 += 1;
    }

    fn answer(&self) -> u64 {
        self.0
    }
}

/// One task calls several actors at once, and waits for all of them.
pub async fn heavy_handlers<L: Library>(size: u64) -> Sample {
    let actors: Vec<_> = (0..HEAVY_ACTORS).map(|group| L::start_in(group, Busy(0))).collect();
    let rounds = size / HEAVY_ACTORS;
    let clock = Clock::start();
    for round in 1..=rounds {
        let calls: Vec<_> = actors.iter().map(|actor| actor.call(HEAVY_WORK)).collect();
        assert_eq!(join_all(calls).await, [round; HEAVY_ACTORS as usize]);
    }
    clock.stop(rounds * HEAVY_ACTORS)
}

/// Resident bytes per actor that has handled one message, with its handle. True only of a process's first run.
pub async fn idle_memory<L: Library>(actors: u64) -> Sample {
    let resident = || memory_stats::memory_stats().expect("the OS reports memory").physical_mem as f64;
    let before = resident();
    let clock = Clock::start();
    let mut idle = Vec::with_capacity(actors as usize);
    for _ in 0..actors {
        let actor = L::start(Counter::<u64>::new());
        assert_eq!(actor.call(1).await, 1);
        idle.push(actor);
    }
    let sample = clock.stop(actors);
    Sample { value: (resident() - before) / actors as f64, ..sample }
}

/// CPU time per millisecond of idleness. The floor is the cost of this thread's one sleep.
pub fn idle_cpu<L: Library>(milliseconds: u64) -> Sample {
    let counter = start_counter::<L>();
    thread::sleep(10 * MILLISECOND);
    let clock = Clock::start();
    thread::sleep(Duration::from_millis(milliseconds));
    let sample = clock.stop(milliseconds);
    assert_eq!(counter.call_blocking(1), 1);
    Sample { value: sample.cpu, ..sample }
}

/// CPU time per message, when a plain thread sends one every millisecond.
pub fn trickle<L: Library>(messages: u64) -> Sample {
    let counter = start_counter::<L>();
    let clock = Clock::start();
    for _ in 0..messages {
        counter.send(1);
        thread::sleep(MILLISECOND);
    }
    let sample = clock.stop(messages);
    assert_eq!(counter.call_blocking(0), messages);
    Sample { value: sample.cpu, ..sample }
}

struct Probe(mpsc::Sender<Duration>);

impl Behaviour for Probe {
    type Message = Instant;

    fn handle(&mut self, sent: Instant) {
        self.0.send(sent.elapsed()).unwrap();
    }
}

/// The time from a plain thread's send to a light actor's handler, while tasks flood other actors.
///
/// Probes go out on their own schedule, so that a stall delays all of those that it covers.
pub fn latency_under_flood<L: Library>(percent: usize, probes: u64) -> Sample {
    let stop = Arc::new(AtomicBool::new(false));
    let (record, latencies) = mpsc::channel();
    let stopping = stop.clone();
    let (probe, floods) = L::run(async move {
        let floods: Vec<_> = (0..FLOODS).map(|group| L::spawn(flood::<L>(group, stopping.clone()))).collect();
        (L::start(Probe(record)), floods)
    });

    let clock = Clock::start();
    for _ in 0..probes {
        thread::sleep(PROBE_GAP);
        probe.send(Instant::now());
    }
    // The flood goes on until the last probe is through.
    let value = percentile(percent, (0..probes).map(|_| latencies.recv().unwrap().as_nanos() as f64));
    let sample = Sample { value, ..clock.stop(probes) };

    stop.store(true, Relaxed);
    L::run(join_all(floods));
    sample
}

async fn flood<L: Library>(group: u64, stop: Arc<AtomicBool>) {
    let counter = L::start_in(group, Counter::<u64>::new());
    let mut sent = 0;
    while !stop.load(Relaxed) {
        (0..FLOOD_BURST).for_each(|_| counter.send(1));
        sent += FLOOD_BURST;
        assert_eq!(counter.call(0).await, sent);
    }
}
