//! A request, as it is passed down from a metric to its inputs and fallbacks.

use std::time::Duration;

use parking_lot::Mutex;
use tidegauge_source::{Arguments, Requirement, Selector};
use tokio::time::Instant;

use crate::clock::Clock;
use crate::fingerprint::Fingerprint;
use crate::hpas::Hpas;
use crate::metric::{Describes, Metric};
use crate::outcome::{Cause, Unfilled};
use crate::request::{NAMESPACE_PLACEHOLDER, ObjectChoice, Objects, ObjectsQuestion, Question, Request};
use crate::store::{Asker, Store};

/// How long one request waits for refreshes in all. The rest of the promised 250 ms is for sending the answer.
const PATIENCE: Duration = Duration::from_millis(225);

/// The steps to an answer, in words, for `query --explain`.
pub type Explanation = Mutex<Vec<String>>;

#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub store: &'a Store,
    pub hpas: &'a Hpas,
    pub clock: Clock,
    pub asker: Asker,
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
    pub fn new(store: &'a Store, hpas: &'a Hpas, clock: Clock, request: &Request<'a>, asker: Asker) -> Self {
        Self {
            store,
            hpas,
            clock,
            asker,
            namespace: request.namespace,
            selector: request.selector,
            objects: request.objects,
            describes: None,
            placeholders: &[],
            allows_negative: false,
            skips_floor: false,
            sampled: None,
            deadline: Instant::now() + PATIENCE,
            explanation: None,
        }
    }

    pub fn entering(self, metric: &'a Metric) -> Self {
        Self {
            describes: self.objects.and_then(|objects| metric.describing(objects.resource)).or(self.describes),
            placeholders: if self.placeholders.is_empty() { &metric.placeholders } else { self.placeholders },
            ..self
        }
    }

    /// For the inputs of a formula with `describes`, which needs their samples and not each object's sum.
    pub fn without_objects(self) -> Self {
        Self { objects: None, describes: None, ..self }
    }

    /// What this request asks of `metric`, which it has entered.
    pub fn question(&self, metric: &Metric) -> Question {
        let namespace_matters = metric.varies_by_namespace || self.objects.is_some();
        let filling = self.selector.requirements().iter().filter(|term| fills_one_of(term, self.placeholders));
        let objects = self.objects.zip(self.describes).map(|(objects, describes)| ObjectsQuestion {
            resource: objects.resource.into(),
            label: describes.label.clone(),
            choice: match objects.selector {
                Some(selector) => ObjectChoice::Selected(selector.clone()),
                None => ObjectChoice::Named(objects.names.into()),
            },
        });
        Question {
            namespace: if namespace_matters { self.namespace.map(String::from) } else { None },
            selector: self.selector.clone(),
            placeholders: filling.map(|term| term.key.clone()).collect(),
            objects,
        }
    }

    /// The values of the metric's placeholders.
    pub fn arguments(&self, metric: &Metric) -> Result<Arguments, Cause> {
        let argument = |name: &String| match self.value_for(name) {
            Ok(value) => Ok((name.clone(), value)),
            Err(problem) => Err(Cause::Placeholder { metric: metric.name.clone(), name: name.clone(), problem }),
        };
        metric.placeholders.iter().map(argument).collect()
    }

    fn value_for(&self, name: &str) -> Result<&'a str, Unfilled> {
        if name == NAMESPACE_PLACEHOLDER {
            return self.namespace.ok_or(Unfilled::NoNamespace);
        }
        let terms = self.selector.requirements().iter().filter(|term| term.key == name);
        let mut values = terms.map(Requirement::only_value);
        match (values.next(), values.next()) {
            (Some(Some(value)), None) if !value.is_empty() => Ok(value),
            (None, _) => Err(Unfilled::NoTerm),
            _ => Err(Unfilled::NotOneValue),
        }
    }

    pub fn explain(&self, metric: &Metric, line: impl FnOnce() -> String) {
        if let Some(explanation) = self.explanation {
            explanation.lock().push(format!("{}: {}", metric.name, line()));
        }
    }
}

pub fn fills_one_of(term: &Requirement, placeholders: &[String]) -> bool {
    term.key != NAMESPACE_PLACEHOLDER && placeholders.contains(&term.key)
}
