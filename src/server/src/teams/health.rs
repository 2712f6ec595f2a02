//! What the conditions `Accepted` and `Healthy` say.

use tidegauge_catalog::teams::Verdict;
use tidegauge_cluster::teams::ConditionStatus::{False, True, Unknown};
use tidegauge_engine::{Code, Probe};
use tidegauge_source::text::one_line;
use tidegauge_source::{ErrorKind, SourceError};

use super::opinion::Finding;

const MAX_MESSAGE_CHARS: usize = 2000;

pub fn accepted(verdict: &Verdict) -> Finding {
    if verdict.problems.is_empty() {
        return Finding::new(True, "Valid", "the object is valid");
    }
    let problems: Vec<String> = verdict.problems.iter().map(ToString::to_string).collect();
    let problems = one_line(&problems.join(" | "), MAX_MESSAGE_CHARS);
    match verdict.served {
        Some(_) => Finding::new(False, "Invalid", format!("{problems} (the last valid definition is still in use)")),
        None => Finding::new(False, "Invalid", problems),
    }
}

pub fn not_served() -> Finding {
    Finding::new(False, "NotAccepted", "there is no valid definition to use")
}

pub fn not_tried_yet() -> Finding {
    Finding::new(Unknown, "NotRead", "it has not been read yet")
}

pub fn of_metric(probe: &Probe) -> Finding {
    match &probe.failure {
        None => Finding::new(True, "Read", "the metric can be read"),
        Some(cause) if cause.code() == Code::UnfilledPlaceholder && !probe.is_asked => {
            Finding::new(Unknown, "NotRead", "it needs a selector, and no HPA asks for it yet")
        }
        Some(cause) => {
            Finding::new(False, &format!("{:?}", cause.code()), one_line(&cause.to_string(), MAX_MESSAGE_CHARS))
        }
    }
}

/// `probes` has one entry for each metric of the namespace. Absent until enough of them have been tried.
pub fn of_source<'a>(name: &str, probes: impl Iterator<Item = Option<&'a Probe>>) -> Option<Finding> {
    let mut is_complete = true;
    let mut first_error: Option<&SourceError> = None;
    for probe in probes {
        is_complete &= probe.is_some();
        for (_, error) in probe.iter().flat_map(|probe| &probe.sources).filter(|(called, _)| called == name) {
            match error {
                // One metric's wrong query says nothing against the source.
                None => return Some(Finding::new(True, "Read", "the backend answers")),
                Some(error) => first_error = first_error.or(Some(error)),
            }
        }
    }
    match first_error {
        _ if !is_complete => None,
        Some(error) if error.kind() == ErrorKind::Denied => {
            Some(Finding::new(False, "SourceDenied", error.to_string()))
        }
        Some(error) => Some(Finding::new(False, "SourceFailed", error.to_string())),
        None => Some(Finding::new(Unknown, "NotRead", "no Metric reads it yet")),
    }
}
