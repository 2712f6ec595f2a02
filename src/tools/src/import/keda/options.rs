//! What the user chooses about an import.

use super::destination::Destination;

#[derive(Clone, Copy, Default)]
pub struct Options {
    pub destination: Destination,
    /// Whether the cluster lets an HPA have `minReplicas: 0`.
    pub scales_to_zero: bool,
}
