//! A credential in the config: written in place, in a file or in the environment.

use std::borrow::Cow;
use std::fmt;
use std::path::PathBuf;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{self, Deserialize, Deserializer, MapAccess, Visitor};

use crate::{ErrorKind, SourceError, secret_file};

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Secret {
    Inline(String),
    File(PathBuf),
    Env(String),
}

impl Secret {
    /// The value as it is now. Call it for each use, so that a rotated file is picked up.
    pub fn reveal(&self) -> Result<String, SourceError> {
        let value = match self {
            Self::Inline(value) => Ok(value.clone()),
            Self::File(path) => secret_file::read(path)
                .map_err(|cause| format!("cannot read the secret file {}: {cause}", path.display())),
            Self::Env(name) => std::env::var(name).map_err(|_| format!("the environment variable {name} is not set")),
        };
        // Editors, `echo` and YAML blocks add a line end that is no part of the secret.
        value
            .map(|value| value.trim_end_matches(['\r', '\n']).to_owned())
            .map_err(|message| SourceError::new(ErrorKind::Denied, message))
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Inline(_) => formatter.write_str("<secret>"),
            Self::File(path) => write!(formatter, "<secret in {}>", path.display()),
            Self::Env(name) => write!(formatter, "<secret in ${name}>"),
        }
    }
}

impl<'de> Deserialize<'de> for Secret {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // The name tells the config loader to keep a password such as 0123 as it was typed.
        deserializer.deserialize_newtype_struct("Secret", SecretVisitor)
    }
}

struct SecretVisitor;

impl<'de> Visitor<'de> for SecretVisitor {
    type Value = Secret;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a string, {file: PATH} or {env: NAME}")
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, deserializer: D) -> Result<Secret, D::Error> {
        deserializer.deserialize_any(self)
    }

    fn visit_str<E: de::Error>(self, value: &str) -> Result<Secret, E> {
        Ok(Secret::Inline(value.to_owned()))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Secret, A::Error> {
        let misshapen = || de::Error::custom("a secret has one origin; write a string, {file: PATH} or {env: NAME}");
        let secret = match map.next_key::<String>()?.ok_or_else(misshapen)?.as_str() {
            "file" => Secret::File(map.next_value::<String>()?.into()),
            "env" => Secret::Env(map.next_value()?),
            _ => return Err(misshapen()),
        };
        match map.next_key::<String>()? {
            Some(_) => Err(misshapen()),
            None => Ok(secret),
        }
    }
}

impl JsonSchema for Secret {
    fn schema_name() -> Cow<'static, str> {
        "Secret".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "The value itself, or the file or environment variable that holds it.",
            "type": ["string", "number", "object"],
            "properties": {"file": {"type": "string"}, "env": {"type": "string"}},
            "additionalProperties": false,
            "minProperties": 1,
            "maxProperties": 1,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_read_anew_however_it_was_saved() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let secret = Secret::File(file.path().into());
        let forms: [(&[u8], &str); 4] =
            [(b"a \n", "a "), (b"b\r\n", "b"), (b"\xef\xbb\xbfc", "c"), (b"\xff\xfed\0\r\0\n\0", "d")];
        for (bytes, expected) in forms {
            std::fs::write(file.path(), bytes).unwrap();
            assert_eq!(secret.reveal().unwrap(), expected);
        }
    }

    #[test]
    fn errors_name_the_origin_and_debug_hides_the_value() {
        let missing = Secret::File("/nonexistent/token".into()).reveal().unwrap_err();
        assert!(missing.to_string().contains("/nonexistent/token"));
        let unset = Secret::Env("TIDEGAUGE_UNSET".into()).reveal().unwrap_err();
        assert!(unset.to_string().contains("TIDEGAUGE_UNSET"));
        assert_eq!(format!("{:?}", Secret::Inline("hunter2".into())), "<secret>");
    }
}
