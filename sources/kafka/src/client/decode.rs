//! Parsing a reply that may be corrupt.
//!
//! kafka-protocol reserves memory for whatever length an array claims, and a failed allocation aborts the process. So
//! each reply is first parsed through a [`Guard`], under which no large length can be read. If that parse succeeds, the
//! reply has no such length, and it is parsed again for its true numbers.

use std::ops::Range;

use bytes::{Buf, Bytes, TryGetError};
use kafka_protocol::protocol::Decodable;
use kafka_protocol::protocol::buf::ByteBuf;

/// The most entries in one array.
const LONGEST_ARRAY: i32 = 100_000;
/// As a length, this is an error. As any other number, it does not steer the parse.
const NOT_A_LENGTH: i32 = -2;

/// Parses one message from the front of `bytes`.
pub fn decode<T: Decodable>(bytes: &mut Bytes, version: i16) -> Option<T> {
    T::decode(&mut Guard { bytes: bytes.clone(), is_in_varint: false }, version).ok()?;
    T::decode(bytes, version).ok()
}

struct Guard {
    bytes: Bytes,
    is_in_varint: bool,
}

impl Buf for Guard {
    fn remaining(&self) -> usize {
        self.bytes.remaining()
    }

    fn chunk(&self) -> &[u8] {
        self.bytes.chunk()
    }

    fn advance(&mut self, count: usize) {
        self.bytes.advance(count);
    }

    /// The older versions of a message have lengths of four bytes.
    fn try_get_i32(&mut self) -> Result<i32, TryGetError> {
        let number = self.bytes.try_get_i32()?;
        Ok(if number > LONGEST_ARRAY { NOT_A_LENGTH } else { number })
    }

    /// The newer ones have varints, which are read byte by byte. Two bytes count to 16,383, and a third is refused.
    fn try_get_u8(&mut self) -> Result<u8, TryGetError> {
        let byte = self.bytes.try_get_u8()?;
        let goes_on = byte >= 0x80;
        if goes_on && self.is_in_varint {
            return Err(TryGetError { requested: 1, available: 0 });
        }
        self.is_in_varint = goes_on;
        Ok(byte)
    }
}

impl ByteBuf for Guard {
    fn peek_bytes(&mut self, range: Range<usize>) -> Bytes {
        self.bytes.peek_bytes(range)
    }

    fn get_bytes(&mut self, size: usize) -> Bytes {
        self.bytes.get_bytes(size)
    }
}

#[cfg(test)]
mod tests {
    use kafka_protocol::messages::metadata_response::{MetadataResponseBroker, MetadataResponseTopic};
    use kafka_protocol::messages::*;
    use kafka_protocol::protocol::Encodable;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn encoded(message: &impl Encodable, version: i16) -> Bytes {
        let mut bytes = Vec::new();
        message.encode(&mut bytes, version).unwrap();
        bytes.into()
    }

    #[test]
    fn a_large_number_that_is_no_length_arrives_whole() {
        let broker = MetadataResponseBroker::default().with_node_id(BrokerId(i32::MAX));
        let reply = MetadataResponse::default().with_brokers(vec![broker]);
        assert_eq!(decode(&mut encoded(&reply, 8), 8), Some(reply));
    }

    #[test]
    fn an_array_past_the_limit_is_refused_in_either_encoding() {
        for (version, limit) in [(8, 100_000), (9, 16_382)] {
            for (length, fits) in [(limit, true), (limit + 1, false)] {
                let reply = MetadataResponse::default().with_topics(vec![MetadataResponseTopic::default(); length]);
                assert_eq!(decode::<MetadataResponse>(&mut encoded(&reply, version), version).is_some(), fits);
            }
        }
    }

    /// Small lengths lead deep into a message, where a huge one then stands.
    fn piece() -> impl Strategy<Value = &'static [u8]> {
        let pieces: &[&[u8]] = &[&[0], &[0, 0], &[2], &[0, 0, 0, 1], &[0x7f, 0xff, 0xff, 0xff], &[0xff; 5]];
        prop::sample::select(pieces)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..ProptestConfig::default() })]

        #[test]
        fn no_claimed_length_aborts_the_process(pieces in prop::collection::vec(piece(), 0..24)) {
            let bytes = Bytes::from(pieces.concat());
            let lengths = [
                decode::<ApiVersionsResponse>(&mut bytes.clone(), 0).map(|reply| reply.api_keys.capacity()),
                decode::<SaslHandshakeResponse>(&mut bytes.clone(), 1).map(|reply| reply.mechanisms.capacity()),
                decode::<MetadataResponse>(&mut bytes.clone(), 8).map(|reply| reply.topics.capacity()),
                decode::<OffsetFetchResponse>(&mut bytes.clone(), 5).map(|reply| reply.topics.capacity()),
                decode::<ListOffsetsResponse>(&mut bytes.clone(), 5).map(|reply| reply.topics.capacity()),
                decode::<DescribeGroupsResponse>(&mut bytes.clone(), 4).map(|reply| reply.groups.capacity()),
                decode::<ConsumerGroupDescribeResponse>(&mut bytes.clone(), 1).map(|reply| reply.groups.capacity()),
            ];
            prop_assert!(lengths.into_iter().flatten().all(|length| length <= bytes.len()));
        }
    }
}
