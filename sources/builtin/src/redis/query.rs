//! The keys under `metrics.NAME.redis`.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use tidegauge_source::{Arguments, Measure, Query, SettingErrors, Template};

use super::plain::LastCommand;
use super::queue::{Library, LibraryName, TransportOptions};
use super::stream::AgeOf;
use tidegauge_kit::client::refuse_lookalikes;
use tidegauge_kit::one_or_many::OneOrMany;

const MAX_KEYS: usize = 1000;
const MAX_LIGHT_KEYS: usize = 16;
const MAX_PRIORITY_STEPS: usize = 256;

/// One of `length`, `value`, `stream` and `queue`. Names may hold `<<namespace>>` or `<<LABEL>>`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(rename = "RedisKeys")]
pub struct Keys {
    /// The size of a list, set, sorted set, hash or stream; of several, the sum. A missing key is 0.
    length: Option<OneOrMany>,
    /// The key of a string or hash that holds a number. A missing one is no data.
    value: Option<String>,
    /// With `value`: the field of the hash.
    field: Option<String>,
    /// The key of a stream.
    stream: Option<String>,
    /// With `stream`: the consumer group.
    group: Option<String>,
    /// The name of a job queue, as the application spells it.
    queue: Option<String>,
    /// With `queue`: the job library that keeps it.
    library: Option<LibraryName>,
    /// With `stream` or `queue`. Default: `backlog`.
    measure: Option<Measure>,
    /// With `queue`: the key prefix that the library was given.
    prefix: Option<String>,
    /// With Celery: the transport option `sep`.
    separator: Option<String>,
    /// With Celery: the transport option `priority_steps`. Default: every step from 0 to 9.
    priority_steps: Option<Vec<u32>>,
    /// With Celery: the transport option `unacked_key`. Default: `unacked`.
    unacked_key: Option<String>,
}

#[derive(Clone)]
pub enum RedisQuery {
    Length { keys: Vec<Template>, last_command: Arc<LastCommand> },
    Value { key: Template, field: Option<Template> },
    Stream { key: Template, group: Template, measure: Measure, age_of: AgeOf },
    Queue { name: Template, prefix: Template, library: Library, measure: Measure },
}

impl Keys {
    pub fn validate(self) -> Result<RedisQuery, SettingErrors> {
        let mut errors = self.misplaced();
        let measure = self.measure.unwrap_or_default();
        let query = if let Some(keys) = self.length {
            let keys = keys.with_fields("length");
            if !(1..=MAX_KEYS).contains(&keys.len()) {
                errors.push("length", format!("the list has {} keys", keys.len()), format!("name 1 to {MAX_KEYS}"));
            }
            let keys = keys.iter().filter_map(|(field, key)| errors.keep(name(field, key))).collect();
            Some(RedisQuery::Length { keys, last_command: Arc::default() })
        } else if let Some(key) = self.value {
            let field = self.field.and_then(|field| errors.keep(name("field", &field)));
            errors.keep(name("value", &key)).map(|key| RedisQuery::Value { key, field })
        } else if let Some(key) = self.stream {
            let missing =
                || SettingErrors::one("stream", "a stream needs its consumer group", "add group, or use length");
            let group = errors.keep(self.group.ok_or_else(missing).and_then(|group| name("group", &group)));
            errors.keep(name("stream", &key)).zip(group).map(|(key, group)| RedisQuery::Stream {
                key,
                group,
                measure,
                age_of: AgeOf::Unfinished,
            })
        } else if let Some(queue) = &self.queue {
            let name = errors.keep(name("queue", queue));
            let library = errors.keep(self.library(measure));
            name.zip(library).map(|(name, (library, prefix))| RedisQuery::Queue { name, prefix, library, measure })
        } else {
            errors.push("", "nothing to read", "add length, value, stream or queue");
            None
        };
        errors.or(query)
    }

    fn misplaced(&self) -> SettingErrors {
        let mut errors = SettingErrors::default();
        let value = self.value.is_some();
        let stream = self.stream.is_some();
        let queue = self.queue.is_some();
        let reads = [("length", self.length.is_some()), ("value", value), ("stream", stream), ("queue", queue)];
        let mut reads = reads.into_iter().filter(|(_, is_set)| *is_set).map(|(field, _)| field);
        if let Some(first) = reads.next() {
            for field in reads {
                errors.push(field, format!("a metric reads {first} or {field}, not both"), "make two metrics");
            }
        }
        let celery = queue && matches!(self.library, Some(LibraryName::Celery) | None);
        let options = [
            ("field", self.field.is_some(), value, "value"),
            ("group", self.group.is_some(), stream, "stream"),
            ("measure", self.measure.is_some(), stream || queue, "stream or queue"),
            ("library", self.library.is_some(), queue, "queue"),
            ("prefix", self.prefix.is_some(), queue, "queue"),
            ("separator", self.separator.is_some(), celery, "a celery queue"),
            ("prioritySteps", self.priority_steps.is_some(), celery, "a celery queue"),
            ("unackedKey", self.unacked_key.is_some(), celery, "a celery queue"),
        ];
        for (field, is_set, applies, owner) in options {
            if is_set && !applies {
                errors.push(field, format!("{field} only goes with {owner}"), "remove it");
            }
        }
        errors
    }

