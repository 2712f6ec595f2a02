//! An HTTP/2 client that calls as kube-apiserver does. h2load and its like cannot present a client certificate.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use futures::future::try_join_all;
use h2::client::SendRequest;
use hyper::body::Bytes;
use hyper::header::{HeaderMap, HeaderName, HeaderValue};
use hyper::{Request, StatusCode, Uri};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::ServerName;
use rustls::{ClientConfig, RootCertStore};
use tidegauge_kit::pem;
use tidegauge_lab::{Authority, ControlPlane, KeyPair, Process, Tidegauge, external_path};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

/// What kube-apiserver sends along with the HPA controller's requests.
const PROXIED_HEADERS: [(&str, &str); 9] = [
    ("accept", "application/vnd.kubernetes.protobuf, */*"),
    ("accept-encoding", "gzip"),
    ("user-agent", "kube-controller-manager/v1.34.3 (linux/amd64) kubernetes/df11db1/horizontal-pod-autoscaler"),
    ("x-forwarded-for", "10.0.0.1"),
    ("x-remote-user", "system:serviceaccount:kube-system:horizontal-pod-autoscaler"),
    ("x-remote-group", "system:serviceaccounts"),
    ("x-remote-group", "system:serviceaccounts:kube-system"),
    ("x-remote-group", "system:authenticated"),
    ("x-remote-extra-authentication.kubernetes.io%2fcredential-id", "JTI=5d1c3c0e-7b0a-4f59-9d53-0c6f1b2a8e47"),
];
/// As large as that of Go's client, so that flow control is not what is measured.
const CONNECTION_WINDOW: u32 = 1 << 30;

/// A server, and how to get in.
#[derive(Clone)]
pub struct Target {
    origin: Uri,
    tls: Arc<ClientConfig>,
    pub headers: HeaderMap,
    pub processes: Vec<u32>,
}

impl Target {
    /// `roots` is PEM text.
    pub fn new(origin: Uri, roots: &str, identity: Option<&KeyPair>, processes: Vec<u32>) -> anyhow::Result<Self> {
        let certificates = |text: &str| pem::certificates(text.as_bytes());
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(certificates(roots)?);
        let provider = CryptoProvider::get_default().context("the lab installs a provider")?.clone();
        let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
        let builder = builder.with_root_certificates(store);
        let mut tls = match identity {
            Some(KeyPair { certificate, key }) => {
                builder.with_client_auth_cert(certificates(certificate)?, pem::private_key(key.as_bytes())?)?
            }
            None => builder.with_no_client_auth(),
        };
        tls.alpn_protocols = vec![b"h2".to_vec()];
        let header = |(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value));
        Ok(Self { origin, tls: Arc::new(tls), headers: PROXIED_HEADERS.into_iter().map(header).collect(), processes })
    }

    /// With the front proxy's certificate, so that each verdict comes from a SubjectAccessReview.
    pub fn of(server: &Tidegauge, plane: &ControlPlane) -> anyhow::Result<Self> {
        let identity = Some(&plane.front_proxy_client);
        Self::new(server.direct.url().parse()?, &server.ca.certificate, identity, vec![server.process.id()])
    }

    /// A server on loopback that lets anybody in.
    pub async fn once_listening(process: &Process, port: u16, authority: &Authority) -> anyhow::Result<Self> {
        let origin = format!("https://127.0.0.1:{port}").parse()?;
        let target = Self::new(origin, &authority.certificate, None, vec![process.id()])?;
        process.wait_for("a connection", async || target.connect().await.map(drop)).await;
        Ok(target)
    }

    pub fn uri(&self, metric: &str, selector: &str) -> Uri {
        self.uri_of(&external_path(crate::NAMESPACE, metric, selector))
    }

    pub fn uri_of(&self, path: &str) -> Uri {
        let mut parts = self.origin.clone().into_parts();
        parts.path_and_query = path.parse().ok();
        Uri::from_parts(parts).expect("an origin and a path")
    }

    pub async fn connect(&self) -> anyhow::Result<Connection<'_>> {
        let host = self.origin.host().context("the URL has no host")?;
        let stream = TcpStream::connect((host, self.origin.port_u16().unwrap_or(443))).await?;
        stream.set_nodelay(true)?;
        let name = ServerName::try_from(host.to_owned())?;
        let stream = TlsConnector::from(self.tls.clone()).connect(name, stream).await?;
        let mut builder = h2::client::Builder::new();
        let (sender, driver) = builder.initial_connection_window_size(CONNECTION_WINDOW).handshake(stream).await?;
        tokio::spawn(driver);
        Ok(Connection { sender, headers: &self.headers })
    }

    pub async fn load(&self, shape: Shape) -> anyhow::Result<Load<'_>> {
        let connections = try_join_all((0..shape.connections).map(|_| self.connect())).await?;
        Ok(Load { connections, askers: shape.connections * shape.streams })
    }
}

/// Connections that stay open, as kube-apiserver's do, so that handshakes are not what is measured.
pub struct Load<'a> {
    connections: Vec<Connection<'a>>,
    askers: usize,
}

impl Load<'_> {
    /// Reads `uris` in turn, as fast as they are answered. Returns the seconds that each read took.
    pub async fn saturate(&self, uris: &[Uri], length: Duration) -> anyhow::Result<Vec<f64>> {
        let end = Instant::now() + length;
        let ask = async |asker: usize| {
            let (connection, mut latencies) = (&self.connections[asker % self.connections.len()], Vec::new());
            for uri in uris.iter().cycle().skip(asker * uris.len() / self.askers) {
                let asked = Instant::now();
                if asked >= end {
                    break;
                }
                connection.read(uri).await?;
                latencies.push(asked.elapsed().as_secs_f64());
            }
            anyhow::Ok(latencies)
        };
        Ok(try_join_all((0..self.askers).map(ask)).await?.concat())
    }
}

#[derive(Clone, Copy)]
pub struct Shape {
    pub connections: usize,
    /// Requests in flight on each.
    pub streams: usize,
}

/// How kube-apiserver calls.
pub const MULTIPLEXED: Shape = Shape { connections: 1, streams: 32 };

pub struct Connection<'a> {
    sender: SendRequest<Bytes>,
    headers: &'a HeaderMap,
}

impl Connection<'_> {
    pub async fn get(&self, uri: &Uri) -> anyhow::Result<(StatusCode, Vec<u8>)> {
        let mut request = Request::get(uri).body(())?;
        *request.headers_mut() = self.headers.clone();
        let (response, _) = self.sender.clone().ready().await?.send_request(request, true)?;
        let (head, mut stream) = response.await?.into_parts();
        let mut body = Vec::new();
        while let Some(chunk) = stream.data().await.transpose()? {
            stream.flow_control().release_capacity(chunk.len())?;
            body.extend_from_slice(&chunk);
        }
        Ok((head.status, body))
    }

    /// Fails on anything but a 200, since a refusal is cheap.
    pub async fn read(&self, uri: &Uri) -> anyhow::Result<String> {
        let (status, body) = self.get(uri).await?;
        ensure!(status == StatusCode::OK, "{uri} answered {status}: {}", String::from_utf8_lossy(&body));
        Ok(String::from_utf8(body)?)
    }
}
