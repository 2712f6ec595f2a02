//! Samples out of a JSON document.

mod aggregate;
mod document;
mod found;
mod matches;
mod path;
#[cfg(test)]
mod tests;
mod walk;

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use serde_json::Value;
use tidegauge_source::text::one_line;
use tidegauge_source::{Arguments, Labels, Reading, Sample, Selector, SettingErrors, SourceError};

pub use aggregate::Aggregate;
use aggregate::{Operands, operands};
pub(super) use document::{Node, parse, parsed_bytes};
use found::Match;
use path::{Path, PathTemplate};
use walk::Walker;

use crate::client::bad_reply;

/// A sample in the making, with its match, but not its texts.
const BYTES_PER_GROUP: usize = 320;
/// Stands for the key of a match of `each`, which RFC 9535 has no way to name.
const OWN_KEY: &str = "$~";

pub struct JsonReader {
    value: PathTemplate,
    aggregate: Option<Aggregate>,
    each: Option<PathTemplate>,
    /// A label with no path is the match's own key.
    labels: Vec<(String, Option<PathTemplate>)>,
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

    /// How often it goes through a document. Absent if that has no bound.
    pub(super) fn passes(&self) -> Option<usize> {
        let labels = self.labels.iter().filter_map(|(_, path)| path.as_ref());
        let paths = self.each.iter().chain([&self.value]).chain(labels);
        paths.map(|path| path.is_plain.then_some(1)).sum()
    }

    pub(super) fn read(&self, document: &Node, arguments: &Arguments) -> Result<Reading, SourceError> {
        let value = self.value.fill(arguments)?;
        let root = Match::root(document);
        let mut walker = Walker::new();
        let Some(each) = &self.each else {
            let found = operands(&mut walker, &value, &root, self.aggregate)?;
            return Ok(match found.combine(self.aggregate, &value)? {
                Some(number) => {
                    let reading = Reading { warnings: found.warning.into_iter().collect(), ..Reading::scalar(number) };
                    with_left_out(reading, found.left_out)
                }
                None => Reading::no_data(found.warning.unwrap_or_default()),
            });
        };
        let each = each.fill(arguments)?;
        let items = walker.items(&each, &root)?;
        if items.is_empty() {
            return Ok(Reading::no_data(walker.miss(&each, &root)?.why));
        }
        self.read_each(&mut walker, &items, &value, arguments)
    }

    fn read_each(
        &self,
        walker: &mut Walker,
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
            let mut pairs = Vec::new();
            let mut bytes = BYTES_PER_GROUP;
            for (name, path) in &label_paths {
                let value = label_value(walker, name, path.as_deref(), item)?;
                bytes += value.len();
                // They are copied twice on their way into `Labels`.
                walker.make_room(3 * bytes)?;
                pairs.push((*name, value));
            }
            let labels: Labels = pairs.into_iter().collect();
            let found = operands(walker, value, item, self.aggregate)?;
            match groups.entry(labels) {
                Entry::Vacant(entry) => {
                    walker.keep(bytes + found.text_bytes())?;
                    entry.insert(found);
                }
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
fn label_value(walker: &mut Walker, name: &str, path: Option<&Path>, item: &Match) -> Result<String, SourceError> {
    let Some(path) = path else { return Ok(item.key()) };
    let problem = match walker.all(path, item)?.as_slice() {
        [] => walker.miss(path, item)?.why,
        [found] => match found.value {
            Node::String(text) => return Ok(text.to_string()),
            Node::Number(number) => return Ok(number.to_string()),
            Node::Bool(flag) => return Ok(flag.to_string()),
            _ => format!("{} is {}", found.place(), found.kind()),
        },
        _ => format!("{path} has several matches in {}", item.place()),
    };
    Err(bad_reply(format!("no value for the label {name}: {problem}")))
}
