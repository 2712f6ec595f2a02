//! Validating one source by itself.

use std::collections::HashMap;
use std::sync::Arc;

use tidegauge_engine::{Backend, Fingerprint, fingerprint};
use tidegauge_source::{AddressPolicy, Allowed, Context};

use crate::definition::Definition;
use crate::kinds::{AnySource, Kind, Kinds};
use crate::problem::Reporter;
use crate::spec::{MetricSpec, keys_of};
use crate::tree::Node;

/// What sources are built with.
pub struct Site<'a> {
    pub kinds: &'a Kinds,
    pub context: &'a Context,
    /// Confines a team's source.
    pub policy: Option<Arc<dyn AddressPolicy>>,
    /// What the policy lets through. When that changes, no open connection may be kept.
    pub allow: &'a [Allowed],
}

/// As much as could be made of a source's definition. The rest was reported.
#[derive(Clone)]
pub struct NamedSource {
    pub kind: Option<&'static str>,
    pub built: Option<BuiltSource>,
}

#[derive(Clone)]
pub struct BuiltSource {
    /// Of all its settings.
    pub id: Fingerprint,
    /// Of what it measures. It outlasts edits to how it connects.
    pub lineage: Fingerprint,
    pub source: Arc<dyn AnySource>,
    pub backend: Arc<Backend>,
}

/// A source that is among the `running` ones is not built again.
pub fn validate(
    definition: &Definition,
    site: &Site<'_>,
    running: Option<&HashMap<Fingerprint, BuiltSource>>,
    reporter: &mut Reporter<'_>,
) -> NamedSource {
    let kinds = site.kinds;
    let entries = definition.body.as_map().unwrap_or_default();
    let Some((settings, kind)) = entries.iter().find_map(|entry| Some((entry, kinds.find(entry.key())?))) else {
        report_no_kind(definition, entries, kinds, reporter);
        return NamedSource { kind: None, built: None };
    };
    for stray in entries.iter().filter(|entry| entry.key() != kind.name()) {
        report_stray_key(definition, stray, kind, kinds, &mut reporter.under(stray));
    }

    let id = fingerprint((&definition.id, kind.name(), settings, site.allow));
    if let Some(built) = running.and_then(|running| running.get(&id)) {
        return NamedSource { kind: Some(kind.name()), built: Some(built.clone()) };
    }
    let built =
        kind.build(definition.name(), settings, site.context, site.policy.clone(), &mut reporter.under(settings));
    let built = built.map(|(source, backend)| {
        let mut earlier = running.into_iter().flat_map(HashMap::values);
        let predecessor = earlier.find(|earlier| earlier.measures_the_same_as(&*source, &backend));
        let lineage = predecessor.map_or(id, |predecessor| predecessor.lineage);
        BuiltSource { id, lineage, source, backend: Arc::new(backend) }
    });
    NamedSource { kind: Some(kind.name()), built }
}

impl BuiltSource {
    fn measures_the_same_as(&self, source: &dyn AnySource, backend: &Backend) -> bool {
        if self.backend.name != backend.name || self.backend.kind != backend.kind {
            return false;
        }
        let servers = self.source.identity();
        source.identity().iter().any(|server| servers.contains(server))
    }
}

fn report_no_kind(definition: &Definition, entries: &[Node], kinds: &Kinds, reporter: &mut Reporter<'_>) {
    if entries.is_empty() {
        let fix = format!("write one of {} below it, with its settings", kinds.names().join(", "));
        reporter.add_at_key(format!("{} names no kind", definition.id), fix);
    }
    for entry in entries {
        let key = entry.shown_key().unwrap_or_default();
        let fix = reporter.suggest(key, kinds.names());
        reporter.under(entry).add_at_key(format!("unknown kind of source {key}"), fix);
    }
}

/// For a key that stands beside the source's kind.
fn report_stray_key(
    definition: &Definition,
    stray: &Node,
    kind: &dyn Kind,
    kinds: &Kinds,
    reporter: &mut Reporter<'_>,
) {
    if reporter.is_full() {
        return;
    }
    let key = stray.shown_key().unwrap_or_default();
    if kinds.find(key).is_some() {
        reporter.add_at_key(format!("{} is both {} and {key}", definition.id, kind.name()), "make it two sources");
        return;
    }
    let is_among = |keys: Vec<String>| keys.iter().any(|known| known == key);
    let fix = if is_among(kind.settings_keys()) {
        format!("settings go under {}:", kind.name())
    } else if is_among(keys_of::<MetricSpec>()) {
        "move it to each metric that reads this source".into()
    } else {
        format!("remove it; a source has only the key {}, with its settings below", kind.name())
    };
    reporter.add_at_key(format!("unknown key {key}"), fix);
}
