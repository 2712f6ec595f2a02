//! An HPA that takes pods away and soon needs them again. Its past is only in the controller's events.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::autoscaling::v2::HorizontalPodAutoscaler;
use serde::Deserialize;
use tidegauge_cluster::inspect::{Inspector, Unread, escape};
use tidegauge_hpa::{Autoscaler, Change, Rules};

use super::finding::{Code, Finding};
use super::scaled_object;

const LOOK_BACK: SignedDuration = SignedDuration::from_mins(30);
const RESCALES: &str = "involvedObject.kind=HorizontalPodAutoscaler,reason=SuccessfulRescale";
/// More than fit into [`LOOK_BACK`] at the default sync period.
const MAX_REPEATS: i32 = 200;
const MAX_SHOWN_TURNS: usize = 8;
/// Kubernetes' own default.
const CALM_WINDOW_SECONDS: u64 = 300;

#[derive(Deserialize)]
struct Events {
    items: Vec<Event>,
}

/// Kubernetes folds the repeats of one message into one event.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Event {
    involved_object: Involved,
    message: String,
    count: i32,
    first_timestamp: Option<Timestamp>,
    last_timestamp: Option<Timestamp>,
}

#[derive(Default, Deserialize)]
struct Involved {
    uid: Option<String>,
}

pub async fn examine(
    cluster: &Inspector,
    hpa: &HorizontalPodAutoscaler,
    autoscaler: &Autoscaler,
    has_keep_wait_under: bool,
) -> Option<Finding> {
    // One that has never scaled is not worth the call.
    hpa.status.as_ref()?.last_scale_time.as_ref()?;
    let turns = match recent_sizes(cluster, hpa).await {
        Ok(sizes) => turning_points(&sizes),
        Err(unread) => return Some(Finding::unchecked("whether the replicas flap", unread)),
    };
    let is_grave = turns.array_windows().any(is_deep_dip);
    if !is_grave && turns.array_windows().filter(|turn| is_dip(turn)).count() < 2 {
        return None;
    }
    let shown: Vec<String> = turns[turns.len().saturating_sub(MAX_SHOWN_TURNS)..].iter().map(i32::to_string).collect();
    let cause = format!(
        "the HPA is flapping: within {} minutes its replicas went {}, so it takes away pods that it soon needs again",
        LOOK_BACK.as_mins(),
        shown.join(", ")
    );
    let mut fix = calming(autoscaler.behavior.as_ref().map(|behavior| &behavior.down));
    if let Some(name) = scaled_object::owner_of(hpa) {
        fix = format!("{fix}, under advanced.horizontalPodAutoscalerConfig of the ScaledObject {name}");
    }
    if !has_keep_wait_under {
        fix.push_str(
            ". For a queue, scale on keepWaitUnder: a backlog or an age falls to nothing once the pods keep up, and \
             then hides how many are needed",
        );
    }
    Some(Finding::fault(Code::Flapping, cause, fix).fault_if(is_grave))
}

async fn recent_sizes(cluster: &Inspector, hpa: &HorizontalPodAutoscaler) -> Result<Vec<i32>, Unread> {
    let namespace = escape(hpa.metadata.namespace.as_deref().unwrap_or_default());
    let reply =
        cluster.read(&format!("/api/v1/namespaces/{namespace}/events?fieldSelector={}", escape(RESCALES))).await?;
    let mut events = reply.json::<Events>()?.items;
    events.retain(|event| event.involved_object.uid == hpa.metadata.uid);
    Ok(sizes(&events, reply.date().unwrap_or_else(Timestamp::now)))
}

/// The replicas after each rescale, oldest first.
fn sizes(events: &[Event], now: Timestamp) -> Vec<i32> {
    let mut rescales = Vec::new();
    for event in events {
        let Some(size) = event.size() else { continue };
        let recent = event.times().into_iter().filter(|time| now.duration_since(*time) <= LOOK_BACK);
        rescales.extend(recent.map(|time| (time, size)));
    }
    rescales.sort_by_key(|(time, _)| *time);
    rescales.into_iter().map(|(_, size)| size).collect()
}

