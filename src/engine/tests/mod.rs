//! The engine on a paused clock, with scripted backends behind real configs.

mod answers;
mod cache;
mod fallback;
mod floor;
mod formula;
mod objects;
mod windows;

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use async_trait::async_trait;
use tidegauge_source::{Arguments, Context, ErrorKind, Labels, Reading, Sample, SourceError};
use tokio::time::Instant;

use super::*;
use crate::config::{Files, Loader};
use crate::sync::lock;

type Reply = Arc<dyn Fn(f64) -> Result<Reading, SourceError> + Send + Sync>;

#[derive(Clone)]
struct Script {
    /// Takes the seconds since the start.
    reply: Reply,
    delay: Duration,
    calls: Vec<Arguments>,
}

type Scripts = Arc<Mutex<HashMap<String, Script>>>;

struct Scripted {
    metric: String,
    scripts: Scripts,
    start: Instant,
}

#[async_trait]
impl Fetcher for Scripted {
    async fn fetch(&self, arguments: &Arguments) -> Vec<Result<Reading, SourceError>> {
        let (reply, delay) = {
            let mut scripts = lock(&self.scripts);
            let script = scripts.entry(self.metric.clone()).or_insert_with(Script::down);
            script.calls.push(arguments.clone());
            (script.reply.clone(), script.delay)
        };
        let result = reply(self.start.elapsed().as_secs_f64());
        if !delay.is_zero() {
            tokio::time::sleep(delay).await;
        }
        vec![result]
    }

    fn describe(&self, _: usize, arguments: &Arguments) -> String {
        format!("scripted {arguments:?}")
    }
}

impl Script {
    fn down() -> Self {
        let reply = Arc::new(|_| Err(SourceError::new(ErrorKind::Unreachable, "connection refused")));
        Self { reply, delay: Duration::ZERO, calls: Vec::new() }
    }
}

struct Rig {
    engine: Arc<Engine>,
    scripts: Scripts,
    start: Instant,
}

/// `SOURCE` in a metric stands for a source with a plain query. Each backend is down until it is set.
fn catalog(metrics: &[&str], scripts: &Scripts, start: Instant) -> Catalog {
    let metrics = metrics.join("\n  ").replace("SOURCE", "source: s, redis: {length: k}");
    let text = format!("sources: {{s: {{redis: {{url: 'redis://127.0.0.1:1'}}}}}}\nmetrics:\n  {metrics}");
    let config = Loader::new(Context::default()).load(&Files::from_text("test.yaml", &text)).unwrap();
    config
        .catalog
        .with_calls(|metric| Box::new(Scripted { metric: metric.name.clone(), scripts: scripts.clone(), start }))
}

/// Samples written as `queue=a,pod=b`.
fn reading(samples: &[(&str, f64)]) -> Reading {
    let labels = |text: &str| text.split(',').filter_map(|pair| pair.split_once('=')).collect::<Labels>();
    Reading {
        samples: samples.iter().map(|(text, value)| Sample::new(labels(text), *value)).collect(),
        warnings: Vec::new(),
    }
}

async fn pass(seconds: f64) {
    tokio::time::sleep(Duration::from_secs_f64(seconds)).await;
}

fn total(answer: &Answer) -> f64 {
    answer.items.iter().map(|item| item.value).sum()
}

impl Rig {
    fn new(metrics: &[&str]) -> Self {
        Self::at("2027-01-01T00:00:00Z", metrics)
    }

    fn at(time: &str, metrics: &[&str]) -> Self {
        let (scripts, start) = (Scripts::default(), Instant::now());
        let engine = Engine::new(catalog(metrics, &scripts, start), Clock::starting_at(time.parse().unwrap()));
        Self { engine, scripts, start }
    }

    fn reload(&self, metrics: &[&str]) {
        self.engine.replace(catalog(metrics, &self.scripts, self.start));
    }

    fn edit<T>(&self, metric: &str, change: impl FnOnce(&mut Script) -> T) -> T {
        change(lock(&self.scripts).entry(metric.into()).or_insert_with(Script::down))
    }

    fn follow(&self, metric: &str, reading_at: impl Fn(f64) -> Reading + Send + Sync + 'static) {
        self.edit(metric, |script| script.reply = Arc::new(move |seconds| Ok(reading_at(seconds))));
    }

    fn set_samples(&self, metric: &str, samples: &[(&str, f64)]) {
        let reading = reading(samples);
        self.follow(metric, move |_| reading.clone());
    }

    fn set(&self, metric: &str, value: f64) {
        self.set_samples(metric, &[("", value)]);
    }

    fn fail(&self, metric: &str) {
        self.edit(metric, |script| script.reply = Script::down().reply);
    }

    fn delay(&self, metric: &str, seconds: f64) {
        self.edit(metric, |script| script.delay = Duration::from_secs_f64(seconds));
    }

    fn calls(&self, metric: &str) -> usize {
        self.edit(metric, |script| script.calls.len())
    }

    async fn ask(&self, metric: &str, namespace: &str, selector: &str) -> Result<Answer, Refusal> {
        let selector = selector.parse().unwrap();
        self.engine.read(&Request { metric, namespace: Some(namespace), selector: &selector, objects: None }).await
    }

    async fn selected(&self, metric: &str, selector: &str) -> f64 {
        total(&self.ask(metric, "shop", selector).await.unwrap())
    }

    async fn value(&self, metric: &str) -> f64 {
        self.selected(metric, "").await
    }

    async fn outcome(&self, metric: &str) -> (f64, State) {
        let answer = self.ask(metric, "shop", "").await.unwrap();
        let prefix = format!("{}: ", answer.state.as_str());
        assert!(answer.state == State::Fresh || answer.warnings.iter().any(|warning| warning.starts_with(&prefix)));
        (total(&answer), answer.state)
    }

    async fn refusal(&self, metric: &str, selector: &str) -> Refusal {
        self.ask(metric, "shop", selector).await.unwrap_err()
    }

    async fn unavailable(&self, metric: &str) -> String {
        let refusal = self.refusal(metric, "").await;
        assert_eq!(refusal.kind, RefusalKind::Unavailable, "{refusal}");
        refusal.message
    }
}
