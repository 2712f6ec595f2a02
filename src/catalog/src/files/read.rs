//! Reading the config's file or directory.

use std::io::Read;
use std::path::{Path, PathBuf};

use super::problems::{FileProblem, Place, Problems};

/// For all files together.
const MAX_BYTES: usize = 8 << 20;
const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];

/// The bytes of a config. Comparing two tells whether it changed.
#[derive(Clone, PartialEq, Eq)]
pub struct Files(pub(crate) Vec<File>);

#[derive(Clone, PartialEq, Eq)]
pub(crate) struct File {
    pub name: String,
    pub bytes: Vec<u8>,
}

impl File {
    /// Goes by the text, since the file may be too broken to parse.
    pub(super) fn has_teams(&self) -> bool {
        let text = tidegauge_source::text::decode(&self.bytes).unwrap_or_default();
        text.lines().any(|line| line.starts_with("teams:") || line.contains("\"teams\":"))
    }
}

impl Files {
    pub fn read(path: &Path) -> Result<Self, Problems> {
        let paths = if path.is_dir() { list(path)? } else { vec![path.to_owned()] };
        let mut room = MAX_BYTES;
        let mut files = Vec::new();
        for path in paths {
            let mut bytes = Vec::new();
            std::fs::File::open(&path)
                .and_then(|file| file.take(room as u64 + 1).read_to_end(&mut bytes))
                .map_err(|error| unreadable(&path, &error))?;
            room = room.checked_sub(bytes.len()).ok_or_else(|| {
                refuse(
                    &path,
                    "the config is larger than the limit of 8 MiB",
                    "check that --config names the right path",
                )
            })?;
            files.push(File { name: path.display().to_string(), bytes });
        }
        Ok(Self(files))
    }

    /// `name` is what problems call it.
    pub fn from_text(name: &str, text: &str) -> Self {
        Self(vec![File { name: name.into(), bytes: text.into() }])
    }

    /// Those that `--on-invalid skip-file` does not leave out.
    pub fn indispensable(&self) -> Self {
        Self(self.0.iter().filter(|file| self.0.len() == 1 || file.has_teams()).cloned().collect())
    }

    /// A file that had content in `before` and has none now, as happens for a moment while it is overwritten.
    pub fn emptied_since(&self, before: &Self) -> Option<&str> {
        let is_blank = |file: &&File| file.bytes.trim_ascii().is_empty();
        let had_content = |file: &&File| before.0.iter().any(|old| old.name == file.name && !is_blank(&old));
        self.0.iter().filter(is_blank).find(had_content).map(|file| file.name.as_str())
    }
}

fn list(directory: &Path) -> Result<Vec<PathBuf>, Problems> {
    let entries = directory.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = entries.map_err(|error| unreadable(directory, &error))?;
    paths.retain(|path| {
        // Editors and ConfigMap mounts keep their own files behind a dot.
        let is_hidden = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        let is_config = path
            .extension()
            .is_some_and(|extension| EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known)));
        is_config && !is_hidden && !path.is_dir()
    });
    paths.sort();
    if paths.is_empty() {
        return Err(refuse(directory, "the directory has no config file", "add a *.yaml, *.yml or *.json file"));
    }
    Ok(paths)
}

fn unreadable(path: &Path, error: &std::io::Error) -> Problems {
    refuse(path, &format!("cannot read it: {error}"), "check the path and its permissions")
}

fn refuse(path: &Path, message: &str, fix: &str) -> Problems {
    FileProblem::new(Place::of_file(path.display()), message, fix).into()
}
