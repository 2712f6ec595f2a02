//! A sample's labels, packed so that a large reading takes less memory than the reply that it came from.

use std::cell::RefCell;
use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

/// A length is written in digits of six bits, so that it is ASCII. This bit says that another digit follows.
const MORE_DIGITS: u8 = 0x40;
/// The counts of an `Arc`, and what the allocator adds.
const ALLOCATION_BYTES: usize = 32;
const MAX_SHARED_NAMES_BYTES: usize = 4096;

thread_local! {
    /// The series of a reply are made one after the other, and nearly all have the names of the one before.
    static LAST_NAMES: RefCell<Arc<str>> = RefCell::default();
}

/// Label pairs sorted by name, cheap to clone.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Labels {
    /// Each text follows its length.
    names: Arc<str>,
    values: Arc<str>,
}

impl Labels {
    pub fn get(&self, name: &str) -> Option<&str> {
        let position = unpack(&self.names).position(|candidate| candidate == name)?;
        unpack(&self.values).nth(position)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        unpack(&self.names).zip(unpack(&self.values))
    }

    pub fn is_empty(&self) -> bool {
        self.names.is_empty()
    }

    /// Internal. The memory that they take, less what they share with `other`.
    #[doc(hidden)]
    pub fn bytes_beside(&self, other: Option<&Self>) -> usize {
        let values = ALLOCATION_BYTES + self.values.len();
        if other.is_some_and(|other| Arc::ptr_eq(&other.names, &self.names)) {
            return values;
        }
        values + ALLOCATION_BYTES + self.names.len()
    }
}

/// Of two pairs with one name, the first stays.
impl<N: Into<Box<str>>, V: Into<Box<str>>> FromIterator<(N, V)> for Labels {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(pairs: I) -> Self {
        let mut pairs: Vec<(Box<str>, Box<str>)> =
            pairs.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
        pairs.sort_by(|left, right| left.0.cmp(&right.0));
        pairs.dedup_by(|later, earlier| later.0 == earlier.0);
        let mut names = String::new();
        let mut values = String::new();
        for (name, value) in &pairs {
            pack(name, &mut names);
            pack(value, &mut values);
        }
        Self { names: shared(&names), values: values.into() }
    }
}

fn shared(names: &str) -> Arc<str> {
    if names.len() > MAX_SHARED_NAMES_BYTES {
        return names.into();
    }
    LAST_NAMES.with_borrow_mut(|last| {
        if **last != *names {
            *last = names.into();
        }
        last.clone()
    })
}

fn pack(text: &str, packed: &mut String) {
    let mut length = text.len();
    while length >= usize::from(MORE_DIGITS) {
        packed.push(char::from((length as u8 % MORE_DIGITS) | MORE_DIGITS));
        length >>= 6;
    }
    packed.push(char::from(length as u8));
    packed.push_str(text);
}

fn unpack(mut packed: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let mut length = 0;
        let mut digits = 0;
        loop {
            let digit = *packed.as_bytes().get(digits)?;
            length |= usize::from(digit % MORE_DIGITS) << (6 * digits);
            digits += 1;
            if digit < MORE_DIGITS {
                break;
            }
        }
        let text = &packed[digits..digits + length];
        packed = &packed[digits + length..];
        Some(text)
    })
}

impl Ord for Labels {
    fn cmp(&self, other: &Self) -> Ordering {
        self.iter().cmp(other.iter())
    }
}

impl PartialOrd for Labels {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Debug for Labels {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Labels").field(&self.iter().collect::<Vec<_>>()).finish()
    }
}

impl fmt::Display for Labels {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("{")?;
        for (position, (name, value)) in self.iter().enumerate() {
            let comma = if position == 0 { "" } else { "," };
            write!(formatter, "{comma}{}={value:?}", name.escape_debug())?;
        }
        formatter.write_str("}")
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::collection::btree_map;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn any_pairs() -> impl Strategy<Value = BTreeMap<String, String>> {
        let text = || {
            let repeats = prop::sample::select(vec![1, 1, 1, 63, 64, 4096]);
            ("[a@é\0]{0,2}", repeats).prop_map(|(text, repeats)| text.repeat(repeats))
        };
        btree_map(text(), text(), 0..4)
    }

    #[test]
    fn series_with_the_same_names_store_them_once() {
        let [first, second] = ["a", "b"].map(|pod| Labels::from_iter([("a_long_name", pod)]));
        assert_eq!(second.bytes_beside(Some(&first)), ALLOCATION_BYTES + 2);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn they_read_and_compare_as_their_pairs_do(left in any_pairs(), right in any_pairs()) {
            let [packed_left, packed_right] = [&left, &right].map(|pairs| Labels::from_iter(pairs.clone()));
            prop_assert!(packed_left.iter().eq(left.iter().map(|(name, value)| (name.as_str(), value.as_str()))));
            for name in left.keys().chain(right.keys()) {
                prop_assert_eq!(packed_left.get(name), left.get(name).map(String::as_str));
            }
            prop_assert_eq!(packed_left.cmp(&packed_right), left.cmp(&right));
            prop_assert_eq!(packed_left == packed_right, left == right);
            prop_assert_eq!(packed_left == Labels::default(), left.is_empty());
        }
    }
}
