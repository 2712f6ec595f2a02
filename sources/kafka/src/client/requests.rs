//! Every request that tidegauge can send. None of them changes anything, joins a group or reads a record.

use std::ops::RangeInclusive;

use kafka_protocol::messages::*;
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion};

pub trait Request: Encodable + HeaderVersion + Sync {
    type Response: Decodable + HeaderVersion + Send;
    const KEY: ApiKey;
    /// The versions that have the fields which we rely on.
    const VERSIONS: RangeInclusive<i16>;
}

macro_rules! requests {
    ($($key:ident: $request:ty => $response:ty, $versions:expr;)*) => {
        $(impl Request for $request {
            type Response = $response;
            const KEY: ApiKey = ApiKey::$key;
            const VERSIONS: RangeInclusive<i16> = $versions;
        })*
    };
}

requests! {
    ApiVersions: ApiVersionsRequest => ApiVersionsResponse, 0..=0;
    SaslHandshake: SaslHandshakeRequest => SaslHandshakeResponse, 1..=1;
    SaslAuthenticate: SaslAuthenticateRequest => SaslAuthenticateResponse, 0..=1;
    // Before version 4, it cannot be kept from creating a topic.
    Metadata: MetadataRequest => MetadataResponse, 4..=8;
    FindCoordinator: FindCoordinatorRequest => FindCoordinatorResponse, 0..=2;
    OffsetFetch: OffsetFetchRequest => OffsetFetchResponse, 2..=5;
    ListOffsets: ListOffsetsRequest => ListOffsetsResponse, 2..=5;
    DescribeGroups: DescribeGroupsRequest => DescribeGroupsResponse, 0..=4;
    ConsumerGroupDescribe: ConsumerGroupDescribeRequest => ConsumerGroupDescribeResponse, 0..=1;
}
