//! Measuring one row.
//!
//! Every peer first runs short heats. Those with a chance to be the fastest go on to the final, where they and onstage
//! take turns at full size, round after round. So whatever disturbs the machine disturbs all of them.

use std::io;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use criterion::{Criterion, SamplingMode, Throughput};

use crate::contender::{Contender, Threads};
use crate::process::Process;
use crate::rows::{Row, Unit};
use crate::sample::{Sample, median};

/// A heat is this many times smaller than the row.
const HEAT_DIVISOR: u64 = 10;
/// The fastest of the heats all reach the final: this many of them, unless they are [`BEATEN`].
const FINALISTS: usize = 3;
/// A peer is out once its best run is this many times the leading peer's median. A long row keeps only the leader.
const BEATEN: f64 = 1.5;
/// The best single-threaded and multi-threaded peers get more benefit of the doubt in the heats, since size and the
/// distance between the cores can reverse their order.
const HOPELESS: f64 = 3.0;
/// The least that criterion accepts.
const SAMPLES: usize = 10;

#[derive(Clone, Copy, PartialEq)]
pub enum Effort {
    /// One tiny run each, for the workloads' own checks.
    Check,
    Quick,
    Full,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Ours,
    /// Ours, from another build.
    Earlier,
    Peer,
}

pub struct Entrant {
    pub contender: Contender,
    pub role: Role,
    program: PathBuf,
    process: Option<Process>,
    samples: Vec<Sample>,
    /// Whether the samples are from full-size runs.
    pub finalist: bool,
    racing: bool,
}

impl Entrant {
    pub fn new(contender: Contender, role: Role, program: PathBuf) -> Self {
        Self { contender, role, program, process: None, samples: Vec::new(), finalist: true, racing: true }
    }

    pub fn median(&self) -> Sample {
        let of = |field: fn(&Sample) -> f64| median(self.samples.iter().map(field));
        Sample { value: of(|sample| sample.value), cpu: of(|sample| sample.cpu) }
    }

    fn best(&self) -> f64 {
        self.samples.iter().map(|sample| sample.value).fold(f64::INFINITY, f64::min)
    }

    fn run(&mut self, row: &Row, size: u64) -> io::Result<()> {
        let blame = |error| io::Error::other(format!("{}: {error}", self.contender));
        let mut process = match self.process.take() {
            Some(process) => process,
            None => Process::start(&self.program, self.contender, row).map_err(blame)?,
        };
        self.samples.push(process.run(size).map_err(blame)?);
        // A process that has freed memory would use it again without growing.
        self.process = (row.unit != Unit::Bytes).then_some(process);
        Ok(())
    }

    fn admit(&mut self) {
        (self.finalist, self.racing) = (true, true);
        self.samples.clear();
    }

    fn retire(&mut self) {
        self.racing = false;
        self.process = None;
    }
}

/// Returns the entrants with their samples.
pub fn race(row: &Row, entrants: Vec<Entrant>, effort: Effort) -> io::Result<Vec<Entrant>> {
    let mut race = Race { row, entrants, rounds: 0 };
    if effort == Effort::Check {
        race.round((row.size / 100).clamp(10, 1000))?;
    } else {
        race.heats()?;
        race.finals(effort)?;
    }
    race.entrants.iter_mut().for_each(Entrant::retire);
    Ok(race.entrants)
}

struct Race<'a> {
    row: &'a Row,
    entrants: Vec<Entrant>,
    rounds: usize,
}

