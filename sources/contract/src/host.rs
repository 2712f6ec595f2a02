//! The services that tidegauge lends to one source. New ones are added here, as methods.

use std::fmt;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use async_trait::async_trait;
use tokio::net::TcpStream;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::resolver::Resolver;
use crate::{ErrorKind, SourceError};

/// Decides where a confined source may connect.
#[async_trait]
pub trait AddressPolicy: Send + Sync {
    /// `name` is what the settings or the backend called the server, and `address` is what it resolved to.
    async fn check(&self, name: &str, address: SocketAddr) -> Result<(), SourceError>;

    /// The namespace of the team that wrote the source.
    fn namespace(&self) -> Option<&str> {
        None
    }
}

/// Cheap to clone. The default one confines nothing, and its tasks never end.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Host {
    ended: CancellationToken,
    policy: Option<Arc<dyn AddressPolicy>>,
    resolver: Resolver,
}

/// Ends the tasks of a [`Host`] when it is dropped.
#[non_exhaustive]
pub struct HostGuard {
    _ends_tasks: DropGuard,
}

impl Host {
    /// With a `policy`, the source is confined. Keep the guard for as long as the source.
    pub fn new(policy: Option<Arc<dyn AddressPolicy>>) -> (Self, HostGuard) {
        let ended = CancellationToken::new();
        let resolver = match policy.as_ref().and_then(|policy| policy.namespace()) {
            Some(namespace) => Resolver::of_team(namespace),
            None => Resolver::default(),
        };
        (Self { ended: ended.clone(), policy, resolver }, HostGuard { _ends_tasks: ended.drop_guard() })
    }

    /// Whether the settings come from somebody who is not trusted. Such a source connects only to what
    /// [`Self::resolve`] gives it, and reads no file, variable or identity of the process.
    pub fn is_confined(&self) -> bool {
        self.policy.is_some()
    }

    /// The only namespace whose objects a confined source may look at.
    pub fn namespace(&self) -> Option<&str> {
        self.policy.as_ref()?.namespace()
    }

    /// Runs `task` until it is done, or the source has left the config. It needs a runtime, so call it in a fetch.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.ended.clone().run_until_cancelled_owned(task));
    }

    /// The addresses of a host name or an IP address, if the source may connect to all of them.
    pub async fn resolve(&self, name: &str, port: u16) -> Result<Vec<SocketAddr>, SourceError> {
        let name = name.trim_matches(['[', ']']);
        let addresses = self.resolver.resolve(name, port).await.map_err(unreachable)?;
        if let Some(policy) = &self.policy {
            for address in &addresses {
                policy.check(name, *address).await?;
            }
        }
        Ok(addresses)
    }

    /// Connects to the first address from [`Self::resolve`] that accepts. It has no timeout of its own.
    pub async fn connect(&self, name: &str, port: u16) -> Result<TcpStream, SourceError> {
        let addresses = self.resolve(name, port).await?;
        let stream = TcpStream::connect(addresses.as_slice()).await.map_err(unreachable)?;
        stream.set_nodelay(true).map_err(unreachable)?;
        Ok(stream)
    }
}

impl fmt::Debug for Host {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Host").field("is_confined", &self.is_confined()).finish()
    }
}

fn unreachable(error: io::Error) -> SourceError {
    let text = error.to_string().to_lowercase();
    let cause = text.split(" (os error").next().unwrap_or_default();
    SourceError::new(ErrorKind::Unreachable, format!("cannot connect: {cause}"))
}

#[cfg(test)]
mod tests {
    use tokio::net::TcpListener;
    use tokio::sync::oneshot;

    use super::*;

    struct OnlyPort(u16);

    #[async_trait]
    impl AddressPolicy for OnlyPort {
        async fn check(&self, name: &str, address: SocketAddr) -> Result<(), SourceError> {
            if address.port() == self.0 { Ok(()) } else { Err(SourceError::new(ErrorKind::Denied, name)) }
        }
    }

    #[tokio::test]
    async fn a_task_ends_with_the_source_even_if_it_holds_the_host() {
        let (host, guard) = Host::new(None);
        let (sender, receiver) = oneshot::channel::<()>();
        let held = (host.clone(), sender);
        host.spawn(async move {
            let _held = held;
            std::future::pending().await
        });
        drop(guard);
        assert!(receiver.await.is_err());
    }

    #[tokio::test]
    async fn a_confined_source_connects_only_where_the_policy_lets_it() {
        let mut listeners = Vec::new();
        for _ in 0..2 {
            listeners.push(TcpListener::bind("127.0.0.1:0").await.unwrap());
        }
        let port = |index: usize| listeners[index].local_addr().unwrap().port();
        let (host, _guard) = Host::new(Some(Arc::new(OnlyPort(port(0)))));
        assert!(host.connect("127.0.0.1", port(0)).await.is_ok());
        assert_eq!(host.connect("127.0.0.1", port(1)).await.unwrap_err().kind(), ErrorKind::Denied);
    }
}
