//! A broker for faults that a real one does not make on demand. It has the topic and the group `orders`.

use std::io;
use std::net::Ipv4Addr;
use std::sync::Arc;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::api_versions_response::ApiVersion;
use kafka_protocol::messages::list_offsets_response::{ListOffsetsPartitionResponse, ListOffsetsTopicResponse};
use kafka_protocol::messages::metadata_response::{
    MetadataResponseBroker, MetadataResponsePartition, MetadataResponseTopic,
};
use kafka_protocol::messages::offset_fetch_response::{OffsetFetchResponsePartition, OffsetFetchResponseTopic};
use kafka_protocol::messages::*;
use kafka_protocol::protocol::{Decodable, Encodable};
use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};
use tidegauge_lab::free_port;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

pub const PASSWORD: &str = "right-password";
pub const ORDERS: &str = "orders";

/// Each request with the oldest version that the source speaks, and a later one.
const VERSIONS: [(ApiKey, i16, i16); 6] = [
    (ApiKey::SaslHandshake, 1, 1),
    (ApiKey::SaslAuthenticate, 0, 2),
    (ApiKey::Metadata, 4, 12),
    (ApiKey::FindCoordinator, 0, 4),
    (ApiKey::OffsetFetch, 2, 8),
    (ApiKey::ListOffsets, 2, 7),
];

#[derive(Clone, Copy)]
pub struct Log {
    pub start: i64,
    pub committed: i64,
    pub end: i64,
}

#[derive(Default)]
pub struct State {
    pub logs: Vec<Log>,
    pub advertised_port: u16,
    /// The port of a second broker, which leads partition 0.
    pub other_leader: Option<u16>,
    /// How many versions older than the source's oldest it is, if it is old at all.
    pub versions_behind: Option<i16>,
    /// The reply to this request leaves out partition 1.
    pub omitting: Option<ApiKey>,
    /// Each is given once, to the next request of its kind.
    pub errors: Vec<(ApiKey, ResponseError)>,
    /// Records that are written and committed in each partition after every request.
    pub pace: i64,
    pub requests: Vec<ApiKey>,
}

pub struct StandIn {
    pub port: u16,
    state: Arc<Mutex<State>>,
    _tasks: JoinSet<()>,
}

impl StandIn {
    /// Three partitions, with a lag of 42 in all.
    pub async fn start() -> Self {
        let port = free_port();
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.unwrap();
        let logs = vec![Log { start: 0, committed: 100, end: 114 }; 3];
        let state = Arc::new(Mutex::new(State { logs, advertised_port: port, ..State::default() }));
        let shared = state.clone();
        let mut tasks = JoinSet::new();
        tasks.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((stream, _)) = listener.accept().await {
                connections.spawn(serve(stream, shared.clone()));
            }
        });
        Self { port, state, _tasks: tasks }
    }

    pub fn settings(&self) -> Value {
        settings(self.port, PASSWORD.into())
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }
}

pub fn settings(port: u16, password: Value) -> Value {
    json!({"brokers": [format!("127.0.0.1:{port}")], "sasl": {"mechanism": "PLAIN", "username": "u", "password": password}})
}

async fn serve(mut stream: TcpStream, state: Arc<Mutex<State>>) -> io::Result<()> {
    loop {
        let mut request = vec![0; stream.read_u32().await? as usize];
        stream.read_exact(&mut request).await?;
        let reply = state.lock().answer(&request);
        stream.write_all(&[&(reply.len() as u32).to_be_bytes(), &reply[..]].concat()).await?;
    }
}

impl State {
    fn answer(&mut self, mut request: &[u8]) -> Vec<u8> {
        let header = RequestHeader::decode(&mut request, 1).unwrap();
        let (key, version) = (ApiKey::try_from(header.request_api_key).unwrap(), header.request_api_version);
        self.requests.push(key);
        let error = self.errors.iter().position(|(kind, _)| *kind == key);
        let code = error.map_or(0, |position| self.errors.remove(position).1.code());

        let mut reply = header.correlation_id.to_be_bytes().to_vec();
        let (body, out) = (&mut request, &mut reply);
        match key {
            ApiKey::ApiVersions => self.versions().encode(out, version),
            ApiKey::SaslHandshake => SaslHandshakeResponse::default().encode(out, version),
            ApiKey::SaslAuthenticate => login(Decodable::decode(body, version).unwrap()).encode(out, version),
            ApiKey::Metadata => self.metadata(Decodable::decode(body, version).unwrap(), code).encode(out, version),
            ApiKey::FindCoordinator => self.coordinator(code).encode(out, version),
            ApiKey::OffsetFetch => self.commits(Decodable::decode(body, version).unwrap(), code).encode(out, version),
            ApiKey::ListOffsets => self.offsets(Decodable::decode(body, version).unwrap(), code).encode(out, version),
            _ => panic!("{key:?} was not offered"),
        }
        .unwrap();
        for log in &mut self.logs {
            log.committed += self.pace;
            log.end += self.pace;
        }
        reply
    }

