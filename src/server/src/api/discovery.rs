//! Discovery, in its legacy and its aggregated form. It comes from memory: were it to fail, no namespace in the
//! cluster could finish being deleted.

use std::collections::BTreeMap;

use axum::http::header;
use axum::response::Response;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::group::{Group, Kind, Version};
use super::reply::{self, Each, NoMetadata, to_json};
use tidegauge_engine::Catalog;

/// Any other verb would draw in the namespace controller, the garbage collector or backup tools.
const VERBS: [&str; 1] = ["get"];

/// An entry of a legacy list: `METRIC` for the external API, `RESOURCE/METRIC` for the custom one.
#[derive(Clone, Debug, Deserialize)]
pub struct Listed {
    pub name: String,
    #[serde(default)]
    pub namespaced: bool,
}

/// What one group offers, by resource.
pub struct Offer<'a>(BTreeMap<&'a str, Resource<'a>>);

#[derive(Default)]
struct Resource<'a> {
    is_namespaced: bool,
    /// The custom API's metrics. With none, the resource is itself a metric.
    subresources: Vec<&'a str>,
}

impl<'a> Offer<'a> {
    pub fn new(group: Group, catalog: &'a Catalog, forwarded: &'a [Listed]) -> Self {
        let ours = catalog.metrics().iter().flat_map(|metric| {
            let (itself, described) = match group {
                Group::External => (Some((&*metric.name, None, true)), &[][..]),
                Group::Custom => (None, &*metric.describes),
            };
            let described =
                described.iter().map(|objects| (&*objects.resource, Some(&*metric.name), objects.namespaced));
            itself.into_iter().chain(described)
        });
        let theirs = forwarded.iter().map(|listed| match listed.name.split_once('/') {
            Some((resource, metric)) => (resource, Some(metric), listed.namespaced),
            None => (&*listed.name, None, listed.namespaced),
        });
        let mut resources = BTreeMap::new();
        for (name, subresource, is_namespaced) in ours.chain(theirs) {
            // The first entry sets the scope: kube-apiserver gives up on a list whose entries disagree.
            let resource = resources.entry(name).or_insert(Resource { is_namespaced, subresources: Vec::new() });
            resource.subresources.extend(subresource);
        }
        for resource in resources.values_mut() {
            resource.subresources.sort_unstable();
            resource.subresources.dedup();
        }
        // client-go takes an empty list for a failure.
        if resources.is_empty() {
            let placeholder = if group == Group::External { "externalmetrics" } else { "custommetrics" };
            resources.insert(placeholder, Resource { is_namespaced: true, ..Resource::default() });
        }
        Self(resources)
    }
}

pub fn groups() -> Vec<u8> {
    to_json(&json!({"kind": "APIGroupList", "apiVersion": "v1", "groups": Group::ALL.map(describe)}))
}

pub fn group(group: Group) -> Vec<u8> {
    let mut body = describe(group);
    body["kind"] = "APIGroup".into();
    body["apiVersion"] = "v1".into();
    to_json(&body)
}

fn describe(group: Group) -> Value {
    let versions: Vec<Value> =
        group.versions().map(|version| json!({"groupVersion": version, "version": version.name()})).collect();
    json!({"name": group.name(), "versions": versions, "preferredVersion": versions.first()})
}

// The documents that grow with the config are typed, as a tree of `Value`s would take many times their size.

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct LegacyList<R> {
    kind: &'static str,
    api_version: &'static str,
    group_version: Version,
    resources: R,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct LegacyResource {
    name: String,
    singular_name: &'static str,
    namespaced: bool,
    kind: &'static str,
    verbs: [&'static str; 1],
}

pub fn resources(version: Version, offer: &Offer<'_>) -> Vec<u8> {
    let kind = version.group().kind();
    let resources = Each(offer.0.iter().flat_map(|(name, resource)| {
        let itself = if resource.subresources.is_empty() { Some(name.to_string()) } else { None };
        let names =
            itself.into_iter().chain(resource.subresources.iter().map(move |metric| format!("{name}/{metric}")));
        let namespaced = resource.is_namespaced;
        names.map(move |name| LegacyResource { name, singular_name: "", namespaced, kind, verbs: VERBS })
    }));
    to_json(&LegacyList { kind: "APIResourceList", api_version: "v1", group_version: version, resources })
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct AggregatedList<'a> {
    kind: &'static str,
    api_version: String,
    metadata: NoMetadata,
    items: Vec<AggregatedGroup<'a>>,
}

#[derive(Serialize)]
struct AggregatedGroup<'a> {
    metadata: Value,
    versions: Vec<AggregatedVersion<'a>>,
}

#[derive(Serialize)]
struct AggregatedVersion<'a> {
    version: &'static str,
    freshness: &'static str,
    resources: Vec<AggregatedResource<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct AggregatedResource<'a> {
    resource: &'a str,
    singular_resource: &'static str,
    scope: &'static str,
    response_kind: Kind,
    verbs: &'static [&'static str],
    #[serde(skip_serializing_if = "Vec::is_empty")]
    subresources: Vec<AggregatedSubresource<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct AggregatedSubresource<'a> {
    subresource: &'a str,
    response_kind: Kind,
    verbs: [&'static str; 1],
}

/// kube-apiserver keeps one such document for each Service, so it covers every group.
pub fn aggregated(document_version: &str, offers: &[(Group, Offer<'_>)]) -> Response {
    let items = offers.iter().map(|(group, offer)| AggregatedGroup {
        metadata: json!({"name": group.name()}),
        versions: group.versions().map(|version| aggregated_version(version, offer)).collect(),
    });
    let mut response = reply::json(to_json(&AggregatedList {
        kind: "APIGroupDiscoveryList",
        api_version: format!("apidiscovery.k8s.io/{document_version}"),
        metadata: NoMetadata {},
        items: items.collect(),
    }));
    let content_type = format!("application/json;g=apidiscovery.k8s.io;v={document_version};as=APIGroupDiscoveryList");
    if let Ok(content_type) = content_type.parse() {
        response.headers_mut().insert(header::CONTENT_TYPE, content_type);
    }
    response
}

fn aggregated_version<'a>(version: Version, offer: &Offer<'a>) -> AggregatedVersion<'a> {
    let subresource = |&subresource| AggregatedSubresource { subresource, response_kind: version.kind(), verbs: VERBS };
    let resources = offer.0.iter().map(|(name, resource)| {
        // A parent has no kind and no verbs, which keeps clients from taking it for a second `pods`.
        let is_parent = !resource.subresources.is_empty();
        AggregatedResource {
            resource: name,
            singular_resource: "",
            scope: if resource.is_namespaced { "Namespaced" } else { "Cluster" },
            response_kind: if is_parent { Kind::default() } else { version.kind() },
            verbs: if is_parent { &[] } else { &VERBS },
            subresources: resource.subresources.iter().map(subresource).collect(),
        }
    });
    AggregatedVersion { version: version.name(), freshness: "Current", resources: resources.collect() }
}
