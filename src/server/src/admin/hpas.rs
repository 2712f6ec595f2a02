//! `hpas.json`: the data of the page's list of HPAs, and the whole stories of one or two.

use std::cmp::Reverse;

use serde::Serialize;
use tidegauge_hpa::Hold;

use super::view::{Header, Paging, View, is_part_of};
use super::{Admin, words};
use crate::story::{Entry, Happening, HpaId, Plot, SIX_HOURS, Second, State, Story};

/// As many as fit side by side. A cluster that has no more shows them unasked.
const MAX_STORIES: usize = 2;
const ROW_SPAN: Second = 3600;
const FORGOTTEN: &str = "the cause is no longer kept";

#[derive(Serialize)]
pub struct Hpas {
    #[serde(flatten)]
    header: Header,
    watched: usize,
    #[serde(flatten)]
    paging: Paging,
    hpas: Vec<Row>,
    stories: Vec<Told>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    namespace: String,
    name: String,
    target: String,
    state: State,
    /// Why it is in trouble, if it is.
    cause: Option<String>,
    hold: Option<String>,
    replicas: Option<i32>,
    min_replicas: i32,
    max_replicas: i32,
    replica_points: Plot,
    metrics: Vec<MetricRow>,
}

#[derive(Serialize)]
struct MetricRow {
    label: String,
    state: State,
    value: Option<f64>,
    sum: Option<String>,
    cause: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Told {
    #[serde(flatten)]
    row: Row,
    /// For each metric.
    metric_points: Vec<Plot>,
    wait: Option<WaitRow>,
    /// What `keepWaitUnder` has learned, a line for each step of its sum.
    learned: Vec<String>,
    /// The latest first.
    log: Vec<LogRow>,
}

#[derive(Serialize)]
struct WaitRow {
    goal: f64,
    points: Plot,
}

#[derive(Serialize)]
struct LogRow {
    ago: Second,
    /// Absent for a rescale.
    state: Option<State>,
    title: String,
    text: String,
}

impl Hpas {
    pub fn of(admin: &Admin, view: &View) -> Self {
        let words = view.words();
        let records = admin.stories.lock();
        let now = admin.stories.now();
        let mut ranked = Vec::new();
        for (id, story) in &records.hpas {
            if words.iter().all(|word| mentions(id, story, word)) {
                let worst = story.worst_answer(now);
                let trouble = worst.trouble().map(|trouble| trouble.state);
                let urgency =
                    (trouble, story.status.failure.is_some(), story.status.held_by == Some(Hold::MaxReplicas));
                ranked.push((urgency, (worst.state, (id, story))));
            }
        }
        ranked.sort_by_key(|(urgency, _)| Reverse(*urgency));
        let (paging, shown) = view.page_of(ranked.into_iter().map(|(_, row)| row).collect());

        let mut told = Vec::new();
        if view.hpa.is_empty() && records.hpas.len() <= MAX_STORIES {
            told.extend(&records.hpas);
        }
        for (namespace, name) in view.hpa.split(',').take(MAX_STORIES).filter_map(|id| id.split_once('/')) {
            told.extend(records.hpas.get_key_value(&HpaId::new(namespace, name)));
        }
        Self {
            header: Header::of(admin, &records, now),
            watched: records.hpas.len(),
            paging,
            hpas: shown.into_iter().map(|(id, story)| Row::of(admin, id, story, now, ROW_SPAN)).collect(),
            stories: told.into_iter().map(|(id, story)| Told::of(admin, id, story, now)).collect(),
        }
    }
}

fn mentions(id: &HpaId, story: &Story, word: &str) -> bool {
    let labels = story.metrics.iter().map(|metric| &metric.spec.label);
    id.namespace == word || labels.chain([&id.name, &story.scale_target.name]).any(|name| is_part_of(word, name))
}

impl Row {
    fn of(admin: &Admin, id: &HpaId, story: &Story, now: Second, span: Second) -> Self {
        let worst = story.worst_answer(now);
        let ready = admin.engine.hpas().ready_pods(&id.namespace, &story.scale_target);
        Self {
            namespace: id.namespace.clone(),
            name: id.name.clone(),
            target: story.scale_target.to_string(),
            state: worst.state,
            cause: worst.cause.as_deref().map(String::from).or_else(|| story.status.failure.clone()),
            hold: words::hold(story),
            replicas: story.status.replicas(),
            min_replicas: story.min_replicas,
            max_replicas: story.max_replicas,
            replica_points: story.replicas.plot(now, span),
            metrics: (0..story.metrics.len()).map(|index| MetricRow::of(story, index, ready, now)).collect(),
        }
    }
}

impl MetricRow {
    fn of(story: &Story, index: usize, ready: Option<i32>, now: Second) -> Self {
        let metric = &story.metrics[index];
        let answer = story.answer(index, now);
        let sum = match answer.value {
            Some(total) if metric.is_ours() => Some(words::sum(&metric.spec, total, ready)),
            None if answer.state == State::Failing => None,
            _ => story.status.seen(index).map(|seen| words::against_target(&metric.spec, seen)),
        };
        let cause = answer.cause.as_deref().map(String::from);
        Self { label: metric.spec.label.clone(), state: answer.state, value: answer.value, sum, cause }
    }
}

impl Told {
    fn of(admin: &Admin, id: &HpaId, story: &Story, now: Second) -> Self {
        let asked = story.metrics.iter().filter(|metric| metric.question.current(now).is_some());
        let estimate = asked.filter_map(|metric| metric.estimate.as_deref()).next();
        let recent = story.log.iter().rev().take_while(|entry| now <= entry.at + SIX_HOURS);
        Self {
            row: Row::of(admin, id, story, now, SIX_HOURS),
            metric_points: story.metrics.iter().map(|metric| metric.plot(now)).collect(),
            wait: story.wait.as_ref().map(|wait| WaitRow { goal: wait.goal, points: wait.plot(now) }),
            learned: estimate.map(|estimate| estimate.explain()).unwrap_or_default(),
            log: recent.map(|entry| LogRow::of(entry, now)).collect(),
        }
    }
}

impl LogRow {
    fn of(entry: &Entry, now: Second) -> Self {
        let ago = now.saturating_sub(entry.at);
        match &entry.what {
            Happening::Rescale(rescale) => {
                let title = format!("{} → {}", rescale.from, rescale.to);
                Self { ago, state: None, title, text: words::reason(rescale) }
            }
            Happening::OutsideRescale { from, to } => {
                let text = "Something else scaled the workload, or the HPA did while it could not be watched.".into();
                Self { ago, state: None, title: format!("{from} → {to}"), text }
            }
            Happening::Trouble { metric, state, cause } => {
                let text = format!("{}: {}", metric.label, metric.shorten(cause.as_deref().unwrap_or(FORGOTTEN)));
                Self { ago, state: Some(*state), title: state.as_str().into(), text }
            }
            Happening::Recovery { metric } => {
                Self { ago, state: Some(State::Fresh), title: "recovered".into(), text: metric.label.clone() }
            }
        }
    }
}
