//! An adapter's answer: what it adds up to, and whether it can be trusted.

use std::sync::Arc;
use std::time::Duration;

use axum::http::HeaderMap;
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::Value;
use tidegauge_engine::Code as Cause;
use tidegauge_server::api::WARNING_CODE_HEADER;
use tidegauge_server::api::explanation::{EXPLANATION_HEADER, Explanation};
use tidegauge_source::parse_number;

use super::finding::{Code, Finding};
use super::refusal::{AskedMetric, Complaint};
use super::report::plain;
use super::workload::Scaled;
use super::{keep_wait_under, phrases};
use tidegauge_cluster::inspect::{Inspector, Reply, Unread};
use tidegauge_hpa::{Metric, MetricKind, Usage, thousandths};

/// For adapters that do not say so themselves. Cloud monitoring is a few minutes behind when all is well.
const STALE_AGE: SignedDuration = SignedDuration::from_mins(10);
/// Together a little longer than a source's default timeout.
const PAUSES_WHILE_SLOW: [Duration; 3] = [Duration::from_millis(500), Duration::from_secs(1), Duration::from_secs(2)];

#[derive(Deserialize)]
struct Answer {
    items: Option<Vec<Item>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Item {
    #[serde(default)]
    value: Value,
    #[serde(default)]
    described_object: Value,
    timestamp: Option<String>,
}

/// tidegauge does not wait for a slow call, so one held answer proves nothing. The call's outcome does.
pub async fn ask(cluster: &Inspector, path: &str) -> Result<Arc<Reply>, Unread> {
    let mut reply = cluster.read(path).await?;
    for pause in PAUSES_WHILE_SLOW {
        if !complaints(&reply, &reply.warnings()).any(|warning| warning.cause == Some(Cause::SourceSlow)) {
            break;
        }
        tokio::time::sleep(pause).await;
        reply = cluster.read_again(path).await?;
    }
    Ok(reply)
}

/// It is empty from another adapter, and from a server of version 0.1.0.
pub fn explanation(headers: &HeaderMap) -> Explanation {
    let json = headers.get(EXPLANATION_HEADER);
    json.and_then(|json| serde_json::from_slice(json.as_bytes()).ok()).unwrap_or_default()
}

pub fn read(
    reply: &Reply,
    asked: &AskedMetric<'_>,
    metric: &Metric,
    scaled: &Scaled,
    findings: &mut Vec<Finding>,
) -> Result<Usage, Finding> {
    let answer: Answer = reply.json().map_err(|unread| asked.failing(&unread.message))?;
    let mut items = answer.items.unwrap_or_default();
    if items.is_empty() {
        return Err(asked.unanswered());
    }
    if matches!(metric.kind, MetricKind::Object(_)) && items.len() > 1 {
        return Err(asked.failing("the adapter gives several values for one object"));
    }
    findings.extend(complaints(reply, &reply.warnings()).map(|warning| warned(asked, warning)));
    findings.extend(too_old(&items, reply, asked));

    if metric.kind == MetricKind::Pods
        && let Some(started) = scaled.started.as_ref()
    {
        items.retain(|item| item.described_object["name"].as_str().is_some_and(|name| started.contains(name)));
    }
    if items.is_empty() {
        let cause =
            format!("{} has values only for pods that are Pending or ending, which the HPA ignores", metric.name);
        return Err(Finding::fault(Code::NoPods, cause, "see why no pod runs: kubectl describe pods"));
    }
    let values = items.iter().map(|item| item.value.as_str().map_or(item.value.as_f64(), parse_number));
    let values: Option<Vec<f64>> = values.map(|value| value.filter(|value| value.is_finite())).collect();
    let values = values.ok_or_else(|| asked.failing("the adapter gives a value that is no number"))?;
    let total = values.into_iter().map(thousandths).fold(0, i64::saturating_add);
    if total < 0 {
        return Err(
            asked.failing(&format!("the value is {}, and a negative one sends an HPA to a bound", plain(total)))
        );
    }
    Ok(Usage { total, pods: items.len().try_into().unwrap_or(i32::MAX) })
}

/// Each of the reply's `warnings` with its code.
fn complaints<'a>(reply: &'a Reply, warnings: &'a [String]) -> impl Iterator<Item = Complaint<'a>> {
    let codes = reply.header_values(WARNING_CODE_HEADER);
    // A forwarded reply has none, and kube-apiserver may add a warning of its own.
    let are_paired = codes.len() == warnings.len();
    warnings.iter().enumerate().map(move |(index, text)| Complaint::new(text, are_paired.then(|| codes[index])))
}

/// An HPA shows no `Warning` header, so it looks healthy while it scales on a stand-in.
fn warned(asked: &AskedMetric<'_>, warning: Complaint<'_>) -> Finding {
    let name = asked.name;
    let (state, text) = warning.message.split_once(": ").unwrap_or_default();
    let text = text.strip_prefix(&format!("{name}: ")).unwrap_or(text);
    let standing_in = |code, what: &str| {
        let origin = Complaint { message: phrases::without_serving(text), ..warning };
        let fix = asked.recognize(origin).and_then(|known| known.fix).or_else(|| asked.failing(origin.message).fix);
        let passes_by_itself = warning.cause == Some(Cause::WindowFilling);
        Finding::fault(code, format!("{name} {what}: {text}"), fix.unwrap_or_default()).fault_if(!passes_by_itself)
    };
    match (state, warning.cause) {
        ("held", _) => standing_in(Code::Stale, "is stale, held at an earlier reading"),
        ("fallback", _) => standing_in(Code::Fallback, "comes from a fallback"),
        ("floor", Some(_)) => standing_in(Code::Floor, "has only its floor"),
        ("floor", None) => Finding::note(Code::Floor, format!("{name} is above what was measured: {text}")),
        ("partial", cause) => {
            let estimate =
                Finding::note(Code::Partial, format!("{name} is an estimate, and scales nothing down: {text}"));
            if cause == Some(Cause::WindowFilling) { estimate.with_fix(asked.time_left()) } else { estimate }
        }
        (_, Some(Cause::MorePodsMayNotHelp)) => keep_wait_under::more_pods_may_not_help(name),
        (_, Some(Cause::SelectorTermIgnored)) => asked.refused(warning),
        _ => Finding::note(Code::AdapterWarning, format!("the adapter warns about {name}: {}", warning.message)),
    }
}

fn too_old(items: &[Item], reply: &Reply, asked: &AskedMetric<'_>) -> Option<Finding> {
    let newest = items.iter().filter_map(|item| item.timestamp.as_ref()?.parse::<Timestamp>().ok()).max()?;
    let age = reply.date()?.duration_since(newest);
    // A time of zero was never set.
    (!asked.is_tidegauges_own() && newest.as_second() > 0 && age > STALE_AGE).then(|| {
        let cause = format!(
            "{} is stale: its newest value is {} minutes old, and the HPA ignores age",
            asked.name,
            age.as_mins()
        );
        Finding::fault(Code::Stale, cause, "check the adapter's backend and its log")
    })
}
