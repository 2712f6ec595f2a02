//! Delegated authentication and authorization: kube-apiserver says who a caller is and what they may read.

mod peer;
#[cfg(test)]
mod tests;
mod verdicts;

use std::sync::Arc;

use arc_swap::ArcSwap;
use axum::http::{HeaderMap, header};
use tidegauge_cluster::reviews::Reviewer;
use tidegauge_cluster::trust::Trust;
use tidegauge_cluster::user::{Access, User};

pub use self::peer::Peer;
use self::verdicts::{Arrival, ReviewKey, VerdictCache};

#[derive(Debug, PartialEq, Eq)]
pub enum Denial {
    Unauthenticated(String),
    Forbidden(String),
    /// kube-apiserver gave no verdict.
    Undecided(String),
}

/// Decides who gets in.
pub struct Gate {
    trust: Arc<ArcSwap<Trust>>,
    reviewer: Box<dyn Reviewer>,
    tokens: VerdictCache<Arc<User<'static>>>,
    accesses: VerdictCache<()>,
    /// Kept apart, so that callers with no credentials cannot push out the verdicts of those who have some.
    anonymous_accesses: VerdictCache<()>,
}

impl Gate {
    pub fn new(trust: Arc<ArcSwap<Trust>>, reviewer: impl Reviewer + 'static) -> Self {
        Self {
            trust,
            reviewer: Box::new(reviewer),
            tokens: VerdictCache::new("TokenReview", 4096),
            accesses: VerdictCache::new("SubjectAccessReview", 20_000),
            anonymous_accesses: VerdictCache::new("anonymous SubjectAccessReview", 256),
        }
    }

    /// Whether `peer` is kube-apiserver, passing on the requests of others.
    pub fn is_front_proxy(&self, peer: &Peer) -> bool {
        peer.identity(&self.trust).is_some_and(|identity| identity.is_proxy)
    }

    /// Tries the front proxy's headers, the client certificate and the bearer token, in that order. A caller is
    /// anonymous only if they offered none.
    pub async fn admit(&self, peer: &Peer, headers: &HeaderMap, access: &Access<'_>) -> Result<(), Denial> {
        let certified = peer.identity(&self.trust);
        if let Some(identity) = &certified {
            if let Some(user) = identity.proxied_user(headers) {
                return self.authorize(&user, access, Arrival::Proxied).await;
            }
            if let Ok(user) = &identity.user {
                return self.authorize(user, access, Arrival::Direct).await;
            }
        }
        if let Some(token) = bearer_token(headers) {
            let user = self.token_owner(token).await?;
            return self.authorize(&user, access, Arrival::Direct).await;
        }
        match certified.as_ref().and_then(|identity| identity.user.as_ref().err()) {
            Some(problem) => Err(Denial::Unauthenticated(problem.clone())),
            None => self.authorize(&User::anonymous(), access, Arrival::Direct).await,
        }
    }

    async fn token_owner(&self, token: &str) -> Result<Arc<User<'static>>, Denial> {
        let mut key = ReviewKey::default();
        key.add(token);
        match self.tokens.get(key, Arrival::Direct, || self.reviewer.review_token(token)).await {
            Ok(Some(user)) => Ok(user),
            Ok(None) => Err(Denial::Unauthenticated("the cluster does not accept this bearer token".into())),
            Err(cause) => Err(Denial::Undecided(format!("cannot check the bearer token: {cause}"))),
        }
    }

    async fn authorize(&self, user: &User<'_>, access: &Access<'_>, arrival: Arrival) -> Result<(), Denial> {
        // As everywhere in Kubernetes. It keeps the availability probe independent of kube-apiserver's load.
        if user.is_in("system:masters") {
            return Ok(());
        }
        let verdicts = if user.is_anonymous() { &self.anonymous_accesses } else { &self.accesses };
        // The HPA controller may read every metric, so one review can stand for thousands. Should an authorizer make an
        // exception of this request, kube-apiserver has refused it already.
        if arrival == Arrival::Proxied
            && let Some(all) = access.to_whole_group()
            && verdicts.has_approved(ReviewKey::of(user, &all), || self.reviewer.review_access(user, &all)).await
        {
            return Ok(());
        }
        match verdicts.get(ReviewKey::of(user, access), arrival, || self.reviewer.review_access(user, access)).await {
            Ok(Some(())) => Ok(()),
            Ok(None) => Err(Denial::Forbidden(format!("User {:?} cannot {access}", user.name))),
            Err(cause) => Err(Denial::Undecided(format!("cannot check the caller's rights: {cause}"))),
        }
    }
}

fn bearer_token(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.trim().split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim_start())
}
