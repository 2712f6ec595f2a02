//! A YAML or JSON tree whose every node knows its line, with checked ways to read it.

use std::fmt;
use std::ops::RangeInclusive;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_saphyr::Spanned;
use tidegauge_hpa::Place;
use tidegauge_source::text::{closest, one_line};

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Invalid {
    pub line: u64,
    pub message: String,
}

pub struct Node {
    pub line: u64,
    /// Where to point: at a single value itself, and at the key of anything larger.
    pub place: Place,
    /// The key under which this node, or the list that holds it, stands.
    key: String,
    content: Content,
}

enum Content {
    Null,
    Scalar(String),
    List(Vec<Node>),
    Map(Vec<Node>),
}

impl Node {
    pub fn invalid(&self, problem: impl fmt::Display) -> Invalid {
        let subject = if self.key.is_empty() { "the object".into() } else { format!("`{}`", one_line(&self.key, 80)) };
        Invalid { line: self.line, message: format!("{subject} {problem}") }
    }

    pub fn key(&self) -> &str {
        &self.key
    }

    /// An empty value counts as absent, as it does in Kubernetes.
    pub fn get(&self, key: &str) -> Option<&Node> {
        self.entries().ok()?.iter().find(|entry| entry.key == key && !matches!(entry.content, Content::Null))
    }

    pub fn require(&self, key: &str) -> Result<&Node, Invalid> {
        self.entries()?;
        self.get(key).ok_or_else(|| self.invalid(format!("needs `{key}`, indented below it")))
    }

    pub fn entries(&self) -> Result<&[Node], Invalid> {
        match &self.content {
            Content::Map(entries) => Ok(entries),
            _ => Err(self.invalid("must hold keys and values")),
        }
    }

    /// Refuses other keys, as `kubectl apply` does: a misspelt one would silently take its default.
    pub fn with_keys(&self, known: &[&str]) -> Result<&Self, Invalid> {
        let Some(stray) = self.entries()?.iter().find(|entry| !known.contains(&entry.key.as_str())) else {
            return Ok(self);
        };
        Err(stray.invalid(match closest(&stray.key, known.iter().copied()) {
            Some(meant) => format!("is not a key here; did you mean `{meant}`?"),
            None => format!("is not a key here; check its indentation (expected: {})", known.join(", ")),
        }))
    }

    pub fn list(&self, key: &str) -> Result<&[Node], Invalid> {
        match self.get(key) {
            None => Ok(&[]),
            Some(Node { content: Content::List(items), .. }) => Ok(items),
            Some(other) => Err(other.invalid("must be a list, each item starting with `- `")),
        }
    }

    pub fn text(&self) -> Result<&str, Invalid> {
        match &self.content {
            Content::Scalar(text) => Ok(text),
            _ => Err(self.invalid("must be a single value")),
        }
    }

    pub fn optional_text(&self, key: &str) -> Result<Option<String>, Invalid> {
        self.get(key).map(|node| node.text().map(String::from)).transpose()
    }

    pub fn integer(&self, range: RangeInclusive<i32>) -> Result<i32, Invalid> {
        self.text()?.parse().ok().filter(|number| range.contains(number)).ok_or_else(|| {
            self.invalid(match range.into_inner() {
                (least, i32::MAX) => format!("must be a whole number, {least} or more"),
                (least, most) => format!("must be a whole number from {least} to {most}"),
            })
        })
    }

    pub fn one_of<T: Copy>(&self, choices: &[(&str, T)]) -> Result<T, Invalid> {
        let text = self.text()?;
        choices.iter().find(|(name, _)| *name == text).map(|(_, choice)| *choice).ok_or_else(|| {
            let names: Vec<&str> = choices.iter().map(|(name, _)| *name).collect();
            self.invalid(format!("is `{}`, but must be one of: {}", one_line(text, 80), names.join(", ")))
        })
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let spanned = Spanned::<Content>::deserialize(deserializer)?;
        let place = Place { line: spanned.referenced.line(), column: spanned.referenced.column() };
        Ok(Self { line: place.line, place, key: String::new(), content: spanned.value })
    }
}

impl<'de> Deserialize<'de> for Content {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ContentVisitor)
    }
}

struct ContentVisitor;

macro_rules! visit_scalars {
    ($($method:ident: $scalar:ty),*) => {
        $(fn $method<E>(self, scalar: $scalar) -> Result<Content, E> {
            Ok(Content::Scalar(scalar.to_string()))
        })*
    };
}

impl<'de> Visitor<'de> for ContentVisitor {
    type Value = Content;

    visit_scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a YAML value")
    }

    fn visit_unit<E>(self) -> Result<Content, E> {
        Ok(Content::Null)
    }

    fn visit_none<E>(self) -> Result<Content, E> {
        Ok(Content::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut sequence: A) -> Result<Content, A::Error> {
        std::iter::from_fn(|| sequence.next_element().transpose()).collect::<Result<_, _>>().map(Content::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Content, A::Error> {
        let mut entries = Vec::new();
        while let Some((key, mut node)) = map.next_entry::<Node, Node>()? {
            let Content::Scalar(name) = key.content else { continue };
            if let Content::List(items) = &mut node.content {
                items.iter_mut().for_each(|item| item.key.clone_from(&name));
            }
            let place = if matches!(node.content, Content::Scalar(_)) { node.place } else { key.place };
            entries.push(Node { line: key.line, place, key: name, content: node.content });
        }
        Ok(Content::Map(entries))
    }
}
