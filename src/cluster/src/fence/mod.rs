//! Where the sources of a team may connect: to its own namespace's Services and pods, and to what `teams.allow` lists.
//!
//! It needs the verbs `list` and `watch` on `pods` and `services`, in the whole cluster or in each of the namespaces
//! given to [`Fence::new`]. Without them a team reaches only the single addresses that `teams.allow` lists.

mod claims;
mod ledger;
mod rule;
#[cfg(test)]
mod tests;

use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, OnceLock};

use arc_swap::ArcSwap;
use async_trait::async_trait;
use kube::Client;
use tidegauge_source::{AddressPolicy, Allowed, ErrorKind, SourceError};

use claims::Claim;
use ledger::Ledger;
use rule::Attempt;

/// Cheap to clone. It watches nothing until a team has a source.
#[derive(Clone)]
pub struct Fence(Arc<Shared>);

struct Shared {
    client: Option<Client>,
    namespaces: Vec<String>,
    allowed: ArcSwap<Vec<Allowed>>,
    ledgers: OnceLock<Vec<Ledger>>,
}

impl Fence {
    /// With no `namespaces` it watches the whole cluster. With no `client`, no address belongs to any namespace.
    pub fn new(client: Option<Client>, namespaces: &[String]) -> Self {
        let namespaces = namespaces.to_vec();
        Self(Arc::new(Shared { client, namespaces, allowed: ArcSwap::default(), ledgers: OnceLock::new() }))
    }

    /// Replaces `teams.allow` for every policy, from its next connection on. Open connections are not judged again, so
    /// build the teams' sources anew when the list has changed.
    pub fn set_allowed(&self, allowed: Vec<Allowed>) {
        self.0.allowed.store(Arc::new(allowed));
    }

    /// The policy for the sources of one namespace.
    pub fn policy_for(&self, namespace: &str) -> Arc<dyn AddressPolicy> {
        // The first list of a large cluster takes a while, so it should not wait for the first read.
        if tokio::runtime::Handle::try_current().is_ok() {
            self.0.ledgers();
        }
        Arc::new(Policy { shared: self.0.clone(), namespace: namespace.to_owned() })
    }
}

impl Shared {
    fn ledgers(&self) -> &[Ledger] {
        self.ledgers.get_or_init(|| match &self.client {
            None => Vec::new(),
            Some(client) if self.namespaces.is_empty() => Ledger::start(client, None).into(),
            Some(client) => self.namespaces.iter().flat_map(|name| Ledger::start(client, Some(name))).collect(),
        })
    }

    /// Only the view of `namespace` must be current. Else one team could stop all others by deleting a RoleBinding.
    async fn claims_on(&self, address: IpAddr, namespace: &str) -> Result<Vec<Claim>, SourceError> {
        let mut claims = Vec::new();
        for ledger in self.ledgers() {
            if ledger.covers(namespace) {
                ledger.check_current().await?;
            }
            claims.extend(ledger.claims_on(address));
        }
        Ok(claims)
    }
}

struct Policy {
    shared: Arc<Shared>,
    namespace: String,
}

#[async_trait]
impl AddressPolicy for Policy {
    async fn check(&self, name: &str, address: SocketAddr) -> Result<(), SourceError> {
        let attempt = Attempt::new(&self.namespace, name, address);
        let allowed = self.shared.allowed.load_full();
        if attempt.is_listed_outright(&allowed) {
            return Ok(());
        }
        let claims = self.shared.claims_on(attempt.address, &self.namespace).await.map_err(|cause| {
            SourceError::new(cause.kind(), format!("cannot tell whether {name} is in this namespace: {cause}"))
        })?;
        // A name's addresses may take turns, so the message leaves them out.
        attempt.judge(&allowed, claims).map_err(|refusal| {
            SourceError::new(ErrorKind::Denied, format!("not allowed to connect to {name}: {refusal}"))
        })
    }

    fn namespace(&self) -> Option<&str> {
        Some(&self.namespace)
    }
}
