//! The config that is being written. Nothing enters it that `check` would refuse.

use anyhow::{Context as _, bail, ensure};
use serde_json::{Map, Value, json};
use tidegauge_source::Context;

use tidegauge_catalog::{Definition, Files, Kinds, Loader, Owner, Section};
use tidegauge_server::api::forward::Forward;

/// The server refuses a larger config.
const MAX_BYTES: usize = 8 << 20;

#[derive(Clone, PartialEq)]
pub struct Source {
    /// What it is called, unless another source has that name.
    pub name: String,
    /// The map whose one key is the kind.
    pub settings: Value,
}

#[derive(Clone, PartialEq)]
pub struct Metric {
    pub name: String,
    /// Absent for a formula.
    pub source: Option<Source>,
    pub keys: Value,
}

pub struct Output {
    loader: Loader,
    sources: Map<String, Value>,
    metrics: Map<String, Value>,
}

impl Output {
    pub fn new(kinds: Kinds) -> Self {
        Self { loader: Loader::new(kinds, Context::default()), sources: Map::new(), metrics: Map::new() }
    }

    /// What `check` would say against a config of these metrics alone.
    pub fn check<'a>(&mut self, metrics: impl IntoIterator<Item = &'a Metric>) -> Result<(), String> {
        let mut sources = Map::new();
        let mut named = Map::new();
        for metric in metrics {
            named.insert(metric.name.clone(), keys_with_source(metric, &mut sources));
        }
        let mut definitions = Vec::new();
        for (section, bodies) in [(Section::Source, &sources), (Section::Metric, &named)] {
            definitions.extend(bodies.iter().map(|(name, body)| Definition::new(Owner::Central, section, name, body)));
        }
        match self.loader.load_definitions(&Owner::Central, &definitions) {
            Ok(_) => Ok(()),
            Err(problems) => Err(problems.first().map(ToString::to_string).unwrap_or_default()),
        }
    }

    /// What `check` would say against a file of these MetricSources and Metrics.
    pub fn check_objects(&mut self, objects: &[Value]) -> Result<(), String> {
        let text = documents(objects).map_err(|error| error.to_string())?;
        let Err(problems) = self.loader.load::<Forward>(&Files::from_text("output", &text)) else { return Ok(()) };
        Err(problems.iter().next().map(|first| format!("{}; fix: {}", first.message, first.fix)).unwrap_or_default())
    }

    /// For a metric that has passed [`Self::check`].
    pub fn add(&mut self, metric: &Metric) {
        self.metrics.insert(metric.name.clone(), keys_with_source(metric, &mut self.sources));
    }

    pub fn finish(mut self, origin: &str) -> anyhow::Result<String> {
        let sources = yaml(&json!({"sources": self.sources}))?;
        let metrics = yaml(&json!({"metrics": self.metrics}))?;
        let text = format!("# Imported from {origin}.\n{sources}\n{metrics}");
        ensure!(text.len() <= MAX_BYTES, "the config would pass the limit of 8 MiB; import only what HPAs use");
        if let Err(problems) = self.loader.load::<Forward>(&Files::from_text("output", &text))
            && let Some(first) = problems.iter().next()
        {
            // Its place is in a text that the user never sees.
            bail!("the config as a whole would not pass `check`: {}; fix: {}", first.message, first.fix);
        }
        Ok(text)
    }
}

/// Metrics share a source when its settings are equal.
fn keys_with_source(metric: &Metric, sources: &mut Map<String, Value>) -> Value {
    let mut keys = Map::new();
    if let Some(Source { name, settings }) = &metric.source {
        let name = free_name(name, |name| sources.get(name).is_some_and(|other| other != settings));
        sources.insert(name.clone(), settings.clone());
        keys.insert("source".into(), name.into());
    }
    keys.extend(metric.keys.as_object().cloned().unwrap_or_default());
    keys.into()
}

/// `name`, or else the first of `name_2`, `name_3` and so on that is free.
pub fn free_name(name: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let numbered = (2..).map(|number| format!("{name}_{number}"));
    std::iter::once(name.to_owned()).chain(numbered).find(|name| !is_taken(name)).unwrap_or_default()
}

/// For keys that take a value or a list.
pub fn one_or_many(mut values: Vec<Value>) -> Value {
    if values.len() == 1 { values.remove(0) } else { values.into() }
}

pub fn documents(values: &[Value]) -> anyhow::Result<String> {
    Ok(values.iter().map(yaml).collect::<anyhow::Result<Vec<_>>>()?.join("---\n"))
}

pub fn yaml(value: &Value) -> anyhow::Result<String> {
    // A query that is not folded can be searched for and pasted.
    let options = serde_saphyr::ser_options! { folded_wrap_chars: 4096, compact_list_indent: false };
    serde_saphyr::to_string_with_options(value, options).context("cannot write YAML")
}
