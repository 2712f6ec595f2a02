//! Working a formula with `describes` out for each object apart.
//!
//! Its inputs are read whole, and every object in them has windows of its own. So the history does not depend on which
//! objects are asked about, and a replica that nobody asks has it too.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use tidegauge_source::text::list_some;
use tidegauge_source::{Labels, Observed, Sample};
use tokio::time::Instant;

use crate::evaluate::{Worked, history_for, most_telling_failure, value_of, work_out};
use crate::formula::Formula;
use crate::history::{History, Object, ObjectHistory};
use crate::items;
use crate::metric::{Describes, Metric};
use crate::outcome::{Cause, FormulaFault, Mismatch, ObjectsFault, Problem, Provenance, Value};
use crate::request::{NAMESPACE_PLACEHOLDER, Question};
use crate::scope::Scope;

const MAX_OBJECTS: usize = 5_000;
/// A time window takes the memory of about this many counters.
const COUNTERS_PER_WINDOW: usize = 16;
const MAX_EXPLAINED_OBJECTS: usize = 10;

/// `inputs` were read with [`Scope::without_objects`].
pub fn evaluate_each(
    metric: &Metric,
    formula: &Formula,
    describes: &Describes,
    inputs: &[Result<Value, Cause>],
    scope: &Scope<'_>,
) -> Result<Value, Cause> {
    let question = scope.without_objects().question(metric);
    let mut history = None;
    if formula.window_count > 0 {
        history = history_for(metric, most_telling_failure(inputs), scope, &question)?;
    }
    if scope.objects.is_some() {
        scope.store.metrics.mark_asked(metric, &question, scope.asker);
    }
    let each = EachObject { metric, formula, describes, scope, question, now: scope.clock.now().instant };
    each.answer(inputs, &mut history.unwrap_or_default().lock()).map_err(|problem| metric.cause(problem))
}

struct EachObject<'a> {
    metric: &'a Metric,
    formula: &'a Formula,
    describes: &'a Describes,
    scope: &'a Scope<'a>,
    /// With no objects.
    question: Question,
    now: Instant,
}

/// One input, with its samples sorted by object.
struct Input<'a> {
    metric: &'a Metric,
    value: &'a Value,
    samples: BTreeMap<Object, Vec<Sample>>,
}

