//! From queries to readings.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tidegauge_source::{
    Arguments, Context, Host, Labels, Measure, Reading, Sample, SettingErrors, Source, SourceError, Timing,
};

use crate::api::VirtualHost;
use crate::broker::{Broker, Settings};
use crate::query::{Keys, QueueQuery, Selection};
use crate::queue::{Figure, Queue};

/// A quorum queue renews its counts no more often, and a list makes the broker ask every queue of the virtual host.
const DEFAULT_INTERVAL: Duration = Duration::from_secs(5);

pub struct RabbitMq {
    broker: Broker,
}

#[async_trait]
impl Source for RabbitMq {
    const KIND: &'static str = "rabbitmq";
    type Settings = Settings;
    type Keys = Keys;
    type Query = QueueQuery;

    fn build(settings: Settings, _: &Context) -> Result<Self, SettingErrors> {
        Ok(Self { broker: Broker::new(settings)? })
    }

    fn attach(&mut self, host: &Host) -> Result<(), SettingErrors> {
        self.broker.attach(host)
    }

    fn identity(&self) -> Vec<String> {
        vec![self.broker.identity()]
    }

    fn default_interval(&self) -> Duration {
        DEFAULT_INTERVAL
    }

    fn prepare(&self, keys: Keys, _: Timing) -> Result<QueueQuery, SettingErrors> {
        QueueQuery::new(keys, self.broker.usual_vhost())
    }

    fn signal(&self, query: &QueueQuery, measure: Measure) -> Option<QueueQuery> {
        match Figure::of(measure) {
            // Only some queues have an age, and which ones is not known until they are read.
            Ok(Figure::Age) if query.figure != Figure::Age => None,
            Ok(figure) => Some(query.with_figure(figure)),
            Err(_) => None,
        }
    }

    fn timeout(&self) -> Duration {
        self.broker.timeout
    }

    async fn fetch(&self, query: &QueueQuery, arguments: &Arguments) -> Result<Reading, SourceError> {
        reading(query, &self.queues(query, arguments).await?)
    }

    async fn fetch_shared(
        &self,
        queries: &[Arc<QueueQuery>],
        arguments: &Arguments,
    ) -> Vec<Result<Reading, SourceError>> {
        let Some(first) = queries.first() else { return Vec::new() };
        match self.queues(first, arguments).await {
            Ok(queues) => queries.iter().map(|query| reading(query, &queues)).collect(),
            Err(error) => vec![Err(error); queries.len()],
        }
    }
}

impl RabbitMq {
    async fn queues(&self, query: &QueueQuery, arguments: &Arguments) -> Result<Vec<Queue>, SourceError> {
        let api = self.broker.api()?;
        let name = query.vhost(arguments).unwrap_or_else(|| api.vhost.clone());
        let vhost = VirtualHost { endpoint: &api.endpoint, name, view: query.figure.view() };
        let queues = query.queues(arguments);
        let calls = async {
            match query.selection {
                Selection::Name(_) => Ok(vec![vhost.queue(&queues).await?]),
                Selection::Pattern(_) => vhost.queues_that_match(&queues).await,
            }
        };
        tokio::time::timeout(self.timeout(), calls).await.map_err(|_| SourceError::timeout(self.timeout()))?
    }
}

fn reading(query: &QueueQuery, queues: &[Queue]) -> Result<Reading, SourceError> {
    if queues.is_empty() {
        return Ok(Reading::no_data("no queue matches the pattern"));
    }
    let mut reading = Reading::default();
    for queue in queues {
        let labels = match query.selection {
            Selection::Name(_) => Labels::default(),
            Selection::Pattern(_) => Labels::from_iter([("queue", queue.name.as_str())]),
        };
        reading.push(Sample::new(labels, queue.read(query.figure)?))?;
    }
    Ok(reading)
}
