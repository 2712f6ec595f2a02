//! Files as a front end of the loader: they give it definitions, and turn its problems into lines and columns.

mod notes;
mod pasted;
mod problems;
mod read;
mod sections;
mod text;

use serde::de::DeserializeOwned;
use tidegauge_engine::Catalog;
use tidegauge_source::SettingErrors;

pub use self::notes::notes;
pub use self::pasted::repair;
pub use self::problems::{FileProblem, Place, Problems};
#[cfg(test)]
pub(crate) use self::read::File;
pub use self::read::Files;
use self::sections::Sections;
use crate::decode;
use crate::definition::{DefinitionId, Owner, Section};
use crate::kinds::DuplicateKind;
use crate::loader::Loader;
use crate::problem::Reporter;

pub struct Config<F> {
    pub catalog: Catalog,
    pub forward: F,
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

impl Loader {
    /// Loads the central config. Touches no network and reads no secret.
    pub fn load<F: ForwardSection>(&mut self, files: &Files) -> Result<Config<F>, Problems> {
        self.kinds().check().map_err(duplicate_kind)?;
        let sections = Sections::of(files);
        let mut problems = Vec::new();
        let built = self.build(&Owner::Central, &sections.definitions, &mut problems);
        let forward = match sections.definitions.iter().find(|definition| definition.id.section == Section::Forward) {
            Some(forward) => decode::build(&forward.body, &mut Reporter::new(&forward.id, &mut problems), F::build),
            None => Some(F::default()),
        };
        let mut placed: Vec<FileProblem> = problems.into_iter().map(|problem| sections.locate(problem)).collect();
        placed.splice(0..0, sections.problems);
        match (built, forward) {
            (Some(built), Some(forward)) if placed.is_empty() => Ok(Config { catalog: self.accept(built), forward }),
            _ => Err(Problems::new(placed)),
        }
    }

    /// Leaves out each file that has a problem, and then those that needed it. Returns their problems too.
    pub fn load_valid_files<F: ForwardSection>(
        &mut self,
        files: &Files,
    ) -> Result<(Config<F>, Vec<Problems>), Problems> {
        let mut files = files.clone();
        let mut skipped = Vec::new();
        loop {
            let problems = match self.load(&files) {
                Ok(config) => return Ok((config, skipped)),
                Err(problems) => problems,
            };
            let count_before = files.0.len();
            for place in problems.iter().filter_map(|problem| problem.place.as_ref()) {
                files.0.retain(|file| file.name != place.file);
            }
            if files.0.len() == count_before {
                return Err(problems);
            }
            skipped.push(problems);
        }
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
