//! Reads one HPA of a manifest, and gives its parts and its problems their lines.

use std::path::Path;

use k8s_openapi::api::autoscaling::{v1, v2};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use tidegauge_catalog::decode_object;
use tidegauge_catalog::tree::{Invalid, Node, Position};
use tidegauge_cluster::autoscaler::{self, InvalidHpa};
use tidegauge_hpa::{Autoscaler, Metric, Place, Places};

pub struct ManifestHpa {
    pub autoscaler: Autoscaler,
    /// That of `spec`, if the key is left out.
    pub min_replicas_place: Place,
    /// Kubernetes admits these, but the HPA does not scale as its author meant.
    pub mismatches: Vec<Invalid>,
}

impl ManifestHpa {
    /// Each starts with its place in `file`.
    pub fn mismatches_in(&self, file: &Path) -> Vec<String> {
        self.mismatches.iter().map(|mismatch| with_place(file, mismatch)).collect()
    }
}

pub fn with_place(path: &Path, invalid: &Invalid) -> String {
    format!("{}:{}: {invalid}", path.display(), invalid.line.max(1))
}

#[derive(Clone, Copy)]
enum Version {
    V1,
    V2,
}

/// v2beta2 has the keys of v2.
const VERSIONS: [(&str, Version); 3] =
    [("autoscaling/v2", Version::V2), ("autoscaling/v2beta2", Version::V2), ("autoscaling/v1", Version::V1)];

pub fn read(manifest: &Node) -> Result<ManifestHpa, Invalid> {
    let object = decode(manifest)?;
    let mut autoscaler = autoscaler::convert(&object).map_err(|error| locate(manifest, &error))?;
    let spec = manifest.require("spec")?;
    let written_metrics = spec.list("metrics")?;
    for (index, metric) in autoscaler.metrics.iter_mut().enumerate() {
        match written_metrics.get(index) {
            Some(written) => add_places(metric, written)?,
            None => metric.line = spec.line,
        }
    }
    let mismatches = autoscaler::mismatched_targets(&object).iter().map(|error| locate(manifest, error)).collect();
    let min_replicas_place = place(spec.get("minReplicas").unwrap_or(spec));
    Ok(ManifestHpa { autoscaler, min_replicas_place, mismatches })
}

/// The rest of `metadata`, and `status`, do not change what the HPA does, so they may hold anything.
fn decode(manifest: &Node) -> Result<v2::HorizontalPodAutoscaler, Invalid> {
    manifest.with_keys(&["apiVersion", "kind", "metadata", "spec", "status"])?;
    let version = manifest.get("apiVersion").map_or(Ok(Version::V2), |version| version.one_of(&VERSIONS))?;
    let metadata = manifest.require("metadata")?;
    let metadata = ObjectMeta {
        name: metadata.optional_text("name")?,
        namespace: metadata.optional_text("namespace")?,
        ..ObjectMeta::default()
    };
    let spec = manifest.require("spec")?;
    let spec = match version {
        Version::V1 => decode_v1(spec)?,
        Version::V2 => decode_object(spec)?,
    };
    Ok(v2::HorizontalPodAutoscaler { metadata, spec: Some(spec), status: None })
}

fn decode_v1(spec: &Node) -> Result<v2::HorizontalPodAutoscalerSpec, Invalid> {
    // Checked here, since a problem found in the converted object would name a key of v2.
    if let Some(percent) = spec.get("targetCPUUtilizationPercentage") {
        percent.integer(1..=i32::MAX)?;
    }
    let spec: v1::HorizontalPodAutoscalerSpec = decode_object(spec)?;
    let v1::CrossVersionObjectReference { api_version, kind, name } = spec.scale_target_ref;
    Ok(v2::HorizontalPodAutoscalerSpec {
        scale_target_ref: v2::CrossVersionObjectReference { api_version, kind, name },
        min_replicas: spec.min_replicas,
        max_replicas: spec.max_replicas,
        metrics: spec.target_cpu_utilization_percentage.map(|percent| vec![cpu_metric(percent)]),
        behavior: None,
    })
}

fn cpu_metric(percent: i32) -> v2::MetricSpec {
    let target =
        v2::MetricTarget { type_: "Utilization".into(), average_utilization: Some(percent), ..Default::default() };
    let resource = Some(v2::ResourceMetricSource { name: "cpu".into(), target });
    v2::MetricSpec { type_: "Resource".into(), resource, ..Default::default() }
}

/// A field that is absent gets the line of the nearest one that is there.
fn locate(manifest: &Node, error: &InvalidHpa) -> Invalid {
    let (nodes, absent) = manifest.follow(&error.field);
    let nearest = nodes.last().copied().unwrap_or(manifest);
    match absent.split('.').next() {
        None | Some("") => nearest.invalid(&error.problem),
        Some(key) => nearest.invalid(format!("needs `{key}`, indented below it")),
    }
}

fn add_places(metric: &mut Metric, written: &Node) -> Result<(), Invalid> {
    metric.line = written.line;
    // Beside `type`, a valid metric has one block, which holds the target.
    let Some(block) = written.entries()?.iter().find(|entry| entry.get("target").is_some()) else { return Ok(()) };
    let identifier = block.get("metric").unwrap_or(block);
    let name = identifier.require("name")?;
    metric.places = Places {
        name: place(name),
        selector: place(identifier.get("selector").unwrap_or(name)),
        target: place(block.require("target")?.require("type")?),
    };
    Ok(())
}

fn place(node: &Node) -> Place {
    let Position { line, column } = node.position();
    Place { line, column }
}
