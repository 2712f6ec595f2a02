//! The objects behind `--service`: the Secret and the APIServices. Every call names its object, so that RBAC can too.

use std::fmt::{self, Debug};
use std::pin::pin;
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, anyhow};
use futures::TryStreamExt;
use futures::future::{join, join_all, try_join_all};
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::{Secret, Service};
use k8s_openapi::kube_aggregator::pkg::apis::apiregistration::v1::APIService;
use kube::api::{Patch, PatchParams, WatchEvent, WatchParams};
use kube::{Api, Client, Resource, ResourceExt};
use serde::de::DeserializeOwned;
use serde_json::json;
use tidegauge_source::is_namespace;
use tokio::sync::Notify;

use crate::watch::follow::{LONGEST_WATCH, WATCH_SECONDS};

const API_SERVICES: [&str; 3] =
    ["v1beta1.external.metrics.k8s.io", "v1beta1.custom.metrics.k8s.io", "v1beta2.custom.metrics.k8s.io"];
const FIELD_MANAGER: &str = "tidegauge";
const REWATCH_PAUSE: Duration = Duration::from_secs(2);
const FORBIDDEN_PAUSE: Duration = Duration::from_secs(60);

#[derive(Clone, Debug)]
pub struct ServiceName {
    namespace: String,
    name: String,
}

impl ServiceName {
    /// The name that kube-apiserver verifies.
    pub fn host(&self) -> String {
        format!("{}.{}.svc", self.name, self.namespace)
    }

    pub fn dns_names(&self) -> [String; 2] {
        [self.host(), format!("{}.cluster.local", self.host())]
    }

    pub fn secret(&self) -> String {
        format!("{}-tls", self.name)
    }
}

impl FromStr for ServiceName {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        // Services and namespaces are both named by DNS labels.
        match text.split_once('/') {
            Some((namespace, name)) if is_namespace(namespace) && is_namespace(name) => {
                Ok(Self { namespace: namespace.into(), name: name.into() })
            }
            _ => Err("write NAMESPACE/NAME in lower case, such as tidegauge/tidegauge"),
        }
    }
}

impl fmt::Display for ServiceName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.namespace, self.name)
    }
}

/// The Secret's three keys, each PEM or empty.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct SecretData {
    pub authorities: Vec<u8>,
    pub certificate: Vec<u8>,
    pub key: Vec<u8>,
}

pub struct VersionedSecret {
    pub data: SecretData,
    version: String,
}

impl From<Secret> for VersionedSecret {
    fn from(secret: Secret) -> Self {
        let mut data = secret.data.unwrap_or_default();
        let mut take = |key: &str| data.remove(key).unwrap_or_default().0;
        Self {
            data: SecretData { authorities: take("ca.crt"), certificate: take("tls.crt"), key: take("tls.key") },
            version: secret.metadata.resource_version.unwrap_or_default(),
        }
    }
}

/// The metrics APIServices that we may read.
pub struct Registrations {
    /// Those that point at our Service.
    pub ours: Vec<Registration>,
    pub others: Vec<Registration>,
}

/// A metrics APIService.
pub struct Registration {
    pub name: &'static str,
    /// Where it points, as `NAMESPACE/NAME`.
    pub service: String,
    pub bundle: Vec<u8>,
    pub writer: Writer,
    pub skips_verification: bool,
    version: String,
}

/// Who wrote a `caBundle` last, as kube-apiserver records it.
#[derive(Clone, PartialEq, Eq)]
pub enum Writer {
    Tidegauge,
    /// The name of its field manager.
    Other(String),
    /// Nothing records who removed a field.
    Unknown,
}

impl Writer {
    fn of(api_service: &APIService) -> Self {
        let owner = api_service.managed_fields().iter().find(|entry| {
            entry.fields_v1.as_ref().is_some_and(|fields| fields.0.pointer("/f:spec/f:caBundle").is_some())
        });
        match owner.and_then(|entry| entry.manager.as_deref()) {
            Some(FIELD_MANAGER) => Self::Tidegauge,
            Some(manager) => Self::Other(manager.into()),
            None => Self::Unknown,
        }
    }
}

#[derive(Clone)]
pub struct Store {
    pub service: ServiceName,
    secrets: Api<Secret>,
    services: Api<Service>,
    api_services: Api<APIService>,
}

impl Store {
    pub fn new(client: Client, service: ServiceName) -> Self {
        Self {
            secrets: Api::namespaced(client.clone(), &service.namespace),
            services: Api::namespaced(client.clone(), &service.namespace),
            api_services: Api::all(client),
            service,
        }
    }

    pub async fn secret(&self) -> anyhow::Result<Option<VersionedSecret>> {
        let secret = self.secrets.get_opt(&self.service.secret()).await.map_err(plain);
        Ok(secret.context("cannot read the Secret")?.map(Into::into))
    }

