//! From a file's bytes, as people save them, to its YAML documents.

use tidegauge_source::text;

use super::pasted::{self, Stray};
use super::problems::{FileProblem, Place};
use super::read::File;
use crate::tree::yaml::{self, Dialect, Parsed, Size, SyntaxError};
use crate::tree::{Node, Position};

pub const SECTIONS: [&str; 4] = ["sources", "metrics", "forward", "teams"];

/// The documents of all files count against the same `used`.
pub fn documents(file: &File, used: &mut Size, problems: &mut Vec<FileProblem>) -> Vec<Node> {
    let place = |line: u64, column: u64| Place::new(&file.name, Position { line, column });
    let text = match text::decode(&file.bytes) {
        Ok(text) => text,
        Err(error) => {
            problems.push(FileProblem::new(place(error.line as u64, 1), error, "save the file as UTF-8"));
            return Vec::new();
        }
    };
    // Reading on with the repaired text finds the other problems in the same run.
    let (text, strays) = pasted::repair(&text);
    for Stray { line, column, lookalike } in strays {
        let message = format!("{}, as in text pasted from the web", lookalike.name());
        let fix = format!("{}, or put the value in plain quotes if it is meant", lookalike.fix());
        problems.push(FileProblem::new(place(line.into(), column.into()), message, fix));
    }
    if let Some((line, section)) = pasted::lost_indentation(&text, &SECTIONS) {
        let message =
            format!("this line is not indented under {section}:, so the text seems to have lost its indentation");
        problems.push(FileProblem::new(place(line.into(), 1), message, "indent each level by two spaces"));
        return Vec::new();
    }
    let (documents, errors) = match parse_with_tabs(&text, *used) {
        Ok(parsed) => {
            *used = parsed.used;
            (parsed.documents, parsed.repeated_keys)
        }
        Err(error) => (Vec::new(), vec![error]),
    };
    for error in errors {
        problems.push(FileProblem::new(Place::new(&file.name, error.at), error.message, error.fix));
    }
    documents
}

/// YAML forbids tabs as indentation, but editors insert them. The first width that parses is taken.
fn parse_with_tabs(text: &str, used: Size) -> Result<Parsed, SyntaxError> {
    let parse = |text: &str| yaml::parse(text, Dialect::Config, used);
    let as_written = parse(text);
    let has_tabs = text.lines().any(|line| indentation(line).contains('\t'));
    if as_written.is_ok() || !has_tabs {
        return as_written;
    }
    let narrowest = parse(&expand_tabs(text, 2));
    if narrowest.is_ok() {
        return narrowest;
    }
    for width in [4, 8] {
        if let Ok(parsed) = parse(&expand_tabs(text, width)) {
            return Ok(parsed);
        }
    }
    // Among lines that start with spaces, a tab is the likely mistake. Where all start with tabs, it lies elsewhere.
    let has_spaces = text.lines().any(|line| line.starts_with(' '));
    if has_spaces { as_written } else { narrowest }
}

fn indentation(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

fn expand_tabs(text: &str, width: usize) -> String {
    let expand = |line: &str| {
        let indentation = indentation(line);
        let step = |column: usize, blank: char| if blank == '\t' { (column / width + 1) * width } else { column + 1 };
        " ".repeat(indentation.chars().fold(0, step)) + &line[indentation.len()..]
    };
    text.split_inclusive('\n').map(expand).collect()
}
