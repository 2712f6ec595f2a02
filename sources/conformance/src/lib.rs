//! The tests that every source of tidegauge must pass, whatever its protocol.
//!
//! Start a backend on loopback, describe it in a [`Fixture`], and call [`check`]. The suite loads the source with
//! tidegauge's own config loader, and puts a TCP relay between it and the backend to make the faults.
//!
//! ```no_run
//! use serde_json::json;
//! use tidegauge_conformance::{Fixture, check};
//!
//! # async fn conforms<Queues: tidegauge_source::Source>(backend_port: u16) {
//! let settings = |port, password| json!({"address": format!("127.0.0.1:{port}"), "password": password});
//! let fixture = Fixture::new(backend_port, settings, json!({"queue": "has-42-jobs"}))
//!     .password("the-right-one")
//!     .failing(json!({"queue": "misspelt"}));
//! check::<Queues>(&fixture).await;
//! # }
//! ```

#![warn(missing_docs)]

mod fixture;
mod load;
mod relay;
mod rules;
mod subject;

use std::fmt;

use tidegauge_source::budget::{Budget, Meter};
use tidegauge_source::{Registry, Source};
use tokio::sync::Semaphore;

pub use fixture::Fixture;
use load::Kind;
pub use rules::Rule;
use subject::Subject;

/// Runs the suite on `S`.
///
/// # Panics
///
/// If `S` breaks a rule. The message lists each broken one.
pub async fn check<S: Source>(fixture: &Fixture) {
    let mut suite = Suite::default();
    suite.add::<S>();
    suite.check(S::KIND, fixture).await;
}

/// A rule that a source broke.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Failure {
    /// The rule.
    pub rule: Rule,
    /// What the suite did, and what it saw.
    pub message: String,
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:?}: {}", self.rule, self.message)
    }
}

/// The suite as a [`Registry`], for a crate that exports a `register` function and not its types.
#[derive(Default)]
#[non_exhaustive]
pub struct Suite {
    kinds: Vec<Kind>,
}

impl Registry for Suite {
    fn add<S: Source>(&mut self) {
        self.kinds.push(Kind::of::<S>());
    }
}

impl Suite {
    /// The names of the kinds that were added.
    pub fn kinds(&self) -> Vec<&'static str> {
        self.kinds.iter().map(|kind| kind.name).collect()
    }

    /// Checks every rule on one kind.
    ///
    /// # Panics
    ///
    /// If it breaks a rule, or was not added.
    pub async fn check(&self, kind: &str, fixture: &Fixture) {
        let failures = self.failures(kind, fixture, Rule::ALL).await;
        let lines: Vec<String> = failures.iter().map(Failure::to_string).collect();
        assert!(lines.is_empty(), "the source {kind} does not conform:\n{}", lines.join("\n"));
    }

    /// Checks some rules, one after the other, and returns those that were broken.
    ///
    /// # Panics
    ///
    /// If the kind was not added, or the relay cannot listen.
    pub async fn failures(&self, kind: &str, fixture: &Fixture, rules: &[Rule]) -> Vec<Failure> {
        let Some(kind) = self.kinds.iter().find(|known| known.name == kind) else {
            panic!("the kind {kind} was not added to the suite");
        };
        let subject = Subject::start(kind, fixture).await.expect("the relay can listen on loopback");
        let mut failures = Vec::new();
        for &rule in rules {
            subject.relay.reset();
            if let Err(error) = rule.check(&subject).await {
                failures.push(Failure { rule, message: format!("{error:#}") });
            }
        }
        failures
    }
}

/// Internal. Runs `fetch` as a call of a team that has so many bytes of memory.
#[doc(hidden)]
pub async fn with_memory<F: Future>(bytes: usize, fetch: F) -> F::Output {
    Meter::new(Budget::of_process().for_team(bytes), Semaphore::new(1).into()).scope(fetch).await
}
