//! Where a group stands in every partition of some topics.

use std::collections::BTreeSet;

use tidegauge_source::{ErrorKind, SourceError};
use tokio::time::Instant;

use crate::client::{Address, Session};
use crate::offsets::{self, Partition, Place};

pub struct Snapshot {
    pub group: String,
    pub coordinator: Address,
    /// In the order of topic and index.
    pub partitions: Vec<Standing>,
    pub taken: Instant,
}

/// The offsets of one partition.
pub struct Standing {
    pub partition: Partition,
    pub committed: Option<i64>,
    pub start: i64,
    /// The same as `end`, unless it was asked for and a transaction is open.
    pub stable_end: i64,
    pub end: i64,
}

impl Snapshot {
    pub async fn take(
        session: &Session<'_>,
        group: &str,
        topics: &BTreeSet<String>,
        with_stable_ends: bool,
    ) -> Result<Self, SourceError> {
        let partitions = offsets::partitions(session, topics).await?;
        let coordinator = offsets::coordinator(session, group).await?;
        // Offsets only grow, so reading the ends last keeps the others from overtaking them.
        let committed = offsets::committed(session, &coordinator, group, &partitions).await?;
        let starts = offsets::edges(session, &partitions, Place::Start).await?;
        let mut stable_ends = None;
        if with_stable_ends {
            stable_ends = Some(offsets::edges(session, &partitions, Place::StableEnd).await?);
        }
        let ends = offsets::edges(session, &partitions, Place::End).await?;
        let stable_ends = stable_ends.as_ref().unwrap_or(&ends);

        let mut standings = Vec::with_capacity(partitions.len());
        for (index, partition) in partitions.into_iter().enumerate() {
            let standing = Standing {
                partition,
                committed: committed[index],
                start: starts[index],
                stable_end: stable_ends[index],
                end: ends[index],
            };
            standing.check(group)?;
            standings.push(standing);
        }
        Ok(Self { group: group.to_owned(), coordinator, partitions: standings, taken: Instant::now() })
    }

    pub fn has_commits(&self) -> bool {
        self.partitions.iter().any(|standing| standing.committed.is_some())
    }

    /// The partitions of each topic.
    pub fn by_topic(&self) -> impl Iterator<Item = &[Standing]> {
        self.partitions.chunk_by(|left, right| left.partition.topic == right.partition.topic)
    }
}

impl Standing {
    /// Whether retention has deleted records that the group had not read.
    pub fn has_lost_records(&self) -> bool {
        self.committed.is_some_and(|committed| committed < self.start)
    }

    fn check(&self, group: &str) -> Result<(), SourceError> {
        let partition = &self.partition;
        if self.start > self.end || self.stable_end > self.end {
            return Err(SourceError::new(ErrorKind::Partial, format!("the offsets of {partition} are out of order")));
        }
        if self.committed.is_some_and(|committed| committed > self.end) {
            let message = format!(
                "group {group} has committed an offset past the end of {partition}; \
                 if the topic was recreated or lost records, reset the group's offsets"
            );
            return Err(SourceError::new(ErrorKind::Partial, message));
        }
        Ok(())
    }
}
