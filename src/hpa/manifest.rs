//! Finds the HPAs in a file of manifests.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, anyhow, bail};
use tidegauge_source::text::{self, Lookalike};

use super::Autoscaler;
use super::node::{Invalid, Node};

const MAX_BYTES: u64 = 8 << 20;

/// Reads YAML or JSON with any number of documents and lists. Other kinds of object are passed over; a file with
/// no HPA is an error.
pub fn read_manifests(path: &Path) -> anyhow::Result<Vec<Autoscaler>> {
    let file = path.display();
    let bytes = read_file(path, MAX_BYTES)?;
    let text = text::decode(&bytes).with_context(|| format!("cannot read {file}"))?;
    let autoscalers = parse(&text).map_err(|invalid| {
        let hint = lookalike_hint(&text).unwrap_or_default();
        anyhow!("{file}:{}: {invalid}{hint}", invalid.line.max(1))
    })?;
    if autoscalers.is_empty() {
        let hint = lookalike_hint(&text).unwrap_or_default();
        bail!("{file} holds no object with `kind: HorizontalPodAutoscaler`{hint}");
    }
    Ok(autoscalers)
}

/// Stops at `max_bytes`, also on a pipe or a device that never ends.
pub fn read_file(path: &Path, max_bytes: u64) -> anyhow::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|opened| opened.take(max_bytes + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {}", path.display()))?;
    if bytes.len() as u64 > max_bytes {
        bail!("{} is larger than {} MiB; cut it down", path.display(), max_bytes >> 20);
    }
    Ok(bytes)
}

pub(super) fn parse(text: &str) -> Result<Vec<Autoscaler>, Invalid> {
    let documents: Vec<Node> = serde_saphyr::from_multiple(text).map_err(|error| Invalid {
        line: error.location().map_or(0, |location| location.line()),
        // A snippet would show the neighbouring lines, which may belong to a Secret.
        message: format!("not valid YAML: {}", text::one_line(&error.without_snippet().to_string(), 200)),
    })?;
    let mut autoscalers = Vec::new();
    for document in &documents {
        let kind_of = |object: &Node| object.optional_text("kind").ok().flatten();
        let list_kind = kind_of(document).and_then(|kind| kind.strip_suffix("List").map(String::from));
        let objects = if list_kind.is_some() { document.list("items")? } else { std::slice::from_ref(document) };
        for object in objects {
            // The items of a typed list, as the API returns it, name no kind of their own.
            if kind_of(object).or(list_kind.clone()).as_deref() == Some("HorizontalPodAutoscaler") {
                autoscalers.push(Autoscaler::read(object)?);
            }
        }
    }
    Ok(autoscalers)
}

/// Text pasted from a web page fails far from the character that is to blame.
fn lookalike_hint(text: &str) -> Option<String> {
    text.lines().zip(1..).find_map(|(line, number)| {
        let lookalike = line.split('#').next()?.chars().find_map(Lookalike::of)?;
        Some(format!("\nnote: line {number} has {}; {}", lookalike.name(), lookalike.fix()))
    })
}
