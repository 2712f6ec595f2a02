//! `custom.metrics.k8s.io`: finds the objects that a request means, and reads the metric of each.

mod body;

use axum::response::Response;
use tidegauge_source::{Selector, is_namespace};

use super::route::CustomRoute;
use super::status::Status;
use crate::story::Answer;
use tidegauge_cluster::watch::{ListError, ObjectKind, ObjectLister};
use tidegauge_engine::{Code, Describes, Engine, Objects, Request};

/// These need no discovery, so they are known without a cluster and while kube-apiserver is down.
const COMMON_KINDS: [(&str, &str, &str); 9] = [
    ("pods", "v1", "Pod"),
    ("services", "v1", "Service"),
    ("namespaces", "v1", "Namespace"),
    ("nodes", "v1", "Node"),
    ("deployments.apps", "apps/v1", "Deployment"),
    ("statefulsets.apps", "apps/v1", "StatefulSet"),
    ("replicasets.apps", "apps/v1", "ReplicaSet"),
    ("jobs.batch", "batch/v1", "Job"),
    ("ingresses.networking.k8s.io", "networking.k8s.io/v1", "Ingress"),
];

pub struct CustomRequest<'a> {
    pub route: CustomRoute<'a>,
    pub object_selector: Selector,
    pub sample_selector: Selector,
}

/// The objects asked about. The HPA does not look at their kind, so an unknown one is left empty.
#[derive(Default)]
struct Described {
    kind: String,
    api_version: String,
    is_namespaced: bool,
    names: Vec<String>,
}

impl Described {
    fn of_kind(kind: &ObjectKind, names: Vec<String>) -> Self {
        Self {
            kind: kind.kind.clone(),
            api_version: kind.api_version.clone(),
            is_namespaced: kind.is_namespaced,
            names,
        }
    }

    fn as_configured(describes: &Describes, names: Vec<String>) -> Self {
        let common = COMMON_KINDS.into_iter().find(|(resource, ..)| *resource == describes.resource);
        let (_, api_version, kind) = common.unwrap_or_default();
        Self { kind: kind.into(), api_version: api_version.into(), is_namespaced: describes.namespaced, names }
    }
}

impl CustomRequest<'_> {
    /// The response, and what it says.
    pub async fn answer(&self, engine: &Engine, lister: Option<&ObjectLister>) -> Result<(Response, Answer), Status> {
        let CustomRoute { namespace, resource, metric, .. } = self.route;
        let catalog = engine.catalog_for(namespace, metric);
        let readable =
            catalog.get(metric).filter(|found| namespace.is_none_or(is_namespace) && found.readers.admit(namespace));
        let described = match readable.and_then(|found| found.describing(resource)) {
            Some(describes) => self.find_objects(describes, engine, lister).await?,
            // The engine words the refusal. No watch starts for a metric that will not be served.
            None => Described::default(),
        };
        let selector = self.route.name.is_none().then_some(&self.object_selector);
        let answer = engine.read(&self.request(Some(Objects { resource, names: &described.names, selector }))).await?;
        let told = Answer::of_value(&answer);
        Ok((body::respond(&self.route, described, &self.sample_selector, answer)?, told))
    }

    async fn find_objects(
        &self,
        describes: &Describes,
        engine: &Engine,
        lister: Option<&ObjectLister>,
    ) -> Result<Described, Status> {
        let resource = self.route.resource;
        let described = match (self.route.name, lister) {
            (Some(name), _) => named(name, describes, lister).await,
            (None, Some(lister)) => self.listed(lister).await?,
            (None, None) => self.sampled(describes, engine).await?,
        };
        if described.is_namespaced && self.route.namespace.is_none() {
            return Err(self.refusal(Code::NoObjects, &format!("{resource} are namespaced; ask below namespaces/NAME")));
        }
        Ok(described)
    }

    async fn listed(&self, lister: &ObjectLister) -> Result<Described, Status> {
        let CustomRoute { namespace, resource, .. } = self.route;
        match lister.list(resource, namespace, &self.object_selector).await {
            Ok(objects) if !objects.names.is_empty() => Ok(Described::of_kind(&objects.kind, objects.names)),
            Ok(_) if self.object_selector.is_empty() => {
                Err(self.refusal(Code::NoObjects, &format!("there are no {resource}")))
            }
            Ok(_) => Err(self.refusal(Code::NoObjects, &format!("no {resource} match {}", self.object_selector))),
            Err(ListError::UnknownResource(cause)) => Err(self.refusal(Code::NoObjects, &cause)),
            Err(ListError::Unavailable(cause)) => Err(self.refusal(Code::WatchFailed, &cause)),
            Err(ListError::Forbidden(cause)) => Err(self.refusal(Code::WatchForbidden, &cause)),
        }
    }

    /// Without a cluster, `*` means every object that a sample names.
    async fn sampled(&self, describes: &Describes, engine: &Engine) -> Result<Described, Status> {
        if !self.object_selector.is_empty() {
            let cause = "with --standalone the labels of objects are unknown; leave out labelSelector";
            return Err(self.refusal(Code::BadRequest, cause));
        }
        let samples = engine.read(&self.request(None)).await?.items;
        let mut names: Vec<String> =
            samples.iter().filter_map(|sample| sample.labels.get(&describes.label)).map(Into::into).collect();
        names.sort_unstable();
        names.dedup();
        if names.is_empty() {
            let cause = format!("no sample has the label {}; with --standalone, name the object", describes.label);
            return Err(self.refusal(Code::NoObjects, &cause));
        }
        Ok(Described::as_configured(describes, names))
    }

    pub fn request<'a>(&'a self, objects: Option<Objects<'a>>) -> Request<'a> {
        Request { metric: self.route.metric, namespace: self.route.namespace, selector: &self.sample_selector, objects }
    }

    fn refusal(&self, code: Code, cause: &str) -> Status {
        Status::because(code, format!("{}: {cause}", self.route.metric))
    }
}

/// The object itself is not read, so this takes no right on it.
async fn named(name: &str, describes: &Describes, lister: Option<&ObjectLister>) -> Described {
    let described = Described::as_configured(describes, vec![name.into()]);
    if described.kind.is_empty()
        && let Some(lister) = lister
        && let Ok(kind) = lister.kind(&describes.resource).await
    {
        return Described::of_kind(&kind, described.names);
    }
    described
}
