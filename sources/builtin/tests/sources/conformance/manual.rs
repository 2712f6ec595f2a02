//! The examples of a page in `docs/`, so that tests run what readers copy.

use serde_json::{Value, json};
use tidegauge_lab::checkout;

use super::Configured;

fn code_blocks(page: &str, language: &str) -> Vec<String> {
    let text = std::fs::read_to_string(checkout().join("docs").join(page)).unwrap();
    let opening = format!("```{language}\n");
    text.split(&opening).skip(1).map(|block| block.split("```").next().unwrap().to_owned()).collect()
}

/// The sources and metrics of all YAML blocks on the page of one kind.
pub struct Manual {
    kind: &'static str,
    config: Value,
}

impl Manual {
    pub fn of(kind: &'static str) -> Self {
        Self::on_page(kind, kind)
    }

    pub fn on_page(page: &str, kind: &'static str) -> Self {
        let mut config = json!({});
        for block in code_blocks(&format!("{page}.md"), "yaml") {
            let block: Value = serde_saphyr::from_str(&block).unwrap();
            for (section, entries) in block.as_object().unwrap() {
                for (name, entry) in entries.as_object().unwrap() {
                    config[section][name] = entry.clone();
                }
            }
        }
        Self { kind, config }
    }

    pub fn settings(&self, source: &str) -> Value {
        self.config["sources"][source][self.kind].clone()
    }

    pub fn keys(&self, metric: &str) -> Value {
        self.config["metrics"][metric][self.kind].clone()
    }

    pub fn assert_valid(&self) {
        for (name, metric) in self.config["metrics"].as_object().unwrap() {
            if let Some(source) = metric["source"].as_str() {
                Configured::new(self.kind, self.settings(source)).describe(&self.keys(name)).unwrap();
            }
        }
    }
}
