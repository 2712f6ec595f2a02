//! The set-ups that compete: what each reads, and its HPA.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::sale::{CALM_AT, MAX_PODS, MIN_PODS, POD_RATE, SURGE_AT, SURGE_RATE, World};

pub const NAMESPACE: &str = "shop";

const GOAL: &str = "500ms";
const BACKLOG_PER_POD: f64 = 800.0;
/// The share of a pod's rate that a demand HPA aims to use.
const UTILIZATION: f64 = 0.9;
const RATE_WINDOW: &str = "10s";
/// PromQL needs at least two scrapes in its window.
const PROMQL_RATE_WINDOW: &str = "25s";
const DRAIN_SECONDS: u32 = 60;
const PEAK_WINDOW: &str = "2m";
/// From the fewest pods to the most in one step: demand, unlike backlog, says how many are needed.
const DEMAND_UP: Rules = (0, 900, 15);
const DEMAND_DOWN: Rules = (120, 100, 15);

#[derive(PartialEq)]
pub struct Setup {
    pub name: &'static str,
    pub title: &'static str,
    /// Through Prometheus at this interval, or else straight from the pods.
    pub scrape_seconds: Option<u32>,
    pub signal: Signal,
    pub world: World,
}

#[derive(PartialEq)]
pub enum Signal {
    Backlog { up: Rules, down: Rules },
    Demand { believed_pod_rate: f64, has_floor: bool },
    KeepWaitUnder { has_counter: bool },
}

/// The stabilization window in seconds, then the one policy: a percentage per so many seconds.
type Rules = (u32, u32, u32);

const fn backlog(up: Rules, down: Rules) -> Signal {
    Signal::Backlog { up, down }
}

const fn demand(misjudged_by: f64, has_floor: bool) -> Signal {
    Signal::Demand { believed_pod_rate: POD_RATE * misjudged_by, has_floor }
}

const fn setup(name: &'static str, title: &'static str, scrape_seconds: Option<u32>, signal: Signal) -> Setup {
    Setup { name, title, scrape_seconds, signal, world: World::AsToday }
}

const fn formula(name: &'static str, title: &'static str, world: World) -> Setup {
    Setup { world, ..setup(name, title, None, demand(1.0, false)) }
}

const fn keep_wait_under(name: &'static str, title: &'static str, has_counter: bool, world: World) -> Setup {
    Setup { world, ..setup(name, title, None, Signal::KeepWaitUnder { has_counter }) }
}

pub const BASELINE: &str = "tuned";

pub static SETUPS: [Setup; 19] = [
    setup("first", "Backlog, 30 s scrapes", Some(30), backlog((30, 100, 15), (300, 100, 15))),
    setup(BASELINE, "Backlog, 10 s scrapes, tuned", Some(10), backlog((30, 200, 15), (300, 20, 15))),
    setup("slow", "The same, 20% down a minute", Some(10), backlog((30, 200, 15), (300, 20, 60))),
    setup("direct", "Backlog from the pods, no scale-up window", None, backlog((0, 200, 15), (300, 20, 15))),
    setup("promql", "Demand in PromQL, 10 s scrapes", Some(10), demand(1.0, false)),
    setup("demand", "Demand from the pods", None, demand(1.0, false)),
    setup("under", "Demand, pod rate believed 20% lower", None, demand(0.8, false)),
    setup("over", "Demand, pod rate believed 20% higher", None, demand(1.2, false)),
    setup("floor", "Demand with a floor", None, demand(1.0, true)),
    keep_wait_under("wait", "keepWaitUnder with a counter", true, World::AsToday),
    keep_wait_under("gauges", "keepWaitUnder with two gauges", false, World::AsToday),
    formula("demand-slower", "Pods do 80 a second: demand", World::SlowerPods),
    keep_wait_under("wait-slower", "Pods do 80 a second: keepWaitUnder", true, World::SlowerPods),
    formula("demand-faster", "Pods do 200 a second: demand", World::FasterPods),
    keep_wait_under("wait-faster", "Pods do 200 a second: keepWaitUnder", true, World::FasterPods),
    formula("demand-double", "Jobs cost double: demand", World::CostDoubles),
    keep_wait_under("wait-double", "Jobs cost double: keepWaitUnder", true, World::CostDoubles),
    formula("demand-restart", "Both replicas restart: demand", World::Restart),
    keep_wait_under("wait-restart", "Both replicas restart: keepWaitUnder", true, World::Restart),
];

