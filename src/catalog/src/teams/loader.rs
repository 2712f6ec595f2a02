//! One namespace's objects in, its catalog out. An object that is not valid takes down only what needs it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tidegauge_engine::{Catalog, Fingerprint, Limits, Quota, fingerprint};
use tidegauge_source::AddressPolicy;

use super::object::TeamObject;
use super::secrets::{self, Secrets};
use super::settings::Teams;
use crate::definition::{Definition, Section, TakenNames};
use crate::link;
use crate::metric::{self, UnlinkedMetric};
use crate::problem::{Problem, Reporter, Spot};
use crate::source::{self, BuiltSource, NamedSource, Site};
use crate::tree::{FieldPath, Node};

/// Loads one namespace again and again.
pub struct TeamLoader {
    namespace: String,
    quota: Arc<Quota>,
    /// By the object's uid. A `secretKeyRef` in one is read anew at each load, so that a Secret can be taken away.
    last_good: HashMap<String, Definition>,
    running: HashMap<Fingerprint, BuiltSource>,
}

pub struct LoadedTeam {
    pub catalog: Catalog,
    /// One for each object, in their order.
    pub verdicts: Vec<Verdict>,
}

#[non_exhaustive]
pub struct Verdict {
    /// Of the object as it is now. It is accepted if there are none.
    pub problems: Vec<Problem>,
    /// The definition in use. If there are problems, that is the last good one.
    pub served: Option<Served>,
}

#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Served {
    pub name: String,
    /// Changes with the definition, and with the Secrets and the source that it reads.
    pub revision: Fingerprint,
    /// A metric's `interval`.
    pub interval: Duration,
}

/// An object on its way through a load.
struct Candidate {
    uid: String,
    written: Definition,
    /// Of `written`.
    problems: Vec<Problem>,
    last_good: Option<Definition>,
}

impl Candidate {
    fn in_use(&self) -> Option<&Definition> {
        if self.problems.is_empty() { Some(&self.written) } else { self.last_good.as_ref() }
    }

    /// Gives up the definition in use, for the last good one or for none.
    fn fail(&mut self, problems: Vec<Problem>) {
        if !self.problems.is_empty() {
            self.last_good = None;
        } else if problems.is_empty() {
            // Without a problem it would be tried for ever.
            self.refuse("the object is not valid".into(), "run tidegauge check on it");
        } else {
            self.problems = problems;
        }
    }

    fn refuse(&mut self, message: String, fix: &str) {
        let mut problems = Vec::new();
        Reporter::new(&self.written.id, &mut problems).add_at_key(message, fix);
        self.fail(problems);
    }

    /// Whether giving up its definition would undo an edit.
    fn is_edited(&self) -> bool {
        let meaning = |definition: &Definition| fingerprint((&definition.id, &definition.body));
        self.problems.is_empty() && self.last_good.as_ref().is_some_and(|last| meaning(last) != meaning(&self.written))
    }
}

/// What stays the same during one load.
struct Load<'a> {
    namespace: &'a str,
    quota: &'a Arc<Quota>,
    teams: &'a Teams,
    policy: &'a Arc<dyn AddressPolicy>,
    secrets: &'a dyn Secrets,
    running: &'a HashMap<Fingerprint, BuiltSource>,
}

impl TeamLoader {
    pub fn new(namespace: &str) -> Self {
        let quota = Quota::new(namespace, Limits::default());
        Self { namespace: namespace.into(), quota, last_good: HashMap::new(), running: HashMap::new() }
    }

    /// Earlier objects come first to a name and to the room within the limit. It touches no network.
    pub fn load(
        &mut self,
        objects: &[TeamObject],
        teams: &Teams,
        policy: &Arc<dyn AddressPolicy>,
        secrets: &dyn Secrets,
    ) -> LoadedTeam {
        self.quota.set_limits(teams.limits.for_quota());
        let mut candidates = self.candidates(objects, teams.limits.max_metrics());
        let load =
            Load { namespace: &self.namespace, quota: &self.quota, teams, policy, secrets, running: &self.running };
        let (mut sources, mut metrics): (Vec<&mut Candidate>, Vec<&mut Candidate>) =
            candidates.iter_mut().partition(|candidate| candidate.written.id.section == Section::Source);

        let own_sources = load.own_sources(&mut sources);
        let running = own_sources.values().filter_map(|source| source.built.clone());
        let running = running.map(|built| (built.id, built)).collect();
        let mut all_sources = load.shared_sources();
        all_sources.extend(own_sources.iter().map(|(name, source)| (name.as_str(), source.clone())));

        let mut catalog = load.catalog(&mut metrics, &all_sources);
        for candidate in &metrics {
            let name = candidate.written.name();
            if let Some(problem) = candidate.problems.first()
                && !catalog.has_name(name)
            {
                catalog.refuse(name, problem.to_string());
            }
        }

        let mut verdicts = Vec::new();
        for candidate in candidates {
            let served = candidate.in_use().map(|definition| served(definition, &all_sources, &catalog));
            self.last_good.extend(candidate.in_use().cloned().map(|definition| (candidate.uid.clone(), definition)));
            verdicts.push(Verdict { problems: candidate.problems, served });
        }
        self.running = running;
        LoadedTeam { catalog, verdicts }
    }

