//! The registered kinds of source, with their types erased so that the loader can treat them alike.

use std::any::Any;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Map, Value, json};
use tidegauge_engine::{Backend, Fetcher};
use tidegauge_source::{
    AddressPolicy, Arguments, Context, Host, HostGuard, Measure, Query, Reading, Registry, Source, SourceError, Timing,
};

use crate::decode;
use crate::problem::Reporter;
use crate::spec::{MetricSpec, keys_of};
use crate::tree::Node;

pub type AnyQuery = Arc<dyn Any + Send + Sync>;

#[derive(Clone, Default)]
pub struct Kinds(Vec<Arc<dyn Kind>>);

/// A mistake in the program's `main`, not in a config.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("this program registers two kinds of source under the name {name}")]
#[non_exhaustive]
pub struct DuplicateKind {
    pub name: &'static str,
}

impl DuplicateKind {
    pub(crate) const FIX: &str = "register each source once, and give each its own KIND";
}

pub struct Prepared {
    pub query: AnyQuery,
    pub placeholders: Vec<String>,
    pub shared_call: Option<String>,
}

impl Prepared {
    fn of(query: impl Query) -> Self {
        let mut placeholders = query.placeholders();
        placeholders.sort();
        placeholders.dedup();
        Self { placeholders, shared_call: query.shared_call(), query: Arc::new(query) }
    }
}

pub struct KindSchemas {
    pub name: &'static str,
    pub settings: Schema,
    pub keys: Schema,
}

pub(crate) trait Kind: Send + Sync {
    fn name(&self) -> &'static str;
    fn build(
        &self,
        name: &str,
        settings: &Node,
        context: &Context,
        policy: Option<Arc<dyn AddressPolicy>>,
        reporter: &mut Reporter<'_>,
    ) -> Option<(Arc<dyn AnySource>, Backend)>;
    /// Checks what can be checked of a metric's keys when its source is broken.
    fn check_keys(&self, keys: &Node, reporter: &mut Reporter<'_>);
    fn settings_keys(&self) -> Vec<String>;
    fn schemas(&self, generator: &mut SchemaGenerator) -> KindSchemas;
}

pub(crate) trait AnySource: Send + Sync {
    fn identity(&self) -> Vec<String>;
    fn default_interval(&self) -> Duration;
    fn prepare(&self, keys: &Node, timing: Timing, reporter: &mut Reporter<'_>) -> Option<Prepared>;
    fn signal(&self, queue: &Prepared, measure: Measure) -> Option<Prepared>;
    /// The queries are ones that this source prepared.
    fn fetcher(self: Arc<Self>, queries: Vec<AnyQuery>) -> Box<dyn Fetcher>;
}

impl Registry for Kinds {
    fn add<S: Source>(&mut self) {
        self.0.push(Arc::new(PhantomData::<S>));
    }
}

impl Kinds {
    pub fn names(&self) -> Vec<&'static str> {
        self.0.iter().map(|kind| kind.name()).collect()
    }

    /// Fails if a name would stand for two kinds.
    pub fn check(&self) -> Result<(), DuplicateKind> {
        let names = self.names();
        for (index, name) in names.iter().enumerate() {
            if names[..index].contains(name) {
                return Err(DuplicateKind { name });
            }
        }
        Ok(())
    }

    /// The schemas of one entry of `sources`, and of one of `metrics`.
    pub(crate) fn entry_schemas(&self, generator: &mut SchemaGenerator) -> (Value, Value) {
        let mut settings = Map::new();
        let mut keys = Map::new();
        for kind in self.0.iter().map(|kind| kind.schemas(generator)) {
            settings.insert(kind.name.into(), kind.settings.into());
            keys.insert(kind.name.into(), kind.keys.into());
        }
        let mut metric = MetricSpec::json_schema(generator).to_value();
        if let Some(properties) = metric["properties"].as_object_mut() {
            properties.extend(keys);
        }
        let source = json!({
            "type": "object",
            "properties": settings,
            "additionalProperties": false,
            "minProperties": 1,
            "maxProperties": 1,
        });
        (source, metric)
    }

    pub(crate) fn find(&self, name: &str) -> Option<&dyn Kind> {
        self.0.iter().find(|kind| kind.name() == name).map(Arc::as_ref)
    }
}

impl<S: Source> Kind for PhantomData<S> {
    fn name(&self) -> &'static str {
        S::KIND
    }

    fn build(
        &self,
        name: &str,
        settings: &Node,
        context: &Context,
        policy: Option<Arc<dyn AddressPolicy>>,
        reporter: &mut Reporter<'_>,
    ) -> Option<(Arc<dyn AnySource>, Backend)> {
        let (host, guard) = Host::new(policy);
        let source = decode::build(settings, reporter, |settings| {
            let mut source = S::build(settings, context)?;
            source.attach(&host)?;
            Ok(source)
        })?;
        let backend = Backend::new(name, S::KIND, source.timeout());
        Some((Arc::new(Hosted { source, _guard: guard }), backend))
    }

    fn check_keys(&self, keys: &Node, reporter: &mut Reporter<'_>) {
        decode::decode::<S::Keys>(keys, &[], reporter);
    }

    fn settings_keys(&self) -> Vec<String> {
        keys_of::<S::Settings>()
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
    fn identity(&self) -> Vec<String> {
        self.source.identity()
    }

    fn default_interval(&self) -> Duration {
        self.source.default_interval()
    }

    fn prepare(&self, keys: &Node, timing: Timing, reporter: &mut Reporter<'_>) -> Option<Prepared> {
        decode::build(keys, reporter, |keys| self.source.prepare(keys, timing)).map(Prepared::of)
    }

    fn signal(&self, queue: &Prepared, measure: Measure) -> Option<Prepared> {
        self.source.signal(queue.query.downcast_ref()?, measure).map(Prepared::of)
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

    fn is_light(&self) -> bool {
        matches!(&self.queries[..], [query] if self.hosted.source.is_light(query))
    }
}
