//! Text that comes from people and backends: decoding it, quoting it safely, and guessing what was meant.

use std::borrow::Cow;

use encoding_rs::{UTF_8, UTF_16BE, UTF_16LE};

const MAX_LISTED: usize = 10;
const MAX_NAME_CHARS: usize = 80;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line} is not valid {encoding} text")]
pub struct Undecodable {
    pub line: usize,
    pub encoding: &'static str,
}

/// Decodes UTF-8 or UTF-16, with or without a byte order mark.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Undecodable> {
    // encoding_rs follows a mark. The docs also promise UTF-16 without one, which no library tells from UTF-8.
    let unmarked = match bytes {
        [1..=127, 0, ..] => UTF_16LE,
        [0, 1..=127, ..] => UTF_16BE,
        _ => UTF_8,
    };
    let (text, encoding, has_errors) = unmarked.decode(bytes);
    if has_errors {
        let readable = text.split(char::REPLACEMENT_CHARACTER).next().unwrap_or_default();
        return Err(Undecodable { line: readable.matches('\n').count() + 1, encoding: encoding.name() });
    }
    Ok(text)
}

/// At most `max_chars` characters and an ellipsis, with no line break or other control character.
pub fn one_line(text: &str, max_chars: usize) -> String {
    let words = text.split(|character: char| character.is_whitespace() || character.is_control());
    let mut characters = words.filter(|word| !word.is_empty()).flat_map(|word| " ".chars().chain(word.chars())).skip(1);
    let mut line: String = characters.by_ref().take(max_chars).collect();
    if characters.next().is_some() {
        line.push_str("...");
    }
    line
}

/// The first few names in sorted order, so that a message stays short and steady.
pub fn list_some<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let mut names: Vec<&str> = names.into_iter().collect();
    names.sort_unstable();
    names.dedup();
    let mut shown: Vec<String> = names.iter().take(MAX_LISTED).map(|name| one_line(name, MAX_NAME_CHARS)).collect();
    if names.len() > MAX_LISTED {
        shown.push("...".into());
    }
    shown.join(", ")
}

/// The candidate that `typed` is most likely a slip for, if any is near enough.
pub fn closest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed: String = typed.chars().take(MAX_NAME_CHARS).flat_map(char::to_lowercase).collect();
    let likeness = |candidate: &str| {
        let candidate = candidate.to_lowercase();
        let is_part =
            typed.len().min(candidate.len()) >= 3 && (candidate.contains(&typed) || typed.contains(&candidate));
        strsim::normalized_damerau_levenshtein(&typed, &candidate).max(if is_part { 0.5 } else { 0.0 })
    };
    candidates
        .into_iter()
        .map(|candidate| (likeness(candidate), candidate))
        .filter(|(likeness, _)| *likeness >= 0.5)
        .max_by(|left, right| left.0.total_cmp(&right.0).then(right.1.cmp(left.1)))
        .map(|(_, candidate)| candidate)
}

/// A character that web pages and word processors put in place of a plain one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lookalike {
    pub character: char,
    name: &'static str,
    plain: &'static str,
}

impl Lookalike {
    pub fn of(character: char) -> Option<Self> {
        let (name, plain) = match character {
            '\u{2013}' => ("an en dash", "-"),
            '\u{2014}' => ("an em dash", "-"),
            '\u{2010}'..='\u{2012}' | '\u{2015}' | '\u{ff0d}' => ("a typographic hyphen", "-"),
            '\u{2212}' => ("a minus sign", "-"),
            '\u{2018}'..='\u{201b}' => ("a curly quote", "'"),
            '\u{201c}'..='\u{201f}' => ("a curly quote", "\""),
            '\u{a0}' | '\u{2007}' | '\u{202f}' => ("a no-break space", " "),
            '\u{2000}'..='\u{200a}' | '\u{3000}' => ("a wide space", " "),
            '\u{200b}' | '\u{2060}' | '\u{feff}' => ("a zero-width space", ""),
            '\u{ad}' => ("a soft hyphen", ""),
            '\u{ff1a}' => ("a full-width colon", ":"),
            '\u{ff0c}' => ("a full-width comma", ","),
            _ => return None,
        };
        Some(Self { character, name, plain })
    }

    /// Such as `an en dash (U+2013)`.
    pub fn name(self) -> String {
        format!("{} (U+{:04X})", self.name, u32::from(self.character))
    }

    /// What it stands in for.
    pub fn plain(self) -> &'static str {
        self.plain
    }

    pub fn fix(self) -> String {
        match self.plain {
            "" => "delete it".into(),
            " " => "replace it with a plain space".into(),
            plain => format!("replace it with a plain {plain}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decodes_what_editors_save() {
        let forms: [&[u8]; 6] = [b"a:", b"\xef\xbb\xbfa:", b"\xff\xfea\0:\0", b"\xfe\xff\0a\0:", b"a\0:\0", b"\0a\0:"];
        for bytes in forms {
            assert_eq!(decode(bytes).unwrap(), "a:");
        }
        assert_eq!(decode(b"a\nb\xe9\n"), Err(Undecodable { line: 2, encoding: "UTF-8" }));
    }

    #[test]
    fn one_line_is_short_and_flat() {
        assert_eq!(one_line(" a\r\n\tb\x1b[0m ", 80), "a b [0m");
        assert_eq!(one_line("ééééé", 3), "ééé...");
    }

    #[test]
    fn closest_forgives_slips_but_not_other_words() {
        let names = ["queue_depth", "order_backlog"];
        assert_eq!(closest("Queue-Detph", names), Some("queue_depth"));
        assert_eq!(closest("backlog", names), Some("order_backlog"));
        assert_eq!(closest("latency", names), None);
    }
}
