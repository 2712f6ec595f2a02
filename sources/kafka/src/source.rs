//! One reading: a snapshot of the group's offsets, and the figures that follow from it.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tidegauge_kit::client::LocalSecrets;
use tidegauge_source::{
    Arguments, Context, ErrorKind, Host, Measure, Reading, SettingErrors, Source, SourceError, Timing,
};
use tokio::time::{Instant, sleep, timeout_at};

use crate::changes::Changes;
use crate::client::{Client, Session};
use crate::counters::Counters;
use crate::lag::Lag;
use crate::query::{Figure, KafkaQuery, Keys};
use crate::settings::Settings;
use crate::snapshot::Snapshot;
use crate::{age, members};

/// Consumers commit this often by default, so a faster poll would learn little.
const DEFAULT_INTERVAL: Duration = Duration::from_secs(5);
/// Lets the news of an election reach the broker that is asked next.
const RETRY_PAUSE: Duration = Duration::from_millis(100);

pub struct Kafka {
    client: Client,
    counters: Counters,
    changes: Changes,
    local_secrets: LocalSecrets,
}

#[async_trait]
impl Source for Kafka {
    const KIND: &'static str = "kafka";
    type Settings = Settings;
    type Keys = Keys;
    type Query = KafkaQuery;

    fn build(settings: Settings, _: &Context) -> Result<Self, SettingErrors> {
        let local_secrets = settings.local_secrets();
        Ok(Self {
            client: settings.into_client()?,
            counters: Counters::default(),
            changes: Changes::default(),
            local_secrets,
        })
    }

    fn attach(&mut self, host: &Host) -> Result<(), SettingErrors> {
        let mut errors = SettingErrors::default();
        errors.keep(self.client.attach(host));
        errors.keep(self.local_secrets.check(host));
        errors.or(Some(()))
    }

    fn identity(&self) -> Vec<String> {
        self.client.bootstrap.iter().map(ToString::to_string).collect()
    }

    fn default_interval(&self) -> Duration {
        DEFAULT_INTERVAL
    }

    fn prepare(&self, keys: Keys, _: Timing) -> Result<KafkaQuery, SettingErrors> {
        keys.validate()
    }

    fn signal(&self, query: &KafkaQuery, measure: Measure) -> Option<KafkaQuery> {
        Some(KafkaQuery { figure: Figure::of(measure)?, ..query.clone() })
    }

    fn timeout(&self) -> Duration {
        self.client.timeout
    }

    async fn fetch(&self, query: &KafkaQuery, arguments: &Arguments) -> Result<Reading, SourceError> {
        let deadline = Instant::now() + self.timeout();
        let (session, snapshot) = self.until(deadline, self.begin(query, arguments)).await?;
        self.until(deadline, self.read(&session, &snapshot, query)).await
    }

    async fn fetch_shared(
        &self,
        queries: &[Arc<KafkaQuery>],
        arguments: &Arguments,
    ) -> Vec<Result<Reading, SourceError>> {
        let Some(first) = queries.first() else { return Vec::new() };
        let deadline = Instant::now() + self.timeout();
        match self.until(deadline, self.begin(first, arguments)).await {
            Ok((session, snapshot)) => {
                let readings = queries.iter().map(|query| self.until(deadline, self.read(&session, &snapshot, query)));
                futures::future::join_all(readings).await
            }
            Err(error) => vec![Err(error); queries.len()],
        }
    }
}

impl Kafka {
    async fn until<T>(
        &self,
        deadline: Instant,
        work: impl Future<Output = Result<T, SourceError>>,
    ) -> Result<T, SourceError> {
        timeout_at(deadline, work).await.unwrap_or_else(|_| {
            self.client.start_afresh();
            Err(SourceError::timeout(self.timeout()))
        })
    }

    async fn begin(&self, query: &KafkaQuery, arguments: &Arguments) -> Result<(Session<'_>, Snapshot), SourceError> {
        let session = self.client.begin().await?;
        let group = query.group(arguments);
        let topics = query.topics(arguments);
        let take = || Snapshot::take(&session, &group, &topics, query.rules.needs_stable_offsets());
        let snapshot = match take().await {
            // A leader or the coordinator may have moved, or an idle connection may have been closed.
            Err(error) if matches!(error.kind(), ErrorKind::Unreachable | ErrorKind::Partial) => {
                self.client.start_afresh();
                sleep(RETRY_PAUSE).await;
                take().await?
            }
            outcome => outcome?,
        };
        self.changes.log(&snapshot);
        Ok((session, snapshot))
    }

    async fn read(
        &self,
        session: &Session<'_>,
        snapshot: &Snapshot,
        query: &KafkaQuery,
    ) -> Result<Reading, SourceError> {
        let lag = Lag::of(snapshot, query.rules);
        let needs_group = !matches!(query.figure, Figure::Partitions | Figure::Arrived);
        // With nothing to count, even `offsetReset: earliest` would make a misspelt group read as 0.
        if needs_group && !snapshot.has_commits() && (lag.is_unknown() || lag.behind.is_empty()) {
            members::require_any(session, snapshot, &lag).await?;
        }
        let reading = match query.figure {
            Figure::Partitions => return Ok(Reading::scalar(snapshot.partitions.len() as f64)),
            Figure::Arrived => return self.counters.arrived(snapshot),
            _ if lag.is_unknown() => return Ok(Reading::unconfirmed(lag.why_unknown())),
            Figure::Completed => return self.counters.completed(snapshot, query.rules),
            Figure::PartitionsWithLag => Reading::scalar(lag.behind.len() as f64),
            Figure::Age => age::read(session, &lag).await?,
            Figure::Lag => {
                let mut reading = Reading::scalar(lag.total());
                reading.warnings.extend(members::limit_on_pods(session, snapshot, &lag).await);
                reading
            }
        };
        Ok(lag.qualify(reading))
    }
}
