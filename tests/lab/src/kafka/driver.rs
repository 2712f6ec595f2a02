//! What producers, consumers and administrators do to a cluster. Kafka's own tools would start a JVM for each step.

use std::io;
use std::time::{Duration, SystemTime};

use kafka_protocol::messages::add_partitions_to_txn_request::AddPartitionsToTxnTopic;
use kafka_protocol::messages::create_acls_request::AclCreation;
use kafka_protocol::messages::create_topics_request::{
    CreatableReplicaAssignment, CreatableTopic, CreatableTopicConfig,
};
use kafka_protocol::messages::join_group_request::JoinGroupRequestProtocol;
use kafka_protocol::messages::offset_commit_request::{OffsetCommitRequestPartition, OffsetCommitRequestTopic};
use kafka_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_protocol::messages::*;
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion, StrBytes};
use kafka_protocol::records::{Compression, Record, RecordBatchEncoder, RecordEncodeOptions, TimestampType};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::{Kafka, KafkaListener};
use crate::eventually;

/// Longer than any test.
const TEN_MINUTES: i32 = 600_000;

/// An open transaction.
pub struct Transaction {
    id: TransactionalId,
    producer: ProducerId,
    epoch: i16,
}

impl Kafka {
    /// With one copy of each partition, on the brokers in turn.
    pub async fn create_topic(&self, name: &str, partitions: i32) {
        let topic = CreatableTopic::default().with_num_partitions(partitions).with_replication_factor(1);
        self.create(name, topic).await;
    }

    /// With one partition on these brokers, of which the first leads.
    pub async fn create_topic_on(&self, name: &str, brokers: &[i32], configs: &[(&str, &str)]) {
        let replicas =
            CreatableReplicaAssignment::default().with_broker_ids(brokers.iter().copied().map(BrokerId).collect());
        let config = |(key, value): &(&str, &str)| {
            CreatableTopicConfig::default().with_name(text(key)).with_value(Some(text(value)))
        };
        let topic = CreatableTopic::default().with_num_partitions(-1).with_replication_factor(-1);
        self.create(name, topic.with_assignments(vec![replicas]).with_configs(configs.iter().map(config).collect()))
            .await;
    }

    async fn create(&self, name: &str, topic: CreatableTopic) {
        let request = CreateTopicsRequest::default().with_topics(vec![topic.with_name(text(name).into())]);
        self.call(ApiKey::CreateTopics, 4, &request, |reply: &CreateTopicsResponse| reply.topics[0].error_code).await;
    }

    /// Writes records that are `age` seconds old. They have nine keys among them.
    pub async fn produce(&self, topic: &str, partition: i32, count: i32, age: i64) {
        self.append(topic, partition, batch(count, age, None), None).await;
    }

    /// Writes records to partition 0 in a new transaction.
    pub async fn begin_transaction(&self, topic: &str, count: i32) -> Transaction {
        let id = TransactionalId(text(&format!("producer-{}", fastrand::u64(..))));
        self.find_coordinator(id.0.clone(), 1).await;
        let request = InitProducerIdRequest::default()
            .with_transactional_id(Some(id.clone()))
            .with_transaction_timeout_ms(TEN_MINUTES);
        let reply =
            self.call(ApiKey::InitProducerId, 1, &request, |reply: &InitProducerIdResponse| reply.error_code).await;
        let transaction = Transaction { id: id.clone(), producer: reply.producer_id, epoch: reply.producer_epoch };

        let partitions = AddPartitionsToTxnTopic::default().with_name(text(topic).into()).with_partitions(vec![0]);
        let request = AddPartitionsToTxnRequest::default()
            .with_v3_and_below_transactional_id(id.clone())
            .with_v3_and_below_producer_id(transaction.producer)
            .with_v3_and_below_producer_epoch(transaction.epoch)
            .with_v3_and_below_topics(vec![partitions]);
        self.call(ApiKey::AddPartitionsToTxn, 2, &request, |reply: &AddPartitionsToTxnResponse| {
            reply.results_by_topic_v3_and_below[0].results_by_partition[0].partition_error_code
        })
        .await;
        self.append(topic, 0, batch(count, 0, Some(&transaction)), Some(id)).await;
        transaction
    }

