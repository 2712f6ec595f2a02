//! Most replies are a few counts, for which setting the full parser up costs more than the call does.

use redis::Value;

/// Room for the replies to the longest pipeline that a queue's counts take.
pub const MAX_BYTES: usize = 256;

/// Absent unless `replies` are exactly `count` integers.
pub fn parse(replies: &[u8], count: usize) -> Option<Vec<Value>> {
    let integer = |line: &[u8]| {
        let digits = line.strip_prefix(b":")?.strip_suffix(b"\r\n")?;
        str::from_utf8(digits).ok()?.parse().ok().map(Value::Int)
    };
    let values: Vec<Value> = replies.split_inclusive(|byte| *byte == b'\n').map(integer).collect::<Option<_>>()?;
    (values.len() == count).then_some(values)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn integers_are_read_exactly_and_cut_ones_not_at_all(numbers in prop::collection::vec(any::<i64>(), 1..4), cut: prop::sample::Index) {
            let replies: String = numbers.iter().map(|number| format!(":{number}\r\n")).collect();
            let replies = replies.as_bytes();
            prop_assert_eq!(parse(&replies[..cut.index(replies.len())], numbers.len()), None);
            prop_assert_eq!(parse(replies, numbers.len()), Some(numbers.into_iter().map(Value::Int).collect()));
        }

        #[test]
        fn whatever_it_reads_the_full_parser_reads_alike(reply in "[:$]?[-+ ]?[0-9a]{0,3}\r?\n") {
            if let Some(values) = parse(reply.as_bytes(), 1) {
                prop_assert_eq!(values, [redis::parse_redis_value(reply.as_bytes()).unwrap()]);
            }
        }
    }
}
