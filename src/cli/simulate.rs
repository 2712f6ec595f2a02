use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;
use tidegauge_catalog::Kinds;

use anyhow::{Context, bail};
use clap::ValueEnum;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use tidegauge_source::text::list_some;
use tidegauge_source::{Period, is_namespace};

use super::{Format, load_config, print, runtime};
use tidegauge_tools::manifest::{self, ManifestHpa};
use tidegauge_tools::simulate::{self, DecimalMark, Dialect, Plan, Range, Settings, Signal, Trace};

const MAX_TRACE_BYTES: u64 = 64 << 20;

const EXAMPLES: &str = "\
Examples:
  tidegauge simulate --config config.yaml --hpa hpa.yaml --trace sale.csv --plot sale.svg
  tidegauge simulate --config config.yaml --hpa hpa.yaml --prometheus-url http://localhost:9090 \\
      --from 2026-11-10T23:30+08:00 --to 2026-11-11T02:00+08:00
  tidegauge simulate --config config.yaml --hpa hpa.yaml --trace arrivals.csv \\
      --pod-rate 100 --pod-startup 30s --feed queue_depth=backlog --feed orders_total=arrived";

/// Replay a trace through the config and a model of the HPA
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The config: a file, or a directory of them
    #[arg(long, value_name = "PATH")]
    config: PathBuf,
    /// Manifests with one HorizontalPodAutoscaler among them
    #[arg(long, value_name = "FILE")]
    hpa: PathBuf,
    /// CSV: `time`, then a column for each metric that has a source
    #[arg(long, value_name = "CSV", required_unless_present = "prometheus_url", conflicts_with = "prometheus_url")]
    trace: Option<PathBuf>,
    /// Replicas at the start. 0 is a workload that was stopped by hand [default: the HPA's minReplicas]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(i32).range(0..))]
    replicas: Option<i32>,
    /// The HPA's namespace [default: the manifest's, or `default`]
    #[arg(short, long, value_parser = namespace)]
    namespace: Option<String>,
    /// Time between the controller's syncs
    #[arg(long, value_name = "DURATION", value_parser = pace, default_value = "15s")]
    sync_period: Duration,
    /// Time that a new pod stays Pending
    #[arg(long, value_name = "DURATION", default_value = "0s")]
    pod_startup: Period,
    /// Move the trace's first row to this time, to meet the config's floors
    #[arg(long, value_name = "TIME", value_parser = moment)]
    start: Option<String>,
    /// The zone of times that name none, such as Asia/Shanghai [default: UTC]
    #[arg(long, value_name = "ZONE", value_parser = TimeZone::get)]
    time_zone: Option<TimeZone>,
    /// The trace's decimal mark, where its numbers leave that open
    #[arg(long, value_name = "MARK")]
    decimal_mark: Option<DecimalMark>,
    /// Print a chart and a summary, or JSON
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    /// Also draw the charts into this file
    #[arg(long, value_name = "FILE.svg")]
    plot: Option<PathBuf>,
    #[command(flatten)]
    closed_loop: ClosedLoop,
    #[command(flatten)]
    prometheus: FromPrometheus,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Closed loop")]
struct ClosedLoop {
    /// Jobs a second that a pod does; the trace's column `arrivals` gives the jobs that come each second
    #[arg(long, value_name = "JOBS", value_parser = rate)]
    pod_rate: Option<f64>,
    /// Let the model service give a metric. SIGNAL is `backlog`, `running`, `wait` (seconds), `ready` (pods), or the
    /// counter `arrived` or `completed`
    #[arg(long, value_name = "METRIC=SIGNAL", value_parser = feed, requires = "pod_rate")]
    feed: Vec<(String, Signal)>,
    /// Jobs that a pod works on at once, for the signal `running`
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..), default_value = "1")]
    slots_per_pod: u32,
    /// A longer wait counts as slow [default: the metric's keepWaitUnder, else 500ms]
    #[arg(long, value_name = "DURATION", requires = "pod_rate")]
    slow_after: Option<Period>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "A trace from Prometheus")]
struct FromPrometheus {
    /// Take the trace from range queries
    #[arg(long, value_name = "URL", requires_all = ["from", "to"])]
    prometheus_url: Option<String>,
    /// The start of the range
    #[arg(long, value_name = "TIME", value_parser = moment, conflicts_with = "trace")]
    from: Option<String>,
    /// The end of the range
    #[arg(long, value_name = "TIME", value_parser = moment, conflicts_with = "trace")]
    to: Option<String>,
    /// Time between points [default: the sync period]
    #[arg(long, value_name = "DURATION", value_parser = pace, conflicts_with = "trace")]
    step: Option<Duration>,
    /// The query for a column [default: the metric's own, if its source is a Prometheus]
    #[arg(long, value_name = "COLUMN=PROMQL", value_parser = assignment, conflicts_with = "trace")]
    query: Vec<(String, String)>,
}

