//! The address rule, as a function with no I/O.
//!
//! A team may control what a name resolves to, and a range for databases often holds the pods too. So a wide entry of
//! `teams.allow` opens neither what belongs to a namespace, nor the addresses by which a machine reaches itself.

use std::net::{IpAddr, SocketAddr};
use std::sync::LazyLock;

use ipnet::IpNet;
use tidegauge_source::Allowed;

use super::claims::{Claim, Holder};

/// Where tidegauge's own ports and its cloud identity are: the unspecified, loopback and link-local addresses, and the
/// metadata servers of Alibaba, Azure, AWS and Google that lie elsewhere.
static LOCAL_BLOCKS: LazyLock<Vec<IpNet>> = LazyLock::new(|| {
    let blocks = "0.0.0.0/8 127.0.0.0/8 169.254.0.0/16 ::/127 fe80::/10 \
                  100.100.100.200/32 168.63.129.16/32 fd00:ec2::/64 fd20:ce::254/128";
    blocks.split(' ').filter_map(|block| block.parse().ok()).collect()
});

/// No message names another namespace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Refusal {
    #[error("it is no Service or pod of this namespace, and teams.allow does not list it")]
    NotListed,
    #[error("it is a loopback, link-local or metadata address, and teams.allow does not list that address itself")]
    Local,
    #[error("it leads to another namespace, and teams.allow lists neither that Service's name nor its address")]
    OtherNamespace,
    #[error("it is a node's address, as a pod with hostNetwork has, and teams.allow does not list that address")]
    Node,
    #[error(
        "a Service without a selector may lead anywhere; use the backend's own address, which teams.allow must list"
    )]
    NoSelector,
    #[error("the Service has no TCP port {0}")]
    NoSuchPort(u16),
}

/// A connection that a team's source is about to open.
pub(super) struct Attempt<'a> {
    namespace: &'a str,
    name: &'a str,
    pub address: IpAddr,
    port: u16,
}

impl<'a> Attempt<'a> {
    /// `name` has resolved to `address`.
    pub fn new(namespace: &'a str, name: &'a str, address: SocketAddr) -> Self {
        Self { namespace, name, address: address.ip().to_canonical(), port: address.port() }
    }

    /// Whether an entry opens this address whoever holds it, so that no view of the cluster is needed.
    pub fn is_listed_outright(&self, allowed: &[Allowed]) -> bool {
        self.listing(allowed).any(|entry| match entry {
            Allowed::Address(_) => true,
            Allowed::Range(range) => LOCAL_BLOCKS.iter().any(|block| block.contains(range)),
            Allowed::Host(host) => host == "localhost" && self.address.is_loopback(),
            Allowed::Suffix(_) => false,
        })
    }

    /// `claims` are all that the cluster shows on the address.
    pub fn judge(&self, allowed: &[Allowed], mut claims: Vec<Claim>) -> Result<(), Refusal> {
        if self.is_listed_outright(allowed) {
            return Ok(());
        }
        if claims.iter().any(|claim| claim.holder != Holder::LeavingPod) {
            claims.retain(|claim| claim.holder != Holder::LeavingPod);
        }
        // Only a kubelet can give a pod a loopback address, as a control plane for tests does.
        let is_pod_on_loopback = self.address.is_loopback() && !claims.is_empty();
        if LOCAL_BLOCKS.iter().any(|block| block.contains(&self.address)) && !is_pod_on_loopback {
            return Err(Refusal::Local);
        }
        if claims.is_empty() {
            return self.judge_outside(allowed);
        }
        claims.iter().try_for_each(|claim| self.judge_claim(allowed, claim))
    }

