//! From a query to a reading.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use async_trait::async_trait;
use tidegauge_kit::client::{LocalSecrets, checked_timeout, is_secret_parameter};
use tidegauge_source::{
    Arguments, Context, ErrorKind, Host, Labels, Reading, Sample, Secret, SettingErrors, Source, SourceError, Timing,
};

use crate::bearer::Bearer;
use crate::channel::{Caller, Channel};
use crate::protocol::{
    GET_METRIC_SPEC, GET_METRICS, GetMetricSpecResponse, GetMetricsRequest, GetMetricsResponse, MetricValue,
    ScaledObjectRef,
};
use crate::query::{Keys, ScalerQuery};
use crate::settings::{Address, Settings};

/// Scalers were written for KEDA's pace, and many call a costly API for each request.
const DEFAULT_INTERVAL: Duration = Duration::from_secs(10);

pub struct Grpc {
    channel: Channel,
    metadata: BTreeMap<String, Secret>,
    bearer: Bearer,
    local_secrets: LocalSecrets,
    timeout: Duration,
}

#[async_trait]
impl Source for Grpc {
    const KIND: &'static str = "grpc";
    type Settings = Settings;
    type Keys = Keys;
    type Query = ScalerQuery;

    fn build(settings: Settings, _: &Context) -> Result<Self, SettingErrors> {
        let local_secrets = settings.local_secrets();
        let mut errors = SettingErrors::default();
        let channel =
            errors.keep(Address::parse(&settings.url).and_then(|address| Channel::new(address, settings.tls)));
        let timeout = errors.keep(checked_timeout(settings.timeout));
        let bearer = errors.keep(Bearer::new(settings.bearer_token, settings.auth, timeout.unwrap_or_default()));
        let (Some(channel), Some(timeout), Some(bearer)) = (channel, timeout, bearer) else { return Err(errors) };
        Ok(Self { channel, bearer, metadata: settings.metadata.unwrap_or_default(), local_secrets, timeout })
    }

    fn attach(&mut self, host: &Host) -> Result<(), SettingErrors> {
        let mut errors = SettingErrors::default();
        errors.keep(self.local_secrets.check(host));
        errors.keep(self.bearer.attach(host, self.timeout));
        self.channel.host = host.clone();
        errors.or(Some(()))
    }

    /// Any metadata but a credential may pick what the scaler measures.
    fn identity(&self) -> Vec<String> {
        let mut digest = DefaultHasher::new();
        self.bearer.principal().hash(&mut digest);
        for (key, value) in &self.metadata {
            if !is_secret_parameter(key) {
                (key, value).hash(&mut digest);
            }
        }
        vec![format!("{}#{:016x}", self.channel.address, digest.finish())]
    }

    fn default_interval(&self) -> Duration {
        DEFAULT_INTERVAL
    }

    fn prepare(&self, keys: Keys, _: Timing) -> Result<ScalerQuery, SettingErrors> {
        ScalerQuery::new(keys, &self.metadata)
    }

    fn timeout(&self) -> Duration {
        self.timeout
    }

    async fn fetch(&self, query: &ScalerQuery, arguments: &Arguments) -> Result<Reading, SourceError> {
        let outcome = match tokio::time::timeout(self.timeout, self.read(query, arguments)).await {
            Ok(outcome) => outcome,
            Err(_) => Err(SourceError::timeout(self.timeout)),
        };
        if outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::Denied) {
            self.bearer.refused();
        }
        outcome.map_err(|error| SourceError::new(error.kind(), format!("{}: {error}", self.channel.address)))
    }
}

impl Grpc {
    async fn read(&self, query: &ScalerQuery, arguments: &Arguments) -> Result<Reading, SourceError> {
        let token = self.bearer.token().await?;
        let mut object = query.scaled_object(arguments);
        let metadata = &mut object.scaler_metadata;
        for (key, secret) in &self.metadata {
            metadata.insert(key.clone(), secret.reveal()?);
        }
        let secrets = metadata.iter().filter(|(key, _)| self.metadata.contains_key(*key) || is_secret_parameter(key));
        let caller = Caller::new(token, secrets.map(|(_, value)| value.clone()))?;
        // KEDA sends the whole trigger, and so this key too.
        metadata.entry("scalerAddress".into()).or_insert_with(|| self.channel.address.to_string());

        let metric_name = match query.metric(arguments) {
            Some(name) => name,
            None => self.only_metric(object.clone(), &caller).await?,
        };
        let request = GetMetricsRequest { scaled_object_ref: Some(object), metric_name };
        let reply: GetMetricsResponse = self.channel.call(GET_METRICS, request, &caller).await?;
        reading(&reply.metric_values)
    }

    async fn only_metric(&self, object: ScaledObjectRef, caller: &Caller) -> Result<String, SourceError> {
        let reply: GetMetricSpecResponse = self.channel.call(GET_METRIC_SPEC, object, caller).await?;
        let mut names: Vec<String> = reply.metric_specs.into_iter().map(|spec| spec.metric_name).collect();
        names.sort();
        let message = match names.as_slice() {
            [name] => return Ok(name.clone()),
            [] => "the scaler names no metric; check `name`, `namespace` and `metadata`".to_owned(),
            _ => format!("the scaler has several metrics; set `metric` to one of {}", names.join(", ")),
        };
        Err(SourceError::new(ErrorKind::Rejected, caller.redactor.clean(&message)))
    }
}

/// Like KEDA, it passes on every value, whatever name the reply gives it.
fn reading(values: &[MetricValue]) -> Result<Reading, SourceError> {
    match values {
        [] => Ok(Reading::no_data("the scaler gave no value; check `metric`, `name`, `namespace` and `metadata`")),
        [only] => Ok(Reading::scalar(only.number())),
        several => {
            let mut reading = Reading::default();
            for (index, value) in several.iter().enumerate() {
                reading.push(Sample::new(Labels::from_iter([("index", index.to_string())]), value.number()))?;
            }
            Ok(reading)
        }
    }
}
