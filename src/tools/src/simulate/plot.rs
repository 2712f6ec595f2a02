//! The charts as an SVG.

use plotters::coord::Shift;
use plotters::prelude::*;

use super::chart::{Series, short_number};
use super::report::SimulationResult;

const WIDTH: u32 = 900;
const PANEL_HEIGHT: u32 = 240;
const COLORS: [RGBColor; 3] = [RGBColor(0, 114, 178), RGBColor(213, 94, 0), RGBColor(0, 158, 115)];
const FONT: &str = "sans-serif";

pub fn to_svg(report: &SimulationResult) -> anyhow::Result<String> {
    let all = report.series();
    let mut svg = String::new();
    {
        let root = SVGBackend::with_string(&mut svg, (WIDTH, PANEL_HEIGHT * all.len() as u32)).into_drawing_area();
        root.fill(&WHITE)?;
        for ((panel, series), color) in root.split_evenly((all.len(), 1)).iter().zip(&all).zip(COLORS) {
            draw(panel, series, color)?;
        }
        root.present()?;
    }
    Ok(svg)
}

fn draw(panel: &DrawingArea<SVGBackend, Shift>, series: &Series, color: RGBColor) -> anyhow::Result<()> {
    let (unit, seconds) = match series.end() {
        ..300.0 => ("seconds", 1.0),
        ..18_000.0 => ("minutes", 60.0),
        _ => ("hours", 3600.0),
    };
    let mut builder = ChartBuilder::on(panel);
    builder.caption(series.title, (FONT, 18)).margin(10).margin_right(24).x_label_area_size(38).y_label_area_size(64);
    let mut chart = builder.build_cartesian_2d(0.0..series.end().max(1.0) / seconds, 0.0..series.top() * 1.08)?;
    let label = |number: &f64| short_number(*number);
    let mut mesh = chart.configure_mesh();
    mesh.max_light_lines(0).bold_line_style(BLACK.mix(0.07)).label_style((FONT, 15)).y_labels(8);
    mesh.x_desc(unit).x_label_formatter(&label).y_label_formatter(&label).draw()?;

    // A value holds until the next sync, and a failing metric leaves a gap.
    let ends = series.points.iter().skip(1).map(|(time, _)| *time).chain([series.end()]);
    let stairs: Vec<Option<[(f64, f64); 2]>> = (series.points.iter().zip(ends))
        .map(|(&(from, value), to)| value.map(|value| [(from / seconds, value), (to / seconds, value)]))
        .collect();
    for stretch in stairs.split(Option::is_none).filter(|stretch| !stretch.is_empty()) {
        chart.draw_series(LineSeries::new(stretch.iter().flatten().flatten().copied(), color.stroke_width(2)))?;
    }
    Ok(())
}