    fn listing<'e>(&self, allowed: &'e [Allowed]) -> impl Iterator<Item = &'e Allowed> {
        allowed.iter().filter(|entry| entry.lists(self.name, self.address))
    }

    fn judge_outside(&self, allowed: &[Allowed]) -> Result<(), Refusal> {
        // With an ExternalName, a team can make the name of a Service lead anywhere.
        let opens = |entry: &Allowed| match entry {
            Allowed::Suffix(_) => !has_label_svc(self.name),
            _ => true,
        };
        if self.listing(allowed).any(opens) { Ok(()) } else { Err(Refusal::NotListed) }
    }

    fn judge_claim(&self, allowed: &[Allowed], claim: &Claim) -> Result<(), Refusal> {
        let is_own = *claim.namespace == *self.namespace;
        let mut is_open = is_own;
        for entry in self.listing(allowed) {
            match entry {
                Allowed::Range(_) | Allowed::Host(_) if claim.holder == Holder::Node => {
                    return Ok(());
                }
                Allowed::Host(host) if is_name_in(host, &claim.namespace) => return Ok(()),
                Allowed::Suffix(suffix) if has_label_svc(suffix) => is_open |= is_name_in(self.name, &claim.namespace),
                _ => {}
            }
        }
        match &claim.holder {
            Holder::Node => Err(Refusal::Node),
            _ if !is_open => Err(Refusal::OtherNamespace),
            Holder::ServiceWithoutSelector => Err(Refusal::NoSelector),
            Holder::Service { ports } if !ports.contains(&self.port) => Err(Refusal::NoSuchPort(self.port)),
            Holder::Service { .. } | Holder::Pod | Holder::LeavingPod => Ok(()),
        }
    }
}

fn has_label_svc(name: &str) -> bool {
    name.split('.').any(|label| label.eq_ignore_ascii_case("svc"))
}

/// Whether `name` is `SERVICE.NAMESPACE`, or has `NAMESPACE.svc` before the cluster's domain.
fn is_name_in(name: &str, namespace: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let labels: Vec<&str> = name.split('.').collect();
    match labels.iter().rposition(|label| *label == "svc") {
        Some(position) => labels[..position].last() == Some(&namespace),
        None => labels.len() == 2 && labels[1] == namespace,
    }
}

#[cfg(test)]
mod tests {
    use super::Refusal::*;
    use super::*;

    const INSIDE: &str = "10.1.0.7";

    fn claim(namespace: &str, holder: Holder) -> Claim {
        Claim { namespace: namespace.into(), holder }
    }

    fn service(namespace: &str) -> Claim {
        claim(namespace, Holder::Service { ports: [80].into() })
    }

    /// For the team `shop`, on port 80.
    fn judge(allow: &str, name: &str, address: &str, claims: &[Claim]) -> Result<(), Refusal> {
        let allowed: Vec<Allowed> = allow.split_whitespace().map(|entry| entry.parse().unwrap()).collect();
        Attempt::new("shop", name, SocketAddr::new(address.parse().unwrap(), 80)).judge(&allowed, claims.to_vec())
    }

    #[test]
    fn a_team_reaches_what_its_namespace_holds_by_any_name() {
        for own in [claim("shop", Holder::Pod), claim("shop", Holder::LeavingPod), service("shop")] {
            assert_eq!(judge("", "anything.example", INSIDE, &[own]), Ok(()));
        }
        let other_port = claim("shop", Holder::Service { ports: [6379].into() });
        assert_eq!(judge("10.0.0.0/8", "redis.shop", INSIDE, &[other_port]), Err(NoSuchPort(80)));
    }

    #[test]
    fn a_name_of_its_own_namespace_opens_nothing() {
        // As an ExternalName, or a headless Service with endpoints written by hand, makes it.
        assert_eq!(judge("", "db.shop.svc", "192.0.2.1", &[]), Err(NotListed));
        assert_eq!(judge("", "db.shop.svc", INSIDE, &[service("bank")]), Err(OtherNamespace));
        assert_eq!(judge("*.svc", "db.shop.svc", "192.0.2.1", &[]), Err(NotListed));
        assert_eq!(judge("*.cluster.local", "db.shop.SVC.cluster.local", "192.0.2.1", &[]), Err(NotListed));
        assert_eq!(judge("*.svc", "db.shop.svc", INSIDE, &[service("bank")]), Err(OtherNamespace));
    }

