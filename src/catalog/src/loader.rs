//! Definitions in, catalog out, for one owner at a time.

use std::collections::HashMap;

use tidegauge_engine::{Catalog, Fingerprint};
use tidegauge_source::Context;

use crate::definition::{Definition, Owner, Section, TakenNames};
use crate::kinds::Kinds;
use crate::problem::{Problem, Reporter};
use crate::source::{self, BuiltSource, Site};
use crate::{link, metric};

/// Loads again and again. Sources whose settings did not change keep their connections.
pub struct Loader {
    context: Context,
    kinds: Kinds,
    /// Those of each owner's last good load.
    sources: HashMap<Owner, HashMap<Fingerprint, BuiltSource>>,
}

/// A catalog that is not in use yet.
pub(crate) struct Built {
    owner: Owner,
    catalog: Catalog,
    sources: HashMap<Fingerprint, BuiltSource>,
}

impl Built {
    pub fn sources(&self) -> impl Iterator<Item = &BuiltSource> {
        self.sources.values()
    }
}

impl Loader {
    pub fn new(kinds: Kinds, context: Context) -> Self {
        Self { context, kinds, sources: HashMap::new() }
    }

    /// Makes a catalog of the sources and metrics in `definitions` that belong to `owner`. No other owner's are touched,
    /// and after an error nothing has changed. An empty list lets go of the owner's sources. It confines nothing: what a
    /// team wrote goes to a [`TeamLoader`](crate::teams::TeamLoader).
    pub fn load_definitions(&mut self, owner: &Owner, definitions: &[Definition]) -> Result<Catalog, Vec<Problem>> {
        let mut problems = Vec::new();
        match self.build(owner, definitions, &mut problems) {
            Some(built) if problems.is_empty() => Ok(self.accept(built)),
            _ => Err(problems),
        }
    }

    pub(crate) fn kinds(&self) -> &Kinds {
        &self.kinds
    }

    pub(crate) fn context(&self) -> &Context {
        &self.context
    }

    pub(crate) fn build(
        &self,
        owner: &Owner,
        definitions: &[Definition],
        problems: &mut Vec<Problem>,
    ) -> Option<Built> {
        let definitions = without_repeats(owner, definitions, problems);
        let in_section =
            |section| definitions.iter().copied().filter(move |definition| definition.id.section == section);

        let site = Site { kinds: &self.kinds, context: &self.context, policy: None, allow: &[] };
        let mut sources = HashMap::new();
        for definition in in_section(Section::Source) {
            let reporter = &mut Reporter::new(&definition.id, problems);
            let source = source::validate(definition, &site, self.sources.get(owner), reporter);
            sources.insert(definition.name(), source);
        }

        let metric_definitions: Vec<&Definition> = in_section(Section::Metric).collect();
        let mut metrics = Vec::new();
        for definition in &metric_definitions {
            let reporter = &mut Reporter::new(&definition.id, problems);
            metrics.push(metric::validate(definition, &sources, &self.kinds, reporter));
        }

        let catalog = link::link(&metric_definitions, metrics, None, problems)?;
        let sources = sources.into_values().filter_map(|source| source.built).map(|built| (built.id, built)).collect();
        Some(Built { owner: owner.clone(), catalog, sources })
    }

    pub(crate) fn accept(&mut self, built: Built) -> Catalog {
        if built.sources.is_empty() {
            self.sources.remove(&built.owner);
        } else {
            self.sources.insert(built.owner, built.sources);
        }
        built.catalog
    }
}

fn without_repeats<'a>(
    owner: &Owner,
    definitions: &'a [Definition],
    problems: &mut Vec<Problem>,
) -> Vec<&'a Definition> {
    let mut names = TakenNames::new();
    let mut unique = Vec::new();
    for definition in definitions.iter().filter(|definition| definition.id.owner == *owner) {
        match names.take(&definition.id, ()) {
            Ok(()) => unique.push(definition),
            Err((clash, ())) => Reporter::new(&definition.id, problems).add_at_key(clash, "remove or rename one"),
        }
    }
    unique
}
