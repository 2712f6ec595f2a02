//! serde's errors, worded for users and without the value, which may be a secret.

use std::fmt::Display;

use serde::de::{self, Expected, Unexpected};
use tidegauge_source::text::closest;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The map has one or more keys that are none of these.
    #[error("unknown key")]
    UnknownKeys { known: &'static [&'static str] },
    #[error("the key {0} is missing")]
    MissingKey(&'static str),
    #[error("{message}")]
    Invalid { message: String, fix: String },
}

impl Error {
    pub fn invalid(message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self::Invalid { message: message.into(), fix: fix.into() }
    }

    pub fn fix(&self) -> String {
        match self {
            Self::UnknownKeys { known } => format!("use one of {}", known.join(", ")),
            Self::MissingKey(key) => format!("add {key}:"),
            Self::Invalid { fix, .. } => fix.clone(),
        }
    }
}

/// serde names Rust's types.
fn wanted(expected: &dyn Expected) -> String {
    let expected = expected.to_string();
    match expected.as_str() {
        "f32" | "f64" => "a number".into(),
        "u16" => "a whole number up to 65535".into(),
        "u8" | "u32" | "u64" | "usize" => "a whole number that is not negative".into(),
        "i8" | "i16" | "i32" | "i64" => "a whole number".into(),
        "a boolean" => "true or false".into(),
        "a sequence" => "a list, such as [a, b]".into(),
        other if other.starts_with("struct ") || other.ends_with(" variant") => "a map of keys".into(),
        // k8s-openapi gives the bare name of a struct.
        other if other.starts_with(char::is_uppercase) && !other.contains(' ') => "a map of keys".into(),
        _ => expected,
    }
}

fn choose_from(typed: &str, known: &[&str]) -> String {
    match closest(typed, known.iter().copied()) {
        Some(meant) => format!("did you mean {meant}? use one of {}", known.join(", ")),
        None => format!("use one of {}", known.join(", ")),
    }
}

impl de::Error for Error {
    /// serde carries only text, so by convention the fix follows the first semicolon.
    fn custom<T: Display>(message: T) -> Self {
        let message = message.to_string();
        let (message, fix) = message.split_once("; ").unwrap_or((&message, "correct the value"));
        Self::invalid(message, fix)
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
        Self::invalid(format!("expected {wanted}, found {found}"), format!("write {wanted}{hint}"))
    }

    fn invalid_value(_: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self::invalid("the value is not allowed", format!("write {}", wanted(expected)))
    }

    fn unknown_variant(typed: &str, known: &'static [&'static str]) -> Self {
        Self::invalid("unknown value", choose_from(typed, known))
    }

    fn unknown_field(typed: &str, known: &'static [&'static str]) -> Self {
        Self::invalid("unknown key", choose_from(typed, known))
    }

    fn missing_field(key: &'static str) -> Self {
        Self::MissingKey(key)
    }
}
