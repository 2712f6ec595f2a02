//! Reading the API's replies, series by series and with no tree in between.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fmt;

use serde::Deserialize;
use serde::de::{self, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;
use tidegauge_source::text::one_line;
use tidegauge_source::{ErrorKind, Labels, Reading, Sample, SourceError};

use super::annotations::{self, Severity};
use crate::client::{Reply, bad_reply, not_json};
use crate::exposition::MAX_LABELS;

const MAX_WARNINGS: usize = 3;
/// Prometheus sends ten at most. Parsed, a list of empty ones would take eight times its length.
const MAX_ANNOTATION_BYTES: usize = 1 << 20;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Envelope<D> {
    status: String,
    data: Option<D>,
    error: Option<String>,
    #[serde(default, deserialize_with = "short_list")]
    warnings: Option<Vec<String>>,
    #[serde(default, deserialize_with = "short_list")]
    infos: Option<Vec<String>>,
    /// VictoriaMetrics' mark.
    is_partial: Option<bool>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Data<'a> {
    result_type: String,
    /// It may come before its type. Some servers send `null` for an empty vector.
    #[serde(borrow)]
    result: &'a RawValue,
}

#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

#[derive(Deserialize)]
pub(super) struct Series<'a> {
    #[serde(default, deserialize_with = "labels")]
    metric: Labels,
    #[serde(borrow)]
    value: Option<(IgnoredAny, Text<'a>)>,
    histogram: Option<IgnoredAny>,
}

impl Series<'_> {
    pub fn into_sample(self) -> Result<Sample, SourceError> {
        match self.value {
            Some((_, value)) => Ok(Sample::new(self.metric, number(&value)?)),
            None if self.histogram.is_some() => {
                Err(bad_reply("the query gives a native histogram; wrap it in histogram_quantile or histogram_count"))
            }
            None => Err(bad_reply("a series in the reply has no value")),
        }
    }
}

/// The `data` of a successful reply, and a reading that has its warnings and no sample yet.
pub(super) fn open<'a, D: Deserialize<'a>>(
    reply: &Reply,
    text: &'a str,
    allow_partial: bool,
) -> Result<(D, Reading), SourceError> {
    let envelope: Envelope<D> = serde_json::from_str(text).map_err(|error| not_json(text, &error))?;
    if envelope.status != "success" {
        let cause = reply.redactor.clean(&envelope.error.unwrap_or(envelope.status));
        return Err(SourceError::new(ErrorKind::Rejected, format!("the query failed: {cause}")));
    }
    let mut warnings = Vec::new();
    let mut gaps = Vec::new();
    let judged_warnings = envelope.warnings.iter().flatten().map(|text| (annotations::of_warning(text), text));
    let judged_infos = envelope.infos.iter().flatten().map(|text| (annotations::of_info(text), text));
    for (severity, text) in judged_warnings.chain(judged_infos) {
        let text = one_line(&reply.redactor.clean(text), 300);
        match severity {
            Severity::Info => {}
            Severity::Warning => warnings.push(text),
            Severity::Partial => gaps.push(text),
        }
    }
    // The server's order changes from one reply to the next.
    warnings.sort_unstable();
    warnings.truncate(MAX_WARNINGS);
    gaps.sort_unstable();
    if envelope.is_partial == Some(true) {
        gaps.push("a storage node did not answer".into());
    }
    let mut annotated = Reading::default();
    if let Some(gap) = gaps.first() {
        let message = format!("the reply is partial: {gap}");
        if !allow_partial {
            return Err(SourceError::new(ErrorKind::Partial, message));
        }
        annotated = annotated.at_least(message);
    }
    annotated.warnings.extend(warnings);
    Ok((envelope.data.ok_or_else(|| bad_reply("the reply has no data field"))?, annotated))
}

/// `early` are the series that were taken out of the reply while it arrived.
pub(super) fn reading(reply: &Reply, early: Vec<Sample>, allow_partial: bool) -> Result<Reading, SourceError> {
    let text = reply.text()?;
    let (data, annotated) = open::<Data>(reply, &text, allow_partial)?;
    let result = data.result.get();
    let reading = match data.result_type.as_str() {
        "vector" if result == "null" => Reading::default(),
        "vector" => vector(result, early)?,
        "scalar" => {
            let (_, value): (IgnoredAny, Text) =
                serde_json::from_str(result).map_err(|error| not_json(result, &error))?;
            Reading::scalar(number(&value)?)
        }
        "matrix" => {
            return Err(bad_reply("the query gives a range vector; wrap it in rate, avg_over_time or the like"));
        }
        "string" => return Err(bad_reply("the query gives a string, not a number")),
        _ => return Err(bad_reply("the query gives neither a vector nor a scalar")),
    };
    Ok(Reading { samples: reading.samples, ..annotated })
}

fn number(Text(text): &Text) -> Result<f64, SourceError> {
    text.parse().map_err(|_| bad_reply("a sample's value is not a number"))
}

fn vector(result: &str, early: Vec<Sample>) -> Result<Reading, SourceError> {
    let mut collector = Collector { reading: Reading { samples: early, ..Reading::default() }, error: None };
    if let Err(cause) = serde_json::Deserializer::from_str(result).deserialize_seq(&mut collector) {
        return Err(collector.error.unwrap_or_else(|| not_json(result, &cause)));
    }
    let samples = &collector.reading.samples;
    let mut seen = HashSet::with_capacity(samples.len());
    if let Some(repeated) = samples.iter().find(|sample| !seen.insert(&sample.labels)) {
        return Err(bad_reply(format!("the reply has the series {} twice", repeated.labels)));
    }
    Ok(collector.reading)
}

