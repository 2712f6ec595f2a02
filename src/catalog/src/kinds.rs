//! The registered kinds of source, with their types erased so that the loader can treat them alike.

use std::any::Any;
use std::collections::HashMap;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use schemars::{Schema, SchemaGenerator};
use tidegauge_source::{Arguments, Context, Host, HostGuard, Query, Reading, Registry, Source, SourceError, Timing};

use super::decode;
use super::node::{Entry, shown};
use super::problem::Report;
use tidegauge_engine::{Backend, Fetcher, Fingerprint, fingerprint};

pub type AnyQuery = Arc<dyn Any + Send + Sync>;

#[derive(Clone, Default)]
pub struct Kinds(Vec<(&'static str, Arc<dyn Kind>)>);

/// A name under `sources`. What could not be made of it was reported.
pub struct NamedSource {
    pub kind: Option<&'static str>,
    pub entry: Option<SourceEntry>,
}

#[derive(Clone)]
pub struct SourceEntry {
    pub id: Fingerprint,
    pub source: Arc<dyn AnySource>,
    pub backend: Arc<Backend>,
}

pub struct Prepared {
    pub query: AnyQuery,
    pub placeholders: Vec<String>,
    pub shared_call: Option<String>,
}

pub struct KindSchemas {
    pub name: &'static str,
    pub settings: Schema,
    pub keys: Schema,
}

trait Kind: Send + Sync {
    fn build(
        &self,
        name: &str,
        settings: &Entry,
        context: &Context,
        report: &Report<'_>,
    ) -> Option<(Arc<dyn AnySource>, Backend)>;
    fn check_keys(&self, keys: &Entry, report: &Report<'_>);
    fn schemas(&self, generator: &mut SchemaGenerator) -> KindSchemas;
}

pub trait AnySource: Send + Sync {
    fn default_interval(&self) -> Duration;
    fn prepare(&self, keys: &Entry, timing: Timing, report: &Report<'_>) -> Option<Prepared>;
    /// The queries are ones that this source prepared.
    fn fetcher(self: Arc<Self>, queries: Vec<AnyQuery>) -> Box<dyn Fetcher>;
}

impl Registry for Kinds {
    fn add<S: Source>(&mut self) {
        self.0.push((S::KIND, Arc::new(PhantomData::<S>)));
    }
}

impl Kinds {
    pub fn names(&self) -> Vec<&'static str> {
        self.0.iter().map(|(name, _)| *name).collect()
    }

    pub(crate) fn schemas(&self, generator: &mut SchemaGenerator) -> Vec<KindSchemas> {
        self.0.iter().map(|(_, kind)| kind.schemas(generator)).collect()
    }

    fn find(&self, name: &str) -> Option<&(&'static str, Arc<dyn Kind>)> {
        self.0.iter().find(|(known, _)| *known == name)
    }

    /// Checks what can be checked of a metric's keys when its source is broken.
    pub(crate) fn check_keys(&self, keys: &Entry, report: &Report<'_>) {
        if let Some((_, kind)) = self.find(&keys.key) {
            kind.check_keys(keys, report);
        }
    }

    pub(crate) fn build(
        &self,
        named: &Entry,
        context: &Context,
        built: &HashMap<Fingerprint, SourceEntry>,
        report: &Report<'_>,
    ) -> NamedSource {
        let entries = named.value.entries().unwrap_or_default();
        let chosen = entries.iter().find_map(|entry| Some((entry, self.find(&entry.key)?)));
        if entries.is_empty() {
            let fix = format!("write one of {} below it, with its settings", self.names().join(", "));
            report.add(named.at, format!("the source {} names no kind", named.key), fix);
        }
        for entry in entries.iter().filter(|entry| chosen.is_none_or(|(chosen, _)| chosen.key != entry.key)) {
            let key = shown(&entry.key);
            match chosen {
                None => {
                    report.add(entry.at, format!("unknown kind of source {key}"), report.suggest(key, self.names()))
                }
                Some((_, (kind, _))) if self.find(key).is_some() => {
                    report.add(
                        entry.at,
                        format!("the source {} is both {kind} and {key}", named.key),
                        "make it two sources",
                    );
                }
                Some((_, (kind, _))) => {
                    report.add(entry.at, format!("unknown key {key}"), format!("settings go under {kind}:"))
                }
            }
        }
        let entry = chosen.and_then(|(settings, (name, kind))| {
            let id = fingerprint((&named.key, name, &settings.value));
            built.get(&id).cloned().or_else(|| {
                let (source, backend) = kind.build(&named.key, settings, context, report)?;
                Some(SourceEntry { id, source, backend: Arc::new(backend) })
            })
        });
        NamedSource { kind: chosen.map(|(_, (name, _))| *name), entry }
    }
}

impl<S: Source> Kind for PhantomData<S> {
    fn build(
        &self,
        name: &str,
        settings: &Entry,
        context: &Context,
        report: &Report<'_>,
    ) -> Option<(Arc<dyn AnySource>, Backend)> {
        let (host, guard) = Host::new(None);
        let source = decode::build(settings, report, |settings| {
            let mut source = S::build(settings, context)?;
            source.attach(&host)?;
            Ok(source)
        })?;
        let backend = Backend::new(name, S::KIND, source.timeout());
        Some((Arc::new(Hosted { source, _guard: guard }), backend))
    }

    fn check_keys(&self, keys: &Entry, report: &Report<'_>) {
        decode::decode::<S::Keys>(keys, &[], report);
    }

    fn schemas(&self, generator: &mut SchemaGenerator) -> KindSchemas {
        KindSchemas {
            name: S::KIND,
            settings: generator.subschema_for::<S::Settings>(),
            keys: generator.subschema_for::<S::Keys>(),
        }
    }
}

/// A source whose tasks end when it is dropped.
struct Hosted<S> {
    source: S,
    _guard: HostGuard,
}

impl<S: Source> AnySource for Hosted<S> {
    fn default_interval(&self) -> Duration {
        self.source.default_interval()
    }

    fn prepare(&self, keys: &Entry, timing: Timing, report: &Report<'_>) -> Option<Prepared> {
        let query = decode::build(keys, report, |keys| self.source.prepare(keys, timing))?;
        let mut placeholders = query.placeholders();
        placeholders.sort();
        placeholders.dedup();
        Some(Prepared { placeholders, shared_call: query.shared_call(), query: Arc::new(query) })
    }

    fn fetcher(self: Arc<Self>, queries: Vec<AnyQuery>) -> Box<dyn Fetcher> {
        let queries = queries.into_iter().filter_map(|query| query.downcast().ok()).collect();
        Box::new(SharedFetch { hosted: self, queries })
    }
}

struct SharedFetch<S: Source> {
    hosted: Arc<Hosted<S>>,
    queries: Vec<Arc<S::Query>>,
}

#[async_trait]
impl<S: Source> Fetcher for SharedFetch<S> {
    async fn fetch(&self, arguments: &Arguments) -> Vec<Result<Reading, SourceError>> {
        self.hosted.source.fetch_shared(&self.queries, arguments).await
    }

    fn describe(&self, position: usize, arguments: &Arguments) -> String {
        self.queries.get(position).map(|query| query.describe(arguments)).unwrap_or_default()
    }
}