    fn candidates(&mut self, objects: &[TeamObject], limit: usize) -> Vec<Candidate> {
        let mut last_good = std::mem::take(&mut self.last_good);
        let mut counts: HashMap<Section, usize> = HashMap::new();
        let mut candidates = Vec::new();
        for object in objects {
            let (written, problems) = object.definition(&self.namespace);
            let mut candidate = Candidate { uid: object.uid.clone(), written, problems, last_good: None };
            let count = counts.entry(object.section).or_default();
            *count += 1;
            if *count <= limit {
                candidate.last_good = last_good.remove(&object.uid);
            } else {
                let message =
                    format!("a namespace may have {limit} objects of this kind, and older ones take the room");
                candidate.refuse(message, "delete some, or ask for a higher teams.limits.metrics");
            }
            candidates.push(candidate);
        }
        candidates
    }
}

impl<'a> Load<'a> {
    fn shared_sources(&self) -> HashMap<&'a str, NamedSource> {
        let mut sources = HashMap::new();
        for (name, central) in &self.teams.shared_sources {
            sources
                .insert(name.as_str(), NamedSource { kind: Some(central.backend.kind), built: Some(central.clone()) });
        }
        sources
    }

    /// One with no good definition keeps its name, or a shared source would be read in its place.
    fn own_sources(&self, candidates: &mut [&mut Candidate]) -> HashMap<String, NamedSource> {
        let mut sources = HashMap::new();
        for candidate in candidates {
            let mut source = NamedSource { kind: None, built: None };
            while let Some(definition) = candidate.in_use() {
                match self.source(definition) {
                    Ok(valid) => {
                        source = valid;
                        break;
                    }
                    Err(problems) => candidate.fail(problems),
                }
            }
            sources.insert(candidate.written.name().to_owned(), source);
        }
        sources
    }

    fn source(&self, definition: &Definition) -> Result<NamedSource, Vec<Problem>> {
        let mut definition = definition.clone();
        secrets::confine(&mut definition.body, self.namespace, self.secrets);
        let confined = self.build_source(&definition, Some(self.policy.clone()));
        if !secrets::has_unread(&definition.body) {
            return confined;
        }
        // An unread secret stands in the settings as a variable, which a confined source refuses. So the source is
        // built with no policy, and only the confined one's other problems count.
        let unconfined = self.build_source(&definition, None)?;
        let mut problems = confined.err().unwrap_or_default();
        problems.retain(|problem| !secrets::has_unread(definition.body.nearest(&problem.field)));
        if problems.is_empty() { Ok(unconfined) } else { Err(problems) }
    }

    fn build_source(
        &self,
        definition: &Definition,
        policy: Option<Arc<dyn AddressPolicy>>,
    ) -> Result<NamedSource, Vec<Problem>> {
        let site = Site { kinds: &self.teams.kinds, context: &self.teams.context, policy, allow: &self.teams.allow };
        let mut problems = Vec::new();
        let reporter = &mut Reporter::new(&definition.id, &mut problems);
        let source = source::validate(definition, &site, Some(self.running), reporter);
        if problems.is_empty() { Ok(source) } else { Err(problems) }
    }

    /// Links the metrics, and again without those that fail, until none does.
    fn catalog(&self, candidates: &mut [&mut Candidate], sources: &HashMap<&str, NamedSource>) -> Catalog {
        loop {
            settle_names(candidates);
            let mut failures = match self.link(candidates, sources) {
                Ok(catalog) => return catalog,
                Err(failures) => failures,
            };
            // The others may have failed only because of an edit that is now undone.
            if failures.keys().any(|index| candidates[*index].is_edited()) {
                failures.retain(|index, _| candidates[*index].is_edited());
            }
            if failures.is_empty() {
                return Catalog::new(Vec::new());
            }
            for (index, problems) in failures {
                candidates[index].fail(problems);
            }
        }
    }

    /// The error has the problems of each candidate that failed, by its position.
    fn link(
        &self,
        candidates: &[&mut Candidate],
        sources: &HashMap<&str, NamedSource>,
    ) -> Result<Catalog, HashMap<usize, Vec<Problem>>> {
        let mut failures: HashMap<usize, Vec<Problem>> = HashMap::new();
        let mut entries: Vec<(usize, &Definition, Option<UnlinkedMetric>)> = Vec::new();
        let mut names = TakenNames::new();
        for (index, candidate) in candidates.iter().enumerate() {
            let Some(definition) = candidate.in_use() else { continue };
            let _ = names.take(&definition.id, ());
            match self.metric(definition, sources) {
                Ok(unlinked) => entries.push((index, definition, Some(unlinked))),
                Err(problems) => drop(failures.insert(index, problems)),
            }
        }
        if !failures.is_empty() {
            return Err(failures);
        }
        // So that what needs a refused metric is told so, and not that there is none.
        for (index, candidate) in candidates.iter().enumerate().take(self.teams.limits.max_metrics()) {
            if candidate.in_use().is_none() && names.take(&candidate.written.id, ()).is_ok() {
                entries.push((index, &candidate.written, None));
            }
        }

        let positions: HashMap<&str, usize> =
            entries.iter().map(|(index, definition, _)| (definition.name(), *index)).collect();
        let (definitions, unlinked): (Vec<&Definition>, _) =
            entries.into_iter().map(|(_, definition, unlinked)| (definition, unlinked)).unzip();
        let mut problems = Vec::new();
        match link::link(&definitions, unlinked, Some(self.quota), &mut problems) {
            Some(catalog) if problems.is_empty() => return Ok(catalog),
            _ => {}
        }
        for problem in problems {
            if let Some(index) = positions.get(problem.definition.name.as_str()) {
                failures.entry(*index).or_default().push(problem);
            }
        }
        Err(failures)
    }

    fn metric(
        &self,
        definition: &Definition,
        sources: &HashMap<&str, NamedSource>,
    ) -> Result<UnlinkedMetric, Vec<Problem>> {
        let mut definition = definition.clone();
        secrets::confine(&mut definition.body, self.namespace, self.secrets);
        let mut problems = Vec::new();
        let reporter = &mut Reporter::new(&definition.id, &mut problems);
        let unlinked = metric::validate(&definition, sources, &self.teams.kinds, reporter);
        if let Some(name) = source_name(&definition)
            && sources.get(name).is_some_and(|source| source.built.is_none())
        {
            let message = format!("source: the MetricSource {name} is not accepted");
            reporter.add(&FieldPath::of_key("source"), Spot::Value, message, "mend that one first");
        }
        if let Some(unlinked) = &unlinked {
            check_reach(unlinked, self.namespace, reporter);
        }
        match unlinked {
            Some(unlinked) if problems.is_empty() => Ok(unlinked),
            _ => Err(problems),
        }
    }
}

