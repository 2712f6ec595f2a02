//! `status.json`: the data of the page's list of metrics. Times are in seconds before now.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::Serialize;
use tidegauge_engine::MetricReport;

use super::Admin;
use super::questions::{self, Answered, Questions, Summary};
use super::view::{Header, Paging, View, is_part_of};
use crate::story::{KEPT_FOR, Plot, Second, State};

const MAX_ASKERS: usize = 32;
const MAX_QUESTIONS: usize = 5;
/// Two HPA syncs.
const USE_STANDS_FOR: Second = 30;

#[derive(Serialize)]
pub struct Status {
    #[serde(flatten)]
    header: Header,
    configured: usize,
    #[serde(flatten)]
    paging: Paging,
    metrics: Vec<Row>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    name: String,
    source: Option<String>,
    kind: &'static str,
    state: State,
    value: Option<f64>,
    age: Option<f64>,
    latency: Option<f64>,
    last_error: Option<String>,
    last_error_age: Option<f64>,
    /// The first few namespaces.
    askers: Vec<String>,
    asker_count: usize,
    /// Those of the first question, or else of its uses.
    points: Plot,
    /// The first few of those that decide its state, the worst first.
    questions: Vec<QuestionRow>,
    question_count: usize,
}

#[derive(Serialize)]
struct QuestionRow {
    namespace: Option<String>,
    hpa: Option<String>,
    selector: String,
    state: State,
    value: Option<f64>,
    cause: Option<String>,
}

impl Status {
    pub fn of(admin: &Admin, view: &View) -> Self {
        let mut reports = admin.engine.report();
        reports.sort_unstable_by(|left, right| left.name.cmp(&right.name));
        let configured = reports.len();
        let words = view.words();

        let records = admin.stories.lock();
        let now = admin.stories.now();
        let by_metric = questions::by_metric(&records, &admin.engine, now);
        let unasked = Questions::default();
        let mut rows = Vec::new();
        for report in &reports {
            let questions = by_metric.get(&report.fingerprint).unwrap_or(&unasked);
            if words.iter().all(|word| mentions(report, questions, word)) {
                rows.push((questions.summary(report).state, (report, questions)));
            }
        }
        let (paging, shown) = view.page_of(rows);
        let metrics = shown.into_iter().map(|(report, questions)| Row::of(report, questions, now)).collect();
        Self { header: Header::of(admin, &records, now), configured, paging, metrics }
    }
}

impl Row {
    fn of(report: &MetricReport, questions: &Questions, now: Second) -> Self {
        let askers: BTreeSet<&String> = namespaces(questions).collect();
        let mut last_error = report.last_error.clone();
        let mut last_error_age = report.last_error_age.map(|age| age.as_secs_f64());
        // The engine knows of no warning, and of no error from before it was asked.
        if let Some(worst) = questions.deciding().first()
            && let Some(cause) = &worst.latest.answer.cause
        {
            last_error = Some(cause.to_string());
            last_error_age = Some(now.saturating_sub(worst.latest.at).into());
        }
        let Summary { state, value } = questions.summary(report);
        let latency = report.backend.as_ref().and_then(|backend| backend.last_latency);
        Self {
            name: report.name.clone(),
            source: report.source.clone(),
            kind: report.kind,
            state,
            value,
            age: report.age.map(|age| age.as_secs_f64()),
            latency: latency.map(|latency| latency.as_secs_f64()),
            last_error,
            last_error_age,
            asker_count: askers.len(),
            askers: askers.into_iter().take(MAX_ASKERS).cloned().collect(),
            points: plot(report, questions, now),
            questions: questions.deciding().iter().take(MAX_QUESTIONS).map(QuestionRow::of).collect(),
            question_count: questions.deciding().len(),
        }
    }
}

impl QuestionRow {
    fn of(answered: &Answered) -> Self {
        let answer = &answered.latest.answer;
        Self {
            namespace: answered.asked().namespace.clone(),
            hpa: answered.hpa.map(|id| id.name.clone()),
            selector: answered.asked().selector.clone(),
            state: answer.state,
            value: answer.value,
            cause: answer.cause.as_deref().map(String::from),
        }
    }
}

fn plot(report: &MetricReport, questions: &Questions, now: Second) -> Plot {
    if let Some(first) = questions.all.first()
        && (!questions.deciding().is_empty() || report.last_use.is_none())
    {
        return first.question.plot(now, KEPT_FOR);
    }
    let unix_now = Timestamp::now().as_second() as u32;
    let mut plot = Plot::new();
    for (index, point) in report.points.iter().enumerate() {
        let ago = unix_now.saturating_sub(point.unix_second);
        plot.push((ago, point.value, point.state.into()));
        let next = report.points.get(index + 1).map_or(unix_now, |next| next.unix_second);
        if next > point.unix_second + USE_STANDS_FOR {
            plot.push((ago.saturating_sub(USE_STANDS_FOR), None, State::Idle));
        }
    }
    plot
}

fn namespaces<'a>(questions: &'a Questions) -> impl Iterator<Item = &'a String> {
    questions.all.iter().filter_map(|answered| answered.asked().namespace.as_ref())
}

fn mentions(report: &MetricReport, questions: &Questions, word: &str) -> bool {
    // A team's metric is named NAMESPACE/NAME.
    let own_name = report.name.rsplit('/').next().unwrap_or_default();
    let name = if word.contains('/') { &report.name } else { own_name };
    let names = [name, report.kind, report.source.as_deref().unwrap_or_default()];
    names.iter().any(|name| is_part_of(word, name))
        || report.owner.iter().chain(namespaces(questions)).any(|namespace| namespace == word)
}
