//! serde's errors, worded for users and without the value, which may be a secret.

use std::fmt::Display;

use serde::de::{self, Expected, Unexpected};
use tidegauge_source::text::{closest, one_line};

use crate::node::Position;

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub message: String,
    pub fix: String,
    pub missing_key: Option<&'static str>,
    /// It comes only from leaving out a key that was reported already.
    pub is_follow_up: bool,
    /// The innermost key around the problem, and the place to show.
    pub place: Option<(String, Position)>,
    /// The value to leave out in the next attempt.
    pub culprit: Option<Culprit>,
}

/// An item of a list can start where its first key does, so a place alone would be ambiguous.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Culprit {
    Key(Position),
    Item(Position),
}

impl Culprit {
    pub fn at(self) -> Position {
        let (Self::Key(at) | Self::Item(at)) = self;
        at
    }
}

impl Error {
    fn new(message: impl Display, fix: impl Display) -> Box<Self> {
        let (message, fix) = (message.to_string(), fix.to_string());
        Box::new(Self { message, fix, missing_key: None, is_follow_up: false, place: None, culprit: None })
    }
}

/// serde names Rust's types.
fn wanted(expected: &dyn Expected) -> String {
    let expected = expected.to_string();
    match expected.as_str() {
        "f32" | "f64" => "a number".into(),
        "u16" => "a whole number up to 65535".into(),
        "u8" | "u32" | "u64" | "usize" => "a whole number that is not negative".into(),
        "i32" | "i64" => "a whole number".into(),
        "a boolean" => "true or false".into(),
        "a sequence" => "a list, such as [a, b]".into(),
        other if other.starts_with("struct ") => "a map of keys".into(),
        other if other.starts_with("enum ") => "one word".into(),
        _ => expected,
    }
}

impl de::Error for Box<Error> {
    /// By convention, the fix follows the first semicolon.
    fn custom<T: Display>(message: T) -> Self {
        let message = message.to_string();
        let (message, fix) = message.split_once("; ").unwrap_or((&message, "correct the value"));
        Error::new(message, fix)
    }

    fn invalid_type(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        let (found, hint) = match found {
            Unexpected::Map => ("a map", "; a value that starts with { needs quotes"),
            Unexpected::Seq => ("a list", ""),
            Unexpected::Unit | Unexpected::Option => ("nothing", ""),
            Unexpected::Bool(_) => ("true or false", ""),
            Unexpected::Signed(_) | Unexpected::Unsigned(_) | Unexpected::Float(_) => ("this number", ""),
            _ => ("text", ""),
        };
        let wanted = wanted(expected);
        Error::new(format!("expected {wanted}, found {found}"), format!("write {wanted}{hint}"))
    }

    fn invalid_value(_: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Error::new("the value is not allowed", format!("write {}", wanted(expected)))
    }

    fn unknown_variant(typed: &str, known: &'static [&'static str]) -> Self {
        let guess = closest(typed, known.iter().copied()).map(|name| format!("did you mean {name}? "));
        let fix = format!("{}use one of {}", guess.unwrap_or_default(), known.join(", "));
        Error::new(format!("unknown value {}", one_line(typed, 40)), fix)
    }

    fn missing_field(key: &'static str) -> Self {
        let mut error = Error::new(format!("the key {key} is missing"), format!("add {key}:"));
        error.missing_key = Some(key);
        error
    }
}
