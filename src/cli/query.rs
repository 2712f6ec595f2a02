//! `tidegauge query`

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::Context as _;
use async_trait::async_trait;
use tidegauge_catalog::teams::{SecretError, SecretKeyRef, Secrets};
use tidegauge_catalog::{Files, Kinds, Loader};
use tidegauge_source::{Context, Pod, PodDirectory, PodWatch, Sample, Selector, SourceError};

use super::{Format, query_cluster};
use tidegauge_cluster::inspect::Inspector;
use tidegauge_cluster::teams::list_secrets;
use tidegauge_cluster::{self as cluster, watch::ClusterPods};
use tidegauge_engine::{Catalog, Cause, Clock, Code, Engine, Request, State, Value};
use tidegauge_server::api::{Quantity, Status, external_body};
use tidegauge_server::{Config, HeldSecrets};

/// How long a formula with a time window is sampled at most.
const LONGEST_SAMPLING: Duration = Duration::from_secs(10);
const SAMPLING_STEP: Duration = Duration::from_millis(250);

const EXAMPLES: &str = "\
Examples:
  tidegauge query --config config.yaml coupon_queue_depth
  tidegauge query --config config.yaml order_backlog -n shop -l queue=mail --explain
  tidegauge query mail-pods -n shop";

/// Read one metric through the server's own code, or from the cluster
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A config file, or a directory of them. It may hold teams' objects. Without it, the cluster's server is asked
    #[arg(long, value_name = "PATH")]
    config: Option<PathBuf>,
    /// The metric's name, in any case
    metric: String,
    /// The namespace to ask from
    #[arg(short, long, default_value = "default")]
    namespace: String,
    /// A label selector, as in the HPA: queue=mail
    #[arg(short = 'l', long, default_value = "", hide_default_value = true)]
    selector: String,
    /// Show the call made, the samples, what the selector dropped, and each step to the answer
    #[arg(long, requires = "config")]
    explain: bool,
    /// For keepWaitUnder: the pods that work on the queue now
    #[arg(long, value_name = "N", requires = "config")]
    ready_pods: Option<u16>,
    /// `json` prints the API's body
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
    /// For the cluster's server, a `pods` source or a secretKeyRef. Default: as kubectl finds it
    #[arg(long, value_name = "PATH")]
    kubeconfig: Option<PathBuf>,
}

pub fn run(args: Args, kinds: Kinds) -> anyhow::Result<ExitCode> {
    let runtime = super::runtime()?;
    let Some(config) = &args.config else { return runtime.block_on(ask_cluster(&args)) };
    let catalog = runtime.block_on(catalog(&args, config, &kinds))?;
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
    let (outcome, steps) = runtime.block_on(read(catalog, &request, args.ready_pods));
    match args.output {
        _ if !args.explain || steps.is_empty() => {}
        Format::Text => super::print(&steps.join("\n"))?,
        Format::Json => eprintln!("{}", steps.join("\n")),
    }
    for warning in outcome.iter().flat_map(Value::warnings) {
        eprintln!("warning: {}", warning.text);
    }
    match (&outcome, args.output) {
        (Ok(answer), Format::Text) => super::print(&table(&args.metric, &answer.items, answer.provenance.state()))?,
        (Ok(answer), Format::Json) => print_json(external_body(&args.metric, &answer.items, answer.at.wall))?,
        (Err(cause), Format::Json) => print_json(Status::from(cause.clone()).to_json())?,
        (Err(_), Format::Text) => {}
    }
    if outcome.as_ref().is_err_and(|cause| cause.code() == Code::ReadyPodsUnknown) {
        eprintln!("note: query watches no HPA, so add --ready-pods N");
    }
    outcome?;
    Ok(ExitCode::SUCCESS)
}

async fn ask_cluster(args: &Args) -> anyhow::Result<ExitCode> {
    let config = cluster::kubectl_config(args.kubeconfig.as_deref()).await;
    let client = cluster::client(config.context("without --config, the metric is read from the cluster")?)?;
    let answer = query_cluster::ask(&Inspector::new(client), &args.namespace, &args.metric, &args.selector).await?;
    for warning in answer.warnings {
        eprintln!("warning: {warning}");
    }
    match args.output {
        // The warnings have told the state.
        Format::Text => super::print(&table(&args.metric, &answer.samples, State::Fresh))?,
        Format::Json => super::print(&answer.body.to_string())?,
    }
    Ok(ExitCode::SUCCESS)
}

