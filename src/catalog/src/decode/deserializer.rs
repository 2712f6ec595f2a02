//! serde's view of a [`Node`].
//!
//! serde_json's would not do. Here the type that is asked for decides what a value is: `0123` is text where a password
//! is wanted, and `"5"` a number where one is wanted. Every struct refuses unknown keys, whoever wrote it.

use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{self, DeserializeSeed, Deserializer, IntoDeserializer, Visitor};

use super::error::Error;
use crate::tree::{Content, Node, TeamSecret};

#[derive(Clone, Copy)]
pub struct NodeDeserializer<'a> {
    node: &'a Node,
    /// Keys that may stand among the struct's own, and that the caller reads.
    other_keys: &'a [&'a str],
    /// Numbers and booleans stay text.
    is_verbatim: bool,
}

impl<'a> NodeDeserializer<'a> {
    pub fn new(node: &'a Node, other_keys: &'a [&'a str]) -> Self {
        Self { node, other_keys, is_verbatim: false }
    }

    fn child(self, node: &'a Node) -> Self {
        Self { node, other_keys: &[], ..self }
    }

    fn visit_entries<'de, V: Visitor<'de>>(self, entries: &'a [Node], visitor: V) -> Result<V::Value, Error> {
        let own = entries.iter().filter(|entry| !self.other_keys.contains(&entry.key()));
        visitor.visit_map(MapDeserializer::new(own.map(|entry| (entry.key(), self.child(entry)))))
    }

    fn visit_items<'de, V: Visitor<'de>>(self, items: &'a [Node], visitor: V) -> Result<V::Value, Error> {
        SeqDeserializer::new(items.iter().map(|item| self.child(item))).deserialize_any(visitor)
    }
}

fn visit_literal<'de, V: Visitor<'de>>(text: &str, visitor: V) -> Result<V::Value, Error> {
    if let Ok(whole) = text.parse() {
        return visitor.visit_u64(whole);
    }
    if let Ok(whole) = text.parse() {
        return visitor.visit_i64(whole);
    }
    if let Ok(number) = text.parse::<f64>()
        && number.is_finite()
    {
        return visitor.visit_f64(number);
    }
    match text {
        "true" | "True" | "TRUE" => visitor.visit_bool(true),
        "false" | "False" | "FALSE" => visitor.visit_bool(false),
        _ => visitor.visit_str(text),
    }
}

fn visit_team_secret<'de, V: Visitor<'de>>(secret: &TeamSecret, visitor: V) -> Result<V::Value, Error> {
    match secret {
        TeamSecret::Value(value) => visitor.visit_str(value),
        // No source looks into a variable before its first call, as it would into a value.
        TeamSecret::Unread => visitor.visit_map(MapDeserializer::new([("env", "")].into_iter())),
        TeamSecret::Refused { message, fix } => Err(Error::invalid(message, fix)),
    }
}

/// Templating tools put quotes around numbers and booleans.
macro_rules! typed_even_in_quotes {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            match &self.node.content {
                Content::Literal { canonical: text, .. } | Content::Text(text) => visit_literal(text, visitor),
                _ => self.deserialize_any(visitor),
            }
        }
    )*};
}

impl<'de> Deserializer<'de> for NodeDeserializer<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match &self.node.content {
            Content::Null => visitor.visit_unit(),
            Content::Literal { written, .. } if !self.is_verbatim => visit_literal(written, visitor),
            Content::Literal { written: text, .. } | Content::Text(text) => visitor.visit_str(text),
            Content::List(items) => self.visit_items(items, visitor),
            Content::Map(entries) => self.visit_entries(entries, visitor),
        }
    }

    typed_even_in_quotes! {
        deserialize_bool deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_i8 deserialize_i16
        deserialize_i32 deserialize_i64 deserialize_f32 deserialize_f64
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        Self { is_verbatim: true, ..self }.deserialize_any(visitor)
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.node.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    /// The contract's `OneOrMany` and `Secret` take several shapes, so they give their names in place of a type.
    fn deserialize_newtype_struct<V: Visitor<'de>>(self, name: &'static str, visitor: V) -> Result<V::Value, Error> {
        if let ("Secret", Some(secret)) = (name, &self.node.team_secret) {
            return visit_team_secret(secret, visitor);
        }
        match (name, self.node.as_list()) {
            ("OneOrMany", Some(items)) => self.visit_items(items, visitor),
            ("OneOrMany", None) => visitor.visit_some(self),
            _ => visitor.visit_newtype_struct(Self { is_verbatim: name == "Secret", ..self }),
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.node.as_list() {
            Some(items) => self.visit_items(items, visitor),
            None => self.deserialize_any(visitor),
        }
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.node.as_map() {
            Some(entries) => self.visit_entries(entries, visitor),
            None => self.deserialize_any(visitor),
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        known: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        // serde would fill the struct from a list, by position.
        if let Content::List(_) = self.node.content {
            return Err(de::Error::invalid_type(de::Unexpected::Seq, &visitor));
        }
        let is_known = |entry: &Node| known.contains(&entry.key()) || self.other_keys.contains(&entry.key());
        if !self.node.children().iter().all(is_known) {
            return Err(Error::UnknownKeys { known });
        }
        self.deserialize_map(visitor)
    }

    /// A variant is one word, or the only key of a map.
    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        if let Some(word) = self.node.as_text() {
            return visitor.visit_enum(word.into_deserializer());
        }
        match self.node.as_map() {
            Some([entry]) => visitor.visit_enum(self.child(entry)),
            _ => Err(Error::invalid("expected one choice", format!("write one of {}", variants.join(", ")))),
        }
    }

    serde::forward_to_deserialize_any! {
        char bytes byte_buf unit unit_struct tuple tuple_struct identifier ignored_any
    }
}

impl<'de> IntoDeserializer<'de, Error> for NodeDeserializer<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

/// The node's key names the variant, and its value is the variant's data.
impl<'de> de::EnumAccess<'de> for NodeDeserializer<'_> {
    type Error = Error;
    type Variant = Self;

    fn variant_seed<T: DeserializeSeed<'de>>(self, seed: T) -> Result<(T::Value, Self), Error> {
        let variant: Result<T::Value, Error> = seed.deserialize(self.node.key().into_deserializer());
        Ok((variant?, self))
    }
}

impl<'de> de::VariantAccess<'de> for NodeDeserializer<'_> {
    type Error = Error;

    fn unit_variant(self) -> Result<(), Error> {
        match self.node.as_map() {
            Some([]) => Ok(()),
            _ => Err(Error::invalid("it takes no settings", "write {} after it")),
        }
    }

    fn newtype_variant_seed<T: DeserializeSeed<'de>>(self, seed: T) -> Result<T::Value, Error> {
        seed.deserialize(self)
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_seq(visitor)
    }

    fn struct_variant<V: Visitor<'de>>(self, known: &'static [&'static str], visitor: V) -> Result<V::Value, Error> {
        self.deserialize_struct("", known, visitor)
    }
}
