//! What one metric reads from a reply.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use tidegauge_source::budget::Meter;
use tidegauge_source::{Arguments, Reading, SettingErrors, SourceError};

use super::json::{self, Aggregate, JsonReader, Node};
use crate::client::{Reply, bad_reply};
use crate::exposition::{self, SeriesSelector, SeriesTemplate};

/// What to read, as a metric's keys say it. Start from the default, and set `series` or `value`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ExtractionKeys {
    /// A series selector, for Prometheus or OpenMetrics text.
    pub series: Option<String>,
    /// A JSONPath to a number.
    pub value: Option<String>,
    /// How to combine several matches of `value`.
    pub aggregate: Option<Aggregate>,
    /// A JSONPath whose every match is one sample.
    pub each: Option<String>,
    /// For each label, a JSONPath from the match of `each`.
    pub labels: Option<BTreeMap<String, String>>,
}

/// Validated [`ExtractionKeys`].
pub struct Extraction(Format);

enum Format {
    Series(SeriesTemplate),
    Json(JsonReader),
}

impl Extraction {
    /// Errors name their field as it is named in [`ExtractionKeys`].
    pub fn new(keys: ExtractionKeys) -> Result<Self, SettingErrors> {
        let ExtractionKeys { series, value, aggregate, each, labels } = keys;
        let Some(series) = series else {
            let fix = "add value, a JSONPath such as $.depth, or series for Prometheus text";
            let value = value.ok_or_else(|| SettingErrors::one("", "nothing says what to read from the reply", fix))?;
            let reader = JsonReader::new(&value, aggregate, each.as_deref(), labels.unwrap_or_default())?;
            return Ok(Self(Format::Json(reader)));
        };
        let mut errors = SettingErrors::default();
        let json_keys = [
            ("value", value.is_some()),
            ("aggregate", aggregate.is_some()),
            ("each", each.is_some()),
            ("labels", labels.is_some()),
        ];
        for (field, is_set) in json_keys {
            if is_set {
                let message = format!("{field} is for JSON, and series for Prometheus text");
                errors.push(field, message, "remove one of them");
            }
        }
        let series = errors.keep(SeriesTemplate::parse("series", &series));
        errors.or(series.map(|series| Self(Format::Series(series))))
    }

    /// For `Query::placeholders`.
    pub fn placeholders(&self) -> Vec<String> {
        match &self.0 {
            Format::Series(series) => series.placeholders().collect(),
            Format::Json(reader) => reader.placeholders(),
        }
    }

    /// For `Query::describe`.
    pub fn describe(&self, arguments: &Arguments) -> String {
        match &self.0 {
            Format::Series(series) => series.describe(arguments),
            Format::Json(reader) => reader.describe(arguments),
        }
    }

    /// The `Accept` header to ask with.
    pub fn accept(&self) -> &'static str {
        match &self.0 {
            Format::Series(_) => exposition::ACCEPT,
            Format::Json(_) => "application/json,*/*;q=0.1",
        }
    }

    pub(super) fn reads_json(&self) -> bool {
        matches!(self.0, Format::Json(_))
    }

    /// How often it goes through a reply, beyond the one pass that all series share. Absent if that has no bound.
    pub(super) fn passes(&self) -> Option<usize> {
        match &self.0 {
            Format::Series(series) if series.has_pattern() => None,
            Format::Series(_) => Some(0),
            Format::Json(reader) => reader.passes(),
        }
    }

    /// The samples in `reply`. Call it inside [`Reply::parse`] if the reply may be large.
    pub fn read(&self, reply: &Reply, arguments: &Arguments) -> Result<Reading, SourceError> {
        apply(&[self], reply, arguments).remove(0)
    }
}

/// [`Extraction::read`] for each extraction, in order. The reply is parsed once.
pub fn apply(extractions: &[&Extraction], reply: &Reply, arguments: &Arguments) -> Vec<Result<Reading, SourceError>> {
    let mut lease = Meter::current().budget().lease();
    let document = LazyCell::new(|| {
        let text = reply.text()?;
        lease.try_grow(json::parsed_bytes(&text)?)?;
        json::parse(&text)
    });
    read_all(extractions, reply, || document.as_ref().map_err(SourceError::clone), arguments)
}

pub(super) fn read_all<'a>(
    extractions: &[&Extraction],
    reply: &Reply,
    document: impl Fn() -> Result<&'a Node, SourceError>,
    arguments: &Arguments,
) -> Vec<Result<Reading, SourceError>> {
    let selectors: Vec<_> = selectors_of(extractions.iter().copied(), arguments).collect();
    let mut series = read_series(&selectors.iter().flatten().map(Arc::as_ref).collect::<Vec<_>>(), reply).into_iter();
    let mut selectors = selectors.into_iter();
    let mut read = |extraction: &Extraction| match &extraction.0 {
        Format::Json(reader) => reader.read(document()?, arguments),
        Format::Series(_) => {
            selectors.next().transpose()?;
            series.next().unwrap_or_else(|| Err(bad_reply("the series was not read")))
        }
    };
    extractions.iter().map(|extraction| without_secrets(read(extraction), reply)).collect()
}

/// One for each extraction that reads series.
pub(super) fn selectors_of<'a>(
    extractions: impl Iterator<Item = &'a Extraction>,
    arguments: &Arguments,
) -> impl Iterator<Item = Result<Arc<SeriesSelector>, SourceError>> {
    extractions.filter_map(|extraction| match &extraction.0 {
        Format::Series(series) => Some(series.fill(arguments)),
        Format::Json(_) => None,
    })
}

fn read_series(selectors: &[&SeriesSelector], reply: &Reply) -> Vec<Result<Reading, SourceError>> {
    if selectors.is_empty() {
        return Vec::new();
    }
    // A stray byte in a series that nobody reads should not spoil the page.
    let text = reply.decode().ok();
    match reply.refuse_html(text.as_deref().unwrap_or_default()) {
        Ok(()) => exposition::read(text.as_deref().map_or(&reply.body, str::as_bytes), &reply.headers, selectors),
        Err(error) => vec![Err(error); selectors.len()],
    }
}

/// Messages name keys and labels of the reply, which may echo the request.
fn without_secrets(result: Result<Reading, SourceError>, reply: &Reply) -> Result<Reading, SourceError> {
    let mut reading =
        result.map_err(|error| SourceError::new(error.kind(), reply.redactor.clean(&error.to_string())))?;
    reading.warnings.iter_mut().for_each(|warning| *warning = reply.redactor.clean(warning));
    Ok(reading)
}
