//! A source that reads a model queue, as a broker's source reads a real one.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use tidegauge_source::{
    Arguments, Context, ErrorKind, Labels, Measure, Query, Reading, Sample, SettingErrors, Source, SourceError, Timing,
};

use crate::closed_loop::Facts;

thread_local! {
    /// Absent while the broker is down.
    pub static FACTS: RefCell<Option<Facts>> = const { RefCell::new(None) };
    pub static WAITING_IS_STAND_IN: Cell<bool> = const { Cell::new(false) };
    pub static AGE_FAILS: Cell<bool> = const { Cell::new(false) };
}

pub struct Queue;

#[derive(Deserialize, JsonSchema)]
pub struct Settings {}

/// Without `measure`, it reads the ready pods, which are no queue.
#[derive(Deserialize, JsonSchema)]
pub struct Keys {
    measure: Option<Measure>,
}

#[async_trait]
impl Source for Queue {
    const KIND: &'static str = "queue";
    type Settings = Settings;
    type Keys = Keys;
    type Query = Keys;

    fn build(_: Settings, _: &Context) -> Result<Self, SettingErrors> {
        Ok(Self)
    }

    fn prepare(&self, keys: Keys, _: Timing) -> Result<Keys, SettingErrors> {
        Ok(keys)
    }

    fn signal(&self, query: &Keys, measure: Measure) -> Option<Keys> {
        (query.measure.is_some() && measure != Measure::Completed).then_some(Keys { measure: Some(measure) })
    }

    fn timeout(&self) -> Duration {
        Duration::from_secs(1)
    }

    async fn fetch(&self, query: &Keys, _: &Arguments) -> Result<Reading, SourceError> {
        let facts = FACTS.with_borrow(|facts| *facts);
        let facts = facts.ok_or_else(|| SourceError::new(ErrorKind::Unreachable, "connection refused"))?;
        let value = match query.measure {
            None => facts.ready.into(),
            Some(Measure::Waiting) => facts.waiting,
            Some(Measure::Running) => facts.running,
            Some(Measure::Age) if AGE_FAILS.get() => return Err(SourceError::new(ErrorKind::BadReply, "no time")),
            Some(Measure::Age) => facts.age,
            Some(Measure::Arrived) => facts.arrived,
            Some(Measure::Completed) => facts.completed,
            Some(_) => facts.waiting + facts.running,
        };
        let mut sample = Sample::new(Labels::default(), value);
        if WAITING_IS_STAND_IN.get() && query.measure == Some(Measure::Waiting) {
            sample.observed = tidegauge_source::Observed::Never;
        }
        Ok(Reading { samples: vec![sample], warnings: Vec::new() })
    }
}

impl Query for Keys {
    fn placeholders(&self) -> Vec<String> {
        Vec::new()
    }

    fn describe(&self, _: &Arguments) -> String {
        format!("{:?}", self.measure)
    }
}
