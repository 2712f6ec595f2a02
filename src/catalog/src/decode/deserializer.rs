//! serde's view of a [`Node`].

use serde::de::{self, DeserializeSeed, IntoDeserializer, Visitor};
use tidegauge_source::text::closest;

use super::Session;
use super::error::{Culprit, Error};
use crate::node::{Content, Entry, Node, shown};

type Outcome<T> = Result<T, Box<Error>>;

#[derive(Clone, Copy)]
pub struct Deserializer<'a> {
    node: &'a Node,
    other_keys: &'a [&'a str],
    /// Scalars stay text, so that a password of digits keeps its leading zero.
    is_verbatim: bool,
    session: &'a Session<'a>,
}

impl<'a> Deserializer<'a> {
    pub(super) fn new(node: &'a Node, other_keys: &'a [&'a str], session: &'a Session<'a>) -> Self {
        Self { node, other_keys, is_verbatim: false, session }
    }

    fn child(self, node: &'a Node) -> Self {
        Self { node, other_keys: &[], ..self }
    }

    fn is_left_out(self, node: &Node) -> bool {
        self.session.left_out.borrow().contains(&Culprit::Item(node.at))
    }

    fn visit_entries<'de, V: Visitor<'de>>(
        self,
        entries: impl Iterator<Item = &'a Entry>,
        visitor: V,
    ) -> Outcome<V::Value> {
        let entries = entries.filter(|entry| !self.session.left_out.borrow().contains(&Culprit::Key(entry.at)));
        visitor.visit_map(Entries { parent: self, entries, current: None })
    }

    fn visit_items<'de, V: Visitor<'de>>(self, items: &'a [Node], visitor: V) -> Outcome<V::Value> {
        visitor.visit_seq(Items { parent: self, items: items.iter() })
    }

    fn report_unknown(self, entry: &Entry, keys: &[&str]) {
        let (report, key) = (self.session.report, shown(&entry.key));
        let fix = match key.ends_with(':') {
            true => "put a space after the colon".into(),
            false => report.suggest(key, keys.iter().chain(self.other_keys).copied()),
        };
        report.add(entry.at, format!("unknown key {key}"), fix);
        self.session.is_clean.set(false);
    }
}

fn visit_plain<'de, V: Visitor<'de>>(text: &str, visitor: V) -> Outcome<V::Value> {
    match (text, text.parse(), text.parse(), text.parse::<f64>()) {
        ("true" | "True" | "TRUE", ..) => visitor.visit_bool(true),
        ("false" | "False" | "FALSE", ..) => visitor.visit_bool(false),
        (_, Ok(whole), ..) => visitor.visit_u64(whole),
        (_, _, Ok(whole), _) => visitor.visit_i64(whole),
        (.., Ok(number)) if number.is_finite() => visitor.visit_f64(number),
        _ => visitor.visit_str(text),
    }
}

/// Templating tools put quotes around numbers and booleans.
macro_rules! typed_even_in_quotes {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Outcome<V::Value> {
            match self.node.text() {
                Some(text) => visit_plain(text, visitor),
                None => self.deserialize_any(visitor),
            }
        }
    )*};
}