    /// The marker is written a moment after this returns.
    pub async fn commit_transaction(&self, transaction: Transaction) {
        let request = EndTxnRequest::default()
            .with_transactional_id(transaction.id)
            .with_producer_id(transaction.producer)
            .with_producer_epoch(transaction.epoch)
            .with_committed(true);
        self.call(ApiKey::EndTxn, 2, &request, |reply: &EndTxnResponse| reply.error_code).await;
    }

    async fn append(&self, topic: &str, partition: i32, batch: Vec<u8>, transaction: Option<TransactionalId>) {
        let data = PartitionProduceData::default().with_index(partition).with_records(Some(batch.into()));
        let data = TopicProduceData::default().with_name(text(topic).into()).with_partition_data(vec![data]);
        let request = ProduceRequest::default()
            .with_transactional_id(transaction)
            .with_acks(-1)
            .with_timeout_ms(TEN_MINUTES)
            .with_topic_data(vec![data]);
        let code = |reply: &ProduceResponse| reply.responses[0].partition_responses[0].error_code;
        self.call(ApiKey::Produce, 8, &request, code).await;
    }

    /// Sets a group's offset. The group must have no members.
    pub async fn commit(&self, group: &str, topic: &str, partition: i32, offset: i64) {
        self.coordinator(group).await;
        let offset =
            OffsetCommitRequestPartition::default().with_partition_index(partition).with_committed_offset(offset);
        let topic = OffsetCommitRequestTopic::default().with_name(text(topic).into()).with_partitions(vec![offset]);
        let request = OffsetCommitRequest::default().with_group_id(text(group).into()).with_topics(vec![topic]);
        let code = |reply: &OffsetCommitResponse| reply.topics[0].partitions[0].error_code;
        self.call(ApiKey::OffsetCommit, 7, &request, code).await;
    }

    /// Gives an empty group one member of the classic protocol.
    pub async fn join_classic_group(&self, group: &str, assignor: &str) {
        let request = JoinGroupRequest::default()
            .with_group_id(text(group).into())
            .with_session_timeout_ms(TEN_MINUTES)
            .with_rebalance_timeout_ms(TEN_MINUTES)
            .with_protocol_type("consumer".into())
            .with_protocols(vec![JoinGroupRequestProtocol::default().with_name(text(assignor))]);
        let joined = self.call(ApiKey::JoinGroup, 3, &request, |reply: &JoinGroupResponse| reply.error_code).await;
        let request = SyncGroupRequest::default()
            .with_group_id(text(group).into())
            .with_generation_id(joined.generation_id)
            .with_member_id(joined.member_id);
        self.call(ApiKey::SyncGroup, 2, &request, |reply: &SyncGroupResponse| reply.error_code).await;
    }

    /// Adds a member of Kafka 4's consumer protocol, which stays for 45 seconds.
    pub async fn join_consumer_group(&self, group: &str, topic: &str) {
        let request = ConsumerGroupHeartbeatRequest::default()
            .with_group_id(text(group).into())
            .with_rebalance_timeout_ms(TEN_MINUTES)
            .with_subscribed_topic_names(Some(vec![text(topic).into()]))
            .with_topic_partitions(Some(Vec::new()));
        let code = |reply: &ConsumerGroupHeartbeatResponse| reply.error_code;
        self.call(ApiKey::ConsumerGroupHeartbeat, 0, &request, code).await;
    }

    /// Lets a user describe a topic, or all with `*`.
    pub async fn allow_describing_topic(&self, user: &str, topic: &str) {
        self.allow_describing(user, 2, topic).await;
    }

    /// Lets a user describe a group, or all with `*`.
    pub async fn allow_describing_group(&self, user: &str, group: &str) {
        self.allow_describing(user, 3, group).await;
    }

