//! What a schedule scales on: a config, its HPAs, and how its backends show the world.

use fastrand::Rng;
use tidegauge_hpa::{Autoscaler, Behavior, MetricKind, Target, thousandths};
use tidegauge_source::{ErrorKind, Labels, Observed, Reading, Sample, SourceError};
use tokio::time::{Duration, Instant};

use super::world::{Backend, World};
use crate::hpas::{autoscaler, average, deployment};

/// The default, which every metric here has.
const MAX_AGE: usize = 30;
const WINDOW: usize = 20;
/// A scrape's step, a replica's lag, and a slow reply.
const LAG: usize = 10;

/// What the backend of the metric `x` gives.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Signal {
    Gauge,
    /// The load for each ready pod, for a `Value` target.
    GaugePerPod,
    GaugeOfEachPod,
    ScrapedCounters,
    ScrapedSum,
    CountersOfPods,
}

#[derive(Debug)]
pub struct Setup {
    pub signal: Signal,
    pub metrics: Vec<String>,
    /// Each with the load that one of its replicas does.
    pub hpas: Vec<(Autoscaler, f64)>,
    /// The most seconds that a measurement may look back.
    pub memory: usize,
    /// The highest number in the config.
    pub configured: f64,
}

impl Setup {
    pub fn new(rng: &mut Rng) -> Self {
        use Signal::*;
        let signal = [Gauge, GaugePerPod, GaugeOfEachPod, ScrapedCounters, ScrapedSum, CountersOfPods][rng.usize(..6)];
        let configured = if signal == GaugePerPod { [50.0, 150.0] } else { [200.0, 1500.0] }[rng.usize(..2)];
        let safety_net = match rng.u8(..4) {
            0 => String::new(),
            1 | 2 => format!(", fallback: {configured}"),
            _ => format!(
                ", floor: [{{from: '2027-01-01T00:02', to: '2027-01-01T00:04', value: {configured}, ramp: 2m}}]"
            ),
        };
        let (input, mut memory) = match signal {
            Gauge | GaugePerPod | GaugeOfEachPod => ("x".to_owned(), MAX_AGE + 3),
            // A silent series goes on at its pace for `maxAge`, and the result may then be held as long.
            _ => (format!("rate(x, {WINDOW}s)"), WINDOW + LAG + 2 * MAX_AGE),
        };
        let formula = match rng.u8(..3) {
            _ if matches!(signal, GaugePerPod | GaugeOfEachPod) => None,
            0 if signal == Gauge => None,
            0 => Some(input),
            1 => Some(format!("peak({input}, {WINDOW}s)")),
            _ => {
                memory += WINDOW;
                Some(format!("average({input}, {WINDOW}s)"))
            }
        };
        let describes = ", describes: [{resource: pods, label: pod}, {resource: deployments.apps, label: app}]";
        let when_no_data =
            if matches!(signal, ScrapedCounters | ScrapedSum) && rng.bool() { ", whenNoData: 0" } else { "" };
        let metrics = match &formula {
            Some(formula) => {
                vec![format!("m: {{formula: '{formula}'{safety_net}}}"), format!("x: {{SOURCE{when_no_data}}}")]
            }
            None => vec![format!("m: {{source: s, script: {{name: x}}{safety_net}{describes}}}")],
        };

        let kind = match signal {
            GaugeOfEachPod => MetricKind::Pods,
            _ if formula.is_none() && rng.bool() => MetricKind::Object(deployment("web")),
            _ => MetricKind::External,
        };
        let selector = if rng.bool() { "queue=mail" } else { "" };
        let target = if signal == GaugePerPod { Target::Value(thousandths(100.0)) } else { average(100.0) };
        let mut hpas = vec![(autoscaler("web", kind.clone(), "m", selector, target), 100.0)];
        if !matches!(signal, GaugePerPod | GaugeOfEachPod) && rng.bool() {
            hpas.push((autoscaler("second", kind, "m", selector, average(250.0)), 250.0));
        }
        for (hpa, _) in &mut hpas {
            // With no window to hide behind, one low answer is a scale-down.
            let mut behavior = Behavior::default();
            behavior.down.window = Duration::ZERO;
            hpa.behavior = Some(behavior);
        }
        Self { signal, metrics, hpas, memory, configured }
    }
}

/// `replicas` are those of the first HPA's workload.
pub fn reply(signal: Signal, world: &World, start: Instant, replicas: i32) -> Result<Reading, SourceError> {
    let now = start.elapsed().as_secs() as usize;
    let second = world.at(now);
    match second.backend {
        Backend::Down => return Err(SourceError::new(ErrorKind::Unreachable, "connection refused")),
        Backend::Empty => return Ok(Reading::default()),
        Backend::Up | Backend::Slow(_) => {}
    }
    let sample = |pod: usize, value| {
        Sample::new(Labels::from_iter([("queue", "mail"), ("app", "web"), ("pod", &pod.to_string())]), value)
    };
    let scraped = world.at(second.scraped).pods;
    let share = second.load / f64::from(replicas);
    let samples = match signal {
        Signal::Gauge => vec![sample(0, second.load)],
        Signal::GaugePerPod => vec![sample(0, share)],
        Signal::GaugeOfEachPod => (0..replicas as usize).map(|pod| sample(pod, share)).collect(),
        Signal::ScrapedCounters => scraped.iter().map(|pod| sample(pod.id, pod.count)).collect(),
        Signal::ScrapedSum => vec![sample(0, scraped.iter().map(|pod| pod.count).sum())],
        Signal::CountersOfPods => {
            let of_pod = |(place, pod): (usize, &super::world::Pod)| {
                let is_silent = now - pod.answered.min(now) > MAX_AGE;
                let answered = Observed::At(start + Duration::from_secs(pod.answered as u64));
                let observed = if is_silent { Observed::Never } else { answered };
                Sample { observed, ..sample(pod.id, world.at(pod.answered).pods[place].count) }
            };
            second.pods.iter().enumerate().map(of_pod).collect()
        }
    };
    Ok(Reading { samples, warnings: Vec::new() })
}
