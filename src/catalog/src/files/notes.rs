//! What is valid in a config, but hardly what its author meant.

use super::problems::{FileProblem, Place};
use super::read::Files;
use super::sections::Sections;
use crate::definition::Section;
use crate::tree::Node;

/// For `check` to print. The server accepts all of these.
pub fn notes(files: &Files) -> Vec<FileProblem> {
    let sections = Sections::of(files);
    let mut notes = Vec::new();
    let serves_nothing = sections.definitions.iter().all(|definition| definition.id.section == Section::Source);
    if serves_nothing
        && sections.first_object.is_none()
        && let Some(file) = files.0.first()
    {
        let message = "note: the config has no metrics, so every HPA that asks gets a 404";
        notes.push(FileProblem::new(Place::of_file(&file.name), message, "add one under metrics:"));
    }
    for (definition, file) in sections.with_files() {
        find_placeholders_in_secrets(&definition.body, file, &mut notes);
    }
    notes
}

fn find_placeholders_in_secrets(node: &Node, file: &str, notes: &mut Vec<FileProblem>) {
    if let Some([origin]) = node.as_map()
        && matches!(origin.key(), "file" | "env")
        && origin.as_text().is_some_and(|name| name.contains("<<") && name.contains(">>"))
    {
        let message = format!("note: {}: a placeholder is not filled in where a secret comes from", origin.key());
        let fix = "write the name in full, and define a source for each secret";
        notes.push(FileProblem::new(Place::new(file, origin.position()), message, fix));
    }
    for child in node.children() {
        find_placeholders_in_secrets(child, file, notes);
    }
}
