//! A [`Cause`] as one line with no secret in it. The line should stay the same from poll to poll, or Kubernetes cannot
//! merge the HPA's events.

use std::fmt::{Display, Formatter, Result};

use tidegauge_source::Labels;
use tidegauge_source::text::one_line;

use super::cause::{
    BadValue, Cause, FormulaFault, Hint, Hold, Mismatch, NoWorkload, ObjectsFault, Problem, Unfilled, UnknownMetric,
    WaitFault,
};
use crate::estimator::Doubt;

const MAX_DETAIL_CHARS: usize = 900;

impl std::error::Error for Cause {}

impl Display for Cause {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::BadNamespace(name) => write!(f, "{:?} is not the name of a namespace", one_line(name, 80)),
            Self::UnknownMetric(unknown) => unknown.fmt(f),
            Self::NotAccepted { metric, reason } => write!(f, "{metric}: its Metric is not accepted: {reason}"),
            Self::NotListed { namespace } => {
                write!(f, "the Metrics of namespace {namespace} are not listed yet; if this lasts, see tidegauge's log")
            }
            Self::Placeholder { metric, name, problem } => {
                write!(f, "{metric}: the placeholder <<{name}>> ")?;
                match problem {
                    Unfilled::NoNamespace => write!(f, "is not filled: the request has no namespace"),
                    Unfilled::NoTerm => {
                        write!(f, "is not filled; add {name}=VALUE to the selector (matchLabels in an HPA)")
                    }
                    Unfilled::NotOneValue => write!(f, "takes exactly one value; write {name}=VALUE in the selector"),
                }
            }
            Self::Origin { metric, source: Some(source), problem } => write!(f, "{metric}: source {source}: {problem}"),
            Self::Origin { metric, source: None, problem } => write!(f, "{metric}: formula: {problem}"),
            Self::KeepWaitUnder { metric, fault } => write!(f, "{metric}: keepWaitUnder: {fault}"),
            Self::WithFallbacks { own, fallbacks } => {
                own.fmt(f)?;
                fallbacks.iter().try_for_each(|fallback| write!(f, "; fallback {fallback}"))
            }
            Self::WouldScaleDown { doubt, estimate, hold } => {
                write!(f, "{doubt}; withholding the estimate {}, {hold}", rounded(*estimate))
            }
        }
    }
}

/// To a thousandth, as the HPA counts, and to a whole number where a fraction would only be noise.
fn rounded(number: f64) -> f64 {
    if number >= 100.0 { number.round() } else { (number * 1e3).round() / 1e3 }
}

impl Display for WaitFault {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::Signal(cause) => write!(f, "signal {cause}"),
            Self::NoLastingSeries => write!(f, "a counter has no series that lasts from one reading to the next"),
            Self::ReadyPodsUnknown(why) => {
                write!(f, "the ready pods are not known, since {why}; signals.ready can name a metric that counts them")
            }
            Self::Doubt(doubt) => f.write_str(match doubt {
                Doubt::Filling => "it is still filling its time window; a value from less history could scale down",
                Doubt::PodRateUnknown => "work waits, and what a pod can do is not known yet",
                Doubt::NoReadyPods => "no pod is ready, so nothing shows how many would suffice",
                Doubt::NoCounter => "work waits, and no counter says how much arrives",
                Doubt::FullQueue => "the queue looks full, which hides how much arrives",
                Doubt::Signals => "a signal was not seen in full",
            }),
        }
    }
}

impl Display for NoWorkload {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::NotWatched => write!(f, "the HPAs are not being watched"),
            Self::NoHpa => write!(f, "no HPA in this namespace asks for this metric with this selector"),
            Self::Several => write!(f, "the HPAs of several workloads ask for this metric"),
            Self::NotFound(target) => {
                write!(f, "{} is no Deployment or StatefulSet that can be seen", one_line(target, 200))
            }
        }
    }
}

impl Display for Hold {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::Hpa { name, replicas: Some(replicas) } => {
                write!(f, "which would scale the HPA {name} down from {replicas} replicas")
            }
            Self::Hpa { name, replicas: None } => write!(f, "since the replicas of the HPA {name} are not known yet"),
            Self::HpasUnknown => write!(f, "since the HPAs cannot be watched and it might scale one down"),
        }
    }
}

impl Display for UnknownMetric {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        write!(f, "no metric {}", one_line(&self.name, 200))?;
        if let Some(resource) = &self.resource {
            write!(f, " for {}", one_line(resource, 200))?;
        }
        if let Some(namespace) = &self.namespace {
            write!(f, " in namespace {namespace}")?;
        }
        match &self.hint {
            Some(Hint::NotDescribed(name)) => {
                write!(f, "; {name} exists, but its `describes` does not list that resource")
            }
            Some(Hint::Similar(name)) => write!(f, "; did you mean {name}?"),
            None => Ok(()),
        }
    }
}

