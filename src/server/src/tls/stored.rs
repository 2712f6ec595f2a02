//! What the Secret of `--service` holds, and when that must change. `docs/serving.md` describes the layout.

use std::sync::Arc;

use anyhow::Context;
use jiff::{SignedDuration, Timestamp};
use rustls::RootCertStore;
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::ServerCertVerifier;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};

use super::issue::{BACKDATING, issue};
use super::key_pair::{KeyPair, PROVIDER, Validity};
use tidegauge_cluster::certificates::{SecretData, ServiceName};
use tidegauge_kit::pem;

/// How long earlier CAs stay trusted after a renewal. Replicas need seconds; the rest is for one that is cut off.
const OVERLAP: SignedDuration = SignedDuration::from_hours(1);
const MAX_AUTHORITIES: usize = 8;

/// A usable Secret.
pub struct Stored {
    pub pair: KeyPair,
    pub authorities: Vec<CertificateDer<'static>>,
}

impl Stored {
    /// The error says why the Secret needs a new pair.
    pub fn read(data: &SecretData, service: &ServiceName, now: Timestamp) -> anyhow::Result<Self> {
        anyhow::ensure!(*data != SecretData::default(), "it holds no certificate");
        let pair = KeyPair::from_pem(&data.certificate, &data.key)?;
        let authorities = pem::certificates(&data.authorities).context("in ca.crt")?;
        verify(&pair, &authorities, service, now).context("its certificate does not verify")?;
        Ok(Self { pair, authorities })
    }

    /// Whether two thirds of the certificate's life have passed.
    pub fn is_due(&self, now: Timestamp) -> bool {
        let Validity { from, until } = self.pair.validity;
        until.duration_since(now) < until.duration_since(from) / 3
    }

    /// The bundle without the earlier CAs, once their overlap is over.
    pub fn pruned(&self, service: &ServiceName, now: Timestamp) -> Option<Vec<u8>> {
        let is_over = now.duration_since(self.pair.validity.from) > BACKDATING + OVERLAP;
        if !is_over || self.authorities.len() == 1 {
            return None;
        }
        let own = self.authorities.chunks(1).find(|one| verify(&self.pair, one, service, now).is_ok())?;
        Some(pem::encode(own).into_bytes())
    }
}

/// A new CA and pair. The CAs in the `earlier` bundles stay trusted, as other replicas still serve under them.
pub fn renewed<'a>(
    service: &ServiceName,
    earlier: impl IntoIterator<Item = &'a [u8]>,
    now: Timestamp,
) -> anyhow::Result<SecretData> {
    let issued = issue(&service.dns_names(), now)?;
    let mut authorities = vec![issued.authority];
    for authority in earlier.into_iter().flat_map(|bundle| pem::certificates(bundle).unwrap_or_default()) {
        if Validity::of(&authority).is_some_and(|validity| validity.until > now) && !authorities.contains(&authority) {
            authorities.push(authority);
        }
    }
    authorities.truncate(MAX_AUTHORITIES);
    Ok(SecretData {
        authorities: pem::encode(&authorities).into_bytes(),
        certificate: issued.certificate.into_bytes(),
        key: issued.key.into_bytes(),
    })
}

/// Judges `pair` as kube-apiserver would with `authorities` as its `caBundle`.
pub fn verify(
    pair: &KeyPair,
    authorities: &[CertificateDer<'static>],
    service: &ServiceName,
    now: Timestamp,
) -> anyhow::Result<()> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(authorities.iter().cloned());
    let (leaf, intermediates) = pair.chain.split_first().context("there is no certificate")?;
    // A replica whose clock is behind must not replace what the others have just issued, again and again.
    let time = UnixTime::since_unix_epoch(now.max(pair.validity.from).as_duration().unsigned_abs());
    let name = ServerName::try_from(service.host())?;
    let verifier = WebPkiServerVerifier::builder_with_provider(roots.into(), Arc::clone(&PROVIDER)).build()?;
    verifier.verify_server_cert(leaf, intermediates, &name, &[], time)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn service() -> ServiceName {
        "metrics/tidegauge".parse().unwrap()
    }

    fn hour(hours: i64) -> Timestamp {
        Timestamp::from_second(1_800_000_000 + hours * 3600).unwrap()
    }

    fn read(data: &SecretData, hours: i64) -> Stored {
        Stored::read(data, &service(), hour(hours)).unwrap()
    }

    #[test]
    fn a_pair_is_renewed_with_a_third_of_its_year_left() {
        let data = renewed(&service(), [], hour(0)).unwrap();
        for (days, is_due) in [(-2, false), (0, false), (243, false), (244, true), (364, true)] {
            assert_eq!(read(&data, days * 24).is_due(hour(days * 24)), is_due, "day {days}");
        }
        assert!(Stored::read(&data, &service(), hour(366 * 24)).is_err());
    }

    #[test]
    fn the_earlier_ca_is_trusted_for_the_overlap_and_no_longer() {
        let old = renewed(&service(), [], hour(0)).unwrap();
        let earlier = [&old.authorities[..], b"junk", &old.authorities];
        let new = read(&renewed(&service(), earlier, hour(10)).unwrap(), 10);
        let old = read(&old, 10);
        assert_eq!(new.authorities.len(), 2);
        verify(&old.pair, &new.authorities, &service(), hour(10)).unwrap();
        assert_eq!(new.pruned(&service(), hour(11)), None);

        let pruned = pem::certificates(&new.pruned(&service(), hour(12)).unwrap()).unwrap();
        verify(&new.pair, &pruned, &service(), hour(12)).unwrap();
        assert!(verify(&old.pair, &pruned, &service(), hour(12)).is_err());
        assert_eq!(old.pruned(&service(), hour(12)), None);
    }

    #[test]
    fn a_bundle_keeps_no_expired_ca_and_does_not_grow_without_end() {
        let mut data = renewed(&service(), [], hour(0)).unwrap();
        for _ in 0..MAX_AUTHORITIES + 2 {
            data = renewed(&service(), [&data.authorities[..]], hour(0)).unwrap();
        }
        assert_eq!(read(&data, 0).authorities.len(), MAX_AUTHORITIES);
        let late = renewed(&service(), [&data.authorities[..]], hour(9000)).unwrap();
        assert_eq!(read(&late, 9000).authorities.len(), 1);
    }

    #[test]
    fn a_secret_that_kube_apiserver_would_reject_is_unusable() {
        let good = renewed(&service(), [], hour(0)).unwrap();
        let other = renewed(&service(), [], hour(0)).unwrap();
        let cases = [
            (SecretData::default(), "holds no certificate"),
            (SecretData { key: other.key, ..good.clone() }, "does not belong"),
            (SecretData { key: good.key[..80].to_vec(), ..good.clone() }, "cut short"),
            (SecretData { authorities: Vec::new(), ..good.clone() }, "ca.crt"),
            (SecretData { authorities: other.authorities, ..good }, "does not verify"),
            (renewed(&"metrics/other".parse().unwrap(), [], hour(0)).unwrap(), "not valid for name"),
        ];
        for (data, cause) in cases {
            let error = format!("{:#}", Stored::read(&data, &service(), hour(0)).err().unwrap());
            assert!(error.contains(cause), "{error}");
        }
    }
}
