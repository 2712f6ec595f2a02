//! Internal. PEM in and out. The only user of rustls-pemfile, which rustls-pki-types' `PemObject` can replace.

use anyhow::{Context, anyhow};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tidegauge_source::text;

const BYTES_PER_LINE: usize = 48;

/// Every certificate in `pem`, of which there is at least one.
pub fn certificates(pem: &[u8]) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    let found: Vec<_> =
        rustls_pemfile::certs(&mut text::decode(pem)?.as_bytes()).collect::<Result<_, _>>().map_err(damaged)?;
    anyhow::ensure!(!found.is_empty(), "no PEM certificate found");
    Ok(found)
}

pub fn private_key(pem: &[u8]) -> anyhow::Result<PrivateKeyDer<'static>> {
    rustls_pemfile::private_key(&mut text::decode(pem)?.as_bytes())
        .map_err(damaged)?
        .context("no unencrypted PEM private key found")
}

pub fn encode(certificates: &[CertificateDer<'_>]) -> String {
    let mut pem = String::new();
    for certificate in certificates {
        pem.push_str("-----BEGIN CERTIFICATE-----\n");
        for line in certificate.chunks(BYTES_PER_LINE) {
            BASE64_STANDARD.encode_string(line, &mut pem);
            pem.push('\n');
        }
        pem.push_str("-----END CERTIFICATE-----\n");
    }
    pem
}

/// Drops the parser's message, which may quote a line of a key.
fn damaged(_: std::io::Error) -> anyhow::Error {
    anyhow!("a PEM block is cut short or damaged")
}
