//! Replicas and wait over the sale, for the first Deployment of three set-ups.

use std::path::Path;

use plotters::prelude::*;

use crate::sale::{MAX_PODS, POD_RATE, Sale, Second};
use crate::setup::BASELINE;

const SHOWN: [(&str, RGBColor); 3] =
    [(BASELINE, RGBColor(213, 94, 0)), ("wait", RGBColor(0, 114, 178)), ("floor", RGBColor(0, 158, 115))];
const GREY: RGBColor = RGBColor(175, 175, 175);
/// Keeps the file small.
const SECONDS_PER_POINT: usize = 3;

type Measure = fn(&Second) -> f64;

pub fn draw(sales: &[Sale], path: &Path) -> anyhow::Result<()> {
    let shown =
        SHOWN.iter().filter_map(|(name, color)| Some((sales.iter().find(|sale| sale.setup.name == *name)?, color)));
    let shown: Vec<_> = shown.collect();
    let history = &sales[0].history;
    let longest_wait = shown.iter().flat_map(|(sale, _)| &sale.history).map(|second| second.wait).fold(1.0, f64::max);
    let panels: [(&str, f64, Measure); 2] = [
        ("replicas", f64::from(MAX_PODS) * 1.05, |second| second.replicas.into()),
        ("wait (s)", longest_wait * 1.05, |second| second.wait),
    ];

    let root = SVGBackend::new(path, (900, 560)).into_drawing_area();
    root.fill(&WHITE)?;
    for (index, (area, (unit, top, measure))) in root.split_evenly((2, 1)).iter().zip(panels).enumerate() {
        let mut builder = ChartBuilder::on(area);
        builder.margin(12).x_label_area_size(38).y_label_area_size(50);
        let mut chart = builder.build_cartesian_2d(0.0..history.len() as f64 / 60.0, 0.0..top)?;
        let whole = |number: &f64| format!("{number:.0}");
        let mut mesh = chart.configure_mesh();
        mesh.max_light_lines(0).bold_line_style(BLACK.mix(0.07)).label_style(("sans-serif", 15));
        mesh.x_desc("minute").y_desc(unit).x_label_formatter(&whole).y_label_formatter(&whole).draw()?;

        let needed: Measure = if index == 0 { |second| second.arrivals / POD_RATE } else { |_| 0.0 };
        let load = ("Pods that the arrivals keep busy", history, needed, GREY.stroke_width(1));
        let setups =
            shown.iter().map(|(sale, color)| (sale.setup.title, &sale.history, measure, color.stroke_width(2)));
        for (title, history, measure, style) in [load].into_iter().chain(setups) {
            let points = history.iter().enumerate().map(|(time, second)| (time as f64 / 60.0, measure(second)));
            let line = chart.draw_series(LineSeries::new(points.step_by(SECONDS_PER_POINT), style))?;
            line.label(title).legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], style));
        }
        if index == 1 {
            let mut legend = chart.configure_series_labels();
            legend.position(SeriesLabelPosition::UpperRight).label_font(("sans-serif", 16)).draw()?;
        }
    }
    Ok(root.present()?)
}