    #[test]
    fn a_service_without_a_selector_must_be_listed_itself() {
        let claims = [claim("shop", Holder::ServiceWithoutSelector)];
        for wide in ["", "0.0.0.0/0", "*.svc", "*.shop.svc"] {
            assert_eq!(judge(wide, "db.shop.svc", INSIDE, &claims), Err(NoSelector), "{wide}");
        }
        for exact in ["db.shop.svc", INSIDE] {
            assert_eq!(judge(exact, "db.shop.svc", INSIDE, &claims), Ok(()), "{exact}");
        }
    }

    #[test]
    fn a_node_belongs_to_no_team() {
        let claims = [claim("shop", Holder::Node), claim("kube-system", Holder::Node)];
        assert_eq!(judge("", INSIDE, INSIDE, &claims[..1]), Err(Node));
        assert_eq!(judge("*.cloud.example", "node.cloud.example", INSIDE, &claims), Err(Node));
        assert_eq!(judge("10.1.0.0/24", INSIDE, INSIDE, &claims), Ok(()));
    }

    #[test]
    fn a_reused_address_belongs_to_the_pod_that_stays() {
        let pair = |own, other| [claim("shop", own), claim("bank", other)];
        assert_eq!(judge("", INSIDE, INSIDE, &pair(Holder::Pod, Holder::LeavingPod)), Ok(()));
        assert_eq!(judge("", INSIDE, INSIDE, &pair(Holder::LeavingPod, Holder::Pod)), Err(OtherNamespace));
        assert_eq!(judge("", INSIDE, INSIDE, &pair(Holder::Pod, Holder::Pod)), Err(OtherNamespace));
    }

    #[test]
    fn what_is_listed_is_open_outside_the_cluster() {
        for entry in ["db.cloud.example", "*.cloud.example", "10.1.0.0/16", INSIDE] {
            assert_eq!(judge(entry, "db.cloud.example", INSIDE, &[]), Ok(()), "{entry}");
            assert_eq!(judge(entry, "db.other.example", "10.2.0.7", &[]), Err(NotListed), "{entry}");
        }
    }

    #[test]
    fn another_namespace_is_opened_only_by_its_own_names_or_addresses() {
        let claims = [service("bank")];
        let closed = [
            ("10.0.0.0/8", INSIDE),
            ("db.cloud.example", "db.cloud.example"),
            ("*.cloud.example", "db.bank.svc.cloud.example"),
            ("*.tools.svc", "db.bank.svc.tools.svc"),
            ("db.tools.svc", "db.tools.svc"),
        ];
        for (entry, name) in closed {
            assert_eq!(judge(entry, name, INSIDE, &claims), Err(OtherNamespace), "{entry}");
        }
        let open = [
            (INSIDE, "anything"),
            ("db.bank", "db.bank"),
            ("db.bank.svc.cluster.local", "DB.bank.svc.cluster.local."),
            ("*.bank.svc", "db-0.db.bank.svc"),
            ("*.svc.cluster.local", "db.bank.svc.cluster.local"),
        ];
        for (entry, name) in open {
            assert_eq!(judge(entry, name, INSIDE, &claims), Ok(()), "{entry}");
        }
    }

    #[test]
    fn a_local_address_is_opened_by_no_name_and_no_wide_range() {
        let addresses = "0.0.0.0 127.0.0.1 169.254.169.254 :: ::1 fe80::1 ::ffff:127.0.0.1 ::ffff:169.254.170.23 \
                         100.100.100.200 168.63.129.16 fd00:ec2::23 fd20:ce::254";
        for address in addresses.split(' ') {
            let wide = "*.cloud.example db.cloud.example 0.0.0.0/0 ::/0";
            assert_eq!(judge(wide, "db.cloud.example", address, &[]), Err(Local), "{address}");
            assert_eq!(judge(address, "db.cloud.example", address, &[]), Ok(()), "{address}");
        }
        assert_eq!(judge("", "a", "169.254.169.254", &[claim("shop", Holder::Pod)]), Err(Local));
        assert_eq!(judge("127.0.0.0/8", "a", "127.0.0.9", &[]), Ok(()));
        assert_eq!(judge("localhost", "localhost", "::1", &[]), Ok(()));
        assert_eq!(judge("localhost", "localhost", "169.254.169.254", &[]), Err(Local));
    }
}