/// Each `keepWaitUnder` set-up, and one that it is measured against.
pub const COMPARISONS: [(&str, &str); 7] = [
    ("wait", "demand"),
    ("gauges", "demand"),
    ("wait-slower", "demand-slower"),
    ("wait-faster", "demand-faster"),
    ("wait-double", "demand-double"),
    ("wait-restart", "demand-restart"),
    ("wait-restart", "wait"),
];

impl Setup {
    pub fn has_floor(&self) -> bool {
        matches!(self.signal, Signal::Demand { has_floor: true, .. })
    }

    /// Adds what the Deployment `name`, whose sale opens at `opening`, needs to tidegauge's config.
    pub fn configure(&self, config: &mut Value, name: &str, pod_port: u16, opening: Timestamp) {
        let is_demand = matches!(self.signal, Signal::Demand { .. });
        if self.scrape_seconds.is_some() {
            let depth = format!("sum(queue_depth{{job=\"{name}\"}})");
            let rate = format!("sum(rate(jobs_arrived_total{{job=\"{name}\"}}[{PROMQL_RATE_WINDOW}]))");
            let now = format!("({rate} + {depth} / {DRAIN_SECONDS})");
            let query = if is_demand { format!("max_over_time({now}[{PEAK_WINDOW}:1s])") } else { depth };
            config["metrics"][name] = json!({"source": "prometheus", "prometheus": {"query": query}});
            return;
        }
        let pods = json!({"namespace": NAMESPACE, "selector": format!("app={name}"), "port": pod_port, "path": format!("/{name}")});
        config["sources"][name] = json!({"pods": pods});
        let series = |series: &str| json!({"source": name, "pods": {"series": series}});
        if matches!(self.signal, Signal::Backlog { .. }) {
            config["metrics"][name] = series("queue_depth");
            return;
        }
        // A formula would read a hyphen as a minus.
        let mut input = |of: &str| {
            let input = format!("{name}_{of}").replace('-', "_");
            config["metrics"][&input] = series(of);
            input
        };
        let depth = input("queue_depth");
        config["metrics"][name] = match self.signal {
            Signal::KeepWaitUnder { has_counter: true } => {
                json!({"signals": {"waiting": depth, "arrived": input("jobs_arrived_total")}, "keepWaitUnder": GOAL})
            }
            Signal::KeepWaitUnder { has_counter: false } => {
                json!({"signals": {"waiting": depth, "running": input("active_threads")}, "keepWaitUnder": GOAL})
            }
            _ => {
                let rate = format!("rate({}, {RATE_WINDOW})", input("jobs_arrived_total"));
                json!({"formula": format!("peak({rate} + {depth} / {DRAIN_SECONDS}, {PEAK_WINDOW})")})
            }
        };
        if self.has_floor() {
            let at = |time: Duration| (opening + time).strftime("%Y-%m-%dT%H:%M:%S").to_string();
            let from = at(SURGE_AT - Duration::from_secs(45));
            let window = json!({"from": from, "to": at(CALM_AT), "timeZone": "UTC", "value": SURGE_RATE, "ramp": "1m"});
            config["metrics"][name]["floor"] = json!([window]);
        }
    }

    pub fn hpa(&self, name: &str) -> Value {
        let (target, up, down) = match self.signal {
            Signal::Backlog { up, down } => (BACKLOG_PER_POD, up, down),
            Signal::Demand { believed_pod_rate, .. } => {
                ((believed_pod_rate * UTILIZATION).round(), DEMAND_UP, DEMAND_DOWN)
            }
            Signal::KeepWaitUnder { .. } => (1.0, DEMAND_UP, DEMAND_DOWN),
        };
        let rules = |(window, percent, period): Rules| {
            let policy = json!({"type": "Percent", "value": percent, "periodSeconds": period});
            json!({"stabilizationWindowSeconds": window, "policies": [policy]})
        };
        let target = json!({"type": "AverageValue", "averageValue": target.to_string()});
        json!({
            "apiVersion": "autoscaling/v2",
            "kind": "HorizontalPodAutoscaler",
            "metadata": {"namespace": NAMESPACE, "name": name},
            "spec": {
                "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": name},
                "minReplicas": MIN_PODS,
                "maxReplicas": MAX_PODS,
                "metrics": [{"type": "External", "external": {"metric": {"name": name}, "target": target}}],
                "behavior": {"scaleUp": rules(up), "scaleDown": rules(down)},
            },
        })
    }
}
