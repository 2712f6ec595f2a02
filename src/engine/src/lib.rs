//! From a request to a number: the cache, fallbacks, formulas and floors. Internal to tidegauge.
//!
//! The engine knows nothing of HTTP, kube-apiserver or any one source, and reads time only from tokio and a [`Clock`].
//! That lets `query` and `simulate` run the code that `serve` runs. Start reading at `resolve.rs`.

#![cfg_attr(not(test), warn(clippy::unwrap_used, clippy::panic))]

mod backend;
mod call;
mod catalog;
mod clock;
mod engine;
pub mod estimator;
mod evaluate;
mod filling;
mod fingerprint;
mod floor;
pub mod formula;
mod guard;
mod history;
mod hpas;
mod items;
mod keep_wait_under;
mod metric;
mod outcome;
mod partition;
mod per_object;
mod probe;
mod quota;
mod read;
mod request;
mod resolve;
mod sampler;
mod scope;
mod select;
mod snapshot;
mod store;

pub use self::backend::Backend;
pub use self::call::{Call, Fetcher, SourceQuery};
pub use self::catalog::Catalog;
pub use self::clock::Clock;
pub use self::engine::Engine;
pub use self::fingerprint::{Fingerprint, fingerprint};
pub use self::floor::{FloorWindow, Schedule};
pub use self::hpas::{HpaWatch, Hpas, Recipient, WatchedHpa, WatchedWorkload};
pub use self::metric::{Describes, GivenSignal, KeepWaitUnder, Metric, Origin, Readers, Signal};
pub use self::outcome::{Cause, Code, MAX_VALUE, Provenance, State, Value, Warning};
pub use self::partition::Unlisted;
pub use self::probe::Probe;
pub use self::quota::{Limit, Limits, OverQuota, Quota};
pub use self::request::{NAMESPACE_PLACEHOLDER, Objects, Request};
pub use self::store::{BackendReport, MAX_PLACEHOLDER_VALUES_PER_CALL, MetricReport, Point, Use};
