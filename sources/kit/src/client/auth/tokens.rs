//! Keeping a token at hand: renewed early, in the background, one call at a time.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use tidegauge_source::{ErrorKind, Host, SourceError};
use tokio::sync::watch;
use tokio::time::{Instant, timeout};

/// A renewal may outlast the fetch that began it, so that a slow server's token serves the next fetch.
const SHORTEST_CALL_LIMIT: Duration = Duration::from_secs(10);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(10);
/// A backend that lacks a right refuses every token, and some servers bill for each.
const PAUSE_AFTER_REFUSAL: Duration = Duration::from_secs(60);
const LONGEST_LIFETIME: Duration = Duration::from_secs(24 * 3600);
/// A token must still be valid when it arrives.
const LONGEST_MARGIN: Duration = Duration::from_secs(10);

/// A way to get a new token.
#[async_trait]
pub(super) trait Issuer: Send + Sync + 'static {
    type Token: Clone + Send + Sync;
    /// Its key in the config.
    const METHOD: &'static str;

    async fn issue(&self, host: &Host) -> Result<Issued<Self::Token>, SourceError>;
}

pub(super) struct Issued<T> {
    pub token: T,
    pub lifetime: Duration,
}

pub(super) struct Tokens<I: Issuer> {
    issuer: Arc<I>,
    host: Host,
    /// The source's timeout.
    timeout: Duration,
    state: Arc<Mutex<State<I::Token>>>,
}

/// Empty until the call has ended.
type Renewal<T> = watch::Receiver<Option<Result<T, SourceError>>>;

struct State<T> {
    held: Option<Held<T>>,
    renewal: Option<Renewal<T>>,
}

struct Held<T> {
    token: T,
    last_asked_at: Instant,
    renew_at: Instant,
    expires_at: Instant,
}

impl<I: Issuer> Tokens<I> {
    pub fn new(issuer: I, host: &Host, timeout: Duration) -> Self {
        let state = Arc::new(Mutex::new(State { held: None, renewal: None }));
        Self { issuer: Arc::new(issuer), host: host.clone(), timeout, state }
    }

    /// Waits only if no valid token is at hand.
    pub async fn get(&self) -> Result<I::Token, SourceError> {
        let renewal = {
            let mut state = self.state.lock();
            let now = Instant::now();
            if let Some(held) = &state.held
                && now < held.expires_at
            {
                let token = held.token.clone();
                if now >= held.renew_at {
                    self.renew(&mut state);
                }
                return Ok(token);
            }
            self.renew(&mut state)
        };
        let outcome = self.wait_for(renewal).await;
        outcome.map_err(|error| SourceError::new(error.kind(), format!("cannot sign in with {}: {error}", I::METHOD)))
    }

    /// The backend has turned the token down, so it may have been revoked.
    pub fn renew_soon(&self) {
        if let Some(held) = &mut self.state.lock().held {
            held.renew_at = held.renew_at.min(held.last_asked_at + PAUSE_AFTER_REFUSAL);
        }
    }

    async fn wait_for(&self, mut renewal: Renewal<I::Token>) -> Result<I::Token, SourceError> {
        // This ends before the source's own timeout, whose error would blame the backend.
        let patience = self.timeout - self.timeout / 4;
        match timeout(patience, renewal.wait_for(Option::is_some)).await {
            Ok(Ok(outcome)) => outcome.clone().unwrap_or_else(|| Err(no_answer())),
            Ok(Err(_)) => Err(SourceError::new(ErrorKind::Unreachable, "the source has left the config")),
            Err(_) => Err(no_answer()),
        }
    }

    /// Joins the call that is under way, or starts one.
    fn renew(&self, state: &mut State<I::Token>) -> Renewal<I::Token> {
        if let Some(renewal) = &state.renewal {
            return renewal.clone();
        }
        let (sender, renewal) = watch::channel(None);
        state.renewal = Some(renewal.clone());

        let issuer = self.issuer.clone();
        let host = self.host.clone();
        let state = self.state.clone();
        let limit = self.timeout.max(SHORTEST_CALL_LIMIT);
        self.host.spawn(async move {
            let asked_at = Instant::now();
            let outcome = timeout(limit, issuer.issue(&host)).await.unwrap_or_else(|_| Err(no_answer()));
            let mut state = state.lock();
            state.renewal = None;
            match &outcome {
                Ok(issued) => state.held = Some(Held::new(issued, asked_at)),
                Err(error) => state.note_failure(I::METHOD, error),
            }
            sender.send_replace(Some(outcome.map(|issued| issued.token)));
        });
        renewal
    }
}

impl<T> State<T> {
    fn note_failure(&mut self, method: &str, error: &SourceError) {
        let now = Instant::now();
        if let Some(held) = &mut self.held
            && now < held.expires_at
        {
            held.last_asked_at = now;
            held.renew_at = now + PAUSE_AFTER_FAILURE;
            tracing::warn!(method, %error, "cannot renew a token, so the old one is used until it expires");
        }
    }
}

impl<T: Clone> Held<T> {
    fn new(issued: &Issued<T>, asked_at: Instant) -> Self {
        let lifetime = issued.lifetime.min(LONGEST_LIFETIME);
        let margin = LONGEST_MARGIN.min(lifetime / 10);
        Self {
            token: issued.token.clone(),
            last_asked_at: asked_at,
            renew_at: asked_at + lifetime / 2,
            expires_at: asked_at + lifetime - margin,
        }
    }
}

fn no_answer() -> SourceError {
    SourceError::new(ErrorKind::Timeout, "timed out: the token server has not answered")
}
