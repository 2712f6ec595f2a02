//! Seeded HPAs and traces.

use std::time::Duration;

use fastrand::Rng;
use serde_json::{Value, json};

pub const MOST_PODS: u32 = 14;

/// How syncs are spaced, and which windows and periods an HPA may have.
#[derive(Clone, Copy)]
pub struct Pace {
    pub syncs: usize,
    /// What `simulate` is told.
    pub sync_period: Duration,
    /// How far apart the real controller's syncs are let through.
    pub real_period: Duration,
    /// And at least this long after the one before has ended.
    pub least_gap: Duration,
    /// A sync that takes longer may land on the other side of a window's edge.
    pub slack: Duration,
    /// Seconds for a window that covers this many syncs.
    pub span: fn(&Pace, u64) -> u64,
    /// Whether an HPA may keep the default policies, with their period of 15 s.
    pub allows_default_policies: bool,
}

pub struct Scenario {
    pub seed: u64,
    pub start_replicas: u32,
    /// Whether a new pod is still Pending at the next sync.
    pub starts_slowly: bool,
    pub spec: Value,
    /// For each metric, its total at each sync; `None` where it fails.
    pub totals: Vec<Vec<Option<f64>>>,
}

impl Scenario {
    pub fn new(seed: u64, pace: &Pace) -> Self {
        let random = &mut Rng::with_seed(seed);
        // Only a third of the scenarios look at pods, since each needs pods of its own.
        let has_pods = seed.is_multiple_of(3);
        let starts_slowly = seed.is_multiple_of(6);
        let max_replicas = if has_pods { random.u32(9..=MOST_PODS - 2) } else { random.u32(20..=90) };
        let (mut metrics, mut totals) = (Vec::new(), Vec::new());
        for index in 0..random.usize(1..=3) {
            let target = random.choice([0.5, 3.0, 10.0, 800.0]).unwrap();
            let kinds: &[_] = if has_pods { &KINDS } else { &KINDS[..2] };
            let (kind, target_type) = kinds[(if starts_slowly { 2 } else { seed as usize / 3 } + index) % kinds.len()];
            metrics.push(metric(kind, &format!("m{index}"), target_type, target));
            let top = if target_type == "Value" { 1.9 } else { f64::from(max_replicas) * 1.15 };
            totals.push(wander(random, pace.syncs, target * top));
        }
        let mut spec = json!({"minReplicas": random.u32(1..=3), "maxReplicas": max_replicas, "metrics": metrics});
        match seed % 8 {
            1 => {}
            2 if pace.allows_default_policies => spec["behavior"] = json!({}),
            _ => spec["behavior"] = json!({"scaleUp": rules(random, pace, 3), "scaleDown": rules(random, pace, 4)}),
        }
        let start_replicas = if seed % 7 == 3 { max_replicas + 2 } else { random.u32(1..=8) };
        Self { seed, start_replicas, starts_slowly, spec, totals }
    }

    pub fn needs_pods(&self) -> bool {
        self.seed.is_multiple_of(3)
    }

    pub fn hpa(&self, namespace: &str, scale_target: Value) -> Value {
        let mut spec = self.spec.clone();
        spec["scaleTargetRef"] = scale_target;
        let metadata = json!({"namespace": namespace, "name": "app"});
        json!({"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": metadata, "spec": spec})
    }

    /// With no `maxAge` to speak of, an empty cell fails the metric at once.
    pub fn config(&self) -> String {
        let mut config = json!({"sources": {"jobs": {"redis": {"url": "redis://127.0.0.1"}}}});
        for (index, metric) in self.spec["metrics"].as_array().unwrap().iter().enumerate() {
            let mut keys = json!({"source": "jobs", "redis": {"value": "key"}, "interval": "1s", "maxAge": "1s"});
            match metric["type"].as_str().unwrap() {
                "Pods" => keys["describes"] = json!({"resource": "pods", "label": "pod"}),
                "Object" => keys["describes"] = json!({"resource": "services", "label": "service"}),
                _ => {}
            }
            config["metrics"][format!("m{index}")] = keys;
        }
        config.to_string()
    }

    pub fn trace(&self, pace: &Pace) -> String {
        let header: String = (0..self.totals.len()).map(|index| format!(",m{index}")).collect();
        let rows = (0..pace.syncs).map(|sync| {
            let cells = self.totals.iter().map(|totals| totals[sync].map_or(",".into(), |total| format!(",{total}")));
            format!("{}{}\n", pace.sync_period.as_secs() * sync as u64, cells.collect::<String>())
        });
        format!("time{header}\n{}", rows.collect::<String>())
    }
}

const KINDS: [(&str, &str); 5] = [
    ("External", "AverageValue"),
    ("Object", "AverageValue"),
    ("Pods", "AverageValue"),
    ("External", "Value"),
    ("Object", "Value"),
];

fn metric(kind: &str, name: &str, target_type: &str, target: f64) -> Value {
    let field = if target_type == "Value" { "value" } else { "averageValue" };
    let mut block = json!({"metric": {"name": name}, "target": {"type": target_type, field: target.to_string()}});
    if kind == "Object" {
        block["describedObject"] = json!({"apiVersion": "v1", "kind": "Service", "name": "app"});
    }
    json!({"type": kind, kind.to_lowercase(): block})
}

/// Jumps, drifts about the tolerance, and fails now and then.
fn wander(random: &mut Rng, syncs: usize, top: f64) -> Vec<Option<f64>> {
    let mut level = random.f64();
    let totals = (0..syncs).map(|_| {
        level = if random.u8(..3) == 0 { random.f64().powi(2) } else { level * (0.8 + 0.4 * random.f64()) };
        (random.u8(..10) != 0).then(|| (level * top * 100.0).round() / 100.0)
    });
    totals.collect()
}

fn rules(random: &mut Rng, pace: &Pace, most_syncs: u64) -> Value {
    let window = if random.u8(..5) < 2 { 0 } else { (pace.span)(pace, random.u64(1..=most_syncs)) };
    let mut rules = json!({"stabilizationWindowSeconds": window});
    if random.u8(..5) != 0 || !pace.allows_default_policies {
        let policies = (0..random.u8(1..=2)).map(|_| {
            let (kind, value) =
                if random.bool() { ("Pods", random.u32(1..=8)) } else { ("Percent", random.u32(1..=12) * 10) };
            json!({"type": kind, "value": value, "periodSeconds": (pace.span)(pace, random.u64(1..=4))})
        });
        rules["policies"] = policies.collect();
    }
    rules["selectPolicy"] =
        ["Disabled", "Min", "Min", "Min", "Min"].get(random.usize(..14)).map_or("Max", |name| name).into();
    rules
}
