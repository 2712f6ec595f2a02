//! Taking the series out of a large reply while it arrives, so that its text is never held whole.

use std::sync::LazyLock;

use regex::bytes::Regex;
use tidegauge_source::{MAX_SAMPLES, Sample};

use super::reply::Series;
use crate::client::EarlyParser;

/// A reply up to its first series, with the keys in the order in which the servers write them.
static OPENING: LazyLock<Regex> = LazyLock::new(|| {
    let plain_member = r#""\w+"\s*:\s*("\w*"|\w+)\s*,\s*"#;
    let data = r#""data"\s*:\s*\{\s*"resultType"\s*:\s*"vector"\s*,\s*"result"\s*:\s*\["#;
    Regex::new(&format!(r"(?-u)^\s*\{{\s*({plain_member})*{data}")).expect("the pattern is valid")
});

/// What it leaves is a reply with fewer series. That includes any series that is at fault, and the last one.
#[derive(Default)]
pub(super) struct EarlySeries {
    pub samples: Vec<Sample>,
}

impl EarlyParser for EarlySeries {
    fn take_from(&mut self, body: &mut Vec<u8>) -> usize {
        let Some(start) = OPENING.find(body).map(|opening| opening.end()) else { return 0 };
        let taken_before = self.samples.len();
        let mut rest = &body[start..];
        while self.samples.len() < MAX_SAMPLES
            && let Some((sample, after)) = first_of_several(rest)
        {
            self.samples.push(sample);
            rest = after;
        }
        body.drain(start..body.len() - rest.len());
        Sample::bytes_of(&self.samples[taken_before..])
    }
}

/// The first series of a list, and the text from the second on.
fn first_of_several(list: &[u8]) -> Option<(Sample, &[u8])> {
    let mut values = serde_json::Deserializer::from_slice(list).into_iter::<Series>();
    let sample = values.next()?.ok()?.into_sample().ok()?;
    let rest = list[values.byte_offset()..].trim_ascii_start().strip_prefix(b",")?.trim_ascii_start();
    rest.starts_with(b"{").then_some((sample, rest))
}
