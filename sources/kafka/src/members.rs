//! What a group's consumers tell: whether its name is right, and whether partitions, and not pods, limit it.

use kafka_protocol::messages::{ConsumerGroupDescribeRequest, DescribeGroupsRequest, GroupId};
use tidegauge_source::{ErrorKind, SourceError};
use tokio::time::timeout;

use crate::client::Session;
use crate::lag::Lag;
use crate::snapshot::Snapshot;

/// Below this lag, one partition often holds most of it by chance.
const SKEW_MATTERS_FROM: f64 = 1000.0;
const SKEWED_SHARE: f64 = 0.9;

struct Members {
    count: usize,
    assignor: String,
}

/// For a group with no offsets, only a consumer shows that somebody uses this name.
pub async fn require_any(session: &Session<'_>, snapshot: &Snapshot, lag: &Lag<'_>) -> Result<(), SourceError> {
    match members(session, snapshot).await {
        Some(Members { count: 1.., .. }) => Ok(()),
        _ => Err(SourceError::new(ErrorKind::Rejected, lag.why_unknown())),
    }
}

/// A warning, if more pods would not work the lag off faster. A failure to find out must not cost the reading.
pub async fn limit_on_pods(session: &Session<'_>, snapshot: &Snapshot, lag: &Lag<'_>) -> Option<String> {
    let worst = lag.behind.iter().max_by_key(|behind| behind.records)?;
    let group = &snapshot.group;

    if let Ok(Some(members)) = timeout(session.spare_time(), members(session, snapshot)).await {
        // The range assignor deals out each topic from the first consumer on.
        let useful = match members.assignor.as_str() {
            "range" => snapshot.by_topic().map(<[_]>::len).max()?,
            _ => snapshot.partitions.len(),
        };
        if members.count >= useful {
            return Some(format!(
                "partitions, not pods, are the limit: group {group} has all the consumers that it can use ({useful})"
            ));
        }
    }

    let total = lag.total();
    let is_skewed = total >= SKEW_MATTERS_FROM && worst.records as f64 >= SKEWED_SHARE * total;
    if !is_skewed {
        return None;
    }
    let partition = worst.partition;
    Some(format!("partitions, not pods, are the limit: most of the lag is in {partition}, which one consumer reads"))
}

async fn members(session: &Session<'_>, snapshot: &Snapshot) -> Option<Members> {
    let groups = vec![GroupId(snapshot.group.clone().into())];
    let request = DescribeGroupsRequest::default().with_groups(groups.clone());
    let classic = session.call(&snapshot.coordinator, &request).await.ok()?.groups.pop()?;
    // To this request, a group on the consumer protocol of Kafka 4 looks dead.
    if classic.group_state.as_str() != "Dead" {
        return Some(Members { count: classic.members.len(), assignor: classic.protocol_data.to_string() });
    }
    let request = ConsumerGroupDescribeRequest::default().with_group_ids(groups);
    let group = session.call(&snapshot.coordinator, &request).await.ok()?.groups.pop()?;
    Some(Members { count: group.members.len(), assignor: group.assignor_name.to_string() })
}
