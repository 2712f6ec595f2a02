//! The parts that all answers share.

use axum::body::Body;
use axum::http::{HeaderValue, header};
use axum::response::Response;
use jiff::Timestamp;
use jiff::fmt::temporal::DateTimePrinter;
use serde::{Serialize, Serializer};
use tidegauge_engine::Warning;
use tidegauge_source::text::one_line;

use super::group::Version;

pub const WARNING_CODE_HEADER: &str = "tidegauge-warning-code";
const MAX_WARNINGS: usize = 8;
const MAX_WARNING_CHARS: usize = 1000;

/// `"metadata": {}`
#[derive(Default, Serialize)]
pub struct NoMetadata {}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct List<I> {
    kind: &'static str,
    api_version: Version,
    metadata: NoMetadata,
    items: I,
}

/// The body of an answer.
pub fn list(version: Version, items: impl Iterator<Item: Serialize> + Clone) -> Vec<u8> {
    to_json(&List { kind: version.group().kind(), api_version: version, metadata: NoMetadata {}, items: Each(items) })
}

/// Writes a sequence without collecting it first.
pub struct Each<I>(pub I);

impl<I: Iterator<Item: Serialize> + Clone> Serialize for Each<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.clone())
    }
}

/// RFC 3339, as Kubernetes writes it.
const WHOLE_SECONDS: DateTimePrinter = DateTimePrinter::new().precision(Some(0));

#[derive(Clone, Copy)]
pub struct Time(pub Timestamp);

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&WHOLE_SECONDS.timestamp_to_string(&self.0))
    }
}

pub fn to_json(value: &impl Serialize) -> Vec<u8> {
    let mut body = Vec::with_capacity(512);
    write_json(value, &mut body);
    body
}

pub fn write_json(value: &impl Serialize, body: &mut Vec<u8>) {
    // Only a map whose keys are not strings can fail, and the body that it leaves is no JSON that a client would use.
    let _ = serde_json::to_writer(body, value);
}

pub fn typed(content_type: HeaderValue, body: impl Into<Body>) -> Response {
    let mut response = Response::new(body.into());
    response.headers_mut().insert(header::CONTENT_TYPE, content_type);
    response
}

pub fn json(body: Vec<u8>) -> Response {
    typed(const { HeaderValue::from_static("application/json") }, body)
}

/// Each warning's code goes in a header of its own, in the same order, so that no client need read its sentence.
pub fn with_warnings(mut response: Response, warnings: &[Warning]) -> Response {
    for Warning { text, code } in warnings.iter().take(MAX_WARNINGS) {
        let code = code.map_or("None".into(), |code| format!("{code:?}"));
        if let (Some(text), Ok(code)) = (warning(text), HeaderValue::try_from(code)) {
            response.headers_mut().append(header::WARNING, text);
            response.headers_mut().append(WARNING_CODE_HEADER, code);
        }
    }
    response
}

/// All ASCII: clients drop a warning with a control character in it, and some cannot read other bytes.
fn warning(text: &str) -> Option<HeaderValue> {
    let mut printable = String::new();
    for character in one_line(text, MAX_WARNING_CHARS).chars() {
        match character {
            ' '..='~' => printable.push(character),
            _ => printable.extend(character.escape_unicode()),
        }
    }
    format!("299 - \"{}\"", printable.replace('\\', "\\\\").replace('"', "\\\"")).try_into().ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_warning_is_one_quoted_line() {
        assert_eq!(warning("key \"a\\b\"\r\nin é").unwrap(), r#"299 - "key \"a\\b\" in \\u{e9}""#);
    }

    #[test]
    fn time_is_cut_to_whole_seconds() {
        assert_eq!(to_json(&Time("2026-01-02T03:04:05.9Z".parse().unwrap())), br#""2026-01-02T03:04:05Z""#);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_text_makes_a_valid_warning(characters in any::<Vec<char>>()) {
            let header = warning(&String::from_iter(characters)).unwrap();
            let quoted = header.to_str().unwrap().strip_prefix("299 - \"").unwrap().strip_suffix('"').unwrap();
            prop_assert!(!quoted.replace("\\\\", "").replace("\\\"", "").contains(['"', '\\']), "{quoted}");
        }
    }
}
