//! A row's outcome, and the Markdown table of them all.

use std::fmt::Write;

use crate::race::{Entrant, Role};
use crate::rows::{Row, Target, Unit};
use crate::sample::Sample;

pub struct Outcome {
    pub row: Row,
    ours: Option<Sample>,
    /// The best peer.
    pub peer: Option<(String, Sample)>,
    /// Every entrant's median, as a line of text.
    pub field: String,
}

impl Outcome {
    pub fn new(row: Row, mut entrants: Vec<Entrant>) -> Self {
        entrants.sort_by(|a, b| a.median().value.total_cmp(&b.median().value));
        let best = |role| entrants.iter().find(|entrant| entrant.role == role && entrant.finalist);
        let describe = |entrant: &Entrant| {
            let earlier = if entrant.role == Role::Earlier { " (earlier)" } else { "" };
            let heats_only = if entrant.finalist { "" } else { "~" };
            format!("{}{earlier} {heats_only}{}", entrant.contender, figure(entrant.median().value))
        };
        Self {
            row,
            ours: best(Role::Ours).map(Entrant::median),
            peer: best(Role::Peer).map(|peer| (peer.contender.to_string(), peer.median())),
            field: entrants.iter().map(describe).collect::<Vec<_>>().join(", "),
        }
    }

    /// How many times better than the best peer we are.
    pub fn ratio(&self) -> Option<f64> {
        Some(self.peer.as_ref()?.1.value / self.ours?.value)
    }

    fn verdict(&self) -> Option<&'static str> {
        let met = match self.row.target {
            Target::Ratio(least) => self.ratio()? >= least,
            Target::AtMost(most) => self.ours?.value <= most,
        };
        Some(match (met, self.ratio()) {
            (true, _) => "met",
            (false, Some(..1.0)) => "**behind**",
            (false, _) => "short",
        })
    }

    fn cells(&self) -> [Option<String>; 9] {
        let unit = match self.row.unit {
            Unit::Wall | Unit::Latency => "ns",
            Unit::Cpu => "CPU ns",
            Unit::Bytes => "bytes",
        };
        let target = match self.row.target {
            Target::Ratio(least) => format!("{}×", (least * 100.0).round() / 100.0),
            Target::AtMost(most) => format!("≤ {most}"),
        };
        let (name, peer) = self.peer.clone().unzip();
        let value = |sample: Sample| format!("{} {unit}", figure(sample.value));
        let cpu = |sample: Sample| figure(sample.cpu);
        [
            Some(self.row.name.clone()),
            self.ours.map(value),
            name,
            peer.map(value),
            self.ratio().map(|ratio| format!("{ratio:.2}×")),
            Some(target),
            self.verdict().map(String::from),
            self.ours.map(cpu),
            peer.map(cpu),
        ]
    }
}

fn figure(value: f64) -> String {
    format!("{value:.*}", usize::from(value < 100.0))
}

/// Padded, to be read in a terminal too.
pub fn table(outcomes: &[Outcome]) -> String {
    const HEADINGS: [&str; 9] =
        ["Row", "onstage", "Best peer", "Peer's", "Ratio", "Target", "Result", "Our CPU ns", "Peer's CPU ns"];
    const IS_TEXT: [bool; 9] = [true, false, true, false, false, false, true, false, false];

    let mut lines = vec![HEADINGS.map(String::from)];
    lines.extend(outcomes.iter().map(|outcome| outcome.cells().map(Option::unwrap_or_default)));
    let widths: [usize; 9] =
        std::array::from_fn(|i| lines.iter().map(|line| line[i].chars().count()).fold(0, usize::max));
    lines.insert(1, std::array::from_fn(|i| "-".repeat(widths[i] - 1) + if IS_TEXT[i] { "-" } else { ":" }));

    let mut table = String::new();
    for line in lines {
        for ((cell, width), is_text) in line.iter().zip(widths).zip(IS_TEXT) {
            if is_text { write!(table, "| {cell:<width$} ") } else { write!(table, "| {cell:>width$} ") }.unwrap();
        }
        table.push_str("|\n");
    }
    table
}