impl<'de> de::Deserializer<'de> for Deserializer<'_> {
    type Error = Box<Error>;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Outcome<V::Value> {
        match &self.node.content {
            _ if self.node.is_null() => visitor.visit_unit(),
            Content::Plain(text) if !self.is_verbatim => visit_plain(text, visitor),
            Content::Plain(text) | Content::Text(text) => visitor.visit_str(text),
            Content::List(items) => self.visit_items(items, visitor),
            Content::Map(entries) => self.visit_entries(entries.iter(), visitor),
        }
    }

    typed_even_in_quotes! {
        deserialize_bool deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_i32 deserialize_i64
        deserialize_f32 deserialize_f64
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Outcome<V::Value> {
        Self { is_verbatim: true, ..self }.deserialize_any(visitor)
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Outcome<V::Value> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Outcome<V::Value> {
        if self.node.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, name: &'static str, visitor: V) -> Outcome<V::Value> {
        if name == "OneOrMany" && self.node.items().is_none() {
            let list = Node { at: self.node.at, content: Content::List([self.node.clone()].into()) };
            return visitor.visit_newtype_struct(Deserializer { node: &list, ..self });
        }
        visitor.visit_newtype_struct(Self { is_verbatim: name == "Secret", ..self })
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Outcome<V::Value> {
        match self.node.items() {
            Some(items) => self.visit_items(items, visitor),
            None => self.deserialize_any(visitor),
        }
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Outcome<V::Value> {
        match self.node.entries() {
            Some(entries) => self.visit_entries(entries.iter(), visitor),
            None => self.deserialize_any(visitor),
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        keys: &'static [&'static str],
        visitor: V,
    ) -> Outcome<V::Value> {
        let entries = match (self.node.entries(), self.node.items()) {
            (Some(entries), _) => entries,
            // serde would fill the struct from the list, by position.
            (None, Some(_)) => return Err(de::Error::invalid_type(de::Unexpected::Seq, &visitor)),
            (None, None) => return self.deserialize_any(visitor),
        };
        let (known, others): (Vec<&Entry>, Vec<&Entry>) = entries.iter().partition(|entry| keys.contains(&&*entry.key));
        for entry in others.iter().filter(|entry| !self.other_keys.contains(&&*entry.key)) {
            self.report_unknown(entry, keys);
        }
        self.visit_entries(known.into_iter(), visitor).map_err(|mut error| {
            if let Some(missing) = error.missing_key.take() {
                let was_meant = |entry: &&Entry| closest(shown(&entry.key), keys.iter().copied()) == Some(missing);
                error.is_follow_up = self.node.entry(missing).is_some() || others.iter().any(was_meant);
            }
            error
        })
    }

    /// A variant is one word, or the only key of a map.
    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Outcome<V::Value> {
        match (self.node.text(), &self.node.content) {
            (Some(text), _) => visitor.visit_enum(text.into_deserializer()),
            (None, Content::Map(entries)) if entries.len() == 1 => {
                let entry = &entries[0];
                let variant = Variant { name: &entry.key, value: self.child(&entry.value) };
                visitor.visit_enum(variant).map_err(|mut error| {
                    let at = error.culprit.map_or(entry.at, Culprit::at);
                    error.place.get_or_insert((shown(&entry.key).into(), at));
                    error
                })
            }
            _ => Err(de::Error::custom(format!("expected one choice; write one of {}", variants.join(", ")))),
        }
    }

    serde::forward_to_deserialize_any! {
        i8 i16 char bytes byte_buf unit unit_struct tuple tuple_struct identifier ignored_any
    }
}

struct Entries<'a, I> {
    parent: Deserializer<'a>,
    entries: I,
    current: Option<&'a Entry>,
}

impl<'de, 'a, I: Iterator<Item = &'a Entry>> de::MapAccess<'de> for Entries<'a, I> {
    type Error = Box<Error>;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Outcome<Option<K::Value>> {
        self.current = self.entries.next();
        self.current.map(|entry| seed.deserialize((&*entry.key).into_deserializer())).transpose()
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Outcome<V::Value> {
        let entry = self.current.ok_or_else(|| <Box<Error> as de::Error>::custom("a value has no key"))?;
        seed.deserialize(self.parent.child(&entry.value)).map_err(|mut error| {
            let at = error.culprit.map(Culprit::at).unwrap_or(if entry.value.text().is_some() {
                entry.value.at
            } else {
                entry.at
            });
            error.place.get_or_insert((shown(&entry.key).into(), at));
            error.culprit.get_or_insert(Culprit::Key(entry.at));
            error
        })
    }
}

struct Items<'a> {
    parent: Deserializer<'a>,
    items: std::slice::Iter<'a, Node>,
}

impl<'de> de::SeqAccess<'de> for Items<'_> {
    type Error = Box<Error>;

    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Outcome<Option<T::Value>> {
        let Some(item) = self.items.find(|item| !self.parent.is_left_out(item)) else { return Ok(None) };
        seed.deserialize(self.parent.child(item)).map(Some).map_err(|mut error| {
            error.culprit.get_or_insert(Culprit::Item(item.at));
            error
        })
    }
}

struct Variant<'a> {
    name: &'a str,
    value: Deserializer<'a>,
}

impl<'de, 'a> de::EnumAccess<'de> for Variant<'a> {
    type Error = Box<Error>;
    type Variant = Deserializer<'a>;

    fn variant_seed<T: DeserializeSeed<'de>>(self, seed: T) -> Outcome<(T::Value, Deserializer<'a>)> {
        let name: Outcome<T::Value> = seed.deserialize(self.name.into_deserializer());
        Ok((name?, self.value))
    }
}

impl<'de> de::VariantAccess<'de> for Deserializer<'_> {
    type Error = Box<Error>;

    fn unit_variant(self) -> Outcome<()> {
        de::Deserializer::deserialize_struct(self, "", &[], de::IgnoredAny).map(drop)
    }

    fn newtype_variant_seed<T: DeserializeSeed<'de>>(self, seed: T) -> Outcome<T::Value> {
        seed.deserialize(self)
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, visitor: V) -> Outcome<V::Value> {
        de::Deserializer::deserialize_seq(self, visitor)
    }

    fn struct_variant<V: Visitor<'de>>(self, keys: &'static [&'static str], visitor: V) -> Outcome<V::Value> {
        de::Deserializer::deserialize_struct(self, "", keys, visitor)
    }
}