impl Race<'_> {
    fn peers(&mut self) -> Vec<&mut Entrant> {
        self.entrants.iter_mut().filter(|entrant| entrant.role == Role::Peer && entrant.racing).collect()
    }

    fn heats(&mut self) -> io::Result<()> {
        let row = self.row;
        let mut peers = self.peers();
        if peers.len() < 2 {
            return Ok(());
        }
        // A short first run is mostly the cost of a cold process, so those still in the running get a second.
        for _ in 0..if row.long { 1 } else { 2 } {
            let best = peers.iter().map(|peer| peer.best()).fold(f64::INFINITY, f64::min);
            for peer in peers.iter_mut().filter(|peer| peer.best() <= 2.0 * HOPELESS * best) {
                peer.run(row, row.size / HEAT_DIVISOR)?;
            }
        }

        peers.sort_by(|a, b| a.best().total_cmp(&b.best()));
        let best = peers[0].best();
        let first_with = |threads| peers.iter().position(|peer| peer.contender.threads == threads);
        let champions = [Threads::One, Threads::Many].map(first_with);
        for (rank, peer) in peers.into_iter().enumerate() {
            peer.finalist = if champions.contains(&Some(rank)) {
                peer.best() <= best * if row.long { BEATEN } else { HOPELESS }
            } else {
                peer.best() <= best * BEATEN && rank < FINALISTS && !row.long
            };
            if peer.finalist { peer.admit() } else { peer.retire() }
        }
        Ok(())
    }

    fn finals(&mut self, effort: Effort) -> io::Result<()> {
        let (row, start) = (self.row, Instant::now());
        if row.long {
            return (0..if effort == Effort::Full { 3 } else { 1 }).try_for_each(|_| self.round(row.size));
        }
        let budget = match effort {
            Effort::Full if row.is_headline() => Duration::from_millis(2000),
            Effort::Full => Duration::from_millis(800),
            _ => Duration::from_millis(600),
        };
        if effort == Effort::Full && row.unit == Unit::Wall && self.entrants[0].role == Role::Ours {
            return self.sample_with_criterion(budget);
        }
        let least_rounds = if effort == Effort::Full { 7 } else { 3 };
        while self.rounds < least_rounds || start.elapsed() < budget {
            self.round(row.size)?;
        }
        Ok(())
    }

    /// One of criterion's iterations is a whole round, which is what interleaves the runs. It is given our time,
    /// and so reports how that has changed since the last benchmark.
    fn sample_with_criterion(&mut self, budget: Duration) -> io::Result<()> {
        let row = self.row;
        // Standard output is for the table. Criterion's advice to take longer does not apply to fixed sizes.
        let _reports = gag::Redirect::stdout(io::stderr())?;
        let _advice = gag::Gag::stderr()?;

        let mut criterion = Criterion::default().sample_size(SAMPLES).nresamples(5000).measurement_time(budget);
        let mut group = criterion.benchmark_group(&row.name);
        // The shortest warm-up is one round.
        group.warm_up_time(Duration::from_nanos(1));
        group.sampling_mode(SamplingMode::Flat).throughput(Throughput::Elements(row.size));
        let mut outcome = Ok(());
        group.bench_function(self.entrants[0].contender.to_string(), |bencher| {
            bencher.iter_custom(|rounds| {
                let mut nanoseconds = 0.0;
                for _ in 0..rounds {
                    if outcome.is_ok() {
                        outcome = self.round(row.size);
                    }
                    nanoseconds += self.entrants[0].samples.last().map_or(1.0, |run| run.value) * row.size as f64;
                }
                Duration::from_nanos(nanoseconds as u64)
            });
        });
        group.finish();
        outcome
    }

    fn round(&mut self, size: u64) -> io::Result<()> {
        if self.rounds > 0 {
            self.review_peers();
        }
        let mut order: Vec<_> = self.entrants.iter_mut().filter(|entrant| entrant.racing).collect();
        // Nobody always goes first.
        let first = self.rounds % order.len();
        order.rotate_left(first);
        order.into_iter().try_for_each(|entrant| entrant.run(self.row, size))?;
        self.rounds += 1;
        Ok(())
    }

    fn review_peers(&mut self) {
        let (least_runs, beaten) = if self.row.long { (1, 1.0) } else { (2, BEATEN) };
        let peers = self.peers();
        let leader = peers.iter().map(|peer| peer.median().value).fold(f64::INFINITY, f64::min);
        let is_out = |peer: &Entrant| peer.samples.len() >= least_runs && peer.best() > beaten * leader;
        peers.into_iter().filter(|peer| is_out(peer)).for_each(Entrant::retire);

        // A finalist may owe its place to one lucky heat. Then those that it kept out get their chance after all.
        if self.rounds == 2 && !self.row.long {
            let mut wronged: Vec<_> = self.entrants.iter_mut().filter(|peer| !peer.finalist).collect();
            wronged.retain(|peer| peer.best() < leader);
            wronged.sort_by(|a, b| a.best().total_cmp(&b.best()));
            wronged.into_iter().take(FINALISTS - 1).for_each(Entrant::admit);
        }
    }
}
