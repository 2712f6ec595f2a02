//! The pair in use, which a reload or a renewal replaces.

use std::sync::Arc;

use arc_swap::ArcSwap;
use jiff::Timestamp;
use tokio_rustls::TlsAcceptor;
use tracing::{info, warn};

use super::key_pair::KeyPair;

/// What new connections are served with. Open ones keep the pair of their handshake.
#[derive(Clone)]
pub struct Current(Arc<ArcSwap<KeyPair>>);

impl Current {
    pub fn new(pair: KeyPair) -> Self {
        let until = pair.validity.until;
        if until < Timestamp::now() {
            warn!(expired = %until, "the serving certificate has expired");
        }
        Self(Arc::new(ArcSwap::from_pointee(pair)))
    }

    pub fn replace(&self, pair: KeyPair) {
        self.0.store(Arc::new(pair));
        info!(expires = %self.expiry(), "serving a new certificate");
    }

    pub(super) fn pair(&self) -> Arc<KeyPair> {
        self.0.load_full()
    }

    pub fn expiry(&self) -> Timestamp {
        self.0.load().validity.until
    }

    pub fn acceptor(&self) -> TlsAcceptor {
        Arc::clone(&self.0.load().config).into()
    }
}
