//! The engine on a paused clock, with scripted backends behind real configs.

mod answers;
mod cache;
mod counters;
mod estimates;
mod fairness;
mod fallback;
mod floor;
mod formula;
mod hpas;
mod objects;
mod per_object;
mod quantile;
mod quotas;
mod read_ahead;
mod schedules;
mod scripted;
mod teams;
mod windows;

use std::sync::Arc;
use std::time::Duration;

use tidegauge_catalog::{Files, Kinds, Loader};
use tidegauge_engine::*;
use tidegauge_source::{Arguments, Context, ErrorKind, Labels, Reading, Registry, Sample};
use tokio::time::Instant;

use crate::scripted::{SCRIPTS, Script, Scripted, Scripts};

struct Rig {
    engine: Arc<Engine>,
    loader: std::cell::RefCell<Loader>,
    scripts: Scripts,
    start: Instant,
}

fn loader() -> Loader {
    let mut kinds = Kinds::default();
    kinds.add::<Scripted>();
    Loader::new(kinds, Context::default())
}

/// `SOURCE` in a metric stands for the script of its own name, and `KEYED(text)` for the same with placeholders.
/// Each backend is down until it is set.
fn load(loader: &mut Loader, source: &str, metrics: &[&str], scripts: &Scripts) -> Catalog {
    let mut text = format!("sources: {{s: {{script: {{{source}}}}}}}\nmetrics:");
    for metric in metrics {
        let (name, _) = metric.split_once(':').unwrap();
        let keyed = match metric.split_once("KEYED(") {
            Some((before, rest)) => {
                format!("{before}source: s, script: {{name: {name}, key: '{}", rest.replacen(')', "'}", 1))
            }
            None => metric.to_string(),
        };
        text += &format!("\n  {}", keyed.replace("SOURCE", &format!("source: s, script: {{name: {name}}}")));
    }
    SCRIPTS.set(scripts.clone());
    loader.load::<()>(&Files::from_text("test.yaml", &text)).unwrap().catalog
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

impl Rig {
    fn new(metrics: &[&str]) -> Self {
        Self::at("2027-01-01T00:00:00Z", metrics)
    }

    fn at(time: &str, metrics: &[&str]) -> Self {
        let (scripts, start) = (Scripts::default(), Instant::now());
        let mut loader = loader();
        let engine = Engine::new(
            load(&mut loader, "backends: [a]", metrics, &scripts),
            Clock::starting_at(time.parse().unwrap()),
        );
        Self { engine, loader: loader.into(), scripts, start }
    }

    fn reload(&self, metrics: &[&str]) {
        self.reload_with("backends: [a]", metrics);
    }

    fn reload_with(&self, source: &str, metrics: &[&str]) {
        self.engine.replace(load(&mut self.loader.borrow_mut(), source, metrics, &self.scripts));
    }

    fn edit<T>(&self, metric: &str, change: impl FnOnce(&mut Script) -> T) -> T {
        change(self.scripts.lock().entry(metric.into()).or_insert_with(Script::down))
    }

    fn follow(&self, metric: &str, reading_at: impl Fn(f64) -> Reading + Send + Sync + 'static) {
        let start = self.start;
        self.edit(metric, |script| script.reply = Arc::new(move || Ok(reading_at(start.elapsed().as_secs_f64()))));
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

    async fn ask(&self, metric: &str, namespace: &str, selector: &str) -> Result<Value, Cause> {
        let selector = selector.parse().unwrap();
        self.engine.read(&Request { metric, namespace: Some(namespace), selector: &selector, objects: None }).await
    }

    async fn selected(&self, metric: &str, selector: &str) -> f64 {
        self.ask(metric, "shop", selector).await.unwrap().total()
    }

    async fn value(&self, metric: &str) -> f64 {
        self.selected(metric, "").await
    }

    async fn outcome(&self, metric: &str) -> (f64, State) {
        let answer = self.ask(metric, "shop", "").await.unwrap();
        let state = answer.provenance.state();
        let prefix = format!("{}: ", state.as_str());
        assert!(state == State::Fresh || answer.warnings().iter().any(|warning| warning.text.starts_with(&prefix)));
        (answer.total(), state)
    }

    async fn refusal(&self, metric: &str, selector: &str) -> Cause {
        self.ask(metric, "shop", selector).await.unwrap_err()
    }

    async fn unavailable(&self, metric: &str) -> String {
        let refusal = self.refusal(metric, "").await;
        assert!(!refusal.code().refuses_the_request() && !refusal.code().is_mismatch(), "{refusal}");
        refusal.to_string()
    }
}