impl EachObject<'_> {
    fn answer(&self, inputs: &[Result<Value, Cause>], history: &mut History) -> Result<Value, Problem> {
        let pairs = self.metric.inputs().iter().zip(inputs);
        let sorted: Vec<Result<Input<'_>, Problem>> = pairs.map(|(metric, input)| self.sort(metric, input)).collect();
        let failure = most_telling_failure(inputs).map(|cause| Problem::Input(cause.clone()));
        let failure = failure.or_else(|| sorted.iter().find_map(|input| input.as_ref().err().cloned()));

        let mut objects = objects_in(sorted.iter().flatten());
        if objects.len() > MAX_OBJECTS {
            return Err(Problem::Objects(ObjectsFault::TooMany { limit: MAX_OBJECTS }));
        }
        self.forget_gone(history, &objects);
        let new = objects.iter().filter(|object| !history.objects.contains_key(object)).count();
        self.make_room(inputs, history.objects.len() + new)?;
        if failure.is_some() {
            // Nobody knows which have gone, and each window must learn of the gap.
            objects.extend(history.objects.keys().cloned());
        } else if objects.is_empty() {
            objects.insert(Object::nameless());
        }

        let results = self.work_out_all(&objects, &sorted, history);
        if let Some(problem) = failure {
            return Err(problem);
        }
        if results.is_empty() {
            let Describes { resource, label, .. } = self.describes.clone();
            let existing = vec![(label.clone(), list_some(objects.iter().map(|object| &*object.name)))];
            return Err(Problem::Mismatch(Mismatch::ObjectLabel { resource, label, existing }));
        }
        let has_lost_one = history.objects.len() > objects.len();
        let (items, doubt) = self.gather(results, has_lost_one)?;
        value_of(self.metric, inputs, items, doubt, self.scope)
    }

    fn sort<'a>(&self, metric: &'a Metric, input: &'a Result<Value, Cause>) -> Result<Input<'a>, Problem> {
        let value = input.as_ref().map_err(|cause| Problem::Input(cause.clone()))?;
        // A fallback number is a total, and says nothing of any one object.
        if let Some(cause) = value.provenance.staleness()
            && value.provenance.is_configured()
        {
            return Err(Problem::StaleInput(cause.clone()));
        }
        // With `namespaceLabel`, all the samples are the asker's, whatever their label `namespace` says.
        let tells_namespaces_apart = self.describes.namespaced && metric.namespace_label.is_none();
        let mut samples: BTreeMap<Object, Vec<Sample>> = BTreeMap::new();
        for sample in value.items.iter() {
            let name = sample.labels.get(&self.describes.label).unwrap_or_default();
            if name.is_empty() {
                continue;
            }
            let namespace = if tells_namespaces_apart { sample.labels.get(NAMESPACE_PLACEHOLDER) } else { None };
            let object = Object { name: name.into(), namespace: namespace.map(Into::into) };
            samples.entry(object).or_default().push(sample.clone());
        }
        let is_empty_reply =
            value.provenance.has_when_no_data() && value.items.iter().all(|item| item.labels.is_empty());
        if samples.is_empty() && !is_empty_reply {
            let fault = ObjectsFault::Unlabelled { input: metric.name.clone(), label: self.describes.label.clone() };
            return Err(Problem::Objects(fault));
        }
        Ok(Input { metric, value, samples })
    }

    /// An object that has gone is kept for as long as the windows are, in case it is back.
    fn forget_gone(&self, history: &mut History, present: &BTreeSet<Object>) {
        let has_room = history.objects.len() <= MAX_OBJECTS;
        history.objects.retain(|object, kept| {
            present.contains(object) || (has_room && self.now - kept.seen_at <= self.formula.fill_time())
        });
    }

    fn make_room(&self, inputs: &[Result<Value, Cause>], objects: usize) -> Result<(), Problem> {
        let Self { metric, formula, scope, question, .. } = self;
        if formula.window_count == 0 || scope.store.metrics.history(metric, question).is_none() {
            return Ok(());
        }
        let counters = formula.inputs.iter().zip(inputs).filter(|(input, _)| input.is_counter());
        let series: usize = counters.flat_map(|(_, counter)| counter).map(|counter| counter.items.len()).sum();
        let size = series + objects * formula.window_count * COUNTERS_PER_WINDOW;
        scope.store.metrics.make_room_for_counters(metric, question, scope.asker, scope.namespace, size)
    }

    /// Returns the results of those that are asked about.
    fn work_out_all<'o>(
        &self,
        objects: &'o BTreeSet<Object>,
        inputs: &[Result<Input<'_>, Problem>],
        history: &mut History,
    ) -> Vec<(&'o Object, Result<Worked, Problem>)> {
        let asked_names: Option<HashSet<&str>> =
            self.scope.objects.map(|asked| asked.names.iter().map(String::as_str).collect());
        let mut results = Vec::new();
        for object in objects {
            let is_asked = asked_names.as_ref().is_none_or(|names| object.is_among(names, self.scope.namespace));
            let mut scope = *self.scope;
            if !is_asked || results.len() >= MAX_EXPLAINED_OBJECTS {
                scope.explanation = None;
            }
            scope.explain(self.metric, || format!("for {}", self.labels_of(object)));

            let own_input = |input: &Result<Input<'_>, Problem>| match input {
                Ok(input) => input.of_object(object),
                Err(problem) => Err(self.metric.cause(problem.clone())),
            };
            let own_inputs: Vec<_> = inputs.iter().map(own_input).collect();
            let new = || ObjectHistory { history: History::default(), seen_at: self.now };
            let kept = history.objects.entry(object.clone()).or_insert_with(new);
            kept.seen_at = self.now;
            let result = work_out(self.metric, self.formula, &own_inputs, &mut kept.history, &scope);
            if is_asked {
                results.push((object, result));
            }
        }
        results
    }

    /// The answer's items, and why they are an estimate if they are.
    fn gather(
        &self,
        results: Vec<(&Object, Result<Worked, Problem>)>,
        has_lost_one: bool,
    ) -> Result<(Vec<Sample>, Option<Problem>), Problem> {
        let mut items = Vec::new();
        let mut doubts = Vec::new();
        let mut left_out = Vec::new();
        let mut has_full_windows = false;
        for (object, result) in results {
            match result {
                Ok(Worked { value, doubt }) => {
                    items.extend(self.items_of(object, value));
                    has_full_windows |= !doubt.as_ref().is_some_and(is_filling);
                    doubts.extend(doubt);
                }
                Err(problem) if is_lack_of_data(&problem) => left_out.push(problem),
                Err(problem) => return Err(problem),
            }
        }
        if items.is_empty() {
            return Err(left_out.into_iter().next().unwrap_or(Problem::NoData(Vec::new())));
        }
        let doubt = match doubts.iter().find(|doubt| is_filling(doubt)) {
            Some(_) if has_full_windows => Some(Problem::Objects(ObjectsFault::SomeNew)),
            Some(filling) => Some(filling.clone()),
            None => doubts.into_iter().next(),
        };
        // The HPA has a cautious rule for a pod with no value, but takes a sum for the whole.
        let is_short_sum = self.scope.objects.is_none() && (has_lost_one || !left_out.is_empty());
        if doubt.is_none() && is_short_sum {
            return Ok((items, Some(Problem::Objects(ObjectsFault::SomeLeftOut))));
        }
        Ok((items, doubt))
    }

    fn items_of(&self, object: &Object, value: f64) -> Vec<Sample> {
        match self.scope.objects {
            Some(asked) if object.is_nameless() => {
                asked.names.iter().map(|name| items::of_object(name, value)).collect()
            }
            Some(_) => vec![items::of_object(&object.name, value)],
            None => vec![Sample::new(self.labels_of(object), value)],
        }
    }

    fn labels_of(&self, object: &Object) -> Labels {
        if object.is_nameless() {
            return Labels::default();
        }
        let namespace = object.namespace.as_deref().map(|namespace| (NAMESPACE_PLACEHOLDER, namespace));
        [(self.describes.label.as_str(), &*object.name)].into_iter().chain(namespace).collect()
    }
}

