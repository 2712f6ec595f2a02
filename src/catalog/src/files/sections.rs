//! The definitions of all files and documents, each with the file that it is in.

use super::objects::{self, Objects};
use super::problems::{FileProblem, Place};
use super::read::Files;
use super::text::{self, SECTIONS};
use crate::decode::unknown_key;
use crate::definition::{Definition, DefinitionId, Owner, Section, TakenNames};
use crate::problem::{MAX_PROBLEMS, Problem};
use crate::tree::Node;
use crate::tree::yaml::Size;

pub struct Sections<'a> {
    pub definitions: Vec<Definition>,
    /// `MetricSource` and `Metric` objects.
    pub objects: Objects<'a>,
    pub first_object: Option<Place>,
    /// Those that keep a part of a file from being a definition.
    pub problems: Vec<FileProblem>,
    /// The name of each definition's file.
    files: Vec<&'a str>,
    names: TakenNames<Place>,
}

impl<'a> Sections<'a> {
    pub fn of(files: &'a Files) -> Self {
        let mut sections = Self {
            definitions: Vec::new(),
            objects: Objects::default(),
            first_object: None,
            problems: Vec::new(),
            files: Vec::new(),
            names: TakenNames::new(),
        };
        let mut used = Size::default();
        let mut manifests = Vec::new();
        for file in &files.0 {
            for document in text::documents(file, &mut used, &mut sections.problems) {
                if objects::manifests(&document).is_some() {
                    manifests.push((file.name.as_str(), document));
                } else {
                    sections.add_document(&file.name, document);
                }
            }
        }
        sections.add_manifests(manifests);
        sections
    }

    pub fn with_files(&self) -> impl Iterator<Item = (&Definition, &'a str)> {
        self.definitions.iter().zip(self.files.iter().copied())
    }

    pub fn find(&self, id: &DefinitionId) -> Option<(&Definition, &'a str)> {
        self.with_files().find(|(definition, _)| definition.id == *id)
    }

    /// A section that may be there only once.
    pub fn single(&self, section: Section) -> Option<&Definition> {
        self.definitions.iter().find(|definition| definition.id.section == section)
    }

    pub fn locate(&self, problem: Problem) -> FileProblem {
        match self.find(&problem.definition) {
            Some((definition, file)) => FileProblem::at(&definition.body, file, problem),
            None => FileProblem { place: None, message: problem.message, fix: problem.fix },
        }
    }

    /// A team keeps its objects among its other manifests. Without any, a manifest was given by mistake.
    fn add_manifests(&mut self, documents: Vec<(&'a str, Node)>) {
        for (file, document) in &documents {
            for manifest in objects::manifests(document).into_iter().flatten().filter(|one| objects::is_ours(one)) {
                self.first_object.get_or_insert(Place::new(file, manifest.value_position()));
                self.problems.extend(self.objects.add(manifest, file).err());
            }
        }
        if self.first_object.is_none() {
            documents.into_iter().for_each(|(file, document)| self.add_document(file, document));
        }
    }

    fn add_document(&mut self, file: &'a str, document: Node) {
        let start = document.value_position();
        let Some(entries) = document.into_map() else {
            let fix = "start with the keys sources: and metrics:";
            self.problems.push(FileProblem::new(Place::new(file, start), "the config is not a map", fix));
            return;
        };
        for entry in entries {
            match entry.key() {
                "sources" => self.add_section(file, Section::Source, entry),
                "metrics" => self.add_section(file, Section::Metric, entry),
                "forward" => self.add_definition(file, Section::Forward, entry),
                "teams" => self.add_definition(file, Section::Teams, entry),
                _ => self.refuse_key(file, &entry),
            }
        }
    }

    fn add_section(&mut self, file: &'a str, section: Section, entry: Node) {
        if entry.as_map().is_none() {
            let place = Place::new(file, entry.value_position());
            let fix = "write each as NAME: with its keys below, and no dash";
            self.problems.push(FileProblem::new(place, format!("{} is not a map", entry.key()), fix));
        }
        for named in entry.into_map().unwrap_or_default() {
            self.add_definition(file, section, named);
        }
    }

    fn add_definition(&mut self, file: &'a str, section: Section, entry: Node) {
        let place = Place::new(file, entry.key_position());
        let name = entry.key().to_owned();
        let definition = Definition::new(Owner::Central, section, &name, entry);
        match self.names.take(&definition.id, place.clone()) {
            Ok(()) => {
                self.definitions.push(definition);
                self.files.push(file);
            }
            Err((clash, first)) => {
                let fix = if matches!(section, Section::Forward | Section::Teams) {
                    "keep one"
                } else {
                    "remove or rename one"
                };
                self.problems.push(FileProblem::new(place, format!("{clash} at {first}"), fix));
            }
        }
    }

    fn refuse_key(&mut self, file: &str, entry: &Node) {
        if self.problems.len() >= MAX_PROBLEMS {
            return;
        }
        let unknown = unknown_key::explain(entry, &[], &SECTIONS);
        let fix = match entry.key() {
            "rules" | "externalRules" => {
                "convert prometheus-adapter's rules with `tidegauge import prometheus-adapter`"
            }
            "apiVersion" | "kind" => "give the config itself, not a Kubernetes manifest",
            _ => &unknown.fix,
        };
        self.problems.push(FileProblem::new(Place::new(file, entry.key_position()), &unknown.message, fix));
    }
}