struct Collector {
    reading: Reading,
    error: Option<SourceError>,
}

impl<'de> Visitor<'de> for &mut Collector {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a list of series")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        while let Some(series) = list.next_element::<Series>()? {
            if let Err(error) = series.into_sample().and_then(|sample| self.reading.push(sample)) {
                self.error = Some(error);
                return Err(de::Error::custom("refused"));
            }
        }
        Ok(())
    }
}

fn short_list<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Vec<String>>, D::Error> {
    let text = <&RawValue>::deserialize(deserializer)?.get();
    if text.len() > MAX_ANNOTATION_BYTES {
        return Err(de::Error::custom("too many annotations"));
    }
    serde_json::from_str(text).map_err(de::Error::custom)
}

fn labels<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Labels, D::Error> {
    deserializer.deserialize_map(LabelsVisitor)
}

struct LabelsVisitor;

impl<'de> Visitor<'de> for LabelsVisitor {
    type Value = Labels;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("labels")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Labels, A::Error> {
        let mut pairs = std::iter::from_fn(|| map.next_entry::<Box<str>, Box<str>>().transpose()).fuse();
        let labels = pairs.by_ref().take(MAX_LABELS).collect::<Result<Labels, _>>()?;
        match pairs.next() {
            None => Ok(labels),
            Some(_) => Err(de::Error::custom("too many labels")),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::{Value, json};

    use super::super::early::EarlySeries;
    use super::*;
    use crate::client::EarlyParser;

    fn read(body: &[u8]) -> Result<Reading, SourceError> {
        read_rest(body.into(), Vec::new())
    }

    fn read_rest(body: Vec<u8>, early: Vec<Sample>) -> Result<Reading, SourceError> {
        let (status, headers, redactor) = Default::default();
        let lease = tidegauge_source::budget::Budget::of_process().lease();
        reading(&Reply { status, headers, body, redactor, lease }, early, false)
    }

    /// Also returns how many series were taken early.
    fn read_in_pieces(body: &[u8], piece_bytes: usize) -> (Result<Reading, SourceError>, usize) {
        let (mut early, mut rest) = (EarlySeries::default(), Vec::new());
        for piece in body.chunks(piece_bytes) {
            rest.extend_from_slice(piece);
            early.take_from(&mut rest);
        }
        let taken = early.samples.len();
        (read_rest(rest, early.samples), taken)
    }

    /// Some of its series may be the same, or have no number.
    fn any_reply() -> impl Strategy<Value = Value> {
        let series = (r#"[a"\\,{}\]é]{0,3}"#, prop_oneof![9 => "[0-9]{1,3}", 1 => "x"])
            .prop_map(|(pod, value)| json!({"metric": {"pod": pod}, "value": [1, value]}));
        (prop::collection::vec(series, 0..6), any::<bool>()).prop_map(|(result, is_partial)| {
            json!({"status": "success", "isPartial": is_partial, "data": {"resultType": "vector", "result": result}, "warnings": ["w"]})
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_reply_is_read_exactly_and_a_cut_one_not_at_all(
            series in prop::collection::btree_map(r#"[a"\\\n}é😀]{0,4}"#, -1e18..1e18_f64, 0..4),
            cut: prop::sample::Index,
        ) {
            let result: Vec<_> = series.iter().map(|(pod, value)| json!({"metric": {"pod": pod}, "value": [1, value.to_string()]})).collect();
            let body = json!({"status": "success", "data": {"resultType": "vector", "result": result}}).to_string();
            let expected = series.into_iter().map(|(pod, value)| Sample::new(Labels::from_iter([("pod", pod)]), value));
            prop_assert_eq!(read(body.as_bytes()).unwrap().samples, expected.collect::<Vec<_>>());
            prop_assert!(read(&body.as_bytes()[..cut.index(body.len())]).is_err());
        }

        #[test]
        fn all_series_but_the_last_are_read_while_they_arrive(reply in any_reply(), is_pretty: bool, piece_bytes in 1..80_usize) {
            let body = if is_pretty { format!("{reply:#}") } else { reply.to_string() };
            let (outcome, taken) = read_in_pieces(body.as_bytes(), piece_bytes);
            if let Ok(reading) = &outcome {
                prop_assert_eq!(taken, reading.samples.len().saturating_sub(1));
            }
            prop_assert_eq!(outcome, read(body.as_bytes()));
        }

        #[test]
        fn a_damaged_reply_gives_the_same_however_it_arrives(
            reply in any_reply(),
            (place, removed, inserted) in (any::<prop::sample::Index>(), prop_oneof![0..3_usize, Just(999)], r#"[,"{}\[\] 1]?"#),
            piece_bytes in 1..80_usize,
        ) {
            let mut body = reply.to_string().into_bytes();
            let start = place.index(body.len());
            body.splice(start..body.len().min(start + removed), inserted.bytes());
            prop_assert_eq!(read_in_pieces(&body, piece_bytes).0, read(&body));
        }

        #[test]
        fn a_page_is_never_a_reading(page in "(<html>|<title>|</title>|<|İ|é|login| |\u{feff}|\0){0,8}") {
            prop_assert!(read(page.as_bytes()).is_err());
        }
    }
}
