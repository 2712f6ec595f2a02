//! The keys under `metrics.NAME.nats`.

use schemars::JsonSchema;
use serde::Deserialize;
use tidegauge_kit::client::refuse_lookalikes;
use tidegauge_source::{Arguments, ErrorKind, Measure, Query, SettingErrors, SourceError, Template};

pub const NAME_RULE: &str = "a name in JetStream is not empty, and has no dot, wildcard, slash or space";

/// A JetStream consumer.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(rename = "NatsMetric")]
pub struct Keys {
    /// The stream's name, not its subject.
    stream: String,
    /// The consumer's durable name.
    consumer: String,
    /// What to serve. Default: `backlog`. To tell `age`, tidegauge fetches a message.
    #[serde(default)]
    measure: Measure,
}

/// The measures that JetStream gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Figure {
    Backlog,
    Waiting,
    Running,
    Age,
    Arrived,
    Completed,
}

impl Figure {
    pub fn of(measure: Measure) -> Option<Self> {
        match measure {
            Measure::Backlog => Some(Self::Backlog),
            Measure::Waiting => Some(Self::Waiting),
            Measure::Running => Some(Self::Running),
            Measure::Age => Some(Self::Age),
            Measure::Arrived => Some(Self::Arrived),
            Measure::Completed => Some(Self::Completed),
            _ => None,
        }
    }
}

#[derive(Clone)]
pub struct NatsQuery {
    pub stream: Template,
    pub consumer: Template,
    pub figure: Figure,
}

impl Keys {
    pub fn validate(self) -> Result<NatsQuery, SettingErrors> {
        let Some(figure) = Figure::of(self.measure) else {
            let message = format!("JetStream does not tell {}", self.measure.as_str());
            return Err(SettingErrors::one("measure", message, "use backlog"));
        };
        let mut errors = SettingErrors::default();
        let stream = errors.keep(name("stream", &self.stream));
        let consumer = errors.keep(name("consumer", &self.consumer));
        errors.or(stream.zip(consumer).map(|(stream, consumer)| NatsQuery { stream, consumer, figure }))
    }
}

fn name(field: &str, text: &str) -> Result<Template, SettingErrors> {
    refuse_lookalikes(field, text)?;
    let template = Template::parse(field, text)?;
    if !is_name(&template.fill(&Arguments::default(), |_| "x".into())) {
        return Err(SettingErrors::one(field, NAME_RULE, format!("write the name that `nats {field} ls` shows")));
    }
    Ok(template)
}

/// A name becomes one part of a subject, and subjects have no escaping.
pub fn is_name(text: &str) -> bool {
    let is_special = |letter: char| letter.is_whitespace() || letter.is_control() || ".*>/\\".contains(letter);
    !text.is_empty() && !text.contains(is_special)
}

impl NatsQuery {
    /// Of the stream and the consumer.
    pub fn names(&self, arguments: &Arguments) -> Result<(String, String), SourceError> {
        let fill = |template: &Template| match template.fill(arguments, str::to_owned) {
            name if is_name(&name) => Ok(name),
            name => Err(SourceError::new(ErrorKind::Rejected, format!("cannot ask for {name:?}: {NAME_RULE}"))),
        };
        Ok((fill(&self.stream)?, fill(&self.consumer)?))
    }

    fn target(&self, arguments: &Arguments) -> String {
        let fill = |template: &Template| template.fill(arguments, str::to_owned);
        format!("consumer {} of stream {}", fill(&self.consumer), fill(&self.stream))
    }
}

impl Query for NatsQuery {
    fn placeholders(&self) -> Vec<String> {
        self.stream.placeholders().chain(self.consumer.placeholders()).collect()
    }

    fn describe(&self, arguments: &Arguments) -> String {
        format!("{} of {}", format!("{:?}", self.figure).to_lowercase(), self.target(arguments))
    }

    fn shared_call(&self) -> Option<String> {
        Some(self.target(&Arguments::default()))
    }
}
