//! The `MetricSource` and `Metric` objects of teams, whose authors are not trusted.

mod crds;
mod limits;
mod loader;
mod object;
mod secrets;
mod settings;
mod structural;
#[cfg(test)]
mod tests;

pub use self::crds::crds;
pub use self::loader::{LoadedTeam, Served, TeamLoader, Verdict};
pub use self::object::TeamObject;
pub(crate) use self::object::{API_GROUP, API_VERSION};
pub use self::secrets::{SecretError, SecretKeyRef, Secrets, Unread};
pub use self::settings::Teams;
pub(crate) use self::settings::TeamsSpec;
