//! What all calls to one source share: its timeout, and the turns that keep one namespace from crowding out another.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tracing::{Span, info_span};

const MAX_CALLS_IN_FLIGHT: usize = 256;
/// For the central config's metrics, on behalf of one namespace.
const MAX_CALLS_OF_NAMESPACE: usize = 128;
/// For one team's own metrics.
const MAX_CALLS_OF_TEAM: usize = 32;
const MAX_THREADS_OF_NAMESPACE: usize = 2;
/// A source keeps its own timeout and has the better message, so ours comes a little later.
pub const TIMEOUT_MARGIN: Duration = Duration::from_millis(100);

pub struct Backend {
    pub name: String,
    pub kind: &'static str,
    pub timeout: Duration,
    pub(crate) in_flight: Semaphore,
    /// That of the calls which are everybody's, as most are.
    common_share: Arc<Share>,
    /// The others that are in use.
    shares: Mutex<HashMap<Caller, Weak<Share>>>,
    /// The owners of metrics whose last call timed out. `None` is the central config.
    timed_out_last: Mutex<HashSet<Option<String>>>,
    span: OnceLock<Span>,
}

/// On whose behalf a source is called.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Caller {
    /// With the namespace that asks, if the call is its alone.
    Central(Option<String>),
    Team(String),
}

/// What one caller may have of a source at a time.
pub(crate) struct Share {
    pub in_flight: Semaphore,
    /// For large replies and selections.
    pub threads: Arc<Semaphore>,
}

impl Caller {
    fn max_calls(&self) -> usize {
        match self {
            Self::Central(_) => MAX_CALLS_OF_NAMESPACE,
            Self::Team(_) => MAX_CALLS_OF_TEAM,
        }
    }
}

impl Share {
    fn of(caller: &Caller) -> Arc<Self> {
        let threads = Arc::new(Semaphore::new(MAX_THREADS_OF_NAMESPACE));
        Arc::new(Self { in_flight: Semaphore::new(caller.max_calls()), threads })
    }
}

impl Backend {
    pub fn new(name: &str, kind: &'static str, timeout: Duration) -> Self {
        Self {
            name: name.into(),
            kind,
            timeout,
            in_flight: Semaphore::new(MAX_CALLS_IN_FLIGHT),
            common_share: Share::of(&Caller::Central(None)),
            shares: Mutex::default(),
            timed_out_last: Mutex::default(),
            span: OnceLock::new(),
        }
    }

    /// Names the source in whatever its calls log.
    pub(crate) fn span(&self) -> Span {
        self.span.get_or_init(|| info_span!(parent: None, "fetch", source = self.name, kind = self.kind)).clone()
    }

    pub(crate) fn share(&self, caller: Caller) -> Arc<Share> {
        if caller == Caller::Central(None) {
            return self.common_share.clone();
        }
        let mut shares = self.shares.lock();
        if let Some(share) = shares.get(&caller).and_then(Weak::upgrade) {
            return share;
        }
        shares.retain(|_, share| share.strong_count() > 0);
        let share = Share::of(&caller);
        shares.insert(caller, Arc::downgrade(&share));
        share
    }

    /// Whether a call that nobody waits for would leave half of the turns to those that somebody does.
    pub(crate) fn has_room_to_spare(&self, caller: Caller) -> bool {
        let max_calls = caller.max_calls();
        self.in_flight.available_permits() > MAX_CALLS_IN_FLIGHT / 2
            && self.share(caller).in_flight.available_permits() > max_calls / 2
    }

    /// How long the first read of a query waits. On a source that hangs, a hundred new queries must not cost the HPA
    /// controller a hundred timeouts. One team's queries may hang where another's do not.
    pub(crate) fn first_wait(&self, owner: Option<&str>) -> Duration {
        if self.timed_out_last.lock().contains(&owner.map(String::from)) {
            return Duration::ZERO;
        }
        self.timeout + 2 * TIMEOUT_MARGIN
    }

    pub(crate) fn record_call(&self, owner: Option<&str>, has_timed_out: bool) {
        let owner = owner.map(String::from);
        if has_timed_out {
            self.timed_out_last.lock().insert(owner);
        } else {
            self.timed_out_last.lock().remove(&owner);
        }
    }
}
