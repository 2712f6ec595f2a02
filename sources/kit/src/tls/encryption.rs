//! TLS over a connection that a source has opened itself.

use std::io;
use std::sync::Arc;

use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use tidegauge_source::{ErrorKind, SourceError};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use super::Tls;

/// Internal. The certificates at one moment, and the name to greet one server with.
#[derive(Clone)]
pub struct Encryption {
    /// The same `Arc` for as long as the certificates stay the same.
    pub config: Arc<ClientConfig>,
    name: ServerName<'static>,
}

impl Tls {
    /// Internal. The name that the certificate of `host` must bear, if any can.
    #[doc(hidden)]
    pub fn name_for(&self, host: &str) -> Option<ServerName<'static>> {
        match self.server_name() {
            Some(name) => Some(name.clone()),
            None => ServerName::try_from(host.trim_matches(['[', ']']).to_owned()).ok(),
        }
    }

    /// Internal. Reads the secrets anew.
    #[doc(hidden)]
    pub fn towards(&self, host: &str) -> Result<Encryption, SourceError> {
        let no_name =
            || SourceError::new(ErrorKind::Unreachable, "no certificate can bear this name; set tls.serverName");
        Ok(Encryption { name: self.name_for(host).ok_or_else(no_name)?, config: self.config()? })
    }
}

impl Encryption {
    /// Makes the handshake. [`explain_io`] puts a failure into words.
    pub async fn start<S: AsyncRead + AsyncWrite + Unpin>(&self, stream: S) -> io::Result<TlsStream<S>> {
        TlsConnector::from(self.config.clone()).connect(self.name.clone(), stream).await
    }
}

/// Internal. [`explain`](super::explain), if TLS is the cause of `error`.
pub fn explain_io(error: &io::Error) -> Option<String> {
    error.get_ref()?.downcast_ref().map(super::explain)
}
