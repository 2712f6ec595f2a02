//! Polling for a condition, since a loaded machine makes any fixed pause too short.

use std::fmt::Debug;
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

/// How long anything may take before a test gives up. Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(180);

/// What a polled check returns: a `bool`, an `Option`, or a `Result` whose last error is shown on giving up.
pub trait Outcome {
    type Value;

    fn settle(self) -> Result<Self::Value, String>;
}

impl Outcome for bool {
    type Value = ();

    fn settle(self) -> Result<(), String> {
        self.then_some(()).settle()
    }
}

impl<T> Outcome for Option<T> {
    type Value = T;

    fn settle(self) -> Result<T, String> {
        self.ok_or_else(|| "not yet".to_owned())
    }
}

impl<T, E: Debug> Outcome for Result<T, E> {
    type Value = T;

    fn settle(self) -> Result<T, String> {
        self.map_err(|error| format!("{error:?}"))
    }
}

/// Repeats `check` until it holds, and panics after [`PATIENCE`].
pub async fn eventually<O: Outcome>(what: &str, check: impl AsyncFnMut() -> O) -> O::Value {
    eventually_within(PATIENCE, what, check).await
}

/// [`eventually`] with a deadline of its own.
pub async fn eventually_within<O: Outcome>(limit: Duration, what: &str, mut check: impl AsyncFnMut() -> O) -> O::Value {
    let started = Instant::now();
    let mut pause = Duration::from_millis(10);
    loop {
        let outcome = timeout(limit, check()).await.map_err(|_| "the check never returned".to_owned());
        match outcome.and_then(Outcome::settle) {
            Ok(value) => return value,
            Err(last) => assert!(started.elapsed() < limit, "waited {limit:?} for {what}; last seen: {last}"),
        }
        sleep(pause).await;
        pause = (pause * 2).min(Duration::from_millis(250));
    }
}
