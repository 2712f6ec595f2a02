//! The keys under `metrics.NAME.kafka`.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Deserialize;
use tidegauge_kit::client::refuse_lookalikes;
use tidegauge_kit::one_or_many::OneOrMany;
use tidegauge_source::{Arguments, Measure, Piece, Query, SettingErrors, Template};

use crate::lag::{IsolationLevel, OffsetReset, Rules};

/// A consumer group on some topics.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(rename = "KafkaMetric")]
pub struct Keys {
    /// The consumers' `group.id`.
    group: String,
    /// A topic that the group reads, or a list of them.
    topic: OneOrMany,
    /// What to serve. Default: `backlog`, which is the lag.
    measure: Option<Measure>,
    /// Serve a number of partitions in place of a `measure`.
    count: Option<Count>,
    /// The consumers' `auto.offset.reset`: where they start in a partition with no committed offset.
    offset_reset: Option<OffsetReset>,
    /// The consumers' `isolation.level`. Default: `read_uncommitted`.
    #[serde(default)]
    isolation_level: IsolationLevel,
    /// Every producer writes in transactions, so a partition ends in a marker that is no work.
    #[serde(default)]
    transactional: bool,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "KafkaCount")]
enum Count {
    /// All partitions of the topics.
    Partitions,
    /// The partitions in which the group is behind.
    PartitionsWithLag,
}

/// What a metric serves.
#[derive(Clone, Copy)]
pub enum Figure {
    Lag,
    Age,
    Arrived,
    Completed,
    Partitions,
    PartitionsWithLag,
}

impl Figure {
    pub fn of(measure: Measure) -> Option<Self> {
        match measure {
            // To Kafka, a record waits until its offset is committed.
            Measure::Backlog | Measure::Waiting => Some(Self::Lag),
            Measure::Age => Some(Self::Age),
            Measure::Arrived => Some(Self::Arrived),
            Measure::Completed => Some(Self::Completed),
            _ => None,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Lag => "lag",
            Self::Age => "lag in seconds",
            Self::Arrived => "end offsets",
            Self::Completed => "committed offsets",
            Self::Partitions => "partitions",
            Self::PartitionsWithLag => "partitions with lag",
        }
    }
}

#[derive(Clone)]
pub struct KafkaQuery {
    pub group: Template,
    pub topics: Vec<Template>,
    pub rules: Rules,
    pub figure: Figure,
}

impl Keys {
    pub fn validate(self) -> Result<KafkaQuery, SettingErrors> {
        let mut errors = SettingErrors::default();
        let figure = errors.keep(self.figure());
        let group = errors.keep(name("group", &self.group));
        let entries = self.topic.with_fields("topic");
        if entries.is_empty() {
            errors.push("topic", "the list is empty", "name the topics that the group reads");
        }
        let topics = entries.iter().filter_map(|(field, text)| errors.keep(topic(field, text))).collect();
        let rules = Rules {
            offset_reset: self.offset_reset,
            isolation_level: self.isolation_level,
            is_transactional: self.transactional,
        };
        errors.or(group.zip(figure).map(|(group, figure)| KafkaQuery { group, topics, rules, figure }))
    }

    fn figure(&self) -> Result<Figure, SettingErrors> {
        match (self.measure, self.count) {
            (Some(_), Some(_)) => {
                Err(SettingErrors::one("count", "a metric has a measure or a count, not both", "remove one"))
            }
            (None, Some(Count::Partitions)) => Ok(Figure::Partitions),
            (None, Some(Count::PartitionsWithLag)) => Ok(Figure::PartitionsWithLag),
            (measure, None) => Figure::of(measure.unwrap_or_default()).ok_or_else(|| {
                let message = "Kafka does not record which records are being worked on";
                SettingErrors::one("measure", message, "use backlog, which includes them")
            }),
        }
    }
}

fn name(field: &str, text: &str) -> Result<Template, SettingErrors> {
    if text.trim().is_empty() {
        return Err(SettingErrors::one(field, "the name is empty", "write it as the consumers do"));
    }
    refuse_lookalikes(field, text)?;
    Template::parse(field, text)
}

fn topic(field: &str, text: &str) -> Result<Template, SettingErrors> {
    let template = name(field, text)?;
    let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || matches!(letter, '.' | '_' | '-');
    for piece in template.pieces() {
        if let Piece::Text(text) = piece
            && let Some(letter) = text.chars().find(|letter| !is_allowed(*letter))
        {
            let message = format!("a topic's name cannot hold {letter:?}");
            return Err(SettingErrors::one(
                field,
                message,
                "write one whole name, or a list such as [orders, refunds]",
            ));
        }
    }
    Ok(template)
}

// Names travel as whole protocol strings, so they need no escaping.
impl KafkaQuery {
    pub fn group(&self, arguments: &Arguments) -> String {
        self.group.fill(arguments, str::to_owned)
    }

    /// A topic that is named twice counts once.
    pub fn topics(&self, arguments: &Arguments) -> BTreeSet<String> {
        self.topics.iter().map(|topic| topic.fill(arguments, str::to_owned)).collect()
    }
}

impl Query for KafkaQuery {
    fn placeholders(&self) -> Vec<String> {
        self.topics.iter().chain([&self.group]).flat_map(Template::placeholders).collect()
    }

    fn describe(&self, arguments: &Arguments) -> String {
        let topics = Vec::from_iter(self.topics(arguments)).join(", ");
        format!("{} of group {} on {topics}", self.figure.name(), self.group(arguments))
    }

    fn shared_call(&self) -> Option<String> {
        let unfilled = Arguments::default();
        Some(format!("{:?} {:?} {}", self.group(&unfilled), self.topics(&unfilled), self.rules.needs_stable_offsets()))
    }
}
