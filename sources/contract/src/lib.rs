//! The contract between tidegauge and its sources.
//!
//! A source turns settings into labelled samples. It does not cache, retry or know Kubernetes' wire types: the
//! engine does all that. `docs/adding-a-source.md` walks through a whole one.

mod allowed;
#[doc(hidden)]
pub mod budget;
mod error;
mod host;
mod labels;
mod measure;
mod number;
pub mod one_or_many;
mod period;
mod pods;
mod resolver;
mod sample;
mod secret;
mod secret_file;
mod selector;
mod source;
mod template;
pub mod text;

#[doc(hidden)]
pub use allowed::Allowed;
pub use error::{ErrorKind, SettingError, SettingErrors, SourceError};
pub use host::{AddressPolicy, Host, HostGuard};
pub use labels::Labels;
pub use measure::Measure;
pub use number::parse_number;
pub use period::Period;
pub use pods::{Pod, PodDirectory, PodWatch};
pub use sample::{MAX_SAMPLES, Observed, Reading, Sample};
pub use secret::Secret;
pub use selector::{Condition, Requirement, Selector, SelectorError, is_namespace};
pub use source::{Context, Query, Registry, Source, Timing};
pub use template::{Arguments, Piece, Template};
