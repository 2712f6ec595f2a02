//! Turns what the pods said, or failed to say, into one reading.
//!
//! The pods that fail to answer are usually the drowning ones. Leaving them out would shrink the service at its peak.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use tidegauge_source::text::list_some;
use tidegauge_source::{ErrorKind, Labels, Observed, Period, Pod, Reading, Sample, SourceError};

use super::attempt::Answer;

/// The share of the pods that must answer, from 0 to 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Coverage(pub f64);

impl Coverage {
    /// Even 0 needs one pod, as there is no busiest among none.
    pub fn is_met(self, answered: usize, total: usize) -> bool {
        answered > 0 && answered as f64 / total as f64 >= self.0
    }
}

/// Where one pod stands on one query.
pub(super) struct PodResult<'a> {
    pub pod: &'a Pod,
    /// Its latest, if that is within `maxAge`.
    pub answer: Option<Answer>,
    /// Its latest, if that is older.
    pub expired: Option<Answer>,
    /// The answer arrived during this fetch.
    pub is_fresh: bool,
    /// It has not had its turn yet.
    pub is_queued: bool,
    /// Absent while a pod is only late.
    pub failure: Option<SourceError>,
}

pub(super) fn merge(results: &[PodResult], min_coverage: Coverage, timeout: Duration) -> Result<Reading, SourceError> {
    let silent: Vec<&PodResult> = results.iter().filter(|result| !result.is_fresh).collect();
    let total = results.len();
    let answered = total - silent.len();
    let headline = || format!("{} of {total} pods did not answer", silent.len());
    // Pods that we never got round to are not drowning, and estimating them would inflate the sum.
    if silent.iter().any(|result| result.is_queued && result.answer.is_none() && result.failure.is_none()) {
        let message = format!("{total} pods cannot all be read within {}; raise the source's timeout", Period(timeout));
        return Err(SourceError::new(ErrorKind::Partial, message));
    }
    if !min_coverage.is_met(answered, total) {
        let cause = commonest_failure(&silent).unwrap_or_else(|| SourceError::timeout(timeout));
        let message = format!("{}, too many for minCoverage {}: {cause}", headline(), min_coverage.0);
        let kind = if answered == 0 { cause.kind() } else { ErrorKind::Partial };
        return Err(SourceError::new(kind, format!("{message} ({})", names(&silent))));
    }

    let answering = results.iter().filter(|result| result.failure.is_none());
    let busiest = answering
        .filter_map(|result| result.answer.as_ref())
        .filter(|answer| !answer.reading.samples.is_empty())
        .max_by(|left, right| load(left).total_cmp(&load(right)));
    let busiest = busiest.map_or(&[][..], |answer| &answer.reading.samples);
    let mut reading = Reading::default();
    let mut has_uncounted_pod = false;
    for result in results {
        let (samples, observed) = match &result.answer {
            Some(answer) => (Cow::from(&answer.reading.samples), Observed::At(answer.at)),
            None => (estimate(result.expired.as_ref(), busiest), Observed::Never),
        };
        has_uncounted_pod |= result.answer.is_none() && samples.is_empty();
        for sample in samples.iter() {
            reading.push(Sample { labels: of_pod(result.pod, &sample.labels), value: sample.value, observed })?;
        }
    }

    let cause = || commonest_failure(&silent).map_or("no reply yet".into(), |error| error.to_string());
    if has_uncounted_pod && reading.samples.is_empty() {
        // As no data, this could be taken for an idle service.
        let message = format!("{}, and the others have no sample: {} ({})", headline(), cause(), names(&silent));
        return Err(SourceError::new(ErrorKind::Partial, message));
    }
    if !silent.is_empty() {
        let warning = format!("{}, {}: {} ({})", headline(), how_counted(&silent), cause(), names(&silent));
        reading = if has_uncounted_pod { reading.at_least(warning) } else { reading.with_warning(warning) };
    }
    reading.warnings.extend(missing_samples(results, reading.samples.is_empty()));
    let answers = results.iter().filter_map(|result| result.answer.as_ref());
    if let Some(why) = answers.flat_map(|answer| answer.reading.lower_bound_reasons()).min() {
        reading = reading.at_least(why);
    }
    Ok(reading)
}

/// The samples of a pod with no answer within `maxAge`: each of its own last series, at its last value or at that of
/// the busiest pod if that is higher. A pod with no series of its own gets those of the busiest.
fn estimate<'a>(expired: Option<&Answer>, busiest: &'a [Sample]) -> Cow<'a, [Sample]> {
    let mut samples = expired.map(|answer| answer.reading.samples.clone()).unwrap_or_default();
    if samples.is_empty() {
        return busiest.into();
    }
    let busiest: HashMap<&Labels, f64> = busiest.iter().map(|sample| (&sample.labels, sample.value)).collect();
    for sample in &mut samples {
        if let Some(value) = busiest.get(&sample.labels) {
            sample.value = sample.value.max(*value);
        }
    }
    samples.into()
}

fn how_counted(silent: &[&PodResult]) -> String {
    let kept = silent.iter().filter(|result| result.answer.is_some()).count();
    let estimated = silent.len() - kept;
    let mut parts = Vec::new();
    if kept > 0 {
        parts.push(format!("{kept} at the last value"));
    }
    if estimated > 0 {
        parts.push(format!("{estimated} counted as the busiest pod or more"));
    }
    parts.join(" and ")
}

fn load(answer: &Answer) -> f64 {
    answer.reading.samples.iter().map(|sample| sample.value).filter(|value| !value.is_nan()).sum()
}

/// A pod cannot speak for another: its own `namespace` and `pod` labels are renamed, as Prometheus renames them.
fn of_pod(pod: &Pod, labels: &Labels) -> Labels {
    let own = labels.iter().map(|(name, value)| {
        let mut name = name.to_owned();
        if matches!(&*name, "namespace" | "pod") {
            while labels.get(&name).is_some() {
                name.insert_str(0, "exported_");
            }
        }
        (name, value)
    });
    [("namespace".to_owned(), &*pod.namespace), ("pod".to_owned(), &*pod.name)].into_iter().chain(own).collect()
}

fn missing_samples(results: &[PodResult], has_no_samples: bool) -> Option<String> {
    let lacks_samples = |answer: &Answer| answer.reading.samples.is_empty();
    let lacking: Vec<&PodResult> =
        results.iter().filter(|result| result.answer.as_ref().is_some_and(lacks_samples)).collect();
    let answer = lacking.first()?.answer.as_ref()?;
    let reason = answer.reading.warnings.first().map_or("the reply has no value", String::as_str);
    Some(if has_no_samples {
        format!("no pod has a sample: {reason}")
    } else {
        format!("{} of {} pods gave no sample: {reason} ({})", lacking.len(), results.len(), names(&lacking))
    })
}

/// Ties go the same way every time, so that the message stays steady.
fn commonest_failure(silent: &[&PodResult]) -> Option<SourceError> {
    let mut counts = BTreeMap::new();
    for failure in silent.iter().filter_map(|result| result.failure.as_ref()) {
        counts.entry(failure.to_string()).or_insert((0, failure)).0 += 1;
    }
    counts.into_values().max_by_key(|(count, _)| *count).map(|(_, failure)| failure.clone())
}

fn names(results: &[&PodResult]) -> String {
    list_some(results.iter().map(|result| result.pod.name.as_str()))
}
