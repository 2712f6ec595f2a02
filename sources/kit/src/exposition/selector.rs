//! Series selectors such as `depth{pool!="idle"}`, which mean what they mean in PromQL.

use std::fmt;
use std::sync::Arc;

use regex::{Regex, RegexBuilder};
use tidegauge_source::{Arguments, ErrorKind, SettingErrors, SourceError, Template, text};

use super::line::Series;
use super::selector_syntax::{self, NAME_LABEL, Term};

const MAX_SELECTOR_BYTES: usize = 8192;
const MAX_COMPILED_PATTERN_BYTES: usize = 1 << 20;

/// A selector as the config writes it. It is parsed before its placeholders are filled, so an argument can never
/// become syntax.
#[derive(Debug)]
pub struct SeriesTemplate {
    written: Template,
    terms: Vec<Term>,
    /// With no placeholder, patterns are compiled once.
    fixed: Option<Arc<SeriesSelector>>,
}

impl SeriesTemplate {
    /// `field` is the setting to blame for an error.
    pub fn parse(field: &str, text: &str) -> Result<Self, SettingErrors> {
        if text.len() > MAX_SELECTOR_BYTES {
            return Err(SettingErrors::one(field, "the series selector is longer than 8 KiB", "shorten it"));
        }
        let written = Template::parse(field, text)?;
        let mut template = Self { written, terms: selector_syntax::parse(field, text)?, fixed: None };
        let stand_ins = template.placeholders().map(|name| (name, "x")).collect();
        let fix = "use RE2 syntax, and double each backslash inside quotes";
        let selector = template.fill(&stand_ins).map_err(|error| SettingErrors::one(field, error.to_string(), fix))?;
        template.fixed = (template.placeholders().count() == 0).then_some(selector);
        Ok(template)
    }

    pub fn placeholders(&self) -> impl Iterator<Item = String> {
        self.written.placeholders()
    }

    pub fn has_pattern(&self) -> bool {
        self.terms.iter().any(|term| term.is_pattern)
    }

    pub fn describe(&self, arguments: &Arguments) -> String {
        text::one_line(&self.written.fill(arguments, str::to_owned), 300)
    }

    pub fn fill(&self, arguments: &Arguments) -> Result<Arc<SeriesSelector>, SourceError> {
        if let Some(fixed) = &self.fixed {
            return Ok(fixed.clone());
        }
        let matchers = self.terms.iter().map(|term| Matcher::new(term, arguments)).collect::<Result<Vec<_>, _>>()?;
        let (on_name, on_labels) = matchers.into_iter().partition(|matcher| matcher.label == NAME_LABEL);
        Ok(Arc::new(SeriesSelector { on_name, on_labels, description: self.describe(arguments) }))
    }
}

#[derive(Debug)]
pub struct SeriesSelector {
    on_name: Vec<Matcher>,
    on_labels: Vec<Matcher>,
    description: String,
}

impl SeriesSelector {
    pub(super) fn exact_name(&self) -> Option<&str> {
        self.on_name.iter().find_map(|matcher| match &matcher.expected {
            Expected::Text(name) if !matcher.is_negated => Some(name.as_str()),
            _ => None,
        })
    }

    pub(super) fn matches_name(&self, name: &str) -> bool {
        self.on_name.iter().all(|matcher| matcher.matches(name))
    }

    pub(super) fn matches_labels(&self, series: &Series) -> bool {
        self.on_labels.iter().all(|matcher| matcher.matches_label_of(series))
    }

    /// If `series` fails on just one term, and that has no placeholder: its label, and its text unless it is a pattern.
    pub(super) fn only_unmet_constant(&self, series: &Series) -> Option<(&str, Option<&str>)> {
        let mut unmet = self.on_labels.iter().filter(|matcher| !matcher.matches_label_of(series));
        let matcher = unmet.next()?;
        if unmet.next().is_some() || !matcher.is_constant {
            return None;
        }
        Some(match &matcher.expected {
            Expected::Text(text) if !matcher.is_negated => (&matcher.label, Some(text)),
            _ => (&matcher.label, None),
        })
    }
}

impl fmt::Display for SeriesSelector {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.description)
    }
}

#[derive(Debug)]
struct Matcher {
    label: String,
    is_negated: bool,
    is_constant: bool,
    expected: Expected,
}

#[derive(Debug)]
enum Expected {
    Text(String),
    Pattern(Regex),
}

impl Matcher {
    fn new(term: &Term, arguments: &Arguments) -> Result<Self, SourceError> {
        let expected = if term.is_pattern {
            let pattern = compile(&term.value.fill(arguments, regex::escape)).map_err(|error| {
                // The library draws the pattern on several lines, and names the fault on the last.
                let drawing = error.to_string();
                let fault = drawing.lines().last().unwrap_or_default().trim_start_matches("error: ");
                SourceError::new(ErrorKind::Rejected, format!("the pattern for {} is not valid: {fault}", term.label))
            })?;
            Expected::Pattern(pattern)
        } else {
            Expected::Text(term.value.fill(arguments, str::to_owned))
        };
        let is_constant = term.value.placeholders().next().is_none();
        Ok(Self { label: term.label.clone(), is_negated: term.is_negated, is_constant, expected })
    }

    /// An absent label counts as an empty one.
    fn matches_label_of(&self, series: &Series) -> bool {
        let label = series.labels.iter().find(|(name, _)| *name == self.label);
        self.matches(label.map_or("", |(_, value)| value))
    }

    fn matches(&self, value: &str) -> bool {
        let is_as_expected = match &self.expected {
            Expected::Text(text) => text == value,
            Expected::Pattern(pattern) => pattern.is_match(value),
        };
        is_as_expected != self.is_negated
    }
}

fn compile(pattern: &str) -> Result<Regex, regex::Error> {
    let build = |pattern: &str| RegexBuilder::new(pattern).size_limit(MAX_COMPILED_PATTERN_BYTES).build();
    // Alone first, or `a)|(b` would slip out of the anchors.
    build(pattern)?;
    build(&format!("^(?s:{pattern})$"))
}
