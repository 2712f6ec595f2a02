//! Everything that talks to kube-apiserver.

pub mod autoscaler;
pub mod certificates;
mod error;
pub mod events;
mod fence;
pub mod hpa_status;
pub mod inspect;
mod kubeconfig;
mod login_plugin;
pub mod pod;
pub mod reviews;
pub mod teams;
pub mod trust;
pub mod user;
pub mod watch;

pub use self::error::describe;
pub use self::fence::Fence;
pub use self::kubeconfig::{client, kubectl_config, own_token, server_config};
