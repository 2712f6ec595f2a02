//! What to say about a key that does not belong where it stands.

use tidegauge_source::text::{closest, list_some};

use crate::tree::Node;

/// Words from other tools, which spelling alone would match with the wrong key.
const SYNONYMS: [(&str, &str); 5] =
    [("for", "duration"), ("start", "from"), ("end", "to"), ("until", "to"), ("schedule", "cron")];

pub struct UnknownKey<'k> {
    pub message: String,
    pub fix: String,
    pub meant: Option<&'k str>,
}

/// `siblings` are the entries of the same map. A key that one of them has is no use as a hint.
pub fn explain<'k>(entry: &Node, siblings: &[Node], known: &[&'k str]) -> UnknownKey<'k> {
    if let Some((key, _)) = entry.key().split_once(':')
        && let Some(meant) = known.iter().find(|known| **known == key)
    {
        let fix = "put a space after the colon".into();
        return UnknownKey { message: format!("unknown key {meant}:"), fix, meant: Some(meant) };
    }
    let Some(key) = entry.shown_key() else {
        let fix = "put quotes around a value that has a comma, or write KEY: VALUE".into();
        return UnknownKey { message: "this is neither a known key nor a value".into(), fix, meant: None };
    };
    let is_unused = |known: &&str| siblings.iter().all(|sibling| sibling.key() != *known);
    let unused: Vec<&str> = known.iter().copied().filter(is_unused).collect();
    let meant = match SYNONYMS.iter().find(|(word, meant)| *word == key && known.contains(meant)) {
        Some((_, meant)) => unused.iter().copied().find(|unused| unused == meant),
        None => closest(key, unused.iter().copied()),
    };
    let fix = match meant {
        Some(meant) => format!("did you mean {meant}?"),
        None if unused.is_empty() => "remove it".into(),
        None => format!("use one of {}", list_some(unused)),
    };
    UnknownKey { message: format!("unknown key {key}"), fix, meant }
}
