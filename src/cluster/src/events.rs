//! Events about HPAs. An Event is an object of its own, so writing one changes no HPA.
//!
//! Those about one metric of one HPA are numbered, and named after their number. So of two replicas that tell of the
//! same change, kube-apiserver takes only one.

use std::collections::{BTreeMap, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use k8s_openapi::api::core::v1::{Event, EventSource, ObjectReference};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use k8s_openapi::jiff::Timestamp;
use kube::api::{ListParams, PostParams};
use kube::{Api, Client};
use tidegauge_source::text::one_line;

use crate::describe;

const COMPONENT: &str = "tidegauge";
const METRIC: &str = "tidegauge.io/metric";
const NUMBER: &str = "tidegauge.io/number";
const CODE: &str = "tidegauge.io/code";
const TIMEOUT: Duration = Duration::from_secs(10);
const PAGE_SIZE: u32 = 200;
/// Kubernetes' newer API for events allows 1,024 bytes.
const MAX_MESSAGE_CHARS: usize = 1000;
/// It leaves room for a suffix within the 253 of a name.
const MAX_PREFIX_CHARS: usize = 200;

/// One metric of one HPA.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Subject {
    pub hpa: String,
    pub uid: String,
    pub metric: String,
}

/// Two events with the same gist tell of no change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gist {
    pub reason: String,
    pub code: String,
}

pub struct Written {
    pub number: u32,
    pub gist: Gist,
}

pub struct News {
    pub subject: Subject,
    pub gist: Gist,
    pub is_warning: bool,
    pub message: String,
    pub unix_second: i64,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum EventError {
    #[error("another replica has just written an event with that number")]
    Taken,
    #[error("{0}")]
    Failed(String),
}

pub struct HpaEvents {
    client: Client,
}

impl HpaEvents {
    pub fn new(client: Client) -> Self {
        Self { client }
    }

    /// The last event about each subject, by any replica. kube-apiserver forgets events, by default after an hour.
    pub async fn latest(&self, namespace: &str) -> Result<HashMap<Subject, Written>, EventError> {
        let api = Api::<Event>::namespaced(self.client.clone(), namespace);
        let ours = format!("source={COMPONENT},involvedObject.kind=HorizontalPodAutoscaler");
        let mut parameters = ListParams::default().fields(&ours).limit(PAGE_SIZE);
        let mut latest: HashMap<Subject, Written> = HashMap::new();
        loop {
            let page = call(api.list(&parameters)).await?;
            for (subject, written) in page.items.into_iter().filter_map(read) {
                if latest.get(&subject).is_none_or(|known| known.number < written.number) {
                    latest.insert(subject, written);
                }
            }
            parameters.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if parameters.continue_token.is_none() {
                return Ok(latest);
            }
        }
    }

    pub async fn write(&self, namespace: &str, news: &News, number: u32) -> Result<(), EventError> {
        let annotations = [
            (METRIC.to_owned(), news.subject.metric.clone()),
            (NUMBER.to_owned(), number.to_string()),
            (CODE.to_owned(), news.gist.code.clone()),
        ];
        let time = Timestamp::from_second(news.unix_second).ok().map(Time);
        let event = Event {
            metadata: ObjectMeta {
                name: Some(name(&news.subject, number)),
                annotations: Some(BTreeMap::from(annotations)),
                ..ObjectMeta::default()
            },
            involved_object: ObjectReference {
                api_version: Some("autoscaling/v2".into()),
                kind: Some("HorizontalPodAutoscaler".into()),
                namespace: Some(namespace.into()),
                name: Some(news.subject.hpa.clone()),
                uid: Some(news.subject.uid.clone()),
                ..ObjectReference::default()
            },
            type_: Some(if news.is_warning { "Warning" } else { "Normal" }.into()),
            reason: Some(news.gist.reason.clone()),
            message: Some(one_line(&news.message, MAX_MESSAGE_CHARS)),
            source: Some(EventSource { component: Some(COMPONENT.into()), host: None }),
            reporting_component: Some(COMPONENT.into()),
            count: Some(1),
            first_timestamp: time.clone(),
            last_timestamp: time,
            ..Event::default()
        };
        let api = Api::<Event>::namespaced(self.client.clone(), namespace);
        call(api.create(&PostParams::default(), &event)).await.map(drop)
    }
}

async fn call<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T, EventError> {
    match tokio::time::timeout(TIMEOUT, request).await {
        Ok(Ok(reply)) => Ok(reply),
        Ok(Err(kube::Error::Api(status))) if status.code == 409 => Err(EventError::Taken),
        Ok(Err(error)) => Err(EventError::Failed(describe(&error))),
        Err(_) => Err(EventError::Failed("kube-apiserver is slow to answer".into())),
    }
}

fn read(event: Event) -> Option<(Subject, Written)> {
    let mut annotations = event.metadata.annotations?;
    let hpa = event.involved_object;
    let subject = Subject { hpa: hpa.name?, uid: hpa.uid?, metric: annotations.remove(METRIC)? };
    let gist = Gist { reason: event.reason?, code: annotations.remove(CODE)? };
    Some((subject, Written { number: annotations.get(NUMBER)?.parse().ok()?, gist }))
}

fn name(subject: &Subject, number: u32) -> String {
    let mut hasher = DefaultHasher::new();
    subject.hash(&mut hasher);
    let prefix: String = subject.hpa.chars().take(MAX_PREFIX_CHARS).collect();
    format!("{}.{:016x}-{number}", prefix.trim_end_matches(['.', '-']), hasher.finish())
}
