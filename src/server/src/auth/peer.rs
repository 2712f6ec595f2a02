//! What the client certificate of a connection is good for.

use std::sync::Arc;

use arc_swap::{ArcSwap, ArcSwapOption};
use axum::http::HeaderMap;
use rustls::pki_types::{CertificateDer, UnixTime};
use tidegauge_cluster::trust::Trust;
use tidegauge_cluster::user::User;
use webpki::{EndEntityCert, KeyUsage};
use x509_parser::prelude::{FromDer, X509Certificate};

/// The other end of one connection. TLS has proved that it holds the key of its certificate, and nothing more.
#[derive(Default)]
pub struct Peer {
    chain: Vec<CertificateDer<'static>>,
    identity: ArcSwapOption<Identity>,
}

/// Who a certificate chain says the peer is. Connections outlive certificates and CAs, so it is worked out again when
/// the CAs change or a certificate expires.
pub(super) struct Identity {
    trust: Arc<Trust>,
    last_second: u64,
    pub is_proxy: bool,
    /// Who the peer is as an ordinary client, or why it is nobody.
    pub user: Result<User<'static>, String>,
}

impl Peer {
    /// `chain` is as presented: the leaf first, or empty.
    pub fn new(chain: &[CertificateDer<'_>]) -> Self {
        Self { chain: chain.iter().map(|certificate| certificate.clone().into_owned()).collect(), ..Self::default() }
    }

    /// `None` without a certificate.
    pub(super) fn identity(&self, trust: &ArcSwap<Trust>) -> Option<Arc<Identity>> {
        self.identity_at(&trust.load(), UnixTime::now())
    }

    pub(super) fn identity_at(&self, trust: &Arc<Trust>, now: UnixTime) -> Option<Arc<Identity>> {
        let (leaf, intermediates) = self.chain.split_first()?;
        if let Some(known) = self.identity.load_full()
            && Arc::ptr_eq(&known.trust, trust)
            && now.as_secs() <= known.last_second
        {
            return Some(known);
        }
        let identity = Arc::new(Chain { leaf, intermediates }.identify(trust, now));
        self.identity.store(Some(identity.clone()));
        Some(identity)
    }
}

impl Identity {
    pub fn proxied_user<'a>(&self, headers: &'a HeaderMap) -> Option<User<'a>> {
        if self.is_proxy { self.trust.user_named_in(headers) } else { None }
    }
}

struct Chain<'a> {
    leaf: &'a CertificateDer<'static>,
    intermediates: &'a [CertificateDer<'static>],
}

impl Chain<'_> {
    fn identify(&self, trust: &Arc<Trust>, now: UnixTime) -> Identity {
        let subject = subject(self.leaf).unwrap_or_default();
        let has_proxy_authority = self.verify(&trust.proxy_authorities, now).is_ok();
        let is_proxy = has_proxy_authority && trust.allows_proxy(&subject.name);
        let user = match self.verify(&trust.client_authorities, now) {
            Ok(()) if subject.name.is_empty() => Err("the client certificate has no common name".into()),
            Ok(()) => Ok(subject.authenticated()),
            Err(_) if is_proxy => Err("the front proxy named no user".into()),
            Err(_) if has_proxy_authority => {
                Err(format!("{:?} is not among the cluster's requestheader-allowed-names", subject.name))
            }
            Err(error) => Err(format!("the client certificate {}", explain(&error))),
        };
        // A refused certificate may become valid later, so it is checked again every second.
        let last_second = if is_proxy || user.is_ok() { self.next_expiry(trust, now) } else { now.as_secs() };
        Identity { trust: trust.clone(), last_second, is_proxy, user }
    }

    fn verify(&self, authorities: &[CertificateDer<'static>], now: UnixTime) -> Result<(), webpki::Error> {
        // webpki does not look at the dates of a root. Kubernetes does.
        let anchors: Vec<_> = authorities
            .iter()
            .filter(|authority| expiry(authority).is_some_and(|last_second| now.as_secs() <= last_second))
            .filter_map(|authority| webpki::anchor_from_trusted_cert(authority).ok())
            .collect();
        let leaf = EndEntityCert::try_from(self.leaf)?;
        let usage = KeyUsage::client_auth();
        leaf.verify_for_usage(webpki::ALL_VERIFICATION_ALGS, &anchors, self.intermediates, now, usage, None, None)?;
        Ok(())
    }

    fn next_expiry(&self, trust: &Trust, now: UnixTime) -> u64 {
        let authorities = trust.client_authorities.iter().chain(&trust.proxy_authorities);
        let expiries = authorities.chain(self.intermediates).chain([self.leaf]).filter_map(expiry);
        expiries.filter(|last_second| now.as_secs() <= *last_second).min().unwrap_or_default()
    }
}

fn expiry(certificate: &CertificateDer<'_>) -> Option<u64> {
    let (_, certificate) = X509Certificate::from_der(certificate).ok()?;
    certificate.validity().not_after.timestamp().try_into().ok()
}

/// The common name is the user, and each organization a group.
fn subject(certificate: &CertificateDer<'_>) -> Option<User<'static>> {
    let (_, certificate) = X509Certificate::from_der(certificate).ok()?;
    let subject = certificate.subject();
    let name = subject.iter_common_name().last()?.as_str().ok()?.to_owned();
    let groups = subject.iter_organization().filter_map(|group| Some(group.as_str().ok()?.to_owned().into()));
    Some(User { name: name.into(), groups: groups.collect(), ..User::default() })
}

fn explain(error: &webpki::Error) -> String {
    match error {
        webpki::Error::UnknownIssuer => "is not signed by a CA that the cluster trusts".into(),
        webpki::Error::CertExpired { .. } => "has expired".into(),
        webpki::Error::CertNotValidYet { .. } => "is not valid yet".into(),
        webpki::Error::RequiredEkuNotFoundContext(_) => "is not for client authentication".into(),
        webpki::Error::UnsupportedCertVersion => "is X.509 version 1; issue it again as version 3".into(),
        other => format!("is not accepted: {other}"),
    }
}
