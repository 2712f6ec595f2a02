//! A key pair in two files.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};

use super::key_pair::KeyPair;

const MAX_FILE_BYTES: u64 = 1 << 20;

pub struct PairFiles {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

/// What the two files held at one moment, or why they could not be read.
#[derive(PartialEq, Eq)]
pub struct PairContents(Result<(Vec<u8>, Vec<u8>), String>);

impl PairFiles {
    pub fn read(&self) -> PairContents {
        PairContents(read(&self.certificate).and_then(|certificate| Ok((certificate, read(&self.key)?))))
    }

    pub fn parse(&self, contents: &PairContents) -> anyhow::Result<KeyPair> {
        let (certificate, key) = contents.0.as_ref().map_err(|cause| anyhow!("{cause}"))?;
        KeyPair::from_pem(certificate, key)
            .with_context(|| format!("cannot use {} with {}", self.certificate.display(), self.key.display()))
    }
}

fn read(path: &Path) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    match File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)) {
        Ok(length) if length as u64 <= MAX_FILE_BYTES => Ok(bytes),
        Ok(_) => Err(format!("{} is larger than 1 MiB", path.display())),
        Err(error) => Err(format!("cannot read {}: {error}", path.display())),
    }
}
