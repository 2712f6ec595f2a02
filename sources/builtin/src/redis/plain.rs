//! `length` and `value`.

use std::collections::BTreeSet;

use tidegauge_source::text::list_some;
use tidegauge_source::{ErrorKind, Reading, SourceError, parse_number};

use super::Lookup;
use super::client::{Command, Reply, Session};
use super::hints::{MissingKey, Search};

const MAX_VALUE_BYTES: u64 = 1024;
const TYPE_CHANGES_TOLERATED: usize = 3;
const COLLECTIONS: &[Search] = &[
    Search { key_type: "list", pattern: "*" },
    Search { key_type: "zset", pattern: "*" },
    Search { key_type: "stream", pattern: "*" },
];

/// The sum of the keys' sizes.
pub async fn length(session: &mut Session<'_>, keys: BTreeSet<String>) -> Result<Lookup, SourceError> {
    for _ in 0..TYPE_CHANGES_TOLERATED {
        let types = session.all(keys.iter().map(|key| Command::new("TYPE", key)).collect()).await?;
        let mut commands = Vec::new();
        for (key, key_type) in keys.iter().zip(types) {
            commands.extend(size_command(key, &key_type.read::<String>()?)?);
        }
        if commands.is_empty() {
            let names = list_some(keys.iter().map(String::as_str));
            let warning = format!("no key {names} has been seen in Redis, so it counts as empty");
            return Ok(Lookup::Missing(MissingKey {
                warning,
                names: keys.into_iter().collect(),
                searches: COLLECTIONS,
            }));
        }
        let sizes = session.all(commands).await?;
        if !sizes.iter().any(|size| size.is_error("WRONGTYPE")) {
            let total = sizes.into_iter().map(Reply::read::<f64>).sum::<Result<_, _>>()?;
            return Ok(Lookup::Found(Reading::scalar(total)));
        }
    }
    Err(SourceError::new(ErrorKind::BadReply, "a key keeps changing its type"))
}

fn size_command(key: &str, key_type: &str) -> Result<Option<Command>, SourceError> {
    let command = match key_type {
        "none" => return Ok(None),
        "list" => "LLEN",
        "set" => "SCARD",
        "zset" => "ZCARD",
        "hash" => "HLEN",
        "stream" => "XLEN",
        other => {
            let fix = if other == "string" { "; for a number stored in it, use value" } else { "" };
            return Err(SourceError::new(ErrorKind::BadReply, format!("{key} is a {other}, which has no length{fix}")));
        }
    };
    Ok(Some(Command::new(command, key)))
}

pub async fn value(session: &mut Session<'_>, key: &str, field: Option<String>) -> Result<Reading, SourceError> {
    let (place, size, content) = match &field {
        Some(field) => {
            let place = format!("the field {field} of {key}");
            (place, Command::new("HSTRLEN", key).arg(field), Command::new("HGET", key).arg(field))
        }
        None => (format!("the key {key}"), Command::new("STRLEN", key), Command::new("GET", key)),
    };
    let size = session.one(size).await?;
    if size.is_error("WRONGTYPE") {
        let key_type: String = session.one(Command::new("TYPE", key)).await?.read()?;
        let fix = match key_type.as_str() {
            "hash" => "name a field, or use length",
            "string" => "remove field",
            _ => "for its size, use length",
        };
        return Err(SourceError::new(ErrorKind::BadReply, format!("{key} is a {key_type}; {fix}")));
    }
    if size.read::<u64>()? > MAX_VALUE_BYTES {
        let message = format!("{place} holds more than {MAX_VALUE_BYTES} bytes, which is no number");
        return Err(SourceError::new(ErrorKind::TooLarge, message));
    }
    let Some(bytes) = session.one(content).await?.read::<Option<Vec<u8>>>()? else {
        return Ok(Reading::no_data(format!("{place} does not exist")));
    };
    // The text is not quoted: it may be private.
    let number = std::str::from_utf8(&bytes).ok().and_then(parse_number);
    number
        .map(Reading::scalar)
        .ok_or_else(|| SourceError::new(ErrorKind::BadReply, format!("{place} does not hold a number")))
}
