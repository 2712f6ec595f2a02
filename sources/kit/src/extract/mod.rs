//! What to read from a reply. The `pods` source reads its replies the same way.

pub mod json;

use std::borrow::Cow;
use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use tidegauge_source::text::decode;
use tidegauge_source::{Arguments, Reading, SettingErrors, SourceError};

pub use self::json::Aggregate;
use self::json::JsonReader;
use crate::client::{Reply, bad_reply};
use crate::exposition::{self, SeriesSelector, SeriesTemplate};

#[derive(Default)]
pub struct ExtractionKeys {
    pub series: Option<String>,
    pub value: Option<String>,
    pub aggregate: Option<Aggregate>,
    pub each: Option<String>,
    pub labels: Option<BTreeMap<String, String>>,
}

pub enum Extraction {
    Series(SeriesTemplate),
    Json(JsonReader),
}

impl Extraction {
    pub fn new(keys: ExtractionKeys) -> Result<Self, SettingErrors> {
        let ExtractionKeys { series, value, aggregate, each, labels } = keys;
        let Some(series) = series else {
            let fix = "add value, a JSONPath such as $.depth, or series for Prometheus text";
            let value = value.ok_or_else(|| SettingErrors::one("", "nothing says what to read from the reply", fix))?;
            return JsonReader::new(&value, aggregate, each.as_deref(), labels.unwrap_or_default()).map(Self::Json);
        };
        let mut errors = SettingErrors::default();
        let others = [value.is_some(), aggregate.is_some(), each.is_some(), labels.is_some()];
        for (field, _) in ["value", "aggregate", "each", "labels"].into_iter().zip(others).filter(|(_, is_set)| *is_set)
        {
            errors.push(field, format!("{field} is for JSON, and series for Prometheus text"), "remove one of them");
        }
        let series = errors.keep(SeriesTemplate::parse("series", &series));
        errors.or(series.map(Self::Series))
    }

    pub fn placeholders(&self) -> Vec<String> {
        match self {
            Self::Series(series) => series.placeholders().collect(),
            Self::Json(reader) => reader.placeholders(),
        }
    }

    pub fn describe(&self, arguments: &Arguments) -> String {
        match self {
            Self::Series(series) => series.describe(arguments),
            Self::Json(reader) => reader.describe(arguments),
        }
    }

    /// The `Accept` header to ask with.
    pub fn accept(&self) -> &'static str {
        match self {
            Self::Series(_) => exposition::ACCEPT,
            Self::Json(_) => "application/json,*/*;q=0.1",
        }
    }
}

/// One result for each extraction, in order. The reply is parsed once.
pub fn apply(extractions: &[&Extraction], reply: &Reply, arguments: &Arguments) -> Vec<Result<Reading, SourceError>> {
    let selectors: Vec<_> = extractions
        .iter()
        .filter_map(|extraction| match extraction {
            Extraction::Series(series) => Some(series.fill(arguments)),
            Extraction::Json(_) => None,
        })
        .collect();
    let mut series = read_series(&selectors.iter().flatten().map(Arc::as_ref).collect::<Vec<_>>(), reply).into_iter();
    let mut selectors = selectors.into_iter();
    let document = LazyCell::new(|| json::parse(&reply.text()?));
    let mut read = |extraction: &Extraction| match extraction {
        Extraction::Json(reader) => reader.read(document.as_ref().map_err(Clone::clone)?, arguments),
        Extraction::Series(_) => {
            selectors.next().transpose()?;
            series.next().unwrap_or_else(|| Err(bad_reply("the series was not read")))
        }
    };
    extractions.iter().map(|extraction| without_secrets(read(extraction), reply)).collect()
}

fn read_series(selectors: &[&SeriesSelector], reply: &Reply) -> Vec<Result<Reading, SourceError>> {
    if selectors.is_empty() {
        return Vec::new();
    }
    // A stray byte in a series that nobody reads should not spoil the page.
    let text = decode(&reply.body).ok();
    match reply.refuse_html(text.as_ref().unwrap_or(&Cow::Borrowed(""))) {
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
