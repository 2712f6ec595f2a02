//! Files as a front end of the loader: they give it definitions, and turn its problems into lines and columns.

mod notes;
mod objects;
mod pasted;
mod problems;
mod read;
mod sections;
mod text;

use std::collections::{BTreeMap, HashMap};

use serde::de::DeserializeOwned;
use tidegauge_engine::Catalog;
use tidegauge_source::SettingErrors;

pub use self::notes::notes;
use self::objects::Objects;
pub use self::pasted::repair;
pub use self::problems::{FileProblem, Place, Problems};
#[cfg(test)]
pub(crate) use self::read::File;
pub use self::read::Files;
use self::sections::Sections;
use crate::decode;
use crate::definition::{DefinitionId, Owner, Section};
use crate::kinds::DuplicateKind;
use crate::loader::{Built, Loader};
use crate::problem::{Problem, Reporter};
use crate::teams::{Secrets, Teams, TeamsSpec, Unread};

pub struct Config<F> {
    pub catalog: Catalog,
    pub forward: F,
    pub teams: Option<Teams>,
    /// Of the teams' objects in the files, by namespace.
    pub team_catalogs: BTreeMap<String, Catalog>,
}

/// The `forward` section. Its owner speaks HTTP, which this crate does not.
pub trait ForwardSection: Default {
    type Settings: DeserializeOwned + schemars::JsonSchema;

    /// Touches neither the network nor a file.
    fn build(settings: Self::Settings) -> Result<Self, SettingErrors>;
}

/// For those who only want the catalog, from a config that forwards nothing.
impl ForwardSection for () {
    type Settings = ();

    fn build((): ()) -> Result<Self, SettingErrors> {
        Ok(())
    }
}

impl<F> Config<F> {
    /// The catalog in which `namespace` finds `metric`: that of its own objects if it has the name.
    pub fn catalog_for(&self, namespace: Option<&str>, metric: &str) -> &Catalog {
        let own = self.team_catalogs.get(namespace.unwrap_or(objects::DEFAULT_NAMESPACE));
        own.filter(|catalog| catalog.has_name(metric)).unwrap_or(&self.catalog)
    }

    /// The central ones, and those of the teams' objects.
    pub fn metric_count(&self) -> usize {
        self.team_catalogs.values().chain([&self.catalog]).map(|catalog| catalog.metrics().len()).sum()
    }
}

impl Loader {
    /// Loads the central config, and any teams' objects beside it. Touches no network and reads no secret.
    pub fn load<F: ForwardSection>(&mut self, files: &Files) -> Result<Config<F>, Problems> {
        self.load_with_secrets(files, &Unread)
    }

    /// Like [`Self::load`], with values for the `secretKeyRef`s of the objects.
    pub fn load_with_secrets<F: ForwardSection>(
        &mut self,
        files: &Files,
        secrets: &dyn Secrets,
    ) -> Result<Config<F>, Problems> {
        self.load_sections(Sections::of(files), secrets)
    }

    /// For a server, which takes teams' objects from the cluster alone.
    pub fn load_central<F: ForwardSection>(&mut self, files: &Files) -> Result<Config<F>, Problems> {
        let mut sections = Sections::of(files);
        if let Some(place) = sections.first_object.take() {
            let fix = "apply it with kubectl, and put teams: in the config";
            sections.problems.push(FileProblem::new(place, "serve does not read a team's object from a file", fix));
            sections.objects = Objects::default();
        }
        self.load_sections(sections, &Unread)
    }

    /// Like [`Self::load_central`], but leaves out each file that has a problem, and then those that needed it. Returns
    /// their problems too.
    pub fn load_valid_files<F: ForwardSection>(
        &mut self,
        files: &Files,
    ) -> Result<(Config<F>, Vec<Problems>), Problems> {
        let mut files = files.clone();
        let mut skipped = Vec::new();
        loop {
            let problems = match self.load_central(&files) {
                Ok(config) => return Ok((config, skipped)),
                Err(problems) => problems,
            };
            let count_before = files.0.len();
            for place in problems.iter().filter_map(|problem| problem.place.as_ref()) {
                // Without `teams`, central metrics would answer in place of the teams' own.
                files.0.retain(|file| file.name != place.file || file.has_teams());
            }
            if files.0.len() == count_before || files.0.is_empty() {
                return Err(problems);
            }
            skipped.push(problems);
        }
    }

    fn load_sections<F: ForwardSection>(
        &mut self,
        sections: Sections<'_>,
        secrets: &dyn Secrets,
    ) -> Result<Config<F>, Problems> {
        self.kinds().check().map_err(duplicate_kind)?;
        let mut problems = Vec::new();
        let built = self.build(&Owner::Central, &sections.definitions, &mut problems);
        let forward = match sections.single(Section::Forward) {
            Some(forward) => decode::build(&forward.body, &mut Reporter::new(&forward.id, &mut problems), F::build),
            None => Some(F::default()),
        };
        let teams = self.teams(&sections, built.as_ref(), &mut problems);

        let mut placed = sections.problems.clone();
        let is_central_valid = problems.is_empty();
        placed.extend(problems.into_iter().map(|problem| sections.locate(problem)));
        let mut team_catalogs = BTreeMap::new();
        // Else each object that reads a shared source would be blamed too.
        if is_central_valid {
            let teams = teams.clone().unwrap_or_else(|| Teams::by_default(self.kinds(), self.context()));
            team_catalogs = sections.objects.load(&teams, secrets, &mut placed);
        }
        match (built, forward) {
            (Some(built), Some(forward)) if placed.is_empty() => {
                Ok(Config { catalog: self.accept(built), forward, teams, team_catalogs })
            }
            _ => Err(Problems::new(placed)),
        }
    }

    fn teams(&self, sections: &Sections<'_>, built: Option<&Built>, problems: &mut Vec<Problem>) -> Option<Teams> {
        let definition = sections.single(Section::Teams)?;
        let named = sections.definitions.iter().filter(|definition| definition.id.section == Section::Source);
        let mut sources: HashMap<_, _> = named.map(|definition| (definition.name().to_owned(), None)).collect();
        for source in built.into_iter().flat_map(Built::sources) {
            sources.insert(source.backend.name.clone(), Some(source.clone()));
        }
        let validate = |spec: TeamsSpec| spec.validate(&sources, self.kinds(), self.context());
        decode::build(&definition.body, &mut Reporter::new(&definition.id, problems), validate)
    }
}

fn duplicate_kind(error: DuplicateKind) -> Problems {
    FileProblem { place: None, message: error.to_string(), fix: DuplicateKind::FIX.into() }.into()
}

/// `FILE:LINE:COLUMN` of a metric's field, such as `describes.label`.
pub fn place(files: &Files, metric: &str, field: &str) -> Option<String> {
    let sections = Sections::of(files);
    let id = DefinitionId { owner: Owner::Central, section: Section::Metric, name: metric.into() };
    let (definition, file) = sections.find(&id)?;
    let (mut nodes, _) = definition.body.follow(field);
    Some(Place::new(file, nodes.pop().unwrap_or(&definition.body).position()).to_string())
}
