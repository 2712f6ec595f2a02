//! Connections that a test drives byte by byte.

use std::io;
use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::CertificateDer;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, RootCertStore, SupportedProtocolVersion};
use tidegauge_lab::{KeyPair, PATIENCE};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

pub const HTTP2_PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0";

pub fn certificates(pem: &str) -> Vec<CertificateDer<'static>> {
    tidegauge_kit::pem::certificates(pem.as_bytes()).unwrap()
}

pub async fn tcp(port: u16) -> TcpStream {
    TcpStream::connect(("127.0.0.1", port)).await.unwrap()
}

/// A TLS client that verifies the server as kube-apiserver does.
pub struct Dialer(ClientConfig);

impl Dialer {
    pub fn trusting(bundle: &str) -> Self {
        Self::new(bundle, rustls::DEFAULT_VERSIONS, None)
    }

    /// `identity` is presented as it is, even if its key is not the certificate's.
    pub fn new(bundle: &str, versions: &[&'static SupportedProtocolVersion], identity: Option<&KeyPair>) -> Self {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates(bundle));
        let builder = ClientConfig::builder_with_provider(Arc::clone(CryptoProvider::get_default().unwrap()))
            .with_protocol_versions(versions)
            .unwrap()
            .with_root_certificates(roots);
        let mut config = match identity {
            None => builder.with_no_client_auth(),
            Some(pair) => {
                let key = tidegauge_kit::pem::private_key(pair.key.as_bytes()).unwrap();
                let key = builder.crypto_provider().key_provider.load_private_key(key).unwrap();
                let identity = SingleCertAndKey::from(CertifiedKey::new(certificates(&pair.certificate), key));
                builder.with_client_cert_resolver(Arc::new(identity))
            }
        };
        config.resumption = rustls::client::Resumption::disabled();
        Self(config)
    }

    pub async fn connect(&self, port: u16, protocol: &str) -> io::Result<TlsStream<TcpStream>> {
        let mut config = self.0.clone();
        config.alpn_protocols = vec![protocol.into()];
        let stream = TcpStream::connect(("127.0.0.1", port)).await?;
        stream.set_nodelay(true)?;
        TlsConnector::from(Arc::new(config)).connect("tidegauge.tidegauge.svc".try_into().unwrap(), stream).await
    }

    /// The certificate that a new connection is served with.
    pub async fn served(&self, port: u16) -> io::Result<CertificateDer<'static>> {
        Ok(self.connect(port, "h2").await?.get_ref().1.peer_certificates().unwrap()[0].clone())
    }

    /// The status of a GET on a new HTTP/1.1 connection.
    pub async fn status(&self, port: u16, path: &str) -> io::Result<u16> {
        get(&mut self.connect(port, "http/1.1").await?, path, "").await
    }
}

/// Sends one HTTP/1.1 request and returns the status. The reply must be small enough to arrive in one piece.
pub async fn get(stream: &mut (impl AsyncRead + AsyncWrite + Unpin), path: &str, headers: &str) -> io::Result<u16> {
    stream.write_all(format!("GET {path} HTTP/1.1\r\nhost: tidegauge\r\n{headers}\r\n").as_bytes()).await?;
    stream.flush().await?;
    let mut reply = [0; 4096];
    let length = timeout(PATIENCE, stream.read(&mut reply)).await??;
    let status = String::from_utf8_lossy(&reply[..length]).split(' ').nth(1).and_then(|code| code.parse().ok());
    status.ok_or_else(|| io::ErrorKind::UnexpectedEof.into())
}

/// Waits for the server to hang up, and returns all that it sent.
pub async fn closed(mut stream: impl AsyncRead + Unpin) -> Vec<u8> {
    let mut received = Vec::new();
    timeout(PATIENCE, stream.read_to_end(&mut received)).await.expect("the server keeps the connection open").ok();
    received
}

/// Whether HTTP/2 frames hold a GOAWAY that reports no error.
pub fn has_graceful_goaway(mut frames: &[u8]) -> bool {
    while let [high, middle, low, kind, _, _, _, _, _, rest @ ..] = frames {
        let (payload, next) = rest.split_at(u32::from_be_bytes([0, *high, *middle, *low]) as usize);
        if *kind == 7 {
            return payload[4..8] == [0; 4];
        }
        frames = next;
    }
    false
}
