//! From YAML or JSON text to [`Node`]s. serde-saphyr does the parsing, the anchors, the merges and the limits.

use std::collections::HashMap;
use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::granit_parser::ErrorKind;
use serde_saphyr::{
    DuplicateKeyPolicy, Error, ExternalMessageSource, Location, NonFiniteFloatPolicy, Options, Spanned,
};
use tidegauge_source::text::one_line;

use super::node::{Content, Node, Position, Role};

const MAX_DEPTH: usize = 64;
/// Values and bytes count once for each alias that repeats them.
const MAX_VALUES: usize = 500_000;
const MAX_TEXT_BYTES: usize = 32 << 20;
/// serde-saphyr recurses, and in a debug build the deepest YAML that we allow overflows a thread's usual 2 MiB.
const STACK_BYTES: usize = 16 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    /// Tags and keys that are not text are mistakes, most often a value that needed quotes.
    Config,
    /// They are passed over, since they may belong to objects that we do not read.
    Kubernetes,
}

/// How much of the limits is used up.
#[derive(Clone, Copy, Default)]
pub struct Size {
    values: usize,
    bytes: usize,
}

pub struct Parsed {
    pub documents: Vec<Node>,
    /// The first of each is kept.
    pub repeated_keys: Vec<SyntaxError>,
    pub used: Size,
}

/// It quotes no value.
pub struct SyntaxError {
    pub at: Position,
    pub message: String,
    pub fix: &'static str,
}

/// `used` is what earlier files of the same config took.
pub fn parse(text: &str, dialect: Dialect, used: Size) -> Result<Parsed, SyntaxError> {
    std::thread::scope(|scope| {
        let builder = std::thread::Builder::new().stack_size(STACK_BYTES);
        let parser =
            builder.spawn_scoped(scope, || parse_on_this_thread(text, dialect, used)).map_err(|error| SyntaxError {
                at: Position { line: 1, column: 1 },
                message: format!("cannot start a thread to read it: {error}"),
                fix: "raise the process's limit on threads or memory",
            })?;
        parser.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn parse_on_this_thread(text: &str, dialect: Dialect, used: Size) -> Result<Parsed, SyntaxError> {
    let values: Vec<Spanned<Value>> =
        serde_saphyr::from_multiple_with_options(text, options(dialect, used)).map_err(|error| explain(&error))?;
    let mut builder = Builder { text, dialect, used, repeated_keys: Vec::new() };
    let documents = values.into_iter().map(|value| builder.node(value)).collect::<Result<_, _>>()?;
    Ok(Parsed { documents, repeated_keys: builder.repeated_keys, used: builder.used })
}

fn options(dialect: Dialect, used: Size) -> Options {
    serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_nodes: MAX_VALUES.saturating_sub(used.values),
            max_total_scalar_bytes: MAX_TEXT_BYTES.saturating_sub(used.bytes),
            // The three limits above bound these as well.
            max_events: usize::MAX,
            max_aliases: usize::MAX,
            max_anchors: usize::MAX,
            max_merge_keys: usize::MAX,
            max_documents: usize::MAX,
            enforce_alias_anchor_ratio: false,
        },
        duplicate_keys: DuplicateKeyPolicy::PassThrough,
        non_finite_float_policy: NonFiniteFloatPolicy::PassThrough,
        reject_unsupported_tags: dialect == Dialect::Config,
        ignore_binary_tag_for_string: dialect == Dialect::Config,
        emit_comments: false,
        // A snippet would show the neighbouring lines, which may hold a password.
        with_snippet: false,
    }
}

fn explain(error: &Error) -> SyntaxError {
    let check_syntax =
        "check the indentation and the brackets here, and put quotes around a value that has { } [ ] : or #";
    let (message, fix) = match error.original_error() {
        cause if is_too_deep(cause) => (
            format!("not valid YAML: it is nested deeper than the limit of {MAX_DEPTH} levels"),
            "look for a bracket that is never closed",
        ),
        Error::Budget { .. } | Error::AliasReplayLimitExceeded { .. } => (
            format!("with its aliases expanded, the YAML passes the limit of {MAX_VALUES} values or 32 MiB"),
            "make it smaller",
        ),
        Error::UnsupportedTag { .. } | Error::RoboticsTagDisabled { .. } => {
            ("a value that starts with ! is a YAML tag".into(), "put quotes around it")
        }
        Error::UnknownAnchor { .. } => {
            ("not valid YAML: the alias has no anchor".into(), "put quotes around a value that starts with *")
        }
        Error::RecursiveReferencesRequireWeakTypes { .. } => ("the alias is inside its own anchor".into(), "remove it"),
        Error::MergeValueNotMapOrSeqOfMaps { .. } => ("<< merges only maps".into(), "write <<: *anchor"),
        Error::ExternalMessage { msg, .. } => (format!("not valid YAML: {msg}"), check_syntax),
        other => (format!("not valid YAML: {}", one_line(&other.to_string(), 200)), check_syntax),
    };
    let at = error.location().map_or(Position { line: 1, column: 1 }, position);
    SyntaxError { at, message, fix }
}

fn is_too_deep(error: &Error) -> bool {
    match error {
        Error::Budget { breach: BudgetBreach::Depth { .. }, .. } | Error::AliasReplayStackDepthExceeded { .. } => true,
        // The scanner reads ahead, so it can meet its own limit first.
        Error::ExternalMessage { source, .. } => match &**source {
            ExternalMessageSource::Parser(error) => matches!(error.kind(), ErrorKind::RecursionLimitExceeded),
            _ => false,
        },
        _ => false,
    }
}

fn position(location: Location) -> Position {
    Position { line: location.line(), column: location.column() }
}

/// Adds what only the text knows: how a number was written, and what stands around a key or value.
struct Builder<'a> {
    text: &'a str,
    dialect: Dialect,
    used: Size,
    repeated_keys: Vec<SyntaxError>,
}

