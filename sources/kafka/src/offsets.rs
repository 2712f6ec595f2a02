//! The requests that find partitions and their offsets. A reply that leaves out a partition is an error.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;

use futures::{StreamExt, TryStreamExt, stream};
use kafka_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::metadata_response::MetadataResponseTopic;
use kafka_protocol::messages::offset_fetch_request::OffsetFetchRequestTopic;
use kafka_protocol::messages::{
    BrokerId, FindCoordinatorRequest, GroupId, ListOffsetsRequest, MetadataRequest, OffsetFetchRequest, TopicName,
};
use tidegauge_source::{ErrorKind, SourceError};

use crate::client::{Address, Session, check};

/// Kafka's word for "no such offset".
const NONE: i64 = -1;
const CONSUMER: BrokerId = BrokerId(-1);
const LEADERS_AT_ONCE: usize = 32;

pub struct Partition {
    pub topic: TopicName,
    pub index: i32,
    pub leader: Address,
    leader_epoch: i32,
}

impl fmt::Display for Partition {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "partition {} of topic {}", self.index, self.topic.as_str())
    }
}

/// A place in a partition.
#[derive(Clone, Copy)]
pub enum Place {
    Start,
    End,
    /// Where the oldest open transaction begins, or else the end.
    StableEnd,
    /// The first record whose timestamp, in milliseconds since 1970, is at least this.
    Time(i64),
}

#[derive(Clone, Copy)]
pub struct Found {
    pub offset: i64,
    /// Only for a [`Place::Time`].
    pub timestamp: i64,
}

/// All partitions of the topics, in order.
pub async fn partitions(session: &Session<'_>, topics: &BTreeSet<String>) -> Result<Vec<Partition>, SourceError> {
    let asked =
        topics.iter().map(|name| MetadataRequestTopic::default().with_name(Some(TopicName(name.clone().into()))));
    // By default, asking for a misspelt topic creates it.
    let request = MetadataRequest::default().with_topics(Some(asked.collect())).with_allow_auto_topic_creation(false);
    let reply = session.call_any(&request).await?;

    let mut brokers = HashMap::new();
    for broker in &reply.brokers {
        brokers.insert(broker.node_id, Address::advertised(&broker.host, broker.port)?);
    }
    let mut partitions = Vec::new();
    for name in topics {
        let topic = reply.topics.iter().find(|topic| topic.name.as_ref().is_some_and(|own| own.as_str() == name));
        let topic = topic.ok_or_else(|| left_out(format_args!("topic {name}")))?;
        partitions.extend(partitions_of(name, topic, &brokers)?);
    }
    Ok(partitions)
}

fn partitions_of(
    name: &str,
    topic: &MetadataResponseTopic,
    brokers: &HashMap<BrokerId, Address>,
) -> Result<Vec<Partition>, SourceError> {
    check(topic.error_code, format_args!("topic {name}"))?;
    let topic_name = TopicName(name.to_owned().into());
    let listed: HashMap<i32, _> = topic.partitions.iter().map(|entry| (entry.partition_index, entry)).collect();
    let mut partitions = Vec::new();
    // Partitions are numbered from 0 with no gap, and there is at least one.
    for index in (0..).take(topic.partitions.len().max(1)) {
        let entry = listed.get(&index).ok_or_else(|| left_out(format_args!("partition {index} of topic {name}")))?;
        let Some(leader) = brokers.get(&entry.leader_id) else {
            return Err(SourceError::new(
                ErrorKind::Partial,
                format!("partition {index} of topic {name} has no leader"),
            ));
        };
        partitions.push(Partition {
            topic: topic_name.clone(),
            index,
            leader: leader.clone(),
            leader_epoch: entry.leader_epoch,
        });
    }
    Ok(partitions)
}

/// The broker that keeps the group's offsets.
pub async fn coordinator(session: &Session<'_>, group: &str) -> Result<Address, SourceError> {
    let reply = session.call_any(&FindCoordinatorRequest::default().with_key(group.to_owned().into())).await?;
    check(reply.error_code, format_args!("group {group}"))?;
    Address::advertised(&reply.host, reply.port)
}

