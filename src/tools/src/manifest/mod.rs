//! Finds the HPAs in a file of manifests.

mod spec;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail};
pub use tidegauge_catalog::tree::{Invalid, Node, parse_documents};
pub use tidegauge_cluster::autoscaler::convert as from_object;
use tidegauge_source::text::{self, Lookalike};

pub use self::spec::ManifestHpa;
use self::spec::with_place;

const MAX_BYTES: u64 = 8 << 20;

/// Reads YAML or JSON with any number of documents and lists. Other kinds of object are passed over; a file with
/// no HPA is an error.
pub fn read_manifests(path: &Path) -> anyhow::Result<Vec<ManifestHpa>> {
    let text = read_text(path)?;
    let hpas = parse_file(path, &text)?;
    if hpas.is_empty() {
        return Err(no_hpa(path, &text));
    }
    Ok(hpas)
}

/// Each HPA in a file or below a directory, with its file. One file's error does not hide the others. A target whose
/// type and key disagree gives an error beside its HPA.
pub fn search_manifests(path: &Path) -> Vec<anyhow::Result<(PathBuf, ManifestHpa)>> {
    let files = if path.is_dir() { manifest_files(path) } else { Ok(vec![path.to_owned()]) };
    let files = match files {
        Ok(files) => files,
        Err(error) => return vec![Err(error)],
    };
    let mut found = Vec::new();
    for file in files {
        let hpas = read_text(&file).and_then(|text| match parse_file(&file, &text)? {
            hpas if hpas.is_empty() && file == path => Err(no_hpa(path, &text)),
            hpas => Ok(hpas),
        });
        match hpas {
            Ok(hpas) => {
                for hpa in hpas {
                    found.extend(hpa.mismatches_in(&file).into_iter().map(|mismatch| Err(anyhow!(mismatch))));
                    found.push(Ok((file.clone(), hpa)));
                }
            }
            Err(error) => found.push(Err(error)),
        }
    }
    if found.is_empty() {
        found.push(Err(no_hpa(path, "")));
    }
    found
}

fn no_hpa(path: &Path, text: &str) -> anyhow::Error {
    let hint = lookalike_hint(text).unwrap_or_default();
    anyhow!("{} holds no object with `kind: HorizontalPodAutoscaler`{hint}", path.display())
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

fn parse_file(path: &Path, text: &str) -> anyhow::Result<Vec<ManifestHpa>> {
    parse(text).map_err(|invalid| {
        let hint = lookalike_hint(text).unwrap_or_default();
        anyhow!("{}{hint}", with_place(path, &invalid))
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

fn parse(text: &str) -> Result<Vec<ManifestHpa>, Invalid> {
    let mut hpas = Vec::new();
    for document in &parse_documents(text)? {
        let kind_of = |object: &Node| object.optional_text("kind").ok().flatten();
        let list_kind = kind_of(document).and_then(|kind| kind.strip_suffix("List").map(String::from));
        let objects = if list_kind.is_some() { document.list("items")? } else { std::slice::from_ref(document) };
        for object in objects {
            // The items of a typed list, as the API returns it, name no kind of their own.
            if kind_of(object).or(list_kind.clone()).as_deref() == Some("HorizontalPodAutoscaler") {
                hpas.push(spec::read(object)?);
            }
        }
    }
    Ok(hpas)
}

/// Text pasted from a web page fails far from the character that is to blame.
fn lookalike_hint(text: &str) -> Option<String> {
    text.lines().zip(1..).find_map(|(line, number)| {
        let lookalike = line.split('#').next()?.chars().find_map(Lookalike::of)?;
        Some(format!("\nnote: line {number} has {}; {}", lookalike.name(), lookalike.fix()))
    })
}
