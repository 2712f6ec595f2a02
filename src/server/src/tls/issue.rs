//! Makes a CA and one serving certificate under it. The CA's key is then dropped, so nobody can steal it.

use jiff::{SignedDuration, Timestamp};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose,
};
use rustls::pki_types::CertificateDer;
use time::OffsetDateTime;

const LIFETIME: SignedDuration = SignedDuration::from_hours(365 * 24);
/// Certificates start this long before they are made, for machines whose clocks are behind.
pub const BACKDATING: SignedDuration = SignedDuration::from_hours(1);

pub struct Issued {
    pub authority: CertificateDer<'static>,
    pub certificate: String,
    pub key: String,
}

pub fn issue(names: &[String], now: Timestamp) -> anyhow::Result<Issued> {
    let mut common = CertificateParams::default();
    common.not_before = OffsetDateTime::from_unix_timestamp((now - BACKDATING).as_second())?;
    common.not_after = OffsetDateTime::from_unix_timestamp((now + LIFETIME).as_second())?;

    let mut authority = common.clone();
    // Some clients try only the first CA of a name, and two of ours share a bundle during a renewal.
    authority.distinguished_name.push(DnType::CommonName, format!("tidegauge CA {:016x}", fastrand::u64(..)));
    authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    authority.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;

    let mut leaf = common;
    leaf.subject_alt_names = CertificateParams::new(names)?.subject_alt_names;
    leaf.distinguished_name.push(DnType::CommonName, "tidegauge");
    leaf.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    leaf.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    leaf.use_authority_key_identifier_extension = true;
    let key = KeyPair::generate()?;
    let certificate = leaf.signed_by(&key, &authority)?.pem();
    Ok(Issued { authority: authority.der().clone(), certificate, key: key.serialize_pem() })
}
