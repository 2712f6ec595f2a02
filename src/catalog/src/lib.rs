//! From config files to a validated [`Catalog`], with every problem found in one go.

mod decode;
mod files;
mod floor;
mod kinds;
mod link;
mod metric;
mod node;
mod pasted;
mod problem;
mod references;
mod schema;
mod sections;
mod spec;
#[cfg(test)]
mod tests;
mod yaml;

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use tidegauge_source::{Context, SettingErrors};

pub use self::files::Files;
pub use self::kinds::Kinds;
use self::kinds::SourceEntry;
pub use self::pasted::repair;
pub use self::problem::Problems;
use self::problem::Report;
pub use self::schema::schema;
use self::sections::Sections;
use tidegauge_engine::{Catalog, Fingerprint};

pub struct Config<F> {
    pub catalog: Catalog,
    pub forward: F,
}

/// The `forward` section. Its owner speaks HTTP, which this crate does not.
pub trait ForwardSection: Default {
    type Settings: DeserializeOwned + JsonSchema;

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

/// Loads a config, again and again. Sources whose settings did not change keep their connections.
pub struct Loader {
    context: Context,
    kinds: Kinds,
    sources: HashMap<Fingerprint, SourceEntry>,
}

impl Loader {
    pub fn new(kinds: Kinds, context: Context) -> Self {
        Self { context, kinds, sources: HashMap::new() }
    }

    /// Touches no network and reads no secret.
    pub fn load<F: ForwardSection>(&mut self, files: &Files) -> Result<Config<F>, Problems> {
        let report = Report::new(files);
        let sections = Sections::of(files, &report);
        let build = |entry| self.kinds.build(entry, &self.context, &self.sources, &report);
        let sources = sections.sources.iter().map(|entry| (&*entry.key, build(entry))).collect();
        let drafts = sections.metrics.iter().map(|entry| metric::draft(entry, &sources, &self.kinds, &report));
        let catalog = link::link(&sections.metrics, drafts.collect(), &report);
        let forward = match &sections.forward {
            Some(entry) => decode::build(entry, &report, F::build),
            None => Some(F::default()),
        };
        let (catalog, forward) = report.finish(catalog.zip(forward))?;
        self.sources = sources.into_values().filter_map(|source| source.entry).map(|entry| (entry.id, entry)).collect();
        Ok(Config { catalog, forward })
    }
}

/// `FILE:LINE:COLUMN` of a metric's field, such as `describes.label`.
pub fn place(files: &Files, metric: &str, field: &str) -> Option<String> {
    let report = Report::new(files);
    let sections = Sections::of(files, &report);
    let entry = sections.metrics.iter().find(|entry| &*entry.key == metric)?;
    Some(report.place(entry.locate(field).0))
}