pub fn run(args: Args, kinds: Kinds) -> anyhow::Result<ExitCode> {
    let config = load_config(&kinds, &args.config, Default::default())?;
    let hpa = only_hpa(&args.hpa)?;
    let mismatches = hpa.mismatches_in(&args.hpa);
    let autoscaler = hpa.autoscaler;
    let settings = Settings {
        namespace: args.namespace.clone().or(autoscaler.namespace.clone()).unwrap_or_else(|| "default".into()),
        replicas: args.replicas.unwrap_or(autoscaler.min_replicas),
        is_stopped_by_hand: args.replicas == Some(0),
        sync_period: args.sync_period,
        pod_startup: args.pod_startup.0,
        pod_rate: args.closed_loop.pod_rate,
        slots_per_pod: args.closed_loop.slots_per_pod,
        slow_after: args.closed_loop.slow_after.map(|period| period.0),
        feeds: args.closed_loop.feed.iter().cloned().collect(),
        start: args.in_zone(args.start.as_deref()),
    };
    let catalog = simulate::catalog_for(&config, &autoscaler, &settings.namespace)?;
    let plan = Plan::new(catalog, &autoscaler, &args.hpa.display().to_string(), &settings)?;
    let trace = match &args.trace {
        Some(path) => args.read_trace(path, &plan)?,
        None => args.fetch_trace(&plan)?,
    };

    let (report, notes) = simulate::run(catalog, &autoscaler, plan, trace, &settings)?;
    for note in mismatches.iter().chain(&notes) {
        eprintln!("note: {note}");
    }
    match args.output {
        Format::Text => print(&report.to_text())?,
        Format::Json => print(&serde_json::to_string_pretty(&report)?)?,
    }
    if let Some(path) = &args.plot {
        std::fs::write(path, simulate::to_svg(&report)?).with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(ExitCode::SUCCESS)
}

impl Args {
    fn in_zone(&self, moment: Option<&str>) -> Option<Timestamp> {
        simulate::parse_moment(moment?, self.time_zone.as_ref().unwrap_or(&TimeZone::UTC))
    }

    fn read_trace(&self, path: &Path, plan: &Plan) -> anyhow::Result<Trace> {
        let dialect = Dialect { decimal_mark: self.decimal_mark, time_zone: self.time_zone.clone() };
        Trace::from_csv(
            &path.display().to_string(),
            &manifest::read_file(path, MAX_TRACE_BYTES)?,
            &plan.columns,
            &dialect,
        )
    }

    fn fetch_trace(&self, plan: &Plan) -> anyhow::Result<Trace> {
        let FromPrometheus { prometheus_url, from, to, step, query } = &self.prometheus;
        let (Some(url), Some(from), Some(to)) =
            (prometheus_url, self.in_zone(from.as_deref()), self.in_zone(to.as_deref()))
        else {
            bail!("--from or --to is outside the calendar");
        };
        let mut queries = plan.queries();
        for (column, promql) in query {
            if !plan.columns.contains(column) {
                bail!(
                    "--query: this HPA uses no column {column}, only: {}",
                    list_some(plan.columns.iter().map(String::as_str))
                );
            }
            queries.insert(column.clone(), promql.clone());
        }
        let range = Range { from, to, step: step.unwrap_or(self.sync_period) };
        runtime()?.block_on(Trace::from_prometheus(url, &range, &queries))
    }
}

fn only_hpa(path: &Path) -> anyhow::Result<ManifestHpa> {
    match <[ManifestHpa; 1]>::try_from(manifest::read_manifests(path)?) {
        Ok([hpa]) => Ok(hpa),
        Err(several) => {
            let names = list_some(several.iter().map(|hpa| hpa.autoscaler.name.as_str()));
            bail!("{} holds {} HPAs ({names}); give a file with one", path.display(), several.len())
        }
    }
}

fn namespace(text: &str) -> Result<String, &'static str> {
    is_namespace(text).then(|| text.into()).ok_or("not the name of a namespace")
}

fn pace(text: &str) -> Result<Duration, String> {
    let Period(duration) = text.parse()?;
    let is_sensible = (1..=3600).contains(&duration.as_secs());
    is_sensible.then_some(duration).ok_or_else(|| "it must be from 1s to 1h".into())
}

fn rate(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|rate| (1e-9..=1e15).contains(rate)).ok_or("it must be a number above 0")
}

/// Only checks the form: the value depends on `--time-zone`.
fn moment(text: &str) -> Result<String, &'static str> {
    let parsed = simulate::parse_moment(text, &TimeZone::UTC);
    parsed.map(|_| text.into()).ok_or("write a time such as 2027-11-11T00:00+08:00, or seconds since the epoch")
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write a name, then `=`, then its value")?;
    Ok((name.trim().to_lowercase(), value.into()))
}

fn feed(text: &str) -> Result<(String, Signal), &'static str> {
    let (metric, signal) = assignment(text)?;
    Ok((
        metric,
        Signal::from_str(&signal, true)
            .map_err(|_| "the signal must be backlog, running, wait, ready, arrived or completed")?,
    ))
}