impl<'a> Builder<'a> {
    fn node(&mut self, spanned: Spanned<Value>) -> Result<Node, SyntaxError> {
        let (written, _) = self.text_at(spanned.defined);
        let is_quoted = written.starts_with(['"', '\'']);
        let content = match spanned.value {
            Value::Null => Content::Null,
            // Only a tag, as in `!!int "5"`, makes a number of something in quotes.
            Value::Literal(canonical) if is_quoted => Content::Literal { written: canonical.clone(), canonical },
            Value::Literal(canonical) => Content::Literal { written: written.into(), canonical },
            Value::Text(text) => Content::Text(text),
            Value::List(items) => {
                Content::List(items.into_iter().map(|item| self.node(item)).collect::<Result<_, _>>()?)
            }
            Value::Map(entries) => Content::Map(self.entries(entries)?),
        };
        let node = Node { is_quoted, ..Node::new(position(spanned.defined), content) };
        self.used.values += 1;
        self.used.bytes += node.as_text().map_or(0, str::len);
        Ok(node)
    }

    fn entries(&mut self, pairs: Vec<(Spanned<Value>, Spanned<Value>)>) -> Result<Vec<Node>, SyntaxError> {
        let mut entries = Vec::with_capacity(pairs.len());
        let mut lines: HashMap<String, u64> = HashMap::new();
        for (key, value) in pairs {
            let at = position(key.defined);
            let (written, after) = self.text_at(key.defined);
            let name = match self.node(key)?.content {
                Content::Text(name) | Content::Literal { written: name, .. } => name,
                Content::Null => written.into(),
                _ if self.dialect == Dialect::Kubernetes => continue,
                _ => {
                    let fix = "put quotes around a value that has { or [";
                    return Err(SyntaxError { at, message: "a key is not text".into(), fix });
                }
            };
            let value = self.node(value)?;
            let is_bare = value.is_null() && !after.trim_start().starts_with(':');
            let entry = value.under_key(name.clone(), at, if is_bare { Role::BareKey } else { Role::Entry });
            match lines.insert(name, at.line) {
                None => entries.push(entry),
                Some(line) => {
                    let message =
                        format!("{} is defined twice, also on line {line}", entry.shown_key().unwrap_or("a key"));
                    self.repeated_keys.push(SyntaxError { at, message, fix: "remove or rename one" });
                }
            }
        }
        Ok(entries)
    }

    /// The text of a single value, and all that follows it.
    fn text_at(&self, location: Location) -> (&'a str, &'a str) {
        let start = location.span().byte_offset().unwrap_or_default() as usize;
        let length = location.span().byte_len().unwrap_or_default() as usize;
        self.text.get(start..).and_then(|rest| rest.split_at_checked(length)).unwrap_or_default()
    }
}

/// Any YAML value, as serde hands it over.
enum Value {
    Null,
    Literal(String),
    Text(String),
    List(Vec<Spanned<Value>>),
    Map(Vec<(Spanned<Value>, Spanned<Value>)>),
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ValueVisitor)
    }
}

struct ValueVisitor;

macro_rules! visit_literals {
    ($($method:ident: $literal:ty),*) => {
        $(fn $method<E>(self, literal: $literal) -> Result<Value, E> {
            Ok(Value::Literal(literal.to_string()))
        })*
    };
}

impl<'de> Visitor<'de> for ValueVisitor {
    type Value = Value;

    visit_literals!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_i128: i128, visit_u128: u128, visit_f64: f64);

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a YAML value")
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(Value::Text(text.into()))
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = list.next_element()? {
            items.push(item);
        }
        Ok(Value::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let mut entries = Vec::new();
        while let Some(entry) = map.next_entry()? {
            entries.push(entry);
        }
        Ok(Value::Map(entries))
    }
}
