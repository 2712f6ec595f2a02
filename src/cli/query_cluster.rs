//! `tidegauge query` with no config: asks the cluster's metrics API, as an HPA does.

use std::collections::BTreeMap;

use anyhow::Context;
use serde::Deserialize;
use tidegauge_cluster::inspect::{Inspector, escape};
use tidegauge_source::{Sample, parse_number};

pub struct Answer {
    pub body: serde_json::Value,
    pub samples: Vec<Sample>,
    pub warnings: Vec<String>,
}

#[derive(Deserialize)]
struct List {
    items: Vec<Item>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Item {
    metric_labels: Option<BTreeMap<String, String>>,
    value: String,
}

pub async fn ask(cluster: &Inspector, namespace: &str, metric: &str, selector: &str) -> anyhow::Result<Answer> {
    let (namespace, metric, selector) = (escape(namespace), escape(metric), escape(selector));
    let path =
        format!("/apis/external.metrics.k8s.io/v1beta1/namespaces/{namespace}/{metric}?labelSelector={selector}");
    let reply = cluster.read(&path).await?;
    let mut samples = Vec::new();
    for item in reply.json::<List>()?.items {
        let value = parse_number(&item.value).context("the reply has a value that is not a number")?;
        samples.push(Sample::new(item.metric_labels.into_iter().flatten().collect(), value));
    }
    Ok(Answer { body: reply.json()?, samples, warnings: reply.warnings() })
}
