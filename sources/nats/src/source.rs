//! One reading: a consumer's state, and the measures that follow from it.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use tidegauge_kit::client::LocalSecrets;
use tidegauge_source::{Arguments, Context, Host, Measure, Reading, SettingErrors, Source, SourceError, Timing};
use tokio::time::{Instant, timeout_at};

use crate::history::History;
use crate::jetstream::{Consumer, JetStream};
use crate::query::{Figure, Keys, NatsQuery};
use crate::settings::Settings;

/// Every server of a cluster sees each request, and its makers ask that it be sent sparingly.
const DEFAULT_INTERVAL: Duration = Duration::from_secs(5);

pub struct Nats {
    jetstream: JetStream,
    history: History,
    local_secrets: LocalSecrets,
}

#[async_trait]
impl Source for Nats {
    const KIND: &'static str = "nats";
    type Settings = Settings;
    type Keys = Keys;
    type Query = NatsQuery;

    fn build(settings: Settings, _: &Context) -> Result<Self, SettingErrors> {
        let local_secrets = settings.local_secrets();
        Ok(Self { jetstream: settings.validate()?, history: History::default(), local_secrets })
    }

    fn attach(&mut self, host: &Host) -> Result<(), SettingErrors> {
        self.jetstream.client.host = host.clone();
        self.local_secrets.check(host)
    }

    fn identity(&self) -> Vec<String> {
        let JetStream { client, api } = &self.jetstream;
        client.servers.iter().map(|server| format!("{server}/{api}")).collect()
    }

    fn default_interval(&self) -> Duration {
        DEFAULT_INTERVAL
    }

    fn prepare(&self, keys: Keys, _: Timing) -> Result<NatsQuery, SettingErrors> {
        keys.validate()
    }

    fn signal(&self, query: &NatsQuery, measure: Measure) -> Option<NatsQuery> {
        let figure = Figure::of(measure)?;
        // It would take the right to read messages, and the counters tell more.
        if figure == Figure::Age {
            return None;
        }
        Some(NatsQuery { figure, ..query.clone() })
    }

    fn timeout(&self) -> Duration {
        self.jetstream.client.timeout
    }

    async fn fetch(&self, query: &NatsQuery, arguments: &Arguments) -> Result<Reading, SourceError> {
        let deadline = Instant::now() + self.timeout();
        let consumer = self.until(deadline, self.consumer(query, arguments)).await?;
        self.until(deadline, self.read(&consumer, query.figure)).await
    }

    async fn fetch_shared(
        &self,
        queries: &[Arc<NatsQuery>],
        arguments: &Arguments,
    ) -> Vec<Result<Reading, SourceError>> {
        let Some(first) = queries.first() else { return Vec::new() };
        let deadline = Instant::now() + self.timeout();
        let consumer = match self.until(deadline, self.consumer(first, arguments)).await {
            Ok(consumer) => consumer,
            Err(error) => return vec![Err(error); queries.len()],
        };
        let mut readings = Vec::with_capacity(queries.len());
        for query in queries {
            readings.push(self.until(deadline, self.read(&consumer, query.figure)).await);
        }
        readings
    }
}

impl Nats {
    async fn until<T>(
        &self,
        deadline: Instant,
        work: impl Future<Output = Result<T, SourceError>>,
    ) -> Result<T, SourceError> {
        timeout_at(deadline, work).await.unwrap_or_else(|_| {
            self.jetstream.client.give_up_server();
            Err(SourceError::timeout(self.timeout()))
        })
    }

    async fn consumer(&self, query: &NatsQuery, arguments: &Arguments) -> Result<Consumer, SourceError> {
        let (stream, name) = query.names(arguments)?;
        let consumer = self.jetstream.consumer(&stream, &name).await?;
        self.history.log_new_leader(&consumer);
        Ok(consumer)
    }

    async fn read(&self, consumer: &Consumer, figure: Figure) -> Result<Reading, SourceError> {
        let Consumer { num_pending: waiting, num_ack_pending: running, .. } = *consumer;
        let deliveries = consumer.delivered.consumer_seq;
        let paused = |value| {
            Reading::scalar(value).with_warning(format!("{consumer} is paused, so no message counts as waiting"))
        };
        let mut reading = match figure {
            // The messages under way still need their workers.
            Figure::Backlog if consumer.paused => paused(running as f64),
            Figure::Waiting | Figure::Age if consumer.paused => paused(0.0),
            Figure::Backlog => Reading::scalar(waiting as f64 + running as f64),
            Figure::Waiting => Reading::scalar(waiting as f64),
            Figure::Running => Reading::scalar(running as f64),
            Figure::Age => Reading::scalar(self.age(consumer).await?),
            Figure::Arrived => self.history.counter(consumer, figure, deliveries.saturating_add(waiting)),
            Figure::Completed => self.history.counter(consumer, figure, deliveries.saturating_sub(running)),
        };
        if !consumer.acknowledges() {
            reading = reading.with_warning(format!("{consumer} takes no acks, so a message is done once delivered"));
        }
        if consumer.may_be_placeholder {
            reading = reading.at_least(format!("{consumer} shows no message and no leader, as when a server starts"));
        }
        Ok(reading)
    }

    async fn age(&self, consumer: &Consumer) -> Result<f64, SourceError> {
        let Some(stored) = self.jetstream.oldest_undelivered(consumer).await? else { return Ok(0.0) };
        // The server stamped the message, so its clock is the better one. Before 2.10 it does not tell it.
        let now = consumer.ts.unwrap_or_else(Timestamp::now);
        Ok(now.duration_since(stored).as_secs_f64().max(0.0))
    }
}
