//! `tidegauge import`, and its output on real backends and the real control plane.

mod adapter;
mod cluster;
mod input;
mod keda;
mod keda_backends;
mod keda_objects;
mod keda_queues;
#[cfg(any(feature = "postgres", feature = "rabbitmq"))]
mod keda_servers;
mod steps;

use serde_json::Value;
use tidegauge_lab::{Output, free_port, run, scratch, write_file};
use tokio::process::Command;

const BINARY: &str = env!("CARGO_BIN_EXE_tidegauge");

const STORY_RULE: &str = r#"
rules:
  - seriesQuery: 'coupon_executor_queue_depth'
    resources:
      overrides:
        namespace: {resource: "namespace"}
        pod: {resource: "pod"}
    metricsQuery: 'sum(coupon_executor_queue_depth{<<.LabelMatchers>>}) by (<<.GroupBy>>)'
"#;

struct Imported {
    config: String,
    notes: String,
    hpas: String,
}

impl Imported {
    /// Of an import that succeeded, and whose output passes `check`.
    async fn checked(output: Output, hpas: String) -> Self {
        let notes = output.stderr.clone();
        let config = output.success();
        let directory = scratch();
        let path = write_file(&directory, "config.yaml", &config);
        run(Command::new(BINARY).args(["check", "--config"]).arg(path), "").await.success();
        Self { config, notes, hpas }
    }

    fn parsed(&self) -> Value {
        serde_saphyr::from_str(&self.config).unwrap()
    }

    fn metric_names(&self) -> Vec<String> {
        self.parsed()["metrics"].as_object().unwrap().keys().cloned().collect()
    }

    fn parsed_hpas(&self) -> Vec<Value> {
        serde_saphyr::from_multiple(&self.hpas).unwrap()
    }

    /// Checks that one line of standard error has all of `parts`.
    #[track_caller]
    fn says(&self, parts: &[&str]) {
        let has_all = |line: &str| parts.iter().all(|part| line.contains(part));
        assert!(self.notes.lines().any(has_all), "no line has {parts:?}:\n{}", self.notes);
    }
}

async fn import(args: &[&str], input: &str) -> Output {
    run(Command::new(BINARY).arg("import").args(args), input).await
}

async fn import_rules(rules: &str, url: &str) -> Imported {
    Imported::checked(import(&["prometheus-adapter", "-", "--prometheus-url", url], rules).await, String::new()).await
}

async fn import_keda(objects: &str) -> Imported {
    import_keda_with(&[], objects).await
}

async fn import_keda_with(flags: &[&str], objects: &str) -> Imported {
    let directory = scratch();
    let path = directory.path().join("hpas.yaml");
    let output = import(&[&["keda", "-", "--hpa-out", path.to_str().unwrap()], flags].concat(), objects).await;
    Imported::checked(output, std::fs::read_to_string(path).unwrap_or_default()).await
}

/// A port that is reserved for this test, and on which nothing listens.
fn absent_prometheus() -> String {
    format!("http://127.0.0.1:{}", free_port())
}

/// `place` is `NAMESPACE/NAME`, and `spec` the keys of `spec` beside the target, in flow style.
fn scaled_object(place: &str, spec: &str) -> String {
    let (namespace, name) = place.split_once('/').unwrap();
    let head = format!("kind: ScaledObject, metadata: {{name: {name}, namespace: {namespace}}}");
    format!("---\n{{{head}, spec: {{scaleTargetRef: {{name: {name}}}, {spec}}}}}\n")
}
