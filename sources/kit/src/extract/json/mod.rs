//! Samples out of a JSON document.

mod aggregate;
mod matches;
mod path;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;
use tidegauge_source::text::one_line;
use tidegauge_source::{Arguments, ErrorKind, Labels, Reading, Sample, Selector, SettingErrors, SourceError};

pub use aggregate::Aggregate;
use aggregate::{Operands, operands};
use matches::{Finder, Match};
use path::{Path, PathTemplate};

use crate::client::{bad_reply, not_json};

/// A parsed value takes about 100 bytes, however short its text.
const MAX_VALUES: usize = 1_000_000;
/// Stands for the key of a match of `each`, which RFC 9535 has no way to name.
const OWN_KEY: &str = "$~";

pub struct JsonReader {
    value: PathTemplate,
    aggregate: Option<Aggregate>,
    each: Option<PathTemplate>,
    /// A label with no path is the match's own key.
    labels: Vec<(String, Option<PathTemplate>)>,
}

pub(super) fn parse(text: &str) -> Result<Value, SourceError> {
    if text.len() > MAX_VALUES && count_values(text) > MAX_VALUES {
        let message = format!("the reply has more than {MAX_VALUES} JSON values; ask for less");
        return Err(SourceError::new(ErrorKind::TooLarge, message));
    }
    serde_json::from_str(text)
        .or_else(|_| serde_json::from_str(&quote_non_finite(text)))
        .map_err(|error| not_json(text, &error))
}

/// Python writes `NaN` and `Infinity` bare, which JSON forbids. In quotes they are read as those numbers.
fn quote_non_finite(text: &str) -> Cow<'_, str> {
    static STRING_OR_NON_FINITE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#""(?:[^"\\]|\\.)*"?|NaN|-?Infinity"#).expect("the pattern is valid"));
    STRING_OR_NON_FINITE.replace_all(text, |found: &Captures| match &found[0] {
        string if string.starts_with('"') => string.to_owned(),
        number => format!("\"{number}\""),
    })
}

/// Each value but the outermost follows a comma or an opening bracket.
fn count_values(text: &str) -> usize {
    let mut count = 0;
    let mut is_quoted = false;
    let mut bytes = text.bytes();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => drop(bytes.next()),
            b'"' => is_quoted = !is_quoted,
            b',' | b'[' | b'{' if !is_quoted => count += 1,
            _ => {}
        }
    }
    count
}

