//! A parsed JSON document, in about a third of the memory that `serde_json::Value` takes.

use std::borrow::Cow;
use std::fmt;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Number;
use tidegauge_source::{ErrorKind, SourceError};

use crate::client::not_json;

const MAX_VALUES: usize = 1_000_000;
/// A member of an object with its two allocations, but not their text.
const BYTES_PER_VALUE: usize = 80;

#[derive(Debug, PartialEq)]
pub enum Node {
    Null,
    Bool(bool),
    Number(Number),
    String(Box<str>),
    List(Box<[Node]>),
    /// Sorted by name.
    Object(Box<[(Box<str>, Node)]>),
}

impl Node {
    pub fn member(&self, name: &str) -> Option<&(Box<str>, Self)> {
        let Self::Object(members) = self else { return None };
        members.binary_search_by(|(candidate, _)| (**candidate).cmp(name)).ok().map(|position| &members[position])
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub fn is_list(&self) -> bool {
        matches!(self, Self::List(_))
    }

    pub fn is_collection(&self) -> bool {
        matches!(self, Self::List(_) | Self::Object(_))
    }
}

/// About the memory that [`parse`] will take for `text`.
pub fn parsed_bytes(text: &str) -> Result<usize, SourceError> {
    let values = count_values(text);
    if values > MAX_VALUES {
        let message = format!("the reply has more than {MAX_VALUES} JSON values; ask for less");
        return Err(SourceError::new(ErrorKind::TooLarge, message));
    }
    Ok(values * BYTES_PER_VALUE + text.len())
}

/// Call [`parsed_bytes`] first, which refuses what is too large.
pub fn parse(text: &str) -> Result<Node, SourceError> {
    serde_json::from_str(text)
        .or_else(|_| serde_json::from_str(&quote_non_finite(text)))
        .map_err(|error| not_json(text, &error))
}

/// Python writes `NaN` and `Infinity` bare, which JSON forbids. In quotes they are read as those numbers.
pub(super) fn quote_non_finite(text: &str) -> Cow<'_, str> {
    static STRING_OR_NON_FINITE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#""(?:[^"\\]|\\.)*"?|NaN|-?Infinity"#).expect("the pattern is valid"));
    STRING_OR_NON_FINITE.replace_all(text, |found: &Captures| match &found[0] {
        string if string.starts_with('"') => string.to_owned(),
        number => format!("\"{number}\""),
    })
}

/// Each value but the outermost follows a comma or an opening bracket.
pub(super) fn count_values(text: &str) -> usize {
    let mut count = 0;
    let mut is_quoted = false;
    let mut bytes = text.bytes();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => drop(bytes.next()),
            b'"' => is_quoted = !is_quoted,
            b',' | b'[' | b'{' if !is_quoted => count += 1,
            _ => {}
        }
    }
    count
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NodeVisitor)
    }
}

struct NodeVisitor;

impl<'de> Visitor<'de> for NodeVisitor {
    type Value = Node;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("any JSON value")
    }

    fn visit_unit<E>(self) -> Result<Node, E> {
        Ok(Node::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Node, E> {
        Ok(Node::Bool(value))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Node, E> {
        Ok(Node::Number(value.into()))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Node, E> {
        Ok(Node::Number(value.into()))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Node, E> {
        Ok(Number::from_f64(value).map_or(Node::Null, Node::Number))
    }

    fn visit_str<E>(self, value: &str) -> Result<Node, E> {
        Ok(Node::String(value.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Node, A::Error> {
        std::iter::from_fn(|| list.next_element().transpose()).collect::<Result<_, _>>().map(Node::List)
    }

    /// Of two members with one name, the last stays.
    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Node, A::Error> {
        let members = std::iter::from_fn(|| map.next_entry().transpose());
        let mut members: Vec<(Box<str>, Node)> = members.collect::<Result<_, _>>()?;
        members.reverse();
        members.sort_by(|left, right| left.0.cmp(&right.0));
        members.dedup_by(|later, earlier| later.0 == earlier.0);
        Ok(Node::Object(members.into()))
    }
}
