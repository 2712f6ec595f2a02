//! Finds the HPAs in a file of manifests.

mod node;
mod spec;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail};
use tidegauge_source::text::{self, Lookalike};

use tidegauge_hpa::Autoscaler;

pub use self::node::{Invalid, Node};
pub use self::spec::from_object;

const MAX_BYTES: u64 = 8 << 20;
const NO_HPA: &str = "holds no object with `kind: HorizontalPodAutoscaler`";

/// Reads YAML or JSON with any number of documents and lists. Other kinds of object are passed over; a file with
/// no HPA is an error.
pub fn read_manifests(path: &Path) -> anyhow::Result<Vec<Autoscaler>> {
    let text = read_text(path)?;
    let autoscalers = parse_file(path, &text)?;
    if autoscalers.is_empty() {
        let hint = lookalike_hint(&text).unwrap_or_default();
        bail!("{} {NO_HPA}{hint}", path.display());
    }
    Ok(autoscalers)
}

/// Each HPA in a file or below a directory, with its file. One file's error does not hide the others.
pub fn search_manifests(path: &Path) -> Vec<anyhow::Result<(PathBuf, Autoscaler)>> {
    let mut found = Vec::new();
    let mut add = |file: &Path, outcome: anyhow::Result<Vec<Autoscaler>>| match outcome {
        Ok(autoscalers) => found.extend(autoscalers.into_iter().map(|autoscaler| Ok((file.to_owned(), autoscaler)))),
        Err(error) => found.push(Err(error)),
    };
    if !path.is_dir() {
        add(path, read_manifests(path));
        return found;
    }
    match manifest_files(path) {
        Ok(files) => files.iter().for_each(|file| add(file, read_text(file).and_then(|text| parse_file(file, &text)))),
        Err(error) => add(path, Err(error)),
    }
    if found.is_empty() {
        found.push(Err(anyhow!("{} {NO_HPA}", path.display())));
    }
    found
}

/// Passes over hidden entries, and over links to directories, which could form a loop.
fn manifest_files(directory: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let entries = directory.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = entries.with_context(|| format!("cannot read {}", directory.display()))?;
    paths.retain(|path| path.file_name().is_some_and(|name| !name.as_encoded_bytes().starts_with(b".")));
    paths.sort();
    let mut files = Vec::new();
    for path in paths {
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        if path.is_dir() && !path.is_symlink() {
            files.extend(manifest_files(&path)?);
        } else if path.is_file() && matches!(extension.to_str(), Some("yaml" | "yml" | "json")) {
            files.push(path);
        }
    }
    Ok(files)
}

fn read_text(path: &Path) -> anyhow::Result<String> {
    let bytes = read_file(path, MAX_BYTES)?;
    Ok(text::decode(&bytes).with_context(|| format!("cannot read {}", path.display()))?.into_owned())
}

fn parse_file(path: &Path, text: &str) -> anyhow::Result<Vec<Autoscaler>> {
    parse(text).map_err(|invalid| {
        let hint = lookalike_hint(text).unwrap_or_default();
        anyhow!("{}:{}: {invalid}{hint}", path.display(), invalid.line.max(1))
    })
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

pub fn parse_documents(text: &str) -> Result<Vec<Node>, Invalid> {
    serde_saphyr::from_multiple(text).map_err(|error| Invalid {
        line: error.location().map_or(0, |location| location.line()),
        // A snippet would show the neighbouring lines, which may belong to a Secret.
        message: format!("not valid YAML: {}", text::one_line(&error.without_snippet().to_string(), 200)),
    })
}

fn parse(text: &str) -> Result<Vec<Autoscaler>, Invalid> {
    let mut autoscalers = Vec::new();
    for document in &parse_documents(text)? {
        let kind_of = |object: &Node| object.optional_text("kind").ok().flatten();
        let list_kind = kind_of(document).and_then(|kind| kind.strip_suffix("List").map(String::from));
        let objects = if list_kind.is_some() { document.list("items")? } else { std::slice::from_ref(document) };
        for object in objects {
            // The items of a typed list, as the API returns it, name no kind of their own.
            if kind_of(object).or(list_kind.clone()).as_deref() == Some("HorizontalPodAutoscaler") {
                autoscalers.push(spec::read(object)?);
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
