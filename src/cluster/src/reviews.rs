//! TokenReviews and SubjectAccessReviews.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use k8s_openapi::api::authentication::v1::{TokenReview, TokenReviewSpec, UserInfo};
use k8s_openapi::api::authorization::v1::{
    NonResourceAttributes, ResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec,
};
use kube::api::PostParams;
use kube::{Api, Client, Resource};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::describe;
use crate::user::{Access, User};

/// Enough to get past a connection that was lost or a moment of overload. The caller sets the deadline.
const PAUSES_BEFORE_RETRY: [Duration; 2] = [Duration::from_millis(50), Duration::from_millis(500)];

/// A question to kube-apiserver that is ready to be sent. `None` is a no; an error says why there is no answer.
pub type Review<V> = BoxFuture<'static, Result<Option<V>, String>>;

pub trait Reviewer: Send + Sync {
    fn review_token(&self, token: &str) -> Review<Arc<User<'static>>>;
    fn review_access(&self, user: &User<'_>, access: &Access<'_>) -> Review<()>;
}

pub struct Reviews(Client);

impl Reviews {
    pub fn new(client: Client) -> Self {
        Self(client)
    }
}

impl Reviewer for Reviews {
    fn review_token(&self, token: &str) -> Review<Arc<User<'static>>> {
        let spec = TokenReviewSpec { token: Some(token.into()), audiences: None };
        let answer = create(self.0.clone(), TokenReview { spec, ..TokenReview::default() });
        Box::pin(async move {
            let status = answer.await?.status.filter(|status| status.authenticated == Some(true));
            Ok(status.and_then(|status| user_of(status.user?)).map(Arc::new))
        })
    }

    fn review_access(&self, user: &User<'_>, access: &Access<'_>) -> Review<()> {
        let review = SubjectAccessReview { spec: spec_of(user, access), ..SubjectAccessReview::default() };
        let answer = create(self.0.clone(), review);
        Box::pin(async move {
            Ok(answer.await?.status.filter(|status| status.allowed && status.denied != Some(true)).map(drop))
        })
    }
}

/// The error reaches callers who may be anybody, so it holds neither addresses nor kube-apiserver's own words.
async fn create<K>(client: Client, review: K) -> Result<K, String>
where
    K: Resource<DynamicType = ()> + Clone + Debug + Serialize + DeserializeOwned,
{
    let api = Api::<K>::all(client);
    let mut pauses = PAUSES_BEFORE_RETRY.into_iter();
    loop {
        let error = match api.create(&PostParams::default(), &review).await {
            Ok(answer) => return Ok(answer),
            Err(error) => error,
        };
        tracing::debug!(error = %describe(&error), "a review failed");
        let code = if let kube::Error::Api(status) = &error { Some(status.code) } else { None };
        match (code, pauses.next()) {
            (None | Some(429 | 500..), Some(pause)) => tokio::time::sleep(pause).await,
            (None, None) => return Err("kube-apiserver cannot be reached".into()),
            (Some(401), _) => return Err("kube-apiserver does not accept tidegauge's own credentials".into()),
            (Some(403), _) => {
                let fix = "bind its service account to the ClusterRole system:auth-delegator";
                return Err(format!("tidegauge may not create {}; {fix}", K::plural(&())));
            }
            (Some(code), _) => return Err(format!("kube-apiserver answered the {} with HTTP {code}", K::kind(&()))),
        }
    }
}

fn user_of(info: UserInfo) -> Option<User<'static>> {
    let pairs =
        |(key, values): (String, Vec<String>)| values.into_iter().map(move |value| (key.clone().into(), value.into()));
    let user = User {
        name: info.username.filter(|name| !name.is_empty())?.into(),
        uid: info.uid.unwrap_or_default().into(),
        groups: info.groups.into_iter().flatten().map(Into::into).collect(),
        extra: info.extra.into_iter().flatten().flat_map(pairs).collect(),
    };
    Some(user.authenticated())
}

fn spec_of(user: &User<'_>, access: &Access<'_>) -> SubjectAccessReviewSpec {
    let field = |text: &str| if text.is_empty() { None } else { Some(text.to_owned()) };
    let mut extra = BTreeMap::<String, Vec<String>>::new();
    for (key, value) in &user.extra {
        extra.entry(key.to_string()).or_default().push(value.to_string());
    }
    let mut spec = SubjectAccessReviewSpec {
        user: field(&user.name),
        uid: field(&user.uid),
        groups: Some(user.groups.iter().map(ToString::to_string).collect()),
        extra: Some(extra),
        ..SubjectAccessReviewSpec::default()
    };
    match access {
        Access::Path { verb, path } => {
            spec.non_resource_attributes = Some(NonResourceAttributes { verb: field(verb), path: field(path) });
        }
        Access::Resource { verb, group, version, namespace, resource, name, subresource } => {
            spec.resource_attributes = Some(ResourceAttributes {
                verb: field(verb),
                group: field(group),
                version: field(version),
                namespace: field(namespace),
                resource: field(resource),
                name: field(name),
                subresource: field(subresource),
                ..ResourceAttributes::default()
            });
        }
    }
    spec
}
