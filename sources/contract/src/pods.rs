//! How a source learns which pods exist, without depending on a Kubernetes client.

use std::net::IpAddr;
use std::sync::Arc;

use async_trait::async_trait;

use crate::{Selector, SourceError};

pub trait PodDirectory: Send + Sync {
    /// Does no I/O: the watch starts with its first use and ends when it is dropped.
    fn watch(&self, namespace: &str, selector: &Selector) -> Arc<dyn PodWatch>;
}

#[async_trait]
pub trait PodWatch: Send + Sync {
    /// The selected pods that are neither deleted nor finished.
    async fn pods(&self) -> Result<Vec<Arc<Pod>>, SourceError>;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pod {
    pub uid: String,
    pub namespace: String,
    pub name: String,
    pub address: Option<IpAddr>,
    pub named_ports: Vec<(String, u16)>,
    /// Stays true when overload makes the pod unready.
    pub has_been_ready: bool,
}