impl Event {
    fn size(&self) -> Option<i32> {
        self.message.split_once("New size: ")?.1.split_once(';')?.0.parse().ok()
    }

    /// Only the first and the last are recorded, so those between are taken to be evenly spaced.
    fn times(&self) -> Vec<Timestamp> {
        let Some(last) = self.last_timestamp else { return Vec::new() };
        // This one counts rescales to many sizes, and names only the latest.
        if self.count <= 1 || self.message.starts_with("(combined from similar events)") {
            return vec![last];
        }
        let step = last.duration_since(self.first_timestamp.unwrap_or(last)) / (self.count - 1);
        (0..self.count.min(MAX_REPEATS)).filter_map(|repeat| last.checked_sub(step * repeat).ok()).collect()
    }
}

/// The sizes at which the direction changes, with the first and the last.
fn turning_points(sizes: &[i32]) -> Vec<i32> {
    let mut turns: Vec<i32> = Vec::new();
    for &size in sizes {
        match turns[..] {
            [.., last] if last == size => continue,
            [.., before, last] if (last > before) == (size > last) => drop(turns.pop()),
            _ => {}
        }
        turns.push(size);
    }
    turns
}

fn is_dip(&[before, low, after]: &[i32; 3]) -> bool {
    low < before && low < after
}

/// Half of the pods, and at least three, went and came back. Going to zero between jobs is what its owner asked for.
fn is_deep_dip(&[before, low, after]: &[i32; 3]) -> bool {
    let returned = before.min(after).saturating_sub(low);
    low > 0 && returned >= low.max(3)
}

fn calming(down: Option<&Rules>) -> String {
    const SLOW_POLICY: &str = "behavior.scaleDown.policies to [{type: Percent, value: 10, periodSeconds: 60}]";
    let window = down.map_or(CALM_WINDOW_SECONDS, |down| down.window.as_secs());
    let is_unlimited =
        down.is_none_or(|down| down.policies.iter().any(|policy| matches!(policy.change, Change::Percent(50..))));
    if window < CALM_WINDOW_SECONDS {
        format!(
            "raise behavior.scaleDown.stabilizationWindowSeconds from {window} to {CALM_WINDOW_SECONDS}, and set {SLOW_POLICY}"
        )
    } else if is_unlimited {
        format!("set {SLOW_POLICY}")
    } else {
        format!("raise minReplicas, or behavior.scaleDown.stabilizationWindowSeconds, which is {window}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn minute(minute: i64) -> Timestamp {
        Timestamp::from_second(minute * 60).unwrap()
    }

    fn event(message: &str, count: i32, first: i64, last: i64) -> Event {
        let message = format!("{message}; reason: All metrics below target");
        Event {
            message,
            count,
            first_timestamp: Some(minute(first)),
            last_timestamp: Some(minute(last)),
            ..Event::default()
        }
    }

    #[test]
    fn repeats_are_unfolded_and_old_rescales_are_left_out() {
        let events = [
            event("New size: 15", 10, 5, 95),
            event("New size: 1", 10, 9, 99),
            event("New size: 7", 1, 60, 60),
            event("(combined from similar events): New size: 3", 40, 10, 100),
        ];
        assert_eq!(sizes(&events, minute(100)), [15, 1, 15, 1, 15, 1, 3]);
    }

    #[test]
    fn only_pods_that_go_and_come_back_make_a_deep_dip() {
        let has_deep_dip = |sizes: &[i32]| turning_points(sizes).array_windows().any(is_deep_dip);
        assert_eq!(turning_points(&[1, 4, 8, 15, 15, 3, 1, 4, 14]), [1, 15, 1, 14]);
        assert!(has_deep_dip(&[1, 4, 8, 15, 1, 4, 14]) && has_deep_dip(&[40, 20, 44]));
        for calm in [&[4, 8, 16, 12, 2][..], &[20, 2, 3], &[1, 2, 1, 2], &[40, 30, 44], &[5, 0, 5], &[]] {
            assert!(!has_deep_dip(calm), "{calm:?}");
        }
    }
}
