//! Which addresses a pod or a Service holds. Only those that the cluster gave it count: anybody who may edit a Service
//! can write any address into `externalIPs`.

use std::net::IpAddr;

use kube::core::Object;
use serde::Deserialize;
use serde::de::IgnoredAny;

pub(super) type Pod = Object<PodSpec, PodStatus>;
pub(super) type Service = Object<ServiceSpec, IgnoredAny>;

/// What holds an address.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Claim {
    pub namespace: Box<str>,
    pub holder: Holder,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Holder {
    Pod,
    /// It is being deleted. On a lost node that may last, while its address passes to another pod.
    LeavingPod,
    /// A pod with `hostNetwork` shows the address of its node.
    Node,
    /// With IPVS, any other port of its address leads to the node.
    Service {
        ports: Box<[u16]>,
    },
    /// Its endpoints are written by hand, and may be anywhere.
    ServiceWithoutSelector,
}

/// An object's addresses, with its claim on each.
pub(super) struct Holding {
    pub addresses: Box<[IpAddr]>,
    pub claim: Claim,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct PodSpec {
    host_network: bool,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct PodStatus {
    phase: String,
    #[serde(rename = "podIPs")]
    addresses: Vec<PodAddress>,
}

#[derive(Clone, Debug, Deserialize)]
struct PodAddress {
    ip: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct ServiceSpec {
    #[serde(rename = "clusterIPs")]
    addresses: Vec<String>,
    selector: std::collections::BTreeMap<String, IgnoredAny>,
    ports: Vec<ServicePort>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct ServicePort {
    port: u16,
    protocol: Option<String>,
}

pub(super) fn of_pod(pod: Pod) -> Option<Holding> {
    let status = pod.status?;
    // An ended pod still shows the address that it has given back.
    if matches!(status.phase.as_str(), "Succeeded" | "Failed") {
        return None;
    }
    let holder = if pod.spec.host_network {
        Holder::Node
    } else if pod.metadata.deletion_timestamp.is_some() {
        Holder::LeavingPod
    } else {
        Holder::Pod
    };
    holding(pod.metadata.namespace?, holder, status.addresses.into_iter().map(|address| address.ip))
}

/// A headless Service and an ExternalName hold no address. What their names resolve to is judged for itself.
pub(super) fn of_service(service: Service) -> Option<Holding> {
    let ServiceSpec { addresses, selector, mut ports } = service.spec;
    ports.retain(|port| matches!(port.protocol.as_deref(), None | Some("TCP")));
    let holder = if selector.is_empty() {
        Holder::ServiceWithoutSelector
    } else {
        Holder::Service { ports: ports.iter().map(|port| port.port).collect() }
    };
    holding(service.metadata.namespace?, holder, addresses.into_iter())
}

fn holding(namespace: String, holder: Holder, written: impl Iterator<Item = String>) -> Option<Holding> {
    let parsed = written.filter_map(|address| address.parse::<IpAddr>().ok());
    let addresses: Box<[IpAddr]> = parsed.map(|address| address.to_canonical()).collect();
    if addresses.is_empty() {
        return None;
    }
    Some(Holding { addresses, claim: Claim { namespace: namespace.into(), holder } })
}
