//! A source whose replies a test writes.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use tidegauge_source::{
    Arguments, Context, ErrorKind, Period, Query, Reading, SettingErrors, Source, SourceError, Template, Timing,
};

pub type Reply = Arc<dyn Fn() -> Result<Reading, SourceError> + Send + Sync>;

pub struct Script {
    pub reply: Reply,
    pub delay: Duration,
    pub calls: Vec<Arguments>,
}

pub type Scripts = Arc<parking_lot::Mutex<HashMap<String, Script>>>;

thread_local! {
    /// The loader builds sources from their settings alone, so this is how one finds its test's scripts.
    pub static SCRIPTS: RefCell<Scripts> = RefCell::default();
}

impl Script {
    pub fn down() -> Self {
        let reply = Arc::new(|| Err(SourceError::new(ErrorKind::Unreachable, "connection refused")));
        Self { reply, delay: Duration::ZERO, calls: Vec::new() }
    }
}

pub struct Scripted {
    settings: Settings,
    scripts: Scripts,
}

#[derive(Deserialize, JsonSchema)]
pub struct Settings {
    backends: Vec<String>,
    timeout: Option<Period>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Keys {
    name: String,
    #[serde(default)]
    key: String,
}

pub struct ScriptedQuery {
    name: String,
    key: Template,
}

#[async_trait]
impl Source for Scripted {
    const KIND: &'static str = "script";
    type Settings = Settings;
    type Keys = Keys;
    type Query = ScriptedQuery;

    fn build(settings: Settings, _: &Context) -> Result<Self, SettingErrors> {
        Ok(Self { settings, scripts: SCRIPTS.with_borrow(Clone::clone) })
    }

    fn prepare(&self, keys: Keys, _: Timing) -> Result<ScriptedQuery, SettingErrors> {
        Ok(ScriptedQuery { name: keys.name, key: Template::parse("key", &keys.key)? })
    }

    fn identity(&self) -> Vec<String> {
        self.settings.backends.clone()
    }

    fn timeout(&self) -> Duration {
        self.settings.timeout.map_or(Duration::from_secs(3), |period| period.0)
    }

    async fn fetch(&self, query: &ScriptedQuery, arguments: &Arguments) -> Result<Reading, SourceError> {
        let (reply, delay) = {
            let mut scripts = self.scripts.lock();
            let script = scripts.entry(query.name.clone()).or_insert_with(Script::down);
            script.calls.push(arguments.clone());
            (script.reply.clone(), script.delay)
        };
        let result = reply();
        if !delay.is_zero() {
            tokio::time::sleep(delay).await;
        }
        result
    }
}

impl Query for ScriptedQuery {
    fn placeholders(&self) -> Vec<String> {
        self.key.placeholders().collect()
    }

    fn describe(&self, arguments: &Arguments) -> String {
        format!("{} {}", self.name, self.key.fill(arguments, str::to_owned))
    }
}
