//! Keeps the engine's catalog of one namespace in step with that namespace's objects.

use std::collections::HashMap;
use std::sync::Arc;

use tidegauge_catalog::Section;
use tidegauge_catalog::teams::{
    LoadedTeam, SecretError, SecretKeyRef, Secrets, TeamLoader, TeamObject, Teams, Verdict,
};
use tidegauge_catalog::tree::Node;
use tidegauge_cluster::Fence;
use tidegauge_cluster::teams::StatusWriter;
use tidegauge_cluster::teams::{Holdings, Object, ObjectKind, READABLE_LABEL, Unreadable};
use tidegauge_engine::{Catalog, Engine};
use tokio::sync::{Semaphore, watch};
use tokio::task::{JoinSet, spawn_blocking};
use tokio::time::{Instant, sleep};
use tracing::{debug, error};

use super::reporter::{Reporter, View};

/// After a load, a namespace rests this many times as long. So edits without end take a fifth of a core at most.
const REST_PER_LOAD: u32 = 4;

/// What all teams use.
pub struct Common {
    pub engine: Arc<Engine>,
    pub statuses: Arc<StatusWriter>,
    pub loads: Semaphore,
    /// False from the start of a watch until all that it lists is loaded.
    pub is_settled: watch::Sender<bool>,
}

/// What the central config says.
pub struct Rules {
    pub teams: Teams,
    pub fence: Fence,
}

#[derive(Clone)]
pub struct Input {
    pub holdings: Arc<Holdings>,
    pub rules: Arc<Rules>,
}

pub struct Team {
    namespace: String,
    engine: Arc<Engine>,
    input: watch::Sender<Input>,
    view: watch::Receiver<View>,
    tasks: JoinSet<()>,
}

impl Team {
    pub fn start(namespace: String, input: Input, common: Arc<Common>) -> Self {
        let (input, inputs) = watch::channel(input);
        let (views, view) = watch::channel(View::default());
        let engine = common.engine.clone();
        let mut tasks = JoinSet::new();
        let reporter = Reporter::new(&namespace, engine.clone(), common.statuses.clone()).run(view.clone());
        let mut is_settled = common.is_settled.subscribe();
        tasks.spawn(async move {
            // Else thousands of probes would hold up the namespaces that are not loaded yet, and so the start.
            drop(is_settled.wait_for(|is_settled| *is_settled).await);
            reporter.await;
        });
        tasks.spawn(keep_loaded(namespace.clone(), inputs, views, common));
        Self { namespace, engine, input, view, tasks }
    }

    pub fn update(&self, input: Input) {
        self.input.send_replace(input);
    }

    pub async fn first_load(&self) {
        // An error means that the load has failed, which was logged.
        let _ = self.view.clone().wait_for(|view| !view.objects.is_empty()).await;
    }

    pub async fn end(mut self) {
        // Else a load that is under way could bring the catalog back.
        self.tasks.shutdown().await;
        self.engine.replace_team(&self.namespace, Catalog::new(Vec::new()));
    }
}

async fn keep_loaded(
    namespace: String,
    mut inputs: watch::Receiver<Input>,
    views: watch::Sender<View>,
    common: Arc<Common>,
) {
    let mut loader = TeamLoader::new(&namespace);
    let mut loaded: Option<Input> = None;
    let mut verdicts = Arc::default();
    loop {
        let input = inputs.borrow_and_update().clone();
        let mut load_time = None;
        if loaded.as_ref().is_none_or(|loaded| !loaded.loads_the_same_as(&input)) {
            let _turn = common.loads.acquire().await;
            let started = Instant::now();
            let (name, to_load) = (namespace.clone(), input.clone());
            let outcome = spawn_blocking(move || (load(&mut loader, &name, &to_load), loader)).await;
            let Ok(((catalog, new_verdicts), returned)) = outcome else {
                return error!(namespace, "the namespace's objects are not loaded again until the next restart");
            };
            loader = returned;
            verdicts = Arc::new(new_verdicts);
            let metrics = catalog.metrics().len();
            common.engine.replace_team(&namespace, catalog);
            load_time = Some(started.elapsed());
            debug!(namespace, metrics, "loaded a team's objects");
        }
        views.send_replace(View { objects: input.holdings.objects(), verdicts: Arc::clone(&verdicts) });
        loaded = Some(input);
        if let Some(load_time) = load_time {
            sleep(REST_PER_LOAD * load_time).await;
        }
        if inputs.changed().await.is_err() {
            return;
        }
    }
}

impl Input {
    fn loads_the_same_as(&self, other: &Self) -> bool {
        self.holdings.revision() == other.holdings.revision() && Arc::ptr_eq(&self.rules, &other.rules)
    }
}

/// Returns the verdicts by the objects' uids.
fn load(loader: &mut TeamLoader, namespace: &str, input: &Input) -> (Catalog, HashMap<String, Verdict>) {
    let objects: Vec<TeamObject> = input.holdings.objects().iter().map(|object| team_object(object)).collect();
    let policy = input.rules.fence.policy_for(namespace);
    let secrets = HeldSecrets { namespace, holdings: &input.holdings };
    let LoadedTeam { catalog, verdicts } = loader.load(&objects, &input.rules.teams, &policy, &secrets);
    (catalog, objects.into_iter().map(|object| object.uid).zip(verdicts).collect())
}

fn team_object(object: &Object) -> TeamObject {
    let section = match object.kind {
        ObjectKind::Source => Section::Source,
        ObjectKind::Metric => Section::Metric,
    };
    TeamObject::new(section, &object.name, &object.uid, object.spec().map(|spec| Node::from(&spec)))
}

/// The labelled Secrets of one namespace. Those of any other stay unread.
pub struct HeldSecrets<'a> {
    pub namespace: &'a str,
    pub holdings: &'a Holdings,
}

impl Secrets for HeldSecrets<'_> {
    fn read(&self, reference: &SecretKeyRef<'_>) -> Result<Option<String>, SecretError> {
        let SecretKeyRef { namespace, name, key } = *reference;
        if namespace != self.namespace {
            return Ok(None);
        }
        self.holdings.secret(name, key).map(Some).map_err(|cause| SecretError {
            message: format!("cannot read the key {key} of the Secret {name}: {cause}"),
            fix: match cause {
                Unreadable::NoSecret => format!("kubectl -n {namespace} label secret {name} {READABLE_LABEL}=true"),
                Unreadable::NoKey => "name a key that it has".into(),
                Unreadable::NotText => "store it as UTF-8, and a certificate as PEM".into(),
                Unreadable::TooLarge => "take the label off others, and then change this one".into(),
            },
        })
    }
}
