//! Whom the cluster trusts, as its ConfigMap `extension-apiserver-authentication` says.

mod watch;

use std::borrow::Cow;
use std::collections::BTreeMap;

use http::{HeaderMap, HeaderName, HeaderValue};
use percent_encoding::percent_decode_str;
use rustls::pki_types::CertificateDer;

pub use self::watch::watch;
use crate::user::User;
use tidegauge_kit::pem;

/// The two sets of CAs stay apart: under one pool, any client certificate could name any user in a header.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Trust {
    pub client_authorities: Vec<CertificateDer<'static>>,
    pub proxy_authorities: Vec<CertificateDer<'static>>,
    /// Empty allows any.
    proxy_names: Vec<String>,
    user_headers: Vec<HeaderName>,
    uid_headers: Vec<HeaderName>,
    group_headers: Vec<HeaderName>,
    extra_prefixes: Vec<HeaderName>,
}

impl Trust {
    /// Any key may be absent. The error names the key that cannot be read.
    pub fn parse(data: &BTreeMap<String, String>) -> Result<Self, String> {
        Ok(Self {
            client_authorities: read(data, "client-ca-file", certificates)?,
            proxy_authorities: read(data, "requestheader-client-ca-file", certificates)?,
            proxy_names: read(data, "requestheader-allowed-names", names)?,
            user_headers: read(data, "requestheader-username-headers", header_names)?,
            uid_headers: read(data, "requestheader-uid-headers", header_names)?,
            group_headers: read(data, "requestheader-group-headers", header_names)?,
            extra_prefixes: read(data, "requestheader-extra-headers-prefix", header_names)?,
        })
    }

    /// Keeps the earlier CAs where these settings have none: an emptied key is an accident, not a rotation.
    pub fn or_earlier(self, earlier: &Self) -> Self {
        let client_authorities =
            if self.client_authorities.is_empty() { &earlier.client_authorities } else { &self.client_authorities };
        // The proxy's names and headers belong to its CA.
        let proxy = if self.proxy_authorities.is_empty() { earlier } else { &self };
        Self { client_authorities: client_authorities.clone(), ..proxy.clone() }
    }

    /// What an operator should know about these settings.
    pub fn concern(&self) -> Option<&'static str> {
        let is_shared = |authority| self.client_authorities.contains(authority);
        if self.proxy_authorities.is_empty() {
            Some("the cluster names no request-header CA, so requests through kube-apiserver will be refused")
        } else if self.proxy_names.is_empty() && self.proxy_authorities.iter().any(is_shared) {
            Some(
                "one CA signs both the front proxy and ordinary clients, and any name is allowed, so any client can \
                 pose as any user; set --requestheader-allowed-names on kube-apiserver",
            )
        } else {
            None
        }
    }

    pub fn allows_proxy(&self, common_name: &str) -> bool {
        self.proxy_names.is_empty() || self.proxy_names.iter().any(|name| name == common_name)
    }

    /// Only for a peer that is known to be the front proxy.
    pub fn user_named_in<'a>(&self, headers: &'a HeaderMap) -> Option<User<'a>> {
        let first = |names: &[HeaderName]| names.iter().find_map(|name| headers.get(name).and_then(text));
        let groups = self.group_headers.iter().flat_map(|name| headers.get_all(name)).filter_map(text).collect();
        let extra = |(name, value): (&'a HeaderName, &'a HeaderValue)| {
            let key = self.extra_prefixes.iter().find_map(|prefix| name.as_str().strip_prefix(prefix.as_str()))?;
            Some((percent_decode_str(key).decode_utf8().unwrap_or(key.into()), text(value).unwrap_or_default()))
        };
        let user = User {
            name: first(&self.user_headers)?,
            uid: first(&self.uid_headers).unwrap_or_default(),
            groups,
            extra: headers.iter().filter_map(extra).collect(),
        };
        Some(user.authenticated())
    }
}

/// Names need not be ASCII, which `HeaderValue::to_str` demands.
fn text(value: &HeaderValue) -> Option<Cow<'_, str>> {
    let bytes = value.as_bytes();
    // The strict check is several times faster than the lossy one.
    (!bytes.is_empty()).then(|| str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed))
}

fn read<T>(
    data: &BTreeMap<String, String>,
    key: &str,
    parse: fn(&str) -> Result<Vec<T>, String>,
) -> Result<Vec<T>, String> {
    match data.get(key).map(|value| value.trim()) {
        None | Some("") => Ok(Vec::new()),
        Some(value) => parse(value).map_err(|cause| format!("{key}: {cause}")),
    }
}

fn certificates(text: &str) -> Result<Vec<CertificateDer<'static>>, String> {
    let certificates = pem::certificates(text.as_bytes());
    let is_readable = |certificate: &CertificateDer<'_>| webpki::anchor_from_trusted_cert(certificate).is_ok();
    certificates.ok().filter(|found| found.iter().any(is_readable)).ok_or_else(|| "not a PEM certificate".into())
}

fn names(json: &str) -> Result<Vec<String>, String> {
    let names: Option<Vec<String>> = serde_json::from_str(json).map_err(|_| "not a JSON list of strings")?;
    Ok(names.unwrap_or_default())
}

fn header_names(json: &str) -> Result<Vec<HeaderName>, String> {
    names(json)?.iter().map(|name| name.trim().parse().map_err(|_| format!("{name:?} is no header name"))).collect()
}