    fn library(&self, measure: Measure) -> Result<(Library, Template), SettingErrors> {
        let fix = "add library: celery, bullmq, sidekiq, rq, laravel or asynq; for a plain list, use length";
        let name = self.library.ok_or_else(|| SettingErrors::one("library", "a queue needs its library", fix))?;
        let mut errors = SettingErrors::default();
        if let Some(reason) = name.why_not(measure) {
            errors.push("measure", reason, "use backlog or waiting");
        }
        if self.priority_steps.as_ref().is_some_and(|steps| !(1..=MAX_PRIORITY_STEPS).contains(&steps.len())) {
            let message = format!("there must be 1 to {MAX_PRIORITY_STEPS} steps");
            errors.push("prioritySteps", message, "copy Celery's priority_steps");
        }
        errors.keep(refuse_lookalikes("separator", self.separator.as_deref().unwrap_or_default()));
        let prefix = errors.keep(template("prefix", &name.key_prefix(self.prefix.as_deref())));
        if let Some(key) = &self.unacked_key {
            errors.keep(refuse_lookalikes("unackedKey", key));
            if key.is_empty() || key.contains("<<") {
                errors.push("unackedKey", "the key is empty, or holds a placeholder", "copy Celery's unacked_key");
            }
        }
        let transport =
            TransportOptions::new(self.separator.clone(), self.priority_steps.clone(), self.unacked_key.clone());
        errors.or(prefix.map(|prefix| (Library { name, transport }, prefix)))
    }
}

fn name(field: &str, text: &str) -> Result<Template, SettingErrors> {
    if text.is_empty() {
        return Err(SettingErrors::one(field, "the name is empty", "write it as the application does"));
    }
    if text.ends_with(['\n', '\r']) {
        return Err(SettingErrors::one(field, "the name ends in a line break", "write it on one line, in quotes"));
    }
    template(field, text)
}

fn template(field: &str, text: &str) -> Result<Template, SettingErrors> {
    refuse_lookalikes(field, text)?;
    Template::parse(field, text)
}

impl RedisQuery {
    /// The query for another measure of the same queue, if that one can be relied on.
    pub fn signal(&self, wanted: Measure) -> Option<Self> {
        let mut signal = self.clone();
        match &mut signal {
            Self::Length { .. } if wanted == Measure::Waiting => {}
            Self::Stream { measure, age_of, .. } => {
                *measure = wanted;
                // An entry that a worker holds for long has not waited for long.
                *age_of = AgeOf::Undelivered;
            }
            Self::Queue { library, measure, .. } if library.name.has_signal(wanted) => *measure = wanted,
            _ => return None,
        }
        Some(signal)
    }

    /// Whether its work is in proportion to the bytes that it exchanges. Celery and Sidekiq also go through the scans
    /// of other fetches.
    pub fn is_light(&self) -> bool {
        match self {
            Self::Length { keys, .. } => keys.len() <= MAX_LIGHT_KEYS,
            Self::Value { .. } | Self::Stream { .. } => true,
            Self::Queue { library, .. } => !matches!(library.name, LibraryName::Celery | LibraryName::Sidekiq),
        }
    }

    /// Whether the last fetch is known to have found the very keys that the next one will look for.
    pub fn has_found_its_keys(&self) -> bool {
        let Self::Length { keys, last_command } = self else { return false };
        last_command.lock().is_some() && keys.iter().all(|key| key.placeholders().next().is_none())
    }

    /// Whether an idle queue may have no key of its own, so that only memory tells it from a misspelt one.
    pub fn has_no_key_when_idle(&self) -> bool {
        matches!(
            self,
            Self::Length { .. }
                | Self::Queue { library: Library { name: LibraryName::Laravel | LibraryName::Celery, .. }, .. }
        )
    }
}

impl Query for RedisQuery {
    fn placeholders(&self) -> Vec<String> {
        let templates: Vec<&Template> = match self {
            Self::Length { keys, .. } => keys.iter().collect(),
            Self::Value { key, field } => [key].into_iter().chain(field).collect(),
            Self::Stream { key, group, .. } => vec![key, group],
            Self::Queue { name, prefix, .. } => vec![name, prefix],
        };
        let mut names: Vec<String> = templates.into_iter().flat_map(Template::placeholders).collect();
        names.sort();
        names.dedup();
        names
    }

    fn describe(&self, arguments: &Arguments) -> String {
        let show = |template: &Template| template.fill(arguments, str::to_owned).escape_debug().to_string();
        match self {
            Self::Length { keys, .. } => format!("length of {}", keys.iter().map(show).collect::<Vec<_>>().join(" + ")),
            Self::Value { key, field: None } => format!("GET {}", show(key)),
            Self::Value { key, field: Some(field) } => format!("HGET {} {}", show(key), show(field)),
            Self::Stream { key, group, measure: Measure::Age, age_of: AgeOf::Undelivered } => {
                format!("age of what waits for the group {} of the stream {}", show(group), show(key))
            }
            Self::Stream { key, group, measure, .. } => {
                format!("{} of the group {} of the stream {}", measure.as_str(), show(group), show(key))
            }
            Self::Queue { name, prefix, library, measure } => {
                let library = library.name.title();
                let name = show(name);
                format!(
                    "{} of the {library} queue {name}, in keys with the prefix \"{}\"",
                    measure.as_str(),
                    show(prefix)
                )
            }
        }
    }
}