/// Leaves each name to one metric. A definition as it is written comes before a last good one, as on a new replica.
fn settle_names(candidates: &mut [&mut Candidate]) {
    let mut names = TakenNames::new();
    for is_written in [true, false] {
        for candidate in candidates.iter_mut().filter(|candidate| candidate.problems.is_empty() == is_written) {
            let Some(definition) = candidate.in_use() else { continue };
            if let Err((clash, ())) = names.take(&definition.id, ()) {
                candidate.refuse(format!("{clash} in this namespace"), "remove or rename one");
            }
        }
    }
}

/// A team's metric is about its own namespace, and for it alone.
fn check_reach(metric: &UnlinkedMetric, namespace: &str, reporter: &mut Reporter<'_>) {
    if metric.namespaces.as_ref().is_some_and(|listed| listed != &[namespace]) {
        let message = "namespaces: only its own namespace can read a Metric";
        reporter.add(&FieldPath::of_key("namespaces"), Spot::Key, message, "remove the key");
    }
    for describes in &metric.describes {
        if !describes.namespaced && describes.resource != "namespaces" {
            let message = format!("describes: {} are not in the Metric's namespace", describes.resource);
            reporter.add(&FieldPath::of_key("describes"), Spot::Value, message, "define it in the central config");
        }
    }
}

fn source_name(metric: &Definition) -> Option<&str> {
    metric.body.entry("source").and_then(Node::as_text)
}

fn served(definition: &Definition, sources: &HashMap<&str, NamedSource>, catalog: &Catalog) -> Served {
    let name = definition.name();
    let (source, metric) = match definition.id.section {
        Section::Source => (Some(name), None),
        _ => (source_name(definition), catalog.get(name)),
    };
    let source = source.and_then(|source| sources.get(source)?.built.as_ref());
    Served {
        name: name.into(),
        revision: fingerprint((&definition.body, source.map(|built| built.id))),
        interval: metric.map(|metric| metric.timing.interval).unwrap_or_default(),
    }
}
