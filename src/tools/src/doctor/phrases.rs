//! The only place that reads tidegauge's sentences. They are all there is from a server of version 0.1.0, and all that
//! reaches an HPA's status. Wherever a code comes with the sentence, the code counts.

use tidegauge_engine::Code;

/// The first that is in a message gives its code.
const PHRASES: [(&str, Code); 21] = [
    (": its Metric is not accepted: ", Code::NotAccepted),
    (" are not listed yet; ", Code::NotListed),
    ("`describes` does not list", Code::NotDescribed),
    (" look swapped", Code::SwappedLabels),
    ("the placeholder <<", Code::UnfilledPlaceholder),
    ("tidegauge needs RBAC", Code::WatchForbidden),
    ("matches no sample", Code::SelectorMatchesNothing),
    ("that namespaceLabel names", Code::NamespaceLabelMissing),
    ("no sample names one of", Code::ObjectLabelMismatch),
    ("no data for this namespace", Code::NoDataForNamespace),
    (": no pods match ", Code::NoObjects),
    ("the adapter refuses tidegauge", Code::ForwardForbidden),
    ("not defined here, and forward.", Code::ForwardFailed),
    ("no answer yet", Code::SourceSlow),
    ("is still filling its time window", Code::WindowFilling),
    ("the ready pods are not known", Code::ReadyPodsUnknown),
    ("no series that lasts", Code::BadValue),
    (": source ", Code::SourceFailed),
    (": keepWaitUnder: ", Code::Incomplete),
    (": formula: ", Code::FormulaFailed),
    ("; serving ", Code::SourceFailed),
];

pub fn code_of(message: &str) -> Option<Code> {
    // What its fallbacks then made of the request is not the cause.
    let message = message.split_once("; fallback ").map_or(message, |(own, _)| own);
    let known = PHRASES.iter().find(|(phrase, _)| message.contains(phrase)).map(|(_, code)| *code);
    let is_unknown_metric = message.starts_with("no metric ") && message.contains(" in namespace ");
    known.or(is_unknown_metric.then_some(Code::UnknownMetric))
}

/// Some messages end with their own advice. This parts it from the cause, for display.
pub fn split_advice(message: &str, code: Code) -> Option<(&str, &str)> {
    let start = if code == Code::SwappedLabels { message.find("; set describes") } else { message.find("; ") };
    let (cause, advice) = message.split_at(start?);
    Some((cause, advice.trim_start_matches("; ")))
}

/// A server that may not make reviews refuses before it knows what is asked.
pub fn lacks_reviews(message: &str) -> bool {
    message.contains("tidegauge may not create")
}

/// The cause in a warning, without what is served in its place.
pub fn without_serving(warning: &str) -> &str {
    warning.rsplit_once("; serving ").map_or(warning, |(cause, _)| cause)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_messages_of_version_0_1_0_have_their_codes() {
        let messages = [
            ("no metric depht in namespace shop; did you mean depth?", Code::UnknownMetric),
            (
                "no metric depth for pods in namespace shop; depth exists, but its `describes` does not list that resource",
                Code::NotDescribed,
            ),
            (
                "m: source s: the selector queue=zz matches no sample; the samples have queue in (a)",
                Code::SelectorMatchesNothing,
            ),
            ("m: the placeholder <<queue>> is not filled; add queue=VALUE to the selector", Code::UnfilledPlaceholder),
            (
                "held: m: source s: no answer yet: the backend is slow or hung; serving the reading before",
                Code::SourceSlow,
            ),
            ("floor: m: source s: connection refused; serving the planned floor", Code::SourceFailed),
            (
                "m: not defined here, and forward.external failed: the adapter refuses tidegauge (HTTP 403)",
                Code::ForwardForbidden,
            ),
            ("m: source s: HTTP 500; fallback f: source t: the selector a=b matches no sample", Code::SourceFailed),
        ];
        for (message, code) in messages {
            assert_eq!(code_of(message), Some(code), "{message}");
        }
        assert_eq!(code_of("floor: m: raised to the planned floor"), None);
        assert_eq!(code_of("no metric found for label"), None);
    }
}
