//! Which queues a metric reads, and what of them.

use schemars::JsonSchema;
use serde::Deserialize;
use tidegauge_source::{Arguments, Measure, Query, SettingErrors, Template};

use crate::api::escape_for_pattern;
use crate::queue::Figure;

/// Which queues to read.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Keys {
    /// The name of one queue. It may hold placeholders.
    queue: Option<String>,
    /// In place of `queue`: a regular expression. Each queue that it matches gives a sample with the label `queue`.
    pattern: Option<String>,
    /// The virtual host: by default that of `connectionString`, or else `/`. It may hold placeholders.
    vhost: Option<String>,
    /// `backlog` (the default), `waiting`, `running` or `age`.
    #[serde(default)]
    measure: Measure,
}

#[derive(Clone, Debug)]
pub(crate) enum Selection {
    Name(Template),
    Pattern(Template),
}

#[derive(Clone)]
pub struct QueueQuery {
    /// Absent for that of the connection string.
    vhost: Option<Template>,
    pub(crate) selection: Selection,
    pub(crate) figure: Figure,
}

impl QueueQuery {
    pub(crate) fn new(keys: Keys, usual_vhost: Option<&str>) -> Result<Self, SettingErrors> {
        let mut errors = SettingErrors::default();
        let vhost =
            errors.keep(keys.vhost.as_deref().or(usual_vhost).map(|name| parse_name("vhost", name)).transpose());
        let selection = errors.keep(parse_selection(&keys));
        let figure = errors.keep(Figure::of(keys.measure));
        let (Some(vhost), Some(selection), Some(figure)) = (vhost, selection, figure) else { return Err(errors) };
        errors.or(Some(Self { vhost, selection, figure }))
    }

    pub(crate) fn with_figure(&self, figure: Figure) -> Self {
        Self { figure, ..self.clone() }
    }

    pub(crate) fn vhost(&self, arguments: &Arguments) -> Option<String> {
        self.vhost.as_ref().map(|vhost| vhost.fill(arguments, str::to_owned))
    }

    /// The queue's name, or the pattern.
    pub(crate) fn queues(&self, arguments: &Arguments) -> String {
        match &self.selection {
            Selection::Name(name) => name.fill(arguments, str::to_owned),
            Selection::Pattern(pattern) => pattern.fill(arguments, escape_for_pattern),
        }
    }

    fn place(&self, arguments: &Arguments) -> String {
        let queues = self.queues(arguments);
        let vhost = match self.vhost(arguments) {
            Some(name) => format!("'{name}'"),
            None => "of connectionString".to_owned(),
        };
        match self.selection {
            Selection::Name(_) => format!("the queue '{queues}' in the virtual host {vhost}"),
            Selection::Pattern(_) => format!("the queues that match '{queues}' in the virtual host {vhost}"),
        }
    }
}

impl Query for QueueQuery {
    fn placeholders(&self) -> Vec<String> {
        let (Selection::Name(queues) | Selection::Pattern(queues)) = &self.selection;
        self.vhost.iter().flat_map(Template::placeholders).chain(queues.placeholders()).collect()
    }

    fn describe(&self, arguments: &Arguments) -> String {
        format!("{} of {}", self.figure.measure().as_str(), self.place(arguments))
    }

    fn shared_call(&self) -> Option<String> {
        Some(format!("{:?} {:?} {:?}", self.figure.view(), self.vhost, self.selection))
    }
}

fn parse_selection(keys: &Keys) -> Result<Selection, SettingErrors> {
    match (keys.queue.as_deref(), keys.pattern.as_deref()) {
        (Some(name), None) => parse_name("queue", name).map(Selection::Name),
        (None, Some("")) => Err(SettingErrors::one("pattern", "the pattern is empty", "write .* for every queue")),
        (None, Some(pattern)) => Template::parse("pattern", pattern).map(Selection::Pattern),
        (Some(_), Some(_)) => Err(SettingErrors::one("pattern", "queue and pattern are both set", "keep one of them")),
        (None, None) => Err(SettingErrors::one("", "no queue is named", "add queue or pattern")),
    }
}

fn parse_name(field: &str, name: &str) -> Result<Template, SettingErrors> {
    // In a URL's path, each of these would name something else.
    if matches!(name, "" | "." | "..") {
        return Err(SettingErrors::one(field, format!("the name cannot be {name:?}"), "write the name in full"));
    }
    Template::parse(field, name)
}
