//! Logs each change of a leader or a coordinator, once.

use std::collections::HashMap;

use parking_lot::Mutex;

use crate::client::Address;
use crate::snapshot::Snapshot;

/// It holds only topics and groups that exist, so requests cannot make it grow.
#[derive(Default)]
pub struct Changes {
    leaders: Mutex<HashMap<String, Vec<Address>>>,
    coordinators: Mutex<HashMap<String, Address>>,
}

impl Changes {
    pub fn log(&self, snapshot: &Snapshot) {
        for standings in snapshot.by_topic() {
            let topic = standings[0].partition.topic.as_str();
            let leaders: Vec<Address> = standings.iter().map(|standing| standing.partition.leader.clone()).collect();
            let before = self.leaders.lock().insert(topic.to_owned(), leaders.clone()).unwrap_or_default();
            // A broker's loss moves many partitions at once, and gets one line.
            let moved: Vec<_> = leaders.iter().zip(&before).filter(|(now, before)| now != before).collect();
            if let Some((to, from)) = moved.first() {
                tracing::info!(topic, partitions = moved.len(), %from, %to, "Kafka partitions have a new leader");
            }
        }
        if snapshot.has_commits() {
            let (group, to) = (snapshot.group.as_str(), &snapshot.coordinator);
            let before = self.coordinators.lock().insert(group.to_owned(), to.clone());
            if let Some(from) = before.filter(|from| from != to) {
                tracing::info!(group, %from, %to, "a Kafka group has a new coordinator");
            }
        }
    }
}
