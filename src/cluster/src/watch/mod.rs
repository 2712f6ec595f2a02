//! What tidegauge watches in the cluster: the HPAs, the pods that it reads, and the objects that custom metrics describe.

pub(crate) mod follow;
mod hpas;
mod mirror;
mod objects;
mod pods;
#[cfg(test)]
mod tests;

pub use hpas::watch_hpas;
pub use objects::{ListError, ObjectKind, ObjectLister};
pub use pods::ClusterPods;
