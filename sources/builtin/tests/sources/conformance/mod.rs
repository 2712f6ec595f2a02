//! The conformance suite on every built-in kind, and the helpers that their other tests share.

mod configured;
mod fixtures;
mod manual;

use tidegauge_conformance::Suite;
use tidegauge_source::Registry;

pub use configured::{Configured, assert_says, values};
pub use manual::Manual;

/// A registered kind with no fixture fails.
#[tokio::test]
async fn every_kind_conforms() {
    let mut suite = Suite::default();
    tidegauge_builtin::register(&mut suite);
    suite.add::<crate::released::Counter>();
    let check = async |kind| {
        let (fixture, _backend) = fixtures::start(kind).await;
        suite.check(kind, &fixture).await;
    };
    futures::future::join_all(suite.kinds().into_iter().map(check)).await;
}
