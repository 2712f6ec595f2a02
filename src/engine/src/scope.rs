//! The question, as it is passed down from a metric to its inputs and fallbacks.

use std::time::Duration;

use parking_lot::Mutex;
use tidegauge_source::{Arguments, Requirement, Selector};
use tokio::time::Instant;

use super::value::{Failure, Nature};
use super::{Catalog, Describes, Engine, Fingerprint, Metric, Objects, RefusalKind, Request};

/// How long one request waits for refreshes in all. The rest of the promised 250 ms is for sending the answer.
const PATIENCE: Duration = Duration::from_millis(225);

/// The placeholder that the asker's namespace fills. A selector never does, or tenants could read each other.
pub const NAMESPACE_PLACEHOLDER: &str = "namespace";

#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub engine: &'a Engine,
    pub catalog: &'a Catalog,
    pub namespace: Option<&'a str>,
    pub selector: &'a Selector,
    pub objects: Option<Objects<'a>>,
    /// How the metric at hand names the objects; else how the metric that falls back on it does.
    pub describes: Option<&'a Describes>,
    /// Placeholders of the asked metric. Their terms filter only the samples that carry such a label.
    pub placeholders: &'a [String],
    /// Under `clamp` or `max`, which is how a config accepts negative samples.
    pub allows_negative: bool,
    /// For `rate`, to which a floor on a counter would look like traffic.
    pub skips_floor: bool,
    /// The formula whose own sampling this is, which does not count as being asked.
    pub sampled: Option<Fingerprint>,
    pub deadline: Instant,
    pub explanation: Option<&'a Explanation>,
}

impl<'a> Scope<'a> {
    pub fn new(
        engine: &'a Engine,
        catalog: &'a Catalog,
        request: &Request<'a>,
        explanation: Option<&'a Explanation>,
    ) -> Self {
        Self {
            engine,
            catalog,
            namespace: request.namespace,
            selector: request.selector,
            objects: request.objects,
            describes: None,
            placeholders: &[],
            allows_negative: false,
            skips_floor: false,
            sampled: None,
            deadline: Instant::now() + PATIENCE,
            explanation,
        }
    }

    pub fn entering(self, metric: &'a Metric) -> Self {
        Self {
            describes: self.objects.and_then(|objects| metric.describing(objects.resource)).or(self.describes),
            placeholders: if self.placeholders.is_empty() { &metric.placeholders } else { self.placeholders },
            ..self
        }
    }

    /// The namespace, if it makes a difference to this metric.
    pub fn namespace_for(&self, metric: &Metric) -> Option<&'a str> {
        self.namespace.filter(|_| metric.varies_by_namespace || self.objects.is_some())
    }

    /// The selector's terms that fill a placeholder, here or elsewhere in the asked metric.
    pub fn filling_terms(&self) -> impl Iterator<Item = &'a Requirement> {
        let placeholders = self.placeholders;
        self.selector.requirements().iter().filter(move |term| fills_one_of(term, placeholders))
    }

    pub fn arguments(&self, metric: &Metric) -> Result<Arguments, Failure> {
        let argument = |name: &String| match self.value_for(name) {
            Ok(value) => Ok((name.clone(), value)),
            Err(problem) => {
                let message = format!("{}: the placeholder <<{name}>> {problem}", metric.name);
                Err(Failure::new(Nature::Refused, RefusalKind::BadRequest, message))
            }
        };
        metric.placeholders.iter().map(argument).collect()
    }

    fn value_for(&self, name: &str) -> Result<&'a str, String> {
        if name == NAMESPACE_PLACEHOLDER {
            return self.namespace.ok_or_else(|| "is not filled: the request has no namespace".into());
        }
        let terms = self.selector.requirements().iter().filter(|term| term.key == name);
        let mut values = terms.clone().map(Requirement::only_value);
        match (values.next(), values.next()) {
            (Some(Some(value)), None) if !value.is_empty() => Ok(value),
            (None, _) => Err(format!("is not filled; add {name}=VALUE to the selector (matchLabels in an HPA)")),
            _ => Err(format!("takes exactly one value; write {name}=VALUE in the selector")),
        }
    }

    pub fn note(&self, metric: &Metric, line: impl FnOnce() -> String) {
        if let Some(explanation) = self.explanation {
            explanation.0.lock().push(format!("{}: {}", metric.name, line()));
        }
    }
}

pub fn fills_one_of(term: &Requirement, placeholders: &[String]) -> bool {
    term.key != NAMESPACE_PLACEHOLDER && placeholders.contains(&term.key)
}

#[derive(Default)]
pub struct Explanation(Mutex<Vec<String>>);

impl Explanation {
    pub fn into_lines(self) -> Vec<String> {
        std::mem::take(&mut self.0.lock())
    }
}
