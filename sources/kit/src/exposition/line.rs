//! One sample line: `name{label="value"} 1.5 [timestamp] [# exemplar]`. Text is borrowed unless it holds an escape.

use std::borrow::Cow;

/// Parsed, a line of empty labels would take ten times its length.
pub const MAX_LABELS: usize = 1000;

/// What is wrong with a line. It never quotes the line: a page from the wrong path may hold anything.
pub(super) type SyntaxError = &'static str;

pub(super) struct Series<'a> {
    pub name: Cow<'a, str>,
    /// Sorted by name.
    pub labels: Vec<(Cow<'a, str>, Cow<'a, str>)>,
    pub value: f64,
}

/// A line that has been read as far as its name.
pub(super) enum Line<'a> {
    Named {
        name_length: usize,
        text: &'a [u8],
    },
    /// A quoted name stands among the labels, so finding it took the whole line.
    Parsed(Series<'a>),
}

impl<'a> Line<'a> {
    pub fn start(text: &'a [u8]) -> Result<Self, SyntaxError> {
        let name_length = name_length(text);
        match text[name_length..].trim_ascii_start() {
            [b'{', ..] if name_length == 0 => parse(text).map(Self::Parsed),
            _ if name_length == 0 => Err("it does not start with a name"),
            [b'{', ..] => Ok(Self::Named { name_length, text }),
            // Any sentence starts like a series with no labels, and must not pass for a page without our series.
            _ => parse(text).map(Self::Parsed),
        }
    }

    pub fn name(&self) -> &[u8] {
        match self {
            Self::Named { name_length, text } => &text[..*name_length],
            Self::Parsed(series) => series.name.as_bytes(),
        }
    }

    pub fn finish(self) -> Result<Series<'a>, SyntaxError> {
        match self {
            Self::Named { text, .. } => parse(text),
            Self::Parsed(series) => Ok(series),
        }
    }
}

/// The length of the unquoted name that `text` starts with.
pub(super) fn name_length(text: &[u8]) -> usize {
    if text.first().is_some_and(u8::is_ascii_digit) {
        return 0;
    }
    text.iter().take_while(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b':')).count()
}

fn parse(text: &[u8]) -> Result<Series<'_>, SyntaxError> {
    let text = str::from_utf8(text).map_err(|_| "it is not UTF-8")?;
    let (name, mut rest) = text.split_at(name_length(text.as_bytes()));
    let mut series = Series { name: name.into(), labels: Vec::new(), value: f64::NAN };
    if let Some(inside) = rest.trim_ascii_start().strip_prefix('{') {
        rest = parse_labels(inside, &mut series)?;
    } else if !rest.starts_with([' ', '\t']) {
        return Err("the name is not followed by labels or a value");
    }
    if series.name.is_empty() {
        return Err("the series has no name");
    }
    series.labels.sort_unstable();
    if series.labels.is_sorted_by(|earlier, later| earlier.0 < later.0) {
        Ok(Series { value: parse_value(rest)?, ..series })
    } else {
        Err("a label is given twice")
    }
}

/// Returns what follows the closing brace.
fn parse_labels<'a>(mut rest: &'a str, series: &mut Series<'a>) -> Result<&'a str, SyntaxError> {
    loop {
        rest = rest.trim_ascii_start();
        // Also after a comma, which older Java clients write behind the last label.
        if let Some(after) = rest.strip_prefix('}') {
            return Ok(after);
        }
        if series.labels.len() == MAX_LABELS {
            return Err("it has more than 1000 labels");
        }
        let is_quoted = rest.starts_with('"');
        let (name, after) = if is_quoted {
            parse_string(rest)?
        } else {
            let (name, after) = rest.split_at(name_length(rest.as_bytes()));
            (name.into(), after)
        };
        rest = after.trim_ascii_start();
        match rest.strip_prefix('=') {
            Some(after) if !name.is_empty() => {
                let (value, after) = parse_string(after.trim_ascii_start())?;
                series.labels.push((name, value));
                rest = after.trim_ascii_start();
            }
            None if is_quoted && series.name.is_empty() => series.name = name,
            _ => return Err("a label is not written as name=\"value\""),
        }
        if !rest.starts_with('}') {
            rest = rest.strip_prefix(',').ok_or("a label is not followed by a comma or a closing brace")?;
        }
    }
}

/// Returns the string and what follows its closing quote.
fn parse_string(text: &str) -> Result<(Cow<'_, str>, &str), SyntaxError> {
    let mut rest = text.strip_prefix('"').ok_or("a label's value is not in double quotes")?;
    let mut unescaped = String::new();
    loop {
        let stop = memchr::memchr2(b'"', b'\\', rest.as_bytes()).ok_or("a quote is never closed")?;
        let (plain, after) = rest.split_at(stop);
        let (character, width) = match after.as_bytes() {
            [b'"', ..] if unescaped.is_empty() => return Ok((plain.into(), &after[1..])),
            [b'"', ..] => return Ok(((unescaped + plain).into(), &after[1..])),
            [_, b'n', ..] => ('\n', 2),
            [_, b'"', ..] => ('"', 2),
            [_, b'\\', ..] => ('\\', 2),
            // Prometheus keeps an unknown escape as it is written.
            _ => ('\\', 1),
        };
        unescaped.push_str(plain);
        unescaped.push(character);
        rest = &after[width..];
    }
}

/// A timestamp is whole milliseconds in one format and seconds in the other. It is checked and not used, since it
/// comes from another machine's clock.
fn parse_value(text: &str) -> Result<f64, SyntaxError> {
    let mut words = text.split_ascii_whitespace().take_while(|word| *word != "#");
    let value = words.next().and_then(|word| word.parse().ok()).ok_or("the value is not a number")?;
    match (words.next().map(str::parse::<f64>), words.next()) {
        (None | Some(Ok(_)), None) => Ok(value),
        _ => Err("the value is followed by more than a timestamp"),
    }
}
