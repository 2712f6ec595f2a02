//! A trace from range queries.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, bail};
use jiff::Timestamp;
use serde::Deserialize;
use tidegauge_kit::prometheus_api;

use super::{Cell, Column, MAX_CELLS, Trace};

/// Prometheus refuses more than 11,000.
const POINTS_PER_CALL: u32 = 10_000;
const MAX_POINTS: u32 = 200_000;
const TIMEOUT: Duration = Duration::from_secs(120);

pub struct Range {
    pub from: Timestamp,
    pub to: Timestamp,
    pub step: Duration,
}

#[derive(Deserialize)]
struct Matrix {
    result: Vec<Series>,
}

#[derive(Deserialize)]
struct Series {
    metric: BTreeMap<String, String>,
    values: Vec<(f64, String)>,
}

impl Trace {
    /// `queries` maps the name of each column to its PromQL. Every series of a result becomes a labelled column.
    pub async fn from_prometheus(url: &str, range: &Range, queries: &BTreeMap<String, String>) -> anyhow::Result<Self> {
        let Ok(length) = Duration::try_from(range.to.duration_since(range.from)) else {
            bail!("--to is before --from")
        };
        let points = length.div_duration_f64(range.step).floor() + 1.0;
        if points > f64::from(MAX_POINTS) {
            bail!("the range has more than {MAX_POINTS} points; shorten it or raise --step");
        }
        let mut trace = Self {
            start: Some(range.from),
            times: (0..points as u32).map(|point| range.step * point).collect(),
            columns: Vec::new(),
            unused: Vec::new(),
            notes: Vec::new(),
        };
        for (name, query) in queries {
            let room = (MAX_CELLS / trace.times.len()).saturating_sub(trace.columns.len());
            let series = fetch(url, query, range, points as u32, room).await;
            let series = series.with_context(|| format!("cannot read {name} from Prometheus"))?;
            if series.is_empty() {
                trace.notes.push(format!("Prometheus has no data for {name} between --from and --to"));
                let cells = vec![Cell::NoData; trace.times.len()];
                trace.columns.push(Column { name: name.clone(), labels: Default::default(), cells });
            }
            let columns = series.into_iter().map(|(labels, cells)| (labels.into_iter().collect(), cells));
            trace.columns.extend(columns.map(|(labels, cells)| Column { name: name.clone(), labels, cells }));
        }
        if trace.columns.iter().all(|column| column.cells.iter().all(|cell| *cell == Cell::NoData))
            && !queries.is_empty()
        {
            bail!(
                "Prometheus has no data between {} and {}; check the queries and its retention",
                range.from,
                range.to
            );
        }
        Ok(trace)
    }
}

async fn fetch(
    url: &str,
    query: &str,
    range: &Range,
    points: u32,
    most_series: usize,
) -> anyhow::Result<BTreeMap<BTreeMap<String, String>, Vec<Cell>>> {
    let (from, step) = (range.from.as_duration().as_secs_f64(), range.step.as_secs_f64());
    let mut columns = BTreeMap::new();
    for first in (0..points).step_by(POINTS_PER_CALL as usize) {
        let last = (first + POINTS_PER_CALL).min(points) - 1;
        let [start, end] = [first, last].map(|point| format!("{:.3}", from + f64::from(point) * step));
        let parameters = [("query", query), ("start", &start), ("end", &end), ("step", &step.to_string())];
        let data = prometheus_api(url, "query_range", &parameters, TIMEOUT).await?;
        for series in Matrix::deserialize(data).context("the reply is not a range of numbers")?.result {
            let cells = columns.entry(series.metric).or_insert_with(|| vec![Cell::NoData; points as usize]);
            for (time, value) in series.values {
                let value: f64 = value.parse().context("the reply holds a value that is not a number")?;
                // A query frontend may move the points to multiples of the step.
                if let Some(cell) = cells.get_mut(((time - from) / step).round() as usize) {
                    *cell = Cell::Value(value);
                }
            }
            if columns.len() > most_series {
                bail!("the trace would hold more than {MAX_CELLS} values; sum the series in the query");
            }
        }
    }
    Ok(columns)
}