/// `value` as it stands between the quotes of a JSON string.
pub fn escape_string(value: &str) -> String {
    let quoted = Value::from(value).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

impl JsonReader {
    pub(super) fn new(
        value: &str,
        aggregate: Option<Aggregate>,
        each: Option<&str>,
        labels: BTreeMap<String, String>,
    ) -> Result<Self, SettingErrors> {
        let mut errors = SettingErrors::default();
        let parse_value = if each.is_some() { PathTemplate::parse_relative } else { PathTemplate::parse };
        let value = errors.keep(parse_value("value", value));
        if each.is_none() && !labels.is_empty() {
            errors.push("labels", "labels are read from the matches of each", "add each, or remove labels");
        }
        let each = each.and_then(|each| errors.keep(PathTemplate::parse("each", each)));
        let labels = labels.into_iter().filter_map(|(name, path)| errors.keep(label(name, &path))).collect();
        errors.or(value.map(|value| Self { value, aggregate, each, labels }))
    }

    pub(super) fn placeholders(&self) -> Vec<String> {
        let labels = self.labels.iter().filter_map(|(_, path)| path.as_ref());
        self.each.iter().chain([&self.value]).chain(labels).flat_map(PathTemplate::placeholders).collect()
    }

    pub(super) fn describe(&self, arguments: &Arguments) -> String {
        let aggregate = self.aggregate.map(|aggregate| format!("the {aggregate} of ")).unwrap_or_default();
        let each = self.each.as_ref().map(|each| format!(" in each {}", each.text(arguments))).unwrap_or_default();
        one_line(&format!("{aggregate}{}{each}", self.value.text(arguments)), 600)
    }

    pub(super) fn read(&self, document: &Value, arguments: &Arguments) -> Result<Reading, SourceError> {
        let value = self.value.fill(arguments)?;
        let root = Match::root(document);
        let mut finder = Finder::default();
        let Some(each) = &self.each else {
            let found = operands(&mut finder, &value, &root, self.aggregate)?;
            return Ok(match found.combine(self.aggregate, &value)? {
                Some(number) => {
                    let reading = Reading { warnings: found.warning.into_iter().collect(), ..Reading::scalar(number) };
                    with_left_out(reading, found.left_out)
                }
                None => Reading::no_data(found.warning.unwrap_or_default()),
            });
        };
        let each = each.fill(arguments)?;
        let items = finder.items(&each, &root)?;
        if items.is_empty() {
            return Ok(Reading::no_data(finder.miss(&each, &root)?.why));
        }
        self.read_each(&mut finder, &items, &value, arguments)
    }

    fn read_each(
        &self,
        finder: &mut Finder,
        items: &[Match],
        value: &Path,
        arguments: &Arguments,
    ) -> Result<Reading, SourceError> {
        let mut label_paths = Vec::new();
        for (name, path) in &self.labels {
            label_paths.push((name.as_str(), path.as_ref().map(|path| path.fill(arguments)).transpose()?));
        }
        let mut groups: BTreeMap<Labels, Operands> = BTreeMap::new();
        for item in items {
            let labels =
                label_paths.iter().map(|(name, path)| Ok((*name, label_value(finder, name, path.as_deref(), item)?)));
            let labels = labels.collect::<Result<Labels, SourceError>>()?;
            let found = operands(finder, value, item, self.aggregate)?;
            match groups.entry(labels) {
                Entry::Vacant(entry) => drop(entry.insert(found)),
                Entry::Occupied(mut entry) if self.aggregate.is_some() => entry.get_mut().join(found),
                Entry::Occupied(entry) => {
                    let fix = "add a label that tells them apart, or aggregate";
                    return Err(bad_reply(format!("two matches of each have the labels {}; {fix}", entry.key())));
                }
            }
        }
        let mut reading = Reading::default();
        let mut left_out = None;
        for (labels, found) in groups {
            // One item with no value spoils only the answers that select it.
            reading.push(Sample::new(labels, found.combine(self.aggregate, value)?.unwrap_or(f64::NAN)))?;
            if reading.warnings.is_empty() {
                reading.warnings.extend(found.warning);
            }
            left_out = left_out.or(found.left_out);
        }
        if reading.samples.iter().all(|sample| sample.value.is_nan()) {
            reading.samples.clear();
            return Ok(reading);
        }
        Ok(with_left_out(reading, left_out))
    }
}

fn with_left_out(reading: Reading, left_out: Option<String>) -> Reading {
    match left_out {
        Some(why) => reading.at_least(why),
        None => reading,
    }
}

fn label(name: String, path: &str) -> Result<(String, Option<PathTemplate>), SettingErrors> {
    let field = format!("labels.{name}");
    let is_selectable = |selector: Selector| matches!(selector.requirements(), [only] if only.key == name);
    if !name.parse().is_ok_and(is_selectable) {
        let fix = "use letters and digits, with - _ or . between them";
        return Err(SettingErrors::one(field, "no selector could name this label", fix));
    }
    let path = (path.trim() != OWN_KEY).then(|| PathTemplate::parse_relative(&field, path)).transpose()?;
    Ok((name, path))
}

/// An item that lacks a label would drop out of every answer that selects by it, so that is an error.
fn label_value(finder: &mut Finder, name: &str, path: Option<&Path>, item: &Match) -> Result<String, SourceError> {
    let Some(path) = path else { return Ok(item.key()) };
    let problem = match finder.all(path, item)?.as_slice() {
        [] => finder.miss(path, item)?.why,
        [found] => match found.value {
            Value::String(text) => return Ok(text.clone()),
            Value::Number(_) | Value::Bool(_) => return Ok(found.value.to_string()),
            _ => format!("{} is {}", found.place(), found.kind()),
        },
        _ => format!("{path} has several matches in {}", item.place()),
    };
    Err(bad_reply(format!("no value for the label {name}: {problem}")))
}
