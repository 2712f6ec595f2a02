//! `tidegauge query`

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use tidegauge_catalog::Kinds;

use async_trait::async_trait;
use tidegauge_source::{Context, Pod, PodDirectory, PodWatch, Selector, SourceError};

use super::Format;
use tidegauge_cluster::{self as cluster, watch::ClusterPods};
use tidegauge_engine::{Catalog, Cause, Clock, Code, Engine, Request, State, Value};
use tidegauge_server::api::{Quantity, Status, external_body};

/// How long a formula with a time window is sampled at most.
const LONGEST_SAMPLING: Duration = Duration::from_secs(10);
const SAMPLING_STEP: Duration = Duration::from_millis(250);

const EXAMPLES: &str = "\
Examples:
  tidegauge query --config config.yaml coupon_queue_depth
  tidegauge query --config config.yaml order_backlog -n shop -l queue=mail --explain";

/// Read one metric through the server's own code
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A config file, or a directory of them
    #[arg(long, value_name = "PATH")]
    config: PathBuf,
    /// The metric's name, in any case
    metric: String,
    /// The namespace to ask from
    #[arg(short, long, default_value = "default")]
    namespace: String,
    /// A label selector, as in the HPA: queue=mail
    #[arg(short = 'l', long, default_value = "", hide_default_value = true)]
    selector: String,
    /// Show the call made, the samples, what the selector dropped, and each step to the answer
    #[arg(long)]
    explain: bool,
    /// `json` prints the API's body
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
    /// For a `pods` source. Default: as kubectl finds it
    #[arg(long, value_name = "PATH")]
    kubeconfig: Option<PathBuf>,
}

pub fn run(args: Args, kinds: Kinds) -> anyhow::Result<ExitCode> {
    let runtime = super::runtime()?;
    let catalog = runtime.block_on(catalog(&args, &kinds))?;
    let selector: Selector = match args.selector.parse() {
        Ok(selector) => selector,
        Err(error) => {
            let message = format!("bad selector: {error}");
            if args.output == Format::Json {
                print_json(Status::because(Code::BadRequest, &message).to_json())?;
            }
            anyhow::bail!(message);
        }
    };
    let request =
        Request { metric: &args.metric, namespace: Some(&args.namespace), selector: &selector, objects: None };
    let (outcome, steps) = runtime.block_on(read(catalog, &request));
    match args.output {
        _ if !args.explain || steps.is_empty() => {}
        Format::Text => super::print(&steps.join("\n"))?,
        Format::Json => eprintln!("{}", steps.join("\n")),
    }
    for warning in outcome.iter().flat_map(Value::warnings) {
        eprintln!("warning: {}", warning.text);
    }
    match (&outcome, args.output) {
        (Ok(answer), Format::Text) => super::print(&table(&args.metric, answer))?,
        (Ok(answer), Format::Json) => print_json(external_body(&args.metric, &answer.items, answer.at.wall))?,
        (Err(cause), Format::Json) => print_json(Status::from(cause.clone()).to_json())?,
        (Err(_), Format::Text) => {}
    }
    outcome?;
    Ok(ExitCode::SUCCESS)
}

fn print_json(body: Vec<u8>) -> anyhow::Result<()> {
    super::print(&String::from_utf8(body)?)
}

async fn read(catalog: Catalog, request: &Request<'_>) -> (Result<Value, Cause>, Vec<String>) {
    let engine = Engine::on_demand(catalog, Clock::system());
    let (mut outcome, mut steps) = engine.explain(request).await;
    if is_filling(&outcome) {
        eprintln!("sampling for up to {LONGEST_SAMPLING:?}, as the formula has a time window");
    }
    let started = Instant::now();
    while is_filling(&outcome) && started.elapsed() < LONGEST_SAMPLING {
        tokio::time::sleep(SAMPLING_STEP).await;
        (outcome, steps) = engine.explain(request).await;
    }
    (outcome, steps)
}

fn is_filling(outcome: &Result<Value, Cause>) -> bool {
    match outcome {
        Ok(value) => value.provenance.filling().is_some(),
        Err(cause) => cause.code() == Code::WindowFilling,
    }
}

/// Looks for a cluster only if the config reads pods.
async fn catalog(args: &Args, kinds: &Kinds) -> anyhow::Result<Catalog> {
    let offline = super::load_config(kinds, &args.config, Context::default())?.catalog;
    if !reads_pods(args, kinds)? {
        return Ok(offline);
    }
    match cluster::kubectl_config(args.kubeconfig.as_deref()).await.and_then(cluster::client) {
        Ok(client) => {
            let context = Context { pods: Some(Arc::new(ClusterPods::new(client))) };
            Ok(super::load_config(kinds, &args.config, context)?.catalog)
        }
        Err(error) if args.kubeconfig.is_some() => Err(error),
        Err(error) => {
            eprintln!("warning: pods cannot be read: {error:#}");
            Ok(offline)
        }
    }
}

/// Whether any source asks for pods when it is offered some.
fn reads_pods(args: &Args, kinds: &Kinds) -> anyhow::Result<bool> {
    let offered = Arc::new(OfferedPods::default());
    super::load_config(kinds, &args.config, Context { pods: Some(offered.clone()) })?;
    Ok(offered.is_asked.load(Ordering::Relaxed))
}

#[derive(Default)]
struct OfferedPods {
    is_asked: AtomicBool,
}

impl PodDirectory for OfferedPods {
    fn watch(&self, _: &str, _: &Selector) -> Arc<dyn PodWatch> {
        self.is_asked.store(true, Ordering::Relaxed);
        Arc::new(Self::default())
    }
}

#[async_trait]
impl PodWatch for OfferedPods {
    async fn pods(&self) -> Result<Vec<Arc<Pod>>, SourceError> {
        Ok(Vec::new())
    }
}

fn table(metric: &str, answer: &Value) -> String {
    let plain = |value: f64| tidegauge_source::parse_number(&Quantity(value).to_string()).unwrap_or(value);
    let mut lines = Vec::new();
    for item in answer.items.iter() {
        let labels = if item.labels.is_empty() { String::new() } else { item.labels.to_string() };
        lines.push(format!("{metric}{labels} {}", plain(item.value)));
    }
    if answer.items.len() > 1 {
        lines.push(format!("sum {}", plain(answer.items.iter().map(|item| item.value).sum())));
    }
    let state = answer.provenance.state();
    if state != State::Fresh {
        lines.push(format!("state {}", state.as_str()));
    }
    lines.join("\n")
}
