//! Keeps the APIServices' `caBundle`s equal to the Secret's, without a fight if something else writes them too.

use std::collections::BTreeMap;
use std::time::Duration;

use tidegauge_cluster::certificates::{Registration, Registrations, Store, Writer};
use tokio::time::Instant;
use tracing::info;

/// An install or a take-over may overwrite a bundle this often, and then stop.
const FREE_WRITES: u32 = 2;
const FIRST_PAUSE: Duration = Duration::from_secs(2);
/// Also how long reads may go on failing after the other writer has stopped.
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// A dispute is over once we have not had to write for this long.
const PEACE: Duration = Duration::from_secs(60);

pub enum Published {
    All,
    /// We hold back, as something else keeps overwriting one.
    NotYet,
    /// An APIService changed after it was read.
    LostRace,
}

#[derive(Default)]
pub struct Bundles {
    /// By APIService.
    disputes: BTreeMap<&'static str, Dispute>,
    standing: Standing,
}

/// Our recent writes over a bundle that was not ours.
struct Dispute {
    writes: u32,
    last_write: Instant,
    rival: Writer,
}

#[derive(Default, PartialEq)]
enum Standing {
    #[default]
    Starting,
    AwaitingTakeOver,
    /// An APIService has pointed at us.
    Registered,
}

impl Bundles {
    pub async fn publish(&mut self, store: &Store, ours: &[Registration], bundle: &[u8]) -> anyhow::Result<Published> {
        self.disputes.retain(|_, dispute| dispute.last_write.elapsed() < PEACE);
        let mut published = Published::All;
        for registration in ours.iter().filter(|one| !one.skips_verification && one.bundle != bundle) {
            let is_renewal = registration.writer == Writer::Tidegauge;
            let dispute = self.disputes.get(registration.name);
            if !is_renewal && dispute.is_some_and(|dispute| dispute.last_write.elapsed() < dispute.pause()) {
                published = Published::NotYet;
                continue;
            }
            if !store.publish(registration, bundle).await? {
                return Ok(Published::LostRace);
            }
            info!(api_service = registration.name, "set the caBundle");
            if !is_renewal {
                let writes = dispute.map_or(0, |dispute| dispute.writes).saturating_add(1);
                let dispute = Dispute { writes, last_write: Instant::now(), rival: registration.writer.clone() };
                self.disputes.insert(registration.name, dispute);
            }
        }
        Ok(published)
    }

    /// What keeps kube-apiserver from trusting us, or from trusting the adapter that has our `bundle`.
    pub fn complaint(&mut self, registrations: &Registrations, bundle: &[u8]) -> Option<String> {
        let Registrations { ours, others } = registrations;
        if !ours.is_empty() {
            self.standing = Standing::Registered;
        }
        if let Some(taken) = others.iter().find(|other| other.bundle == bundle) {
            return Some(format!(
                "{} points at {} but has tidegauge's CA, so every read fails with an x509 error. An upgrade of that \
                 adapter takes the APIService back; take it over again",
                taken.name, taken.service
            ));
        }
        if let Some((name, dispute)) = self.disputes.iter().find(|(_, dispute)| dispute.writes > FREE_WRITES) {
            let rival = match &dispute.rival {
                Writer::Other(manager) => format!("the field manager {manager}"),
                Writer::Tidegauge | Writer::Unknown => "something else".into(),
            };
            return Some(format!(
                "{rival} keeps overwriting the caBundle of {name}, and reads fail meanwhile. Stop it (for KEDA's \
                 operator, with --enable-apiservice-patching=false); until then tidegauge writes less and less often"
            ));
        }
        if ours.is_empty() {
            return self.without_registration(others);
        }
        let insecure = ours.iter().find(|registration| registration.skips_verification)?;
        Some(format!("{} sets insecureSkipTLSVerify, which rules out a caBundle; remove that field", insecure.name))
    }

    /// Running beside another adapter is a step of moving in, and no fault.
    fn without_registration(&mut self, others: &[Registration]) -> Option<String> {
        let complaint = "no metrics APIService that this account may read points at the Service";
        let Some(Registration { name, service, .. }) = others.first() else { return Some(complaint.into()) };
        match self.standing {
            Standing::Registered => return Some(format!("{complaint} any more; {name} points at {service}")),
            Standing::Starting => info!(api_service = name, points_at = service, "another adapter has the APIService"),
            Standing::AwaitingTakeOver => {}
        }
        self.standing = Standing::AwaitingTakeOver;
        None
    }
}

impl Dispute {
    /// How long after our last write we may write again.
    fn pause(&self) -> Duration {
        match self.writes.checked_sub(FREE_WRITES + 1) {
            None => Duration::ZERO,
            Some(doublings) => FIRST_PAUSE.saturating_mul(2_u32.saturating_pow(doublings)).min(LONGEST_PAUSE),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pause_doubles_up_to_its_limit() {
        let pause = |writes| Dispute { writes, last_write: Instant::now(), rival: Writer::Unknown }.pause().as_secs();
        assert_eq!([1, 2, 3, 4, 5, 6, 7, u32::MAX].map(pause), [0, 0, 2, 4, 8, 16, 30, 30]);
    }
}
