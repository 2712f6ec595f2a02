//! The conformance suite on every built-in kind, and the helpers that their other tests share.

mod configured;
#[path = "../../../examples/counter/source.rs"]
mod example;
mod fixtures;
mod manual;

use tidegauge_conformance::Suite;
use tidegauge_lab::checkout;
use tidegauge_source::Registry;

pub use configured::{Configured, assert_says, values};
pub use manual::Manual;

/// A registered kind with no fixture fails.
#[tokio::test]
async fn every_kind_conforms() {
    let mut suite = Suite::default();
    tidegauge_builtin::register(&mut suite);
    suite.add::<example::Counter>();
    let check = async |kind| {
        let (fixture, _backend) = fixtures::start(kind).await;
        suite.check(kind, &fixture).await;
    };
    futures::future::join_all(suite.kinds().into_iter().map(check)).await;
}

#[test]
fn the_guide_quotes_the_example_as_it_is() {
    let example = std::fs::read_to_string(checkout().join("sources/builtin/examples/counter/source.rs")).unwrap();
    let quotations = manual::code_blocks("adding-a-source.md", "rust");
    assert!(!quotations.is_empty());
    for quotation in quotations {
        assert!(example.contains(&quotation), "the example does not have:\n{quotation}");
    }
}
