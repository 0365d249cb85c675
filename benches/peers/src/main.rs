//! Times onstage beside tokio, actix, ractor, kameo and async-executor.

#![forbid(unsafe_code)]

mod chart;
mod contender;
mod library;
mod process;
mod race;
mod report;
mod rows;
mod sample;
mod workload;

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;
use std::{env, io, iter};

use clap::Parser;

use contender::{Contender, Family};
use race::{Effort, Entrant, Role};
use report::Outcome;
use rows::Row;

const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/speed.svg");

/// Times onstage beside its peers. Prints a Markdown table on standard output, and progress on standard error.
///
/// A full run that includes every headline row also draws docs/speed.svg.
#[derive(Parser)]
struct Options {
    /// Runs the row of this name, or else the rows whose `group/name` contains it [default: all]
    filters: Vec<String>,
    /// Runs only the contenders whose name starts with this: "onstage", "tokio", "tokio 1t"...
    #[arg(long, value_name = "NAME")]
    only: Vec<String>,
    /// About a second per row, without ractor and kameo
    #[arg(long)]
    quick: bool,
    /// Runs each row once at a tiny size, only to check its result
    #[arg(long, conflicts_with = "quick")]
    check: bool,
    /// Takes the peers from another build of this program, and races its onstage too
    #[arg(long, value_name = "PROGRAM")]
    against: Option<PathBuf>,
    /// For a profiler: runs one row this many times in this process, with onstage or the `--only` contender
    #[arg(long, value_name = "RUNS", conflicts_with_all = ["quick", "check", "against"])]
    profile: Option<usize>,
    /// Lists the rows
    #[arg(long)]
    list: bool,
    #[arg(long, hide = true)]
    serve: Option<String>,
}

impl Options {
    fn rows(&self) -> Result<Vec<Row>, String> {
        let all = rows::all();
        let matches = |filter: &String, row: &Row| {
            if all.iter().any(|row| row.name == *filter) { row.name == *filter } else { row.name.contains(filter) }
        };
        if let Some(filter) = self.filters.iter().find(|filter| !all.iter().any(|row| matches(filter, row))) {
            return Err(format!("no row matches {filter:?}: see --list"));
        }
        let wanted = |row: &&Row| self.filters.is_empty() || self.filters.iter().any(|filter| matches(filter, row));
        Ok(all.iter().filter(wanted).cloned().collect())
    }

    fn wants(&self, contender: Contender) -> bool {
        if self.only.is_empty() {
            return !(self.quick && matches!(contender.family, Family::Ractor | Family::Kameo));
        }
        self.only.iter().any(|name| contender.to_string().starts_with(name))
    }

    fn entrants(&self, row: &Row, this_program: &Path) -> Vec<Entrant> {
        let program_of = |peer: Contender| match &self.against {
            Some(other) if peer.family.is_peer() => other.clone(),
            _ => this_program.into(),
        };
        iter::once(Entrant::new(row.ours(), Role::Ours, this_program.into()))
            .chain(self.against.clone().map(|other| Entrant::new(row.ours(), Role::Earlier, other)))
            .chain(row.peers().map(|peer| Entrant::new(peer, Role::Peer, program_of(peer))))
            .filter(|entrant| self.wants(entrant.contender))
            .collect()
    }

    fn effort(&self) -> Effort {
        match self {
            Self { check: true, .. } => Effort::Check,
            Self { quick: true, .. } => Effort::Quick,
            _ => Effort::Full,
        }
    }
}

fn main() -> ExitCode {
    match run(&Options::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(options: &Options) -> Result<(), Box<dyn Error>> {
    let rows = options.rows()?;
    if options.list {
        rows.iter().for_each(|row| println!("{}", row.name));
    } else if let Some(name) = &options.serve {
        let contender = Contender::all().find(|contender| contender.to_string() == *name).ok_or("no such contender")?;
        process::serve(contender, &rows[0], io::stdin().lines().map_while(|line| line.ok()?.parse().ok()));
    } else if let Some(runs) = options.profile {
        let [row] = &rows[..] else { return Err("--profile takes exactly one row".into()) };
        let mut contenders = iter::once(row.ours()).chain(row.peers());
        let contender =
            contenders.find(|&contender| options.wants(contender)).ok_or("no such contender in this row")?;
        process::serve(contender, row, iter::repeat_n(row.size, runs));
    } else {
        compare(options, rows)?;
    }
    Ok(())
}

fn compare(options: &Options, rows: Vec<Row>) -> Result<(), Box<dyn Error>> {
    let (effort, this_program) = (options.effort(), env::current_exe()?);
    if cfg!(debug_assertions) && effort != Effort::Check {
        return Err("a debug build's times mean nothing: use --release, or --check".into());
    }

    let (mut outcomes, mut failed) = (Vec::new(), Vec::new());
    for row in rows {
        let (entrants, start) = (options.entrants(&row, &this_program), Instant::now());
        if entrants.is_empty() {
            continue;
        }
        match race::race(&row, entrants, effort) {
            Ok(entrants) => {
                let outcome = Outcome::new(row, entrants);
                let field = if effort == Effort::Check { "ok" } else { &outcome.field };
                eprintln!("{} ({:.1?}): {field}", outcome.row.name, start.elapsed());
                outcomes.push(outcome);
            }
            Err(error) => {
                eprintln!("{} FAILED: {error}", row.name);
                failed.push(row.name);
            }
        }
    }

    if effort != Effort::Check {
        print!("{}", report::table(&outcomes));
    }
    let headlines = outcomes.iter().filter(|outcome| outcome.row.is_headline()).count();
    let has_every_headline = headlines == rows::all().iter().filter(|row| row.is_headline()).count();
    if effort == Effort::Full && options.only.is_empty() && has_every_headline {
        chart::draw(Path::new(CHART), &outcomes)?;
    }
    match (&failed[..], &outcomes[..]) {
        ([], []) => Err("no contender of that name runs these rows".into()),
        ([], _) => Ok(()),
        _ => Err(format!("failed: {}", failed.join(", ")).into()),
    }
}
