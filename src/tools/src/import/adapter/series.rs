//! The series that a rule's `seriesQuery` finds. Prometheus is asked only when the rule does not say.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Duration;

use jiff::Timestamp;
use tidegauge_kit::prometheus_api;

use super::promql::only_series_name;
use super::rule::{Api, Rule};
use crate::import::notes::Remarks;

const TIMEOUT: Duration = Duration::from_secs(60);
/// How far back the adapter looks by default.
const LOOK_BACK_SECONDS: i64 = 600;

/// The label names that occur with each series name, if they are known.
type Found = BTreeMap<String, Option<BTreeSet<String>>>;

pub struct Prometheus<'a> {
    url: &'a str,
    answers: HashMap<String, Result<Found, String>>,
}

impl<'a> Prometheus<'a> {
    pub fn new(url: &'a str) -> Self {
        Self { url, answers: HashMap::new() }
    }

    pub async fn series_of(&mut self, rule: &Rule, remarks: &mut Remarks) -> Result<Found, String> {
        let Some(name) = only_series_name(&rule.series_query) else {
            remarks.differs("the pattern is expanded now; a series that appears later needs another import");
            return self.list(&rule.series_query).await;
        };
        if rule.resources.has_template && rule.api == Api::Custom {
            let cause = match self.list(&rule.series_query).await {
                Ok(found) if !found.is_empty() => return Ok(found),
                Ok(_) => "Prometheus has no such series".into(),
                Err(cause) => cause,
            };
            remarks.differs(format!("the template is taken to mean pods, services and namespaces alone: {cause}"));
        }
        Ok(Found::from([(name, None)]))
    }

    async fn list(&mut self, selector: &str) -> Result<Found, String> {
        if let Some(answer) = self.answers.get(selector) {
            return answer.clone();
        }
        let answer = ask(self.url, selector).await;
        self.answers.insert(selector.into(), answer.clone());
        answer
    }
}

async fn ask(url: &str, selector: &str) -> Result<Found, String> {
    let start = (Timestamp::now().as_second() - LOOK_BACK_SECONDS).to_string();
    let data = prometheus_api(url, "series", &[("match[]", selector), ("start", &start)], TIMEOUT).await;
    let data = data.map_err(|error| error.to_string())?;
    let mut found = Found::new();
    for labels in data.as_array().ok_or("the reply is not a list of series")? {
        let (Some(name), Some(labels)) = (labels["__name__"].as_str(), labels.as_object()) else { continue };
        found.entry(name.into()).or_default().get_or_insert_default().extend(labels.keys().cloned());
    }
    Ok(found)
}
