//! How reloads went.

use parking_lot::{Mutex, MutexGuard};

#[derive(Clone, Copy)]
pub enum Reloaded {
    Config,
    Certificate,
}

#[derive(Default)]
pub struct Reloads {
    config: Mutex<Tally>,
    certificate: Mutex<Tally>,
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
