//! What tidegauge watches in the cluster: the pods that it reads, and the objects that custom metrics describe.

mod mirror;
mod objects;
mod pods;
#[cfg(test)]
mod tests;

pub use objects::{ListError, ObjectKind, ObjectLister};
pub use pods::ClusterPods;