/// The group's committed offset in each partition, if it has one.
pub async fn committed(
    session: &Session<'_>,
    coordinator: &Address,
    group: &str,
    partitions: &[Partition],
) -> Result<Vec<Option<i64>>, SourceError> {
    // Without a list, Kafka would silently leave out the topics that we may not describe.
    let topics = partitions.chunk_by(|left, right| left.topic == right.topic).map(|of_topic| {
        let indexes = of_topic.iter().map(|partition| partition.index).collect();
        OffsetFetchRequestTopic::default().with_name(of_topic[0].topic.clone()).with_partition_indexes(indexes)
    });
    let request = OffsetFetchRequest::default()
        .with_group_id(GroupId(group.to_owned().into()))
        .with_topics(Some(topics.collect()));
    let reply = session.call(coordinator, &request).await?;
    check(reply.error_code, format_args!("group {group}"))?;

    let mut listed = HashMap::new();
    for topic in &reply.topics {
        listed.extend(topic.partitions.iter().map(|entry| ((&topic.name, entry.partition_index), entry)));
    }
    let mut offsets = Vec::with_capacity(partitions.len());
    for partition in partitions {
        let entry = listed.get(&(&partition.topic, partition.index)).ok_or_else(|| left_out(partition))?;
        check(entry.error_code, partition)?;
        offsets.push(offset(entry.committed_offset, partition)?);
    }
    Ok(offsets)
}

/// The offset of a place that every partition has.
pub async fn edges(session: &Session<'_>, partitions: &[Partition], place: Place) -> Result<Vec<i64>, SourceError> {
    let found = find(session, &Vec::from_iter(partitions), place).await?;
    found
        .iter()
        .zip(partitions)
        .map(|(found, partition)| Ok(found.ok_or_else(|| left_out(partition))?.offset))
        .collect()
}

/// Asks each partition's leader for the place.
pub async fn find(
    session: &Session<'_>,
    partitions: &[&Partition],
    place: Place,
) -> Result<Vec<Option<Found>>, SourceError> {
    let mut by_leader = BTreeMap::<&Address, Vec<&Partition>>::new();
    for &partition in partitions {
        by_leader.entry(&partition.leader).or_default().push(partition);
    }
    let calls: Vec<_> = by_leader.iter().map(|(&leader, led)| ask_leader(session, leader, led, place)).collect();
    let answers: Vec<Vec<Option<Found>>> = stream::iter(calls).buffered(LEADERS_AT_ONCE).try_collect().await?;

    let mut by_partition = HashMap::new();
    for (led, of_leader) in by_leader.values().zip(answers) {
        for (partition, found) in led.iter().zip(of_leader) {
            by_partition.insert((&partition.topic, partition.index), found);
        }
    }
    let mut found = Vec::with_capacity(partitions.len());
    for partition in partitions {
        found.push(*by_partition.get(&(&partition.topic, partition.index)).ok_or_else(|| left_out(partition))?);
    }
    Ok(found)
}

/// Keeps only what it asked for. A cluster may claim any number of leaders, and their replies must not pile up.
async fn ask_leader(
    session: &Session<'_>,
    leader: &Address,
    partitions: &[&Partition],
    place: Place,
) -> Result<Vec<Option<Found>>, SourceError> {
    let request = list_offsets(partitions, place);
    let reply = session.call(leader, &request).await?;

    let mut listed = HashMap::new();
    for topic in &reply.topics {
        listed.extend(topic.partitions.iter().map(|entry| ((&topic.name, entry.partition_index), entry)));
    }
    let mut found = Vec::with_capacity(partitions.len());
    for partition in partitions {
        let entry = listed.get(&(&partition.topic, partition.index)).ok_or_else(|| left_out(partition))?;
        check(entry.error_code, partition)?;
        found.push(offset(entry.offset, partition)?.map(|offset| Found { offset, timestamp: entry.timestamp }));
    }
    Ok(found)
}

fn list_offsets(partitions: &[&Partition], place: Place) -> ListOffsetsRequest {
    let timestamp = match place {
        Place::Start => -2,
        Place::End | Place::StableEnd => -1,
        Place::Time(time) => time,
    };
    let ask = |partition: &&Partition| {
        ListOffsetsPartition::default()
            .with_partition_index(partition.index)
            .with_current_leader_epoch(partition.leader_epoch)
            .with_timestamp(timestamp)
    };
    let topics = partitions.chunk_by(|left, right| left.topic == right.topic).map(|of_topic| {
        ListOffsetsTopic::default()
            .with_name(of_topic[0].topic.clone())
            .with_partitions(of_topic.iter().map(ask).collect())
    });
    ListOffsetsRequest::default()
        .with_replica_id(CONSUMER)
        .with_isolation_level(i8::from(matches!(place, Place::StableEnd)))
        .with_topics(topics.collect())
}

fn offset(value: i64, partition: &Partition) -> Result<Option<i64>, SourceError> {
    match value {
        NONE => Ok(None),
        0.. => Ok(Some(value)),
        _ => Err(SourceError::new(ErrorKind::BadReply, format!("the reply has a negative offset for {partition}"))),
    }
}

fn left_out(what: impl fmt::Display) -> SourceError {
    SourceError::new(ErrorKind::Partial, format!("the broker's reply leaves out {what}"))
}
