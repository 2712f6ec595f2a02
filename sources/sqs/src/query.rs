//! The keys under `metrics.NAME.sqs`.

use schemars::JsonSchema;
use serde::Deserialize;
use tidegauge_kit::client::{Url, refuse_lookalikes};
use tidegauge_source::{Arguments, ErrorKind, Measure, Query, SettingErrors, SourceError, Template};

const MAX_NAME_LENGTH: usize = 80;
const NAME_RULE: &str = "a queue's name has 1 to 80 letters, digits, hyphens and underscores, and may end in .fifo";

/// Which queue to read, and what to count.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(rename = "SqsKeys")]
pub struct Keys {
    /// The queue's name, or its URL if it belongs to another account. The name may hold placeholders.
    queue: String,
    /// What to count, `backlog` by default.
    #[serde(default)]
    measure: WrittenMeasure,
}

/// The measures of every queue, so that `check` can say why SQS lacks some, and one of its own.
#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "SqsMeasure")]
enum WrittenMeasure {
    /// Waiting plus running.
    #[default]
    Backlog,
    /// Messages that a worker could receive now.
    Waiting,
    /// Messages in flight.
    Running,
    /// Messages whose delay has not ended.
    Delayed,
    #[schemars(skip)]
    Age,
    #[schemars(skip)]
    Arrived,
    #[schemars(skip)]
    Completed,
}

/// A measure that SQS gives.
#[derive(Clone, Copy)]
pub(crate) enum Figure {
    Backlog,
    Waiting,
    Running,
    Delayed,
}

impl Figure {
    pub fn of(measure: Measure) -> Option<Self> {
        match measure {
            Measure::Backlog => Some(Self::Backlog),
            Measure::Waiting => Some(Self::Waiting),
            Measure::Running => Some(Self::Running),
            _ => None,
        }
    }

    fn parse(written: WrittenMeasure) -> Result<Self, SettingErrors> {
        match written {
            WrittenMeasure::Backlog => Ok(Self::Backlog),
            WrittenMeasure::Waiting => Ok(Self::Waiting),
            WrittenMeasure::Running => Ok(Self::Running),
            WrittenMeasure::Delayed => Ok(Self::Delayed),
            WrittenMeasure::Age | WrittenMeasure::Arrived | WrittenMeasure::Completed => Err(SettingErrors::one(
                "measure",
                "SQS gives only counts of the present; ages and totals are in CloudWatch",
                "use backlog, waiting, running or delayed",
            )),
        }
    }
}

#[derive(Clone)]
pub struct SqsQuery {
    /// The queue's URL up to its name, or nothing.
    pub(crate) prefix: String,
    pub(crate) name: Template,
    pub(crate) figure: Figure,
}

impl SqsQuery {
    pub(crate) fn new(keys: Keys, region: &str) -> Result<Self, SettingErrors> {
        let mut errors = SettingErrors::default();
        let queue = errors.keep(parse_queue(keys.queue.trim(), region));
        let figure = errors.keep(Figure::parse(keys.measure));
        let (Some((prefix, name)), Some(figure)) = (queue, figure) else { return Err(errors) };
        Ok(Self { prefix, name, figure })
    }

    /// What SQS takes as `QueueUrl`. No argument can make it name another account.
    pub(crate) fn queue(&self, arguments: &Arguments) -> Result<String, SourceError> {
        let name = self.name.fill(arguments, str::to_owned);
        if !is_queue_name(&name) {
            return Err(SourceError::new(ErrorKind::Rejected, format!("{name:?} is not valid: {NAME_RULE}")));
        }
        Ok(format!("{}{name}", self.prefix))
    }

    fn written(&self, arguments: &Arguments) -> String {
        format!("{}{}", self.prefix, self.name.fill(arguments, str::to_owned))
    }
}

impl Query for SqsQuery {
    fn placeholders(&self) -> Vec<String> {
        self.name.placeholders().collect()
    }

    fn describe(&self, arguments: &Arguments) -> String {
        let counted = match self.figure {
            Figure::Backlog => "waiting and in flight",
            Figure::Waiting => "waiting",
            Figure::Running => "in flight",
            Figure::Delayed => "delayed",
        };
        format!("GetQueueAttributes of {}, counting the messages that are {counted}", self.written(arguments))
    }

    fn shared_call(&self) -> Option<String> {
        Some(self.written(&Arguments::default()))
    }
}

/// Splits a name or a URL into [`SqsQuery::prefix`] and the name.
fn parse_queue(queue: &str, region: &str) -> Result<(String, Template), SettingErrors> {
    refuse_lookalikes("queue", queue)?;
    // A placeholder may hold a slash of its own, as in <<app.io/queue>>.
    let fixed = queue.split("<<").next().unwrap_or_default();
    let (prefix, name) = queue.split_at(fixed.rfind('/').map_or(0, |slash| slash + 1));
    if !prefix.is_empty() {
        check_prefix(prefix, region)?;
    }
    let name = Template::parse("queue", name)?;
    if !is_queue_name(&name.fill(&Arguments::default(), |_| "x".to_owned())) {
        return Err(SettingErrors::one("queue", NAME_RULE, "write the queue's name or its URL, not its ARN"));
    }
    Ok((prefix.to_owned(), name))
}

fn check_prefix(prefix: &str, region: &str) -> Result<(), SettingErrors> {
    let not_a_url = || {
        let fix = "write the name alone, or https://sqs.REGION.amazonaws.com/ACCOUNT/NAME";
        SettingErrors::one("queue", "this is not a queue's URL", fix)
    };
    let url = Url::parse(prefix).map_err(|_| not_a_url())?;
    if !matches!(url.scheme(), "http" | "https") || url.path() == "/" || prefix.contains(['@', '?', '#']) {
        return Err(not_a_url());
    }
    // The call goes to the source's region, where the account may have another queue of the same name.
    let host = url.host_str().unwrap_or_default();
    let is_aws = host.contains(".amazonaws.") || host.ends_with(".api.aws");
    let is_in_region = match host {
        "queue.amazonaws.com" => region == "us-east-1",
        _ => host.split('.').any(|label| label == region),
    };
    if is_aws && !is_in_region {
        let message = format!("this queue is not in the source's region, {region}");
        return Err(SettingErrors::one("queue", message, "add a source for its region"));
    }
    Ok(())
}

fn is_queue_name(name: &str) -> bool {
    let stem = name.strip_suffix(".fifo").unwrap_or(name);
    let is_plain = stem.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_'));
    is_plain && !stem.is_empty() && name.len() <= MAX_NAME_LENGTH
}