fn print_json(body: Vec<u8>) -> anyhow::Result<()> {
    super::print(&String::from_utf8(body)?)
}

async fn read(catalog: Catalog, request: &Request<'_>, ready_pods: Option<u16>) -> (Result<Value, Cause>, Vec<String>) {
    let engine = Engine::on_demand(catalog, Clock::system());
    if let Some(pods) = ready_pods {
        engine.hpas().assume_ready_pods(pods.into());
    }
    let (mut outcome, mut steps) = engine.explain(request).await;
    if is_filling(&outcome) {
        eprintln!("sampling for up to {LONGEST_SAMPLING:?}, as the metric has a time window");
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

/// Looks for a cluster only if the config reads pods, or the asked team's objects read a Secret.
async fn catalog(args: &Args, path: &Path, kinds: &Kinds) -> anyhow::Result<Catalog> {
    let files = Files::read(path)?;
    let load = |pods, secrets: &dyn Secrets| -> anyhow::Result<Config> {
        Ok(Loader::new(kinds.clone(), Context { pods }).load_with_secrets(&files, secrets)?)
    };
    let offered_pods = Arc::new(OfferedPods::default());
    let offered_secrets = OfferedSecrets { namespace: &args.namespace, is_asked: AtomicBool::default() };
    let trial = load(Some(offered_pods.clone()), &offered_secrets)?;
    let is_teams = trial.team_catalogs.get(&args.namespace).is_some_and(|own| own.has_name(&args.metric));
    let reads_secrets = is_teams && offered_secrets.is_asked.load(Ordering::Relaxed);

    let mut client = None;
    if reads_secrets || offered_pods.is_asked.load(Ordering::Relaxed) {
        match cluster::kubectl_config(args.kubeconfig.as_deref()).await.and_then(cluster::client) {
            Ok(found) => client = Some(found),
            Err(error) if reads_secrets => return Err(error.context("a secretKeyRef is read from the cluster")),
            Err(error) if args.kubeconfig.is_some() => return Err(error),
            Err(error) => eprintln!("warning: pods cannot be read: {error:#}"),
        }
    }
    let pods = client.clone().map(|client| Arc::new(ClusterPods::new(client)) as Arc<dyn PodDirectory>);
    let mut config = match &client {
        Some(client) if reads_secrets => {
            let holdings = list_secrets(client, &args.namespace).await.map_err(anyhow::Error::msg)?;
            load(pods, &HeldSecrets { namespace: &args.namespace, holdings: &holdings })?
        }
        _ => load(pods, &offered_secrets)?,
    };
    match config.team_catalogs.remove(&args.namespace) {
        Some(own) if is_teams => Ok(own),
        _ => Ok(config.catalog),
    }
}

/// Tells whether any object of the namespace asks for a Secret.
struct OfferedSecrets<'a> {
    namespace: &'a str,
    is_asked: AtomicBool,
}

impl Secrets for OfferedSecrets<'_> {
    fn read(&self, reference: &SecretKeyRef<'_>) -> Result<Option<String>, SecretError> {
        self.is_asked.fetch_or(reference.namespace == self.namespace, Ordering::Relaxed);
        Ok(None)
    }
}

/// Tells whether any source asks for pods.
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

fn table(metric: &str, items: &[Sample], state: State) -> String {
    let plain = |value: f64| tidegauge_source::parse_number(&Quantity(value).to_string()).unwrap_or(value);
    let mut lines = Vec::new();
    for item in items {
        let labels = if item.labels.is_empty() { String::new() } else { item.labels.to_string() };
        lines.push(format!("{metric}{labels} {}", plain(item.value)));
    }
    if items.len() > 1 {
        lines.push(format!("sum {}", plain(items.iter().map(|item| item.value).sum())));
    }
    if state != State::Fresh {
        lines.push(format!("state {}", state.as_str()));
    }
    lines.join("\n")
}
