//! Everything that the real controller asks about a scenario: its scale and its metrics.
//!
//! The scale is served from here, not from a Deployment, for two reasons. Holding back each read of it sets the
//! moment of each sync, so delays do not add up. And its status and pod selector follow a write at once.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use serde_json::{Value, json};
use tidegauge_lab::{Authority, Canned, ControlPlane, Seen, Stub};

use super::scenario::{MOST_PODS, Pace, Scenario};

const SCALES: &str = "lab.example.com/v1";
const EXTERNAL: &str = "external.metrics.k8s.io/v1beta1";
const CUSTOM: &str = "custom.metrics.k8s.io/v1beta2";

pub struct StandIn(Stub);

/// A scenario under way.
pub struct Play {
    namespace: String,
    scenario: Scenario,
    pace: Pace,
    first_sync: Option<Instant>,
    /// Before the first sync, and after each one so far.
    counts: Vec<u32>,
    was_late: bool,
}

impl StandIn {
    pub async fn start(plane: &ControlPlane) -> Self {
        let authority = Authority::new("stand-in");
        let stub = Stub::start_tls(&authority.server(&["stand-in.default.svc"]), None).await;
        let resource =
            |name, kind| json!({"name": name, "singularName": "", "namespaced": true, "kind": kind, "verbs": ["get"]});
        let mut scale = resource("workloads/scale", "Scale");
        (scale["group"], scale["version"]) = ("autoscaling".into(), "v1".into());
        for (api, resources) in [
            (SCALES, json!([resource("workloads", "Workload"), scale])),
            (EXTERNAL, json!([resource("m0", "ExternalMetricValueList")])),
            (CUSTOM, json!([resource("pods/m0", "MetricValueList")])),
        ] {
            let list =
                json!({"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": api, "resources": resources});
            stub.set(&format!("/apis/{api}"), Canned::json(list));
            let (group, version) = api.split_once('/').unwrap();
            let name = format!("{version}.{group}");
            plane.register_api(&name, "default", "stand-in", stub.address.port(), Some(&authority.certificate)).await;
            plane.wait_for_api(&name).await;
        }
        Self(stub)
    }

    /// Sets the scenario up in a new namespace. Applying the returned HPA starts it.
    pub async fn stage(
        &self,
        plane: &ControlPlane,
        namespace: &str,
        scenario: Scenario,
        pace: Pace,
    ) -> (Arc<Mutex<Play>>, Value) {
        plane.create_namespace(namespace).await;
        for number in (0..MOST_PODS).filter(|_| scenario.needs_pods()) {
            let name = format!("ready-{number}");
            plane.create_pod(namespace, &name, json!({"pod": name})).await;
            plane.set_pod_running(namespace, &name, [127, 0, 0, 1].into(), true).await;
            if scenario.starts_slowly {
                let name = format!("pending-{number}");
                plane.create_pod(namespace, &name, json!({"pod": name})).await;
            }
        }
        let hpa = scenario.hpa(namespace, json!({"apiVersion": SCALES, "kind": "Workload", "name": "app"}));
        let (metrics, counts) = (scenario.totals.len(), vec![scenario.start_replicas]);
        let play = Play { namespace: namespace.into(), scenario, pace, first_sync: None, counts, was_late: false };
        let play = Arc::new(Mutex::new(play));

        let scaled = play.clone();
        let path = format!("/apis/{SCALES}/namespaces/{namespace}/workloads/app/scale");
        self.0.set_with(&path, move |seen| scaled.lock().unwrap().scale(seen));
        for index in 0..metrics {
            for (api, object) in [(EXTERNAL, ""), (CUSTOM, "services/app/"), (CUSTOM, "pods/*/"), (CUSTOM, "pods/%2A/")]
            {
                let play = play.clone();
                let path = format!("/apis/{api}/namespaces/{namespace}/{object}m{index}");
                self.0.set_with(&path, move |_| play.lock().unwrap().metric(index, api, object));
            }
        }
        (play, hpa)
    }
}

impl Play {
    /// The read of the scale that follows the last sync shows that it is over.
    pub fn is_over(&self) -> bool {
        self.was_late || self.counts.len() > self.pace.syncs + 1
    }

    /// The replicas after each sync, unless the machine kept the controller from its schedule.
    pub fn outcome(&self) -> Option<Vec<i64>> {
        (!self.was_late).then(|| self.counts[1..=self.pace.syncs].iter().map(|count| i64::from(*count)).collect())
    }

    fn scale(&mut self, seen: &Seen) -> Canned {
        if self.is_over() {
            return Canned::hang();
        }
        if seen.method == "PUT" {
            let scale: Value = serde_json::from_str(&seen.body).unwrap();
            *self.counts.last_mut().unwrap() = scale["spec"]["replicas"].as_u64().unwrap() as u32;
            return Canned::json(scale);
        }
        let now = Instant::now();
        let due = *self.first_sync.get_or_insert(now + self.pace.least_gap)
            + self.pace.real_period * (self.counts.len() as u32 - 1);
        // The controller only asks again once it has finished the sync before.
        self.was_late = self.counts.len() > 1 && now + self.pace.real_period > due + self.pace.slack;
        let replicas = *self.counts.last().unwrap();
        self.counts.push(replicas);

        let ready = self.ready_pods();
        let ready_names = (0..ready).map(|number| format!("ready-{number}"));
        let names: Vec<_> = ready_names.chain((ready..replicas).map(|number| format!("pending-{number}"))).collect();
        let scale = json!({
            "apiVersion": "autoscaling/v1",
            "kind": "Scale",
            "metadata": {"namespace": self.namespace, "name": "app"},
            "spec": {"replicas": replicas},
            "status": {"replicas": replicas, "selector": format!("pod in ({})", names.join(","))},
        });
        Canned::json(scale).delay(due.saturating_duration_since(now).max(self.pace.least_gap))
    }

    /// During a sync.
    fn ready_pods(&self) -> u32 {
        match self.counts[..] {
            [.., before, current, _] if self.scenario.starts_slowly => before.min(current),
            [.., current, _] => current,
            _ => unreachable!("the controller reads the scale first"),
        }
    }

    fn metric(&self, index: usize, api: &str, object: &str) -> Canned {
        let Some(&Some(total)) = self.scenario.totals[index].get(self.counts.len() - 2) else {
            return Canned::text("no data").status(503);
        };
        let item = |name: String, value: f64| json!({"describedObject": {"name": name}, "timestamp": "2027-11-11T00:00:00Z", "value": format!("{value:.6}")});
        let sharers = if object.starts_with("pods") { self.ready_pods() } else { 1 };
        let items: Vec<_> = (0..sharers).map(|pod| item(format!("ready-{pod}"), total / f64::from(sharers))).collect();
        let kind = if api == EXTERNAL { "ExternalMetricValueList" } else { "MetricValueList" };
        Canned::json(json!({"apiVersion": api, "kind": kind, "metadata": {}, "items": items}))
    }
}