impl Display for Problem {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::Source(error) => error.fmt(f),
            Self::Slow => write!(f, "no answer yet: the backend is slow or hung"),
            Self::OverQuota(over) => over.fmt(f),
            Self::NoData(reasons) if reasons.is_empty() => write!(f, "no data: the reply has no samples"),
            Self::NoData(reasons) => write!(f, "no data: {}", one_line(&reasons.join("; "), MAX_DETAIL_CHARS)),
            Self::NoDataForNamespace { label, namespace } => {
                write!(f, "no data for this namespace: no sample has {label}={namespace}")
            }
            Self::Mismatch(mismatch) => f.write_str(&one_line(&mismatch.to_string(), MAX_DETAIL_CHARS)),
            Self::BadValue(value) => value.fmt(f),
            Self::TooManyPlaceholderValues { limit, is_for_all_metrics } => {
                let owner = if *is_for_all_metrics { "all metrics" } else { "this metric" };
                write!(f, "too many distinct queries: {limit} placeholder values are in use for {owner}")
            }
            Self::TooManyHistories { limit } => {
                write!(f, "too many distinct queries: {limit} selections of it keep a history")
            }
            Self::LowerBound(reasons) => f.write_str(&one_line(&reasons.join("; "), MAX_DETAIL_CHARS)),
            Self::StandIns => write!(f, "some values could not be read, and others stand in for them"),
            Self::Input(cause) => write!(f, "input {cause}"),
            Self::StaleInput(cause) => write!(f, "an input has no fresh value ({cause})"),
            Self::Term(term, fault) => match fault {
                FormulaFault::DivisionByZero => write!(f, "division by zero in {term}"),
                FormulaFault::NotFinite => write!(f, "{term} is not a finite number"),
                FormulaFault::BoundsCrossed => write!(f, "the low bound is above the high one in {term}"),
                FormulaFault::RateOfNumber => write!(f, "{term} cannot be taken of a fallback number"),
                FormulaFault::NoLastingSeries => {
                    write!(f, "{term} finds no series that lasts from one reading to the next")
                }
                FormulaFault::Filling => {
                    write!(f, "{term} is still filling its time window; a value from less history could scale down")
                }
                FormulaFault::Guessed => write!(f, "{term} did not see all of its time window"),
                FormulaFault::NotBuckets => write!(f, "{term} needs samples whose label le is a number"),
                FormulaFault::NoInfiniteBucket => write!(f, "{term} needs the bucket le=\"+Inf\" of each histogram"),
                FormulaFault::NoFiniteBucket => write!(f, "{term} needs buckets below le=\"+Inf\""),
                FormulaFault::UnequalBuckets => write!(f, "{term} cannot add up histograms whose buckets differ"),
                FormulaFault::TooManyBuckets { limit } => write!(f, "{term} takes at most {limit} buckets a histogram"),
                FormulaFault::NoObservations => write!(f, "no data: {term} has no observations in its time window"),
                FormulaFault::AboveHighestBucket => write!(f, "{term} lies above the highest bucket"),
            },
            Self::Objects(fault) => match fault {
                ObjectsFault::Unlabelled { input, label } => {
                    write!(f, "no sample of {input} has the label {label}, which `describes` needs of every input")
                }
                ObjectsFault::TooMany { limit } => write!(f, "the inputs name more than {limit} objects"),
                ObjectsFault::SomeLeftOut => write!(f, "the sum lacks an object that has no value or has just gone"),
                ObjectsFault::SomeNew => write!(f, "some objects are too new to have filled their time windows"),
            },
        }
    }
}

impl Display for Mismatch {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::Selector { selector, existing } => {
                write!(f, "the selector {} matches no sample; ", one_line(selector, 200))?;
                list_existing(f, existing)
            }
            Self::ObjectLabel { resource, label, existing } => {
                write!(f, "no sample names one of the asked {resource} in its label {label}; ")?;
                list_existing(f, existing)
            }
            Self::NamespaceLabel { label, labels } => {
                write!(f, "no sample has the label {label} that namespaceLabel names; the labels are: {labels}")
            }
            Self::Swapped { resource, namespace, holds_namespace, holds_names } => write!(
                f,
                "the labels {holds_namespace} and {holds_names} look swapped: {holds_namespace} holds the namespace \
                 ({namespace}) and {holds_names} holds the names of the {resource}; set describes.label to \
                 {holds_names} and namespaceLabel to {holds_namespace}, or mend the relabelling"
            ),
        }
    }
}

fn list_existing(f: &mut Formatter<'_>, existing: &[(String, String)]) -> Result {
    if existing.is_empty() {
        return write!(f, "the samples have no labels");
    }
    let listed: Vec<String> = existing.iter().map(|(label, values)| format!("{label} in ({values})")).collect();
    write!(f, "the samples have {}", listed.join(", "))
}

impl Display for BadValue {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let subject = |labels: &Labels| {
            if labels.is_empty() {
                "the value".to_owned()
            } else {
                format!("the sample {}", one_line(&labels.to_string(), 200))
            }
        };
        match self {
            Self::NaN(labels) => write!(f, "{} is NaN, which is no data", subject(labels)),
            Self::Infinite(labels) => write!(f, "{} is infinite", subject(labels)),
            Self::Negative(labels) => {
                write!(f, "{} is negative; use clamp in a formula if that is expected", subject(labels))
            }
            Self::AllNaN => write!(f, "no data: every value is NaN"),
            Self::TooLarge => write!(f, "the value is above 9e15, the largest that an HPA can hold"),
        }
    }
}