impl Input<'_> {
    fn of_object(&self, object: &Object) -> Result<Value, Cause> {
        // `whenNoData` has stood in for the whole reply.
        if self.samples.is_empty() {
            return Ok(self.value.clone());
        }
        let of_any_namespace = Object { name: object.name.clone(), namespace: None };
        if let Some(samples) = self.samples.get(object).or_else(|| self.samples.get(&of_any_namespace)) {
            return Ok(Value { items: samples.as_slice().into(), ..self.value.clone() });
        }
        let Some(number) = self.metric.when_no_data else {
            return Err(self.metric.cause(Problem::NoData(vec!["an object has no sample".into()])));
        };
        let stand_in = Sample { observed: Observed::Never, ..items::unlabelled(number) };
        let provenance = Provenance::Formula(vec![self.value.provenance.clone(), Provenance::WhenNoData]);
        Ok(Value { items: [stand_in].into(), provenance, ..self.value.clone() })
    }
}

/// Samples with no namespace belong to every object of their name that other samples place in one.
fn objects_in<'a>(inputs: impl Iterator<Item = &'a Input<'a>>) -> BTreeSet<Object> {
    let all: BTreeSet<&Object> = inputs.flat_map(|input| input.samples.keys()).collect();
    let placed: HashSet<&str> =
        all.iter().filter(|object| object.namespace.is_some()).map(|object| &*object.name).collect();
    all.into_iter().filter(|object| object.namespace.is_some() || !placed.contains(&*object.name)).cloned().collect()
}

fn is_filling(problem: &Problem) -> bool {
    matches!(problem, Problem::Term(_, FormulaFault::Filling))
}

/// What a new or an idle object runs into, as opposed to a fault of the formula or the data.
fn is_lack_of_data(problem: &Problem) -> bool {
    use FormulaFault::{DivisionByZero, Filling, NoObservations};
    matches!(problem, Problem::Input(_) | Problem::Term(_, Filling | NoObservations | DivisionByZero))
}
