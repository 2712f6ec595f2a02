//! Two replicas behind one Service on a real control plane, and what they tell of its HPAs.

use serde_json::{Value, json};
use tidegauge_lab::{Canned, Client, ControlPlane, Reply, Stub, Tidegauge, eventually, external_path, service};

use super::BINARY;

const API: &str = "v1beta1.external.metrics.k8s.io";

pub struct Cluster {
    /// The first gets all requests while it lives.
    pub replicas: [Tidegauge; 2],
    pub backend: Stub,
    pub plane: ControlPlane,
}

impl Cluster {
    /// The metric `depth` has one number for each queue. `more` is appended to the metrics, with BACKEND as its URL.
    pub async fn start(plane: ControlPlane, more: &str) -> Self {
        let backend = Stub::start().await;
        let config = format!(
            "sources: {{jobs: {{http: {{url: BACKEND, timeout: 1m}}}}}}\nmetrics:\n  \
             depth: {{source: jobs, http: {{path: /<<queue>>, value: $.n}}, maxAge: 15s}}\n{more}"
        );
        let config = config.replace("BACKEND", &format!("'{}'", backend.url()));
        let start = async || Tidegauge::builder(BINARY, &config).connected(&plane).await;
        let replicas = [start().await, start().await];
        let port = service(replicas.each_ref().map(|replica| replica.port)).await;
        let authorities = replicas.each_ref().map(|replica| replica.ca.certificate.as_str()).concat();
        plane.register_api(API, "tidegauge", "tidegauge", port, Some(&authorities)).await;
        plane.wait_for_api(API).await;
        plane.create_namespace("shop").await;
        Self { replicas, backend, plane }
    }

    pub async fn grant_events(&self) {
        let template =
            ["template", "tidegauge", "deploy/chart", "-n", "tidegauge", "--show-only=templates/events.yaml"];
        self.plane.apply_yaml(&self.plane.helm(&template).await.success()).await;
    }

    pub fn set_depth(&self, queue: &str, depth: u32) {
        self.backend.set(&format!("/{queue}"), Canned::json(json!({"n": depth})));
    }

    pub fn break_queue(&self, queue: &str) {
        self.backend.set(&format!("/{queue}"), Canned::text("").status(500));
    }

    /// A Deployment and an HPA, both named after the queue that they work on.
    pub async fn add_worker(&self, queue: &str, replicas: u32) {
        self.plane.create_deployment("shop", queue, replicas).await;
        self.plane.apply(hpa(queue, "depth", queue)).await;
    }

    /// Reaches one replica itself, as a second kube-apiserver might.
    pub fn client(&self, replica: usize) -> Client {
        let server = &self.replicas[replica];
        let admin = self.plane.ca.client("admin", Some("system:masters"));
        Client::tls(server.direct.url(), &server.ca.certificate, Some(&admin))
    }

    pub async fn ask(&self, replica: usize, metric: &str, selector: &str) -> Reply {
        self.client(replica).get(&external_path("shop", metric, selector)).await
    }

    pub async fn page(&self, replica: usize, query: &str) -> Value {
        self.replicas[replica].admin.get(&format!("/hpas.json?{query}")).await.success().json()
    }

    /// Waits until a replica's story of an HPA has this value under this key.
    pub async fn wait_for_story(&self, replica: usize, name: &str, key: &str, expected: Value) -> Value {
        eventually(&format!("{key} of {name} to be {expected}"), async || {
            let story = self.page(replica, &format!("hpa=shop/{name}")).await["stories"][0].clone();
            if story[key] == expected { Ok(story) } else { Err(story.to_string()) }
        })
        .await
    }

    /// Waits until tidegauge's events on an HPA have exactly these reasons, in order.
    pub async fn wait_for_events(&self, name: &str, reasons: &[&str]) -> Vec<Value> {
        let path = format!("/api/v1/namespaces/shop/events?fieldSelector=source=tidegauge,involvedObject.name={name}");
        eventually(&format!("the events {reasons:?} on {name}"), async || {
            let events = self.plane.get_json(&path).await["items"].as_array().unwrap().clone();
            if texts(&events, "reason") == reasons { Ok(events) } else { Err(json!(events).to_string()) }
        })
        .await
    }
}

/// It asks for a pod for every 100 of the metric, up to 10. The queue may be empty, for no selector.
pub fn hpa(name: &str, metric: &str, queue: &str) -> Value {
    let labels = if queue.is_empty() { json!({}) } else { json!({"queue": queue}) };
    let external = json!({
        "metric": {"name": metric, "selector": {"matchLabels": labels}},
        "target": {"type": "AverageValue", "averageValue": "100"},
    });
    json!({
        "apiVersion": "autoscaling/v2",
        "kind": "HorizontalPodAutoscaler",
        "metadata": {"namespace": "shop", "name": name},
        "spec": {
            "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": name},
            "maxReplicas": 10,
            "metrics": [{"type": "External", "external": external}],
        },
    })
}

/// The text under `key` in each object.
pub fn texts<'a>(objects: &'a [Value], key: &str) -> Vec<&'a str> {
    objects.iter().map(|object| object[key].as_str().unwrap_or_default()).collect()
}