    /// Creates the Secret with no data, or returns the one that another replica just made. The Service owns it, so
    /// that it goes when the Service does.
    pub async fn create_secret(&self, needs_service: bool) -> anyhow::Result<VersionedSecret> {
        let owner = match self.services.get(&self.service.name).await {
            Ok(service) => service.owner_ref(&()),
            Err(error) if has_code(&error, 403) || (has_code(&error, 404) && !needs_service) => None,
            Err(error) => return Err(plain(error).context("the Secret is gone, and its Service cannot be read")),
        };
        let name = self.service.secret();
        let empty = json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": name, "ownerReferences": owner.as_slice()},
        });
        // Unlike a POST, an apply has the name in its URL, where `resourceNames` can see it.
        let created = self.secrets.patch(&name, &PatchParams::apply(FIELD_MANAGER), &Patch::Apply(empty)).await;
        Ok(created.map_err(plain).context("cannot create the Secret")?.into())
    }

    /// Returns false if somebody else wrote first. This is how replicas agree.
    pub async fn replace_secret(&self, seen: &VersionedSecret, data: SecretData) -> anyhow::Result<bool> {
        let patch = json!({
            "metadata": {"resourceVersion": seen.version},
            "data": {
                "ca.crt": ByteString(data.authorities),
                "tls.crt": ByteString(data.certificate),
                "tls.key": ByteString(data.key),
            },
        });
        merge(&self.secrets, &self.service.secret(), patch).await.context("cannot write the Secret")
    }

    pub async fn registrations(&self) -> anyhow::Result<Registrations> {
        let found = try_join_all(API_SERVICES.map(|name| self.registration(name))).await?;
        let own_service = self.service.to_string();
        let (ours, others) = found.into_iter().flatten().partition(|found| found.service == own_service);
        Ok(Registrations { ours, others })
    }

    async fn registration(&self, name: &'static str) -> anyhow::Result<Option<Registration>> {
        let api_service = match self.api_services.get(name).await {
            Ok(api_service) => api_service,
            // RBAC may leave out the groups that another adapter serves.
            Err(error) if has_code(&error, 404) || has_code(&error, 403) => return Ok(None),
            Err(error) => return Err(plain(error).context("cannot read the APIServices")),
        };
        let version = api_service.resource_version().unwrap_or_default();
        let writer = Writer::of(&api_service);
        let spec = api_service.spec.unwrap_or_default();
        let Some(target) = spec.service else { return Ok(None) };
        Ok(Some(Registration {
            name,
            service: format!("{}/{}", target.namespace.unwrap_or_default(), target.name.unwrap_or_default()),
            writer,
            bundle: spec.ca_bundle.unwrap_or_default().0,
            skips_verification: spec.insecure_skip_tls_verify == Some(true),
            version,
        }))
    }

    /// Returns false if the APIService has changed, as it may then point elsewhere or hold a newer bundle.
    pub async fn publish(&self, seen: &Registration, bundle: &[u8]) -> anyhow::Result<bool> {
        let patch =
            json!({"metadata": {"resourceVersion": seen.version}, "spec": {"caBundle": ByteString(bundle.to_vec())}});
        merge(&self.api_services, seen.name, patch).await.context("cannot set the caBundle")
    }

    /// Rings `changed` whenever the Secret or an APIService may have changed. Never returns.
    pub async fn watch(&self, changed: &Notify) {
        let api_services = join_all(API_SERVICES.map(|name| watch_one(&self.api_services, name, changed)));
        join(watch_one(&self.secrets, &self.service.secret(), changed), api_services).await;
    }
}

async fn merge<K: Clone + DeserializeOwned + Debug>(
    api: &Api<K>,
    name: &str,
    patch: serde_json::Value,
) -> anyhow::Result<bool> {
    let parameters = PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..PatchParams::default() };
    match api.patch(name, &parameters, &Patch::Merge(patch)).await {
        Ok(_) => Ok(true),
        Err(error) if has_code(&error, 409) || has_code(&error, 404) => Ok(false),
        Err(error) => Err(plain(error)),
    }
}

async fn watch_one<K: Clone + DeserializeOwned + Debug>(api: &Api<K>, name: &str, changed: &Notify) {
    let parameters =
        WatchParams::default().fields(&format!("metadata.name={name}")).timeout(WATCH_SECONDS).disable_bookmarks();
    loop {
        let opened = tokio::time::Instant::now();
        let watching = async {
            let mut events = pin!(api.watch(&parameters, "0").await?);
            // An object that was deleted between two watches sends no event.
            changed.notify_one();
            while let Some(event) = events.try_next().await? {
                if let WatchEvent::Error(status) = event {
                    return Err(kube::Error::Api(status));
                }
                changed.notify_one();
            }
            Ok(())
        };
        let outcome = tokio::time::timeout(LONGEST_WATCH, watching).await;
        let pause = match outcome {
            Ok(Err(error)) if has_code(&error, 403) => FORBIDDEN_PAUSE,
            Ok(Ok(())) => REWATCH_PAUSE.saturating_sub(opened.elapsed()),
            Ok(Err(_)) | Err(_) => REWATCH_PAUSE,
        };
        tokio::time::sleep(pause).await;
    }
}

fn has_code(error: &kube::Error, code: u16) -> bool {
    matches!(error, kube::Error::Api(status) if status.code == code)
}

fn plain(error: kube::Error) -> anyhow::Error {
    anyhow!(super::describe(&error))
}
