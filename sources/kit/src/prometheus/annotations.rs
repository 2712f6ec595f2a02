//! What the `warnings` and `infos` of a reply say about its result.

/// Words of the PromQL annotations with which Prometheus reports that it left series or samples out.
const DROPPED_DATA: [&str; 5] = ["a mix of", "incompatible", "ignored histogram", "bucket label", "range too short"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Severity {
    /// Of no use to an HPA's owner.
    Info,
    /// Worth passing on, though the result is whole.
    Warning,
    /// The result lacks data.
    Partial,
}

pub(super) fn of_warning(text: &str) -> Severity {
    if text.starts_with("PromQL") {
        of_promql(text)
    } else if is_count_of_omitted(text) {
        Severity::Info
    } else {
        // Thanos and remote read report a missing store this way, in words of their own.
        Severity::Partial
    }
}

pub(super) fn of_info(text: &str) -> Severity {
    if text.starts_with("PromQL") { of_promql(text) } else { Severity::Info }
}

fn of_promql(text: &str) -> Severity {
    // What follows the first quote is a name from the user's data.
    let words = text.split('"').next().unwrap_or_default();
    if DROPPED_DATA.iter().any(|phrase| words.contains(phrase)) {
        Severity::Partial
    } else if text.starts_with("PromQL info") {
        Severity::Info
    } else {
        Severity::Warning
    }
}

/// Such as `3 more warning annotations omitted`.
fn is_count_of_omitted(text: &str) -> bool {
    let Some((count, rest)) = text.split_once(" more ") else { return false };
    count.parse::<u64>().is_ok() && rest.ends_with("annotations omitted")
}
