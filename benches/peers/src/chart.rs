//! The README's chart: a bar for each headline row, as long as its ratio to the best peer.

use std::error::Error;
use std::path::Path;

use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::report::Outcome;
use crate::rows::HEADLINE;

const AHEAD: RGBColor = RGBColor(0x2f, 0x6f, 0xd0);
const BEHIND: RGBColor = RGBColor(0xd0, 0x6a, 0x2f);
const INK: RGBColor = RGBColor(0x24, 0x29, 0x2f);

/// Longer bars are cut off here, so that one outlier does not flatten the rest. Their labels give the true ratio.
const LONGEST_BAR: f64 = 10.0;

pub fn draw(path: &Path, outcomes: &[Outcome]) -> Result<(), Box<dyn Error>> {
    let bars: Vec<_> = outcomes
        .iter()
        .filter_map(|outcome| {
            let name = outcome.row.name.strip_prefix(HEADLINE)?.trim_start_matches('/');
            Some((name, outcome.ratio()?, &outcome.peer.as_ref()?.0))
        })
        .collect();
    let longest = bars.iter().map(|bar| bar.1).fold(2.0, f64::max).min(LONGEST_BAR);
    let height = bars.len() as f64;
    let font = |size| ("sans-serif", size).into_font().color(&INK);

    let area = SVGBackend::new(path, (820, 90 + 24 * bars.len() as u32)).into_drawing_area();
    area.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&area)
        .caption("onstage against the best peer on each workload (1× is a tie)", font(20))
        .margin(12)
        .margin_left(140)
        .margin_right(200)
        .x_label_area_size(24)
        .build_cartesian_2d(0.0..longest, 0.0..height)?;
    chart
        .configure_mesh()
        .disable_y_mesh()
        .x_labels(longest as usize + 1)
        .x_max_light_lines(0)
        .x_label_formatter(&|ratio| format!("{ratio}×"))
        .label_style(font(15))
        .draw()?;

    for (index, (name, ratio, peer)) in bars.into_iter().enumerate() {
        let (end, middle) = (ratio.min(longest), height - index as f64 - 0.5);
        let colour = if ratio >= 1.0 { AHEAD } else { BEHIND };
        chart.draw_series([Rectangle::new([(0.0, middle - 0.35), (end, middle + 0.35)], colour.filled())])?;
        let label = |text: String, at: f64, offset: i32, side: HPos| {
            let (x, y) = chart.backend_coord(&(at, middle));
            area.draw_text(&text, &font(16).pos(Pos::new(side, VPos::Center)), (x + offset, y))
        };
        label(name.to_owned(), 0.0, -8, HPos::Right)?;
        label(format!("{ratio:.1}× {peer}"), end.max(1.0), 6, HPos::Left)?;
    }
    chart.draw_series([PathElement::new([(1.0, 0.0), (1.0, height)], INK)])?;
    Ok(area.present()?)
}