    async fn allow_describing(&self, user: &str, resource_type: i8, name: &str) {
        const LITERAL: i8 = 3;
        const DESCRIBE: i8 = 8;
        const ALLOW: i8 = 3;
        let rule = AclCreation::default()
            .with_resource_type(resource_type)
            .with_resource_name(text(name))
            .with_resource_pattern_type(LITERAL)
            .with_principal(text(&format!("User:{user}")))
            .with_host("*".into())
            .with_operation(DESCRIBE)
            .with_permission_type(ALLOW);
        let request = CreateAclsRequest::default().with_creations(vec![rule]);
        self.call(ApiKey::CreateAcls, 1, &request, |reply: &CreateAclsResponse| reply.results[0].error_code).await;
    }

    /// The broker that keeps a group's offsets.
    pub async fn coordinator(&self, group: &str) -> i32 {
        self.find_coordinator(text(group), 0).await
    }

    async fn find_coordinator(&self, key: StrBytes, key_type: i8) -> i32 {
        let request = FindCoordinatorRequest::default().with_key(key).with_key_type(key_type);
        self.call(ApiKey::FindCoordinator, 2, &request, |reply: &FindCoordinatorResponse| reply.error_code)
            .await
            .node_id
            .0
    }

    /// The names of all topics, as the controller's broker knows them.
    pub async fn topics(&self) -> Vec<String> {
        let request = MetadataRequest::default().with_topics(None);
        let reply = self.call(ApiKey::Metadata, 8, &request, |_: &MetadataResponse| 0).await;
        reply.topics.into_iter().filter_map(|topic| Some(topic.name?.to_string())).collect()
    }

    /// Tries the brokers in turn until one gives the error code 0, which saves finding leaders and coordinators.
    async fn call<Request, Response>(
        &self,
        key: ApiKey,
        version: i16,
        request: &Request,
        code: impl Fn(&Response) -> i16,
    ) -> Response
    where
        Request: Encodable + HeaderVersion,
        Response: Decodable + HeaderVersion,
    {
        let mut message = Vec::new();
        let header = RequestHeader::default().with_request_api_key(key as i16).with_request_api_version(version);
        header.encode(&mut message, Request::header_version(version)).expect("a valid header");
        request.encode(&mut message, version).expect("a valid request");
        eventually(&format!("Kafka to accept {key:?}"), async || {
            let mut refusals = Vec::new();
            for id in 1..=self.nodes.len() {
                let Ok(reply) = exchange(&self.address(id, KafkaListener::Open), &message).await else { continue };
                let mut reply = reply.as_slice();
                ResponseHeader::decode(&mut reply, Response::header_version(version)).expect("a valid header");
                let reply = Response::decode(&mut reply, version).expect("a valid reply");
                match code(&reply) {
                    0 => return Ok(reply),
                    code => refusals.push(kafka_protocol::ResponseError::try_from_code(code)),
                }
            }
            Err(refusals)
        })
        .await
    }
}

async fn exchange(address: &str, message: &[u8]) -> io::Result<Vec<u8>> {
    let mut stream = TcpStream::connect(address).await?;
    stream.write_all(&[&(message.len() as u32).to_be_bytes(), message].concat()).await?;
    let mut reply = vec![0; stream.read_u32().await? as usize];
    stream.read_exact(&mut reply).await?;
    Ok(reply)
}

fn batch(count: i32, age: i64, transaction: Option<&Transaction>) -> Vec<u8> {
    let now: Duration = SystemTime::UNIX_EPOCH.elapsed().expect("a clock past 1970");
    let record = |index: i32| Record {
        transactional: transaction.is_some(),
        control: false,
        delete_horizon: false,
        partition_leader_epoch: -1,
        producer_id: transaction.map_or(-1, |transaction| transaction.producer.0),
        producer_epoch: transaction.map_or(-1, |transaction| transaction.epoch),
        timestamp_type: TimestampType::Creation,
        offset: index.into(),
        sequence: index,
        timestamp: now.as_millis() as i64 - age * 1000,
        key: Some((index % 9).to_string().into()),
        value: Some("job".into()),
        headers: Default::default(),
    };
    let records: Vec<Record> = (0..count).map(record).collect();
    let mut bytes = Vec::new();
    let options = RecordEncodeOptions { version: 2, compression: Compression::None };
    RecordBatchEncoder::encode(&mut bytes, &records, &options).expect("a valid batch");
    bytes
}

fn text(text: &str) -> StrBytes {
    text.to_owned().into()
}
