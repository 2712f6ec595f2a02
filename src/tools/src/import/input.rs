//! The file to import, as YAML objects.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, anyhow, ensure};
use tidegauge_source::text;

use super::notes::{Notes, Remarks};
use crate::manifest::{Invalid, Node, parse_documents, read_file};
use tidegauge_catalog::repair;

const MAX_BYTES: u64 = 32 << 20;

pub struct Input {
    /// What messages call it.
    pub(super) name: String,
    documents: Vec<Node>,
}

impl Input {
    /// `-` is standard input.
    pub fn read(path: &Path, notes: &mut Notes) -> anyhow::Result<Self> {
        let (name, bytes) = if path == Path::new("-") {
            let mut bytes = Vec::new();
            std::io::stdin().take(MAX_BYTES + 1).read_to_end(&mut bytes).context("cannot read standard input")?;
            ensure!(bytes.len() as u64 <= MAX_BYTES, "standard input is larger than {} MiB", MAX_BYTES >> 20);
            ("<stdin>".into(), bytes)
        } else {
            (path.display().to_string(), read_file(path, MAX_BYTES)?)
        };
        let text = text::decode(&bytes).with_context(|| format!("cannot read {name}"))?;
        Self::parse(name, &text, notes)
    }

    pub(super) fn parse(name: String, text: &str, notes: &mut Notes) -> anyhow::Result<Self> {
        let (repaired, strays) = repair(text);
        let parsed = parse_documents(&repaired);
        // In prose, such as an annotation, a plain colon or quote may be what breaks the YAML.
        if parsed.is_err()
            && let Ok(documents) = parse_documents(text)
            && documents.iter().all(|document| document.get("kind").is_some())
        {
            return Ok(Self { name, documents });
        }
        for stray in strays {
            let mut remarks = Remarks::default();
            let (found, fix) = (stray.lookalike.name(), stray.lookalike.fix());
            remarks.differs(format!("{found} looks pasted, and is read as if mended; {fix}, or put it in quotes"));
            notes.add(&format!("{name}:{}:{}", stray.line, stray.column), "the text", remarks);
        }
        let mut input = Self { name, documents: Vec::new() };
        input.documents = parsed.map_err(|invalid| input.error(invalid))?;
        Ok(input)
    }

    /// Each document, or each item of one that is a Kubernetes list.
    pub(super) fn objects(&self) -> impl Iterator<Item = &Node> {
        self.documents.iter().flat_map(|document| match document.list("items") {
            Ok(items) if !items.is_empty() => items,
            _ => std::slice::from_ref(document),
        })
    }

    pub(super) fn place(&self, line: u64) -> String {
        format!("{}:{}", self.name, line.max(1))
    }

    pub(super) fn error(&self, invalid: Invalid) -> anyhow::Error {
        anyhow!("{}: {invalid}", self.place(invalid.line))
    }
}

/// The node at a path such as `spec.template`.
pub(super) fn at<'a>(node: &'a Node, path: &str) -> Option<&'a Node> {
    path.split('.').try_fold(node, Node::get)
}

/// An empty string counts as absent, as it does for both adapters.
pub(super) fn text_at<'a>(node: &'a Node, path: &str) -> Option<&'a str> {
    at(node, path)?.text().ok().filter(|text| !text.is_empty())
}

/// The entries of the map at `path`, if there is one.
pub(super) fn entries_at<'a>(node: &'a Node, path: &str) -> Result<&'a [Node], Invalid> {
    at(node, path).map_or(Ok(&[]), Node::entries)
}
