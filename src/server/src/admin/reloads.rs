//! How reloads went.

use std::collections::BTreeSet;

use parking_lot::{Mutex, MutexGuard};

const MAX_REFUSED_FILES: usize = 10;

#[derive(Clone, Copy)]
pub enum Reloaded {
    Config,
    Certificate,
}

#[derive(Default)]
pub struct Reloads {
    config: Mutex<Tally>,
    certificate: Mutex<Tally>,
    refused_files: Mutex<Vec<String>>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Tally {
    pub successes: u64,
    pub failures: u64,
    pub last_failed: bool,
}

impl Reloads {
    pub fn record(&self, what: Reloaded, is_ok: bool) {
        let mut tally = self.lock(what);
        tally.successes += u64::from(is_ok);
        tally.failures += u64::from(!is_ok);
        tally.last_failed = !is_ok;
    }

    /// Takes the paths of the config's files that are not in force because of a problem.
    pub fn set_refused_files<'a>(&self, paths: impl IntoIterator<Item = &'a str>) {
        let names: BTreeSet<&str> = paths.into_iter().filter_map(|path| path.rsplit('/').next()).collect();
        *self.refused_files.lock() = names.into_iter().take(MAX_REFUSED_FILES).map(String::from).collect();
    }

    pub fn refused_files(&self) -> Vec<String> {
        self.refused_files.lock().clone()
    }

    pub(super) fn tallies(&self) -> [(&'static str, Tally); 2] {
        [("config", Reloaded::Config), ("certificate", Reloaded::Certificate)]
            .map(|(name, what)| (name, *self.lock(what)))
    }

    fn lock(&self, what: Reloaded) -> MutexGuard<'_, Tally> {
        let tally = match what {
            Reloaded::Config => &self.config,
            Reloaded::Certificate => &self.certificate,
        };
        tally.lock()
    }
}
