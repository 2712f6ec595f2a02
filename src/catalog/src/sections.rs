//! Merging the top-level sections of all files and documents.

use std::collections::HashMap;

use tidegauge_source::text;

use super::node::{Entry, Node, Position, shown};
use super::problem::Report;
use super::{Files, pasted, yaml};

const SECTIONS: [&str; 3] = ["sources", "metrics", "forward"];

#[derive(Default)]
pub struct Sections {
    pub sources: Vec<Entry>,
    pub metrics: Vec<Entry>,
    pub forward: Option<Entry>,
}

impl Sections {
    pub fn of(files: &Files, report: &Report<'_>) -> Self {
        let mut sections = Self::default();
        let mut used = yaml::Size::default();
        for (file, index) in files.0.iter().zip(0..) {
            for document in documents(index, &file.bytes, &mut used, report) {
                sections.add(&document, report);
            }
        }
        drop_repeats(&mut sections.sources, "source", str::to_owned, report);
        // The HPA lowercases names, so it could not tell two apart that differ only by case.
        drop_repeats(&mut sections.metrics, "metric", str::to_lowercase, report);
        sections
    }

    fn add(&mut self, document: &Node, report: &Report<'_>) {
        let Some(entries) = document.entries() else {
            return report.add(document.at, "the config is not a map", "start with the keys sources: and metrics:");
        };
        for entry in entries {
            match (&*entry.key, entry.value.entries()) {
                ("sources", Some(named)) => self.sources.extend_from_slice(named),
                ("metrics", Some(named)) => self.metrics.extend_from_slice(named),
                (key @ ("sources" | "metrics"), None) => {
                    report.add(
                        entry.value.at,
                        format!("{key} is not a map"),
                        "write each as NAME: with its keys below, and no dash",
                    );
                }
                ("forward", _) => {
                    if let Some(first) = self.forward.replace(entry.clone()) {
                        report.add(
                            entry.at,
                            format!("forward is defined twice, also at {}", report.place(first.at)),
                            "keep one",
                        );
                    }
                }
                (key, _) => {
                    let fix = match key {
                        "rules" | "externalRules" => {
                            "convert prometheus-adapter's rules with `tidegauge import prometheus-adapter`".into()
                        }
                        "apiVersion" | "kind" => "give the config itself, not a Kubernetes manifest".into(),
                        _ => report.suggest(key, SECTIONS),
                    };
                    report.add(entry.at, format!("unknown key {}", shown(key)), fix);
                }
            }
        }
    }
}

fn documents(file: u32, bytes: &[u8], used: &mut yaml::Size, report: &Report<'_>) -> Vec<Node> {
    let text = match text::decode(bytes) {
        Ok(text) => text,
        Err(error) => {
            report.add(Position { file, line: error.line as u32, column: 1 }, error, "save the file as UTF-8");
            return Vec::new();
        }
    };
    // Reading on with the repaired text finds the other problems in the same run.
    let (text, strays) = pasted::repair(&text);
    for pasted::Stray { line, column, lookalike } in strays {
        let fix = format!("{}, or put the value in plain quotes if it is meant", lookalike.fix());
        report.add(
            Position { file, line, column },
            format!("{}, as in text pasted from the web", lookalike.name()),
            fix,
        );
    }
    if let Some((line, section)) = pasted::lost_indentation(&text, &SECTIONS) {
        let message =
            format!("this line is not indented under {section}:, so the text seems to have lost its indentation");
        report.add(Position { file, line, column: 1 }, message, "indent each level by two spaces");
        return Vec::new();
    }
    yaml::parse(file, &text, used, report)
}

fn drop_repeats(entries: &mut Vec<Entry>, what: &str, identity: fn(&str) -> String, report: &Report<'_>) {
    let mut seen: HashMap<String, Entry> = HashMap::new();
    entries.retain(|entry| {
        let Some(first) = seen.insert(identity(&entry.key), entry.clone()) else { return true };
        let how = if first.key == entry.key {
            "is defined twice, also".into()
        } else {
            format!("differs only by case from {}", first.key)
        };
        report.add(
            entry.at,
            format!("the {what} {} {how} at {}", entry.key, report.place(first.at)),
            "remove or rename one",
        );
        false
    });
}
