//! `length` and `value`.

use std::collections::BTreeSet;

use parking_lot::Mutex;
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

/// The command that gave the size of all a query's keys the last time, if one did. It saves asking for their types.
pub type LastCommand = Mutex<Option<&'static str>>;

/// The sum of the keys' sizes.
pub async fn length(
    session: &mut Session<'_>,
    keys: BTreeSet<String>,
    last_command: &LastCommand,
) -> Result<Lookup, SourceError> {
    let guess = *last_command.lock();
    if let Some(command) = guess {
        let total = total_size(session, keys.iter().map(|key| Command::new(command, key)).collect()).await?;
        // Only the type tells an empty key from a missing one.
        if let Some(total) = total.filter(|total| *total > 0.0) {
            return Ok(Lookup::Found(Reading::scalar(total)));
        }
        *last_command.lock() = None;
    }
    for _ in 0..TYPE_CHANGES_TOLERATED {
        let types = session.all(keys.iter().map(|key| Command::new("TYPE", key)).collect()).await?;
        let mut existing = Vec::new();
        for (key, key_type) in keys.iter().zip(types) {
            existing.extend(size_command(key, &key_type.read::<String>()?)?.map(|command| (command, key)));
        }
        let Some(&(first_command, _)) = existing.first() else {
            let names = list_some(keys.iter().map(String::as_str));
            let warning = format!("no key {names} has been seen in Redis, so it counts as empty");
            return Ok(Lookup::Missing(MissingKey {
                warning,
                names: keys.into_iter().collect(),
                searches: COLLECTIONS,
            }));
        };
        let commands = existing.iter().map(|&(command, key)| Command::new(command, key)).collect();
        if let Some(total) = total_size(session, commands).await? {
            if total > 0.0 && existing.iter().all(|(command, _)| *command == first_command) {
                *last_command.lock() = Some(first_command);
            }
            return Ok(Lookup::Found(Reading::scalar(total)));
        }
    }
    Err(SourceError::new(ErrorKind::BadReply, "a key keeps changing its type"))
}

/// Absent if a key has another type than its command is for.
async fn total_size(session: &mut Session<'_>, commands: Vec<Command>) -> Result<Option<f64>, SourceError> {
    let sizes = session.all(commands).await?;
    if sizes.iter().any(|size| size.is_error("WRONGTYPE")) {
        return Ok(None);
    }
    sizes.into_iter().map(Reply::read::<f64>).sum::<Result<_, _>>().map(Some)
}

fn size_command(key: &str, key_type: &str) -> Result<Option<&'static str>, SourceError> {
    match key_type {
        "none" => Ok(None),
        "list" => Ok(Some("LLEN")),
        "set" => Ok(Some("SCARD")),
        "zset" => Ok(Some("ZCARD")),
        "hash" => Ok(Some("HLEN")),
        "stream" => Ok(Some("XLEN")),
        other => {
            let fix = if other == "string" { "; for a number stored in it, use value" } else { "" };
            Err(SourceError::new(ErrorKind::BadReply, format!("{key} is a {other}, which has no length{fix}")))
        }
    }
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
