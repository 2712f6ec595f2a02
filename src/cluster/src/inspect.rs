//! The reads of `doctor`. Each has a deadline, and none stores anything in the cluster.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes, to_bytes};
use axum::http::{HeaderMap, Request, header};
use jiff::Timestamp;
use k8s_openapi::api::authorization::v1::{ResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroup, APIResourceList, Status};
use kube::Client;
use moka::future::Cache;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use tidegauge_source::text::one_line;

use crate::error::describe;

/// Longer than tidegauge's own waits for a source and a review, so that its message arrives.
const DEADLINE: Duration = Duration::from_secs(10);
const MAX_REPLY_BYTES: usize = 64 << 20;
const MAX_MESSAGE_CHARS: usize = 1200;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// Why a read gave nothing.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Unread {
    /// Absent if there was no reply, or one that makes no sense.
    pub code: Option<u16>,
    pub message: String,
    /// The reasons in its `details.causes`.
    pub causes: Vec<String>,
    pub headers: Box<HeaderMap>,
}

impl Unread {
    pub fn is_missing(&self) -> bool {
        self.code == Some(404)
    }

    pub fn is_forbidden(&self) -> bool {
        self.code == Some(403)
    }

    fn without_code(message: impl AsRef<str>) -> Self {
        let message = one_line(message.as_ref(), MAX_MESSAGE_CHARS);
        Self { code: None, message, causes: Vec::new(), headers: Box::default() }
    }
}

pub struct Reply {
    pub headers: HeaderMap,
    body: Bytes,
}

impl Reply {
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, Unread> {
        serde_json::from_slice(&self.body)
            .map_err(|error| Unread::without_code(format!("the reply cannot be decoded: {error}")))
    }

    /// The texts of its `Warning` headers.
    pub fn warnings(&self) -> Vec<String> {
        let values = self.headers.get_all(header::WARNING).iter();
        let quoted = values.filter_map(|value| value.to_str().ok()?.split_once('"')?.1.strip_suffix('"'));
        quoted.map(|text| text.replace("\\\"", "\"").replace("\\\\", "\\")).collect()
    }

    pub fn header_values(&self, name: &str) -> Vec<&str> {
        self.headers.get_all(name).iter().filter_map(|value| value.to_str().ok()).collect()
    }

    /// The server's time, as the clock of a laptop may be off.
    pub fn date(&self) -> Option<Timestamp> {
        jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(self.headers.get(header::DATE)?.as_bytes()).ok()
    }
}

/// Someone whose rights are in question.
pub struct ServiceAccount {
    pub namespace: String,
    pub name: String,
}

/// Remembers replies, failures too, so that many HPAs on one broken link cost one call and one deadline.
pub struct Inspector {
    client: Client,
    replies: Cache<(String, Vec<u8>), Result<Arc<Reply>, Unread>>,
}

impl Inspector {
    pub fn new(client: Client) -> Self {
        let weight = |_: &_, reply: &Result<Arc<Reply>, _>| reply.as_ref().map_or(1, |reply| reply.body.len() as u32);
        Self { client, replies: Cache::builder().weigher(weight).max_capacity(MAX_REPLY_BYTES as u64).build() }
    }

    pub async fn read(&self, path: &str) -> Result<Arc<Reply>, Unread> {
        self.call(path, Vec::new()).await
    }

    pub async fn read_again(&self, path: &str) -> Result<Arc<Reply>, Unread> {
        self.replies.invalidate(&(path.to_owned(), Vec::new())).await;
        self.read(path).await
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, Unread> {
        self.read(path).await?.json()
    }

    /// Asks with a SubjectAccessReview, which kube-apiserver answers and forgets.
    pub async fn may(&self, account: &ServiceAccount, access: ResourceAttributes) -> Result<bool, Unread> {
        let ServiceAccount { namespace, name } = account;
        let groups = ["system:authenticated", "system:serviceaccounts", &format!("system:serviceaccounts:{namespace}")];
        let spec = SubjectAccessReviewSpec {
            user: Some(format!("system:serviceaccount:{namespace}:{name}")),
            groups: Some(groups.map(String::from).into()),
            resource_attributes: Some(access),
            ..SubjectAccessReviewSpec::default()
        };
        let review = serde_json::to_vec(&SubjectAccessReview { spec, ..SubjectAccessReview::default() });
        let review = review.map_err(|error| Unread::without_code(error.to_string()))?;
        let answer: SubjectAccessReview =
            self.call("/apis/authorization.k8s.io/v1/subjectaccessreviews", review).await?.json()?;
        Ok(answer.status.is_some_and(|status| status.allowed))
    }

    /// The versions of a group, the preferred one first.
    pub async fn versions(&self, group: &str) -> Result<Vec<String>, Unread> {
        let group: APIGroup = self.get(&format!("/apis/{}", escape(group))).await?;
        let mut versions: Vec<String> =
            group.preferred_version.into_iter().chain(group.versions).map(|version| version.version).collect();
        versions.dedup();
        Ok(versions)
    }

    /// The API's root path and the plural of a kind. Like the HPA controller, it goes by the group alone.
    pub async fn locate(&self, group: &str, kind: &str) -> Result<(String, String), Unread> {
        let roots = match group {
            "" => vec!["/api/v1".to_owned()],
            _ => self.versions(group).await?.iter().map(|version| format!("/apis/{group}/{version}")).collect(),
        };
        for root in roots {
            let served = self.get::<APIResourceList>(&root).await?.resources;
            if let Some(found) = served.into_iter().find(|found| found.kind == kind && !found.name.contains('/')) {
                return Ok((root, found.name));
            }
        }
        Err(Unread { code: Some(404), ..Unread::without_code(format!("no kind {kind}")) })
    }

    async fn call(&self, path: &str, body: Vec<u8>) -> Result<Arc<Reply>, Unread> {
        let send = async {
            let late = |_| Unread::without_code(format!("no answer within {DEADLINE:?}"));
            tokio::time::timeout(DEADLINE, self.send(path, body.clone())).await.map_err(late)?.map(Arc::new)
        };
        self.replies.get_with((path.to_owned(), body.clone()), Box::pin(send)).await
    }

    async fn send(&self, path: &str, body: Vec<u8>) -> Result<Reply, Unread> {
        let request = if body.is_empty() {
            Request::get(path)
        } else {
            Request::post(path).header(header::CONTENT_TYPE, "application/json")
        };
        let request = request.header(header::ACCEPT, "application/json").body(body.into());
        let request = request.map_err(|error| Unread::without_code(error.to_string()))?;
        let response = self.client.send(request).await.map_err(|error| Unread::without_code(describe(&error)))?;
        let (head, body) = response.into_parts();
        let body = to_bytes(Body::new(body), MAX_REPLY_BYTES).await;
        let body = body.map_err(|error| Unread::without_code(format!("cannot read the reply: {error}")))?;
        if head.status.is_success() {
            return Ok(Reply { headers: head.headers, body });
        }
        let code = head.status.as_u16();
        let status = serde_json::from_slice::<Status>(&body).unwrap_or_default();
        let message = status.message.unwrap_or_else(|| format!("HTTP {code} {}", String::from_utf8_lossy(&body)));
        let causes = status.details.and_then(|details| details.causes).unwrap_or_default();
        let causes = causes.into_iter().filter_map(|cause| cause.reason).collect();
        Err(Unread { code: Some(code), causes, headers: head.headers.into(), ..Unread::without_code(message) })
    }
}

/// For one segment of a path, or one value in a query.
pub fn escape(text: &str) -> String {
    utf8_percent_encode(text, ESCAPED).to_string()
}