    fn versions(&self) -> ApiVersionsResponse {
        let offers = VERSIONS.map(|(key, oldest, later)| {
            let newest = self.versions_behind.map_or(later, |behind| oldest - behind);
            ApiVersion::default().with_api_key(key as i16).with_max_version(newest)
        });
        ApiVersionsResponse::default().with_api_keys(offers.into())
    }

    fn listed(&self, key: ApiKey) -> impl Iterator<Item = (i32, Log)> {
        (0..).zip(self.logs.clone()).filter(move |(index, _)| self.omitting != Some(key) || *index != 1)
    }

    fn metadata(&self, request: MetadataRequest, code: i16) -> MetadataResponse {
        let leader = BrokerId(if code == 0 { 0 } else { -1 });
        let has_other_leader = self.other_leader.is_some();
        let partition = |(index, _): (i32, Log)| {
            MetadataResponsePartition::default()
                .with_partition_index(index)
                .with_leader_id(if has_other_leader && index == 0 { BrokerId(1) } else { leader })
                .with_error_code(code)
        };
        let topics = request.topics.unwrap().into_iter().map(|asked| {
            let topic = MetadataResponseTopic::default().with_name(asked.name.clone());
            match asked.name.unwrap().as_str() {
                ORDERS => topic.with_partitions(self.listed(ApiKey::Metadata).map(partition).collect()),
                "oversized" => topic.with_partitions(vec![partition((0, self.logs[0])); 500_000]),
                _ => topic.with_error_code(ResponseError::UnknownTopicOrPartition.code()),
            }
        });
        let broker =
            MetadataResponseBroker::default().with_host("127.0.0.1".into()).with_port(self.advertised_port.into());
        let mut brokers = vec![broker.clone()];
        if let Some(port) = self.other_leader {
            brokers.push(broker.with_node_id(BrokerId(1)).with_port(port.into()));
        }
        MetadataResponse::default().with_brokers(brokers).with_topics(topics.collect())
    }

    fn coordinator(&self, code: i16) -> FindCoordinatorResponse {
        let reply = FindCoordinatorResponse::default().with_error_code(code);
        reply.with_host("127.0.0.1".into()).with_port(self.advertised_port.into())
    }

    fn commits(&self, request: OffsetFetchRequest, code: i16) -> OffsetFetchResponse {
        let partitions = self.listed(ApiKey::OffsetFetch).map(|(index, log)| {
            let offset = if request.group_id.as_str() == ORDERS { log.committed } else { -1 };
            OffsetFetchResponsePartition::default().with_partition_index(index).with_committed_offset(offset)
        });
        let topic = OffsetFetchResponseTopic::default().with_name(TopicName(ORDERS.into()));
        OffsetFetchResponse::default()
            .with_error_code(code)
            .with_topics(vec![topic.with_partitions(partitions.collect())])
    }

    /// Its records have no timestamps.
    fn offsets(&self, request: ListOffsetsRequest, code: i16) -> ListOffsetsResponse {
        let partitions = self.listed(ApiKey::ListOffsets).map(|(index, log)| {
            let offset = match request.topics[0].partitions[0].timestamp {
                -2 => log.start,
                -1 => log.end,
                _ => -1,
            };
            ListOffsetsPartitionResponse::default()
                .with_partition_index(index)
                .with_offset(offset)
                .with_error_code(code)
        });
        let topic = ListOffsetsTopicResponse::default().with_name(TopicName(ORDERS.into()));
        ListOffsetsResponse::default().with_topics(vec![topic.with_partitions(partitions.collect())])
    }
}

/// It quotes wrong credentials back.
fn login(request: SaslAuthenticateRequest) -> SaslAuthenticateResponse {
    let message = String::from_utf8(request.auth_bytes.into()).unwrap();
    if message == format!("\0u\0{PASSWORD}") {
        return SaslAuthenticateResponse::default();
    }
    let refusal = SaslAuthenticateResponse::default().with_error_code(ResponseError::SaslAuthenticationFailed.code());
    refusal.with_error_message(Some(message.into()))
}
