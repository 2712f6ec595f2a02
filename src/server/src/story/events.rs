//! Tells each HPA of its metrics' changes, as Events.
//!
//! Replicas share no memory and lose their own in a restart. So the events already in the cluster decide what is news.
//! Nothing is queued: each round looks at how things stand, one namespace at a time.

use std::sync::Arc;
use std::time::Duration;

use tidegauge_cluster::events::{EventError, Gist, HpaEvents, News, Subject};
use tokio::time::{sleep, timeout};

use super::answer::{State, Trouble};
use super::event_schedule::EventSchedule;
use super::hpa::{HpaMetric, Spec};
use super::question::Latest;
use super::stories::Stories;
use super::timeline::Second;

/// News that was put off becomes due with time, and not with an answer.
const LONGEST_IDLE: Duration = Duration::from_secs(5);
/// Listing makes etcd read all of a namespace's events.
const LIST_PAUSE: Duration = Duration::from_millis(250);
const WRITE_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_BACKOFF: Second = 60;
const MAX_PER_ROUND: usize = 200;
/// After this, another replica may have given a later answer.
const MAX_ANSWER_AGE: Second = 30;
const COMPLAINT_PERIOD: Second = 3600;

struct Due {
    news: News,
    trouble: Option<Trouble>,
}

/// Never returns.
pub async fn write_events(stories: Arc<Stories>, events: HpaEvents) {
    let mut backoff = 0;
    let mut next_complaint = 0;
    let mut last_refused = None;
    loop {
        let Some((namespace, round)) = next_round(&stories) else {
            let _ = timeout(LONGEST_IDLE, stories.event_due.notified()).await;
            continue;
        };
        let Err(cause) = tell(&stories, &events, &namespace, &round).await else {
            backoff = 0;
            sleep(LIST_PAUSE).await;
            continue;
        };
        let now = stories.now();
        if now >= next_complaint {
            tracing::warn!(%cause, "cannot write events on HPAs; the chart's rbac.events grants the right");
            next_complaint = now + COMPLAINT_PERIOD;
        }
        backoff = (2 * backoff).clamp(1, LONGEST_BACKOFF);
        // The fault may be this namespace's alone, so the others go first.
        for due in &round {
            update(&stories, &namespace, due, |schedule| schedule.put_off(now + backoff));
        }
        // Only failures in several namespaces suggest that all would fail.
        if last_refused.as_ref().is_some_and(|last| *last != namespace) {
            sleep(Duration::from_secs(backoff.into())).await;
        }
        last_refused = Some(namespace);
    }
}

async fn tell(stories: &Stories, events: &HpaEvents, namespace: &str, round: &[Due]) -> Result<(), EventError> {
    let written = events.latest(namespace).await?;
    for due in round {
        let last = written.get(&due.news.subject);
        let is_news = match last {
            Some(last) => last.gist != due.news.gist,
            None => due.trouble.is_some(),
        };
        if is_news {
            let number = last.map_or(1, |last| last.number.saturating_add(1));
            let outcome = events.write(namespace, &due.news, number).await;
            sleep(WRITE_PAUSE).await;
            if outcome == Err(EventError::Taken) {
                // A later round sees what the other replica wrote.
                update(stories, namespace, due, |schedule| schedule.put_off(stories.now() + 5));
                continue;
            }
            outcome?;
        }
        update(stories, namespace, due, |schedule| schedule.settle(due.trouble, is_news, stories.now()));
    }
    Ok(())
}

/// The namespace with the most pressing news, and what is due in it.
fn next_round(stories: &Stories) -> Option<(String, Vec<Due>)> {
    let records = stories.lock();
    let now = stories.now();
    let mut pending = Vec::new();
    for (id, story) in &records.hpas {
        for metric in &story.metrics {
            if let Some(latest) = due_answer(metric, now) {
                let order = (metric.event_schedule.rank(latest.answer.trouble()), latest.since);
                pending.push((order, id, &story.status.uid, metric, latest));
            }
        }
    }
    pending.sort_by_key(|(order, ..)| *order);
    let namespace = &pending.first()?.1.namespace;
    let local = pending.iter().filter(|(_, id, ..)| id.namespace == *namespace).take(MAX_PER_ROUND);
    let round = local.map(|(_, id, uid, metric, latest)| {
        let subject = Subject { hpa: id.name.clone(), uid: uid.to_string(), metric: metric.spec.label.clone() };
        Due { news: news(stories, subject, &metric.spec, latest), trouble: latest.answer.trouble() }
    });
    Some((namespace.clone(), round.collect()))
}

fn due_answer(metric: &HpaMetric, now: Second) -> Option<&Latest> {
    let latest = metric.question.latest.as_ref()?;
    let is_due = now <= latest.at + MAX_ANSWER_AGE && metric.event_schedule.is_due(latest.answer.trouble(), now);
    is_due.then_some(latest)
}

fn update(stories: &Stories, namespace: &str, due: &Due, change: impl Fn(&mut EventSchedule)) {
    let subject = &due.news.subject;
    stories.edit(namespace, &subject.hpa, |story, _, _| {
        if story.status.uid == subject.uid {
            let metrics = story.metrics.iter_mut().filter(|metric| metric.spec.label == subject.metric);
            metrics.for_each(|metric| change(&mut metric.event_schedule));
        }
    });
}

/// It holds nothing but the HPA's own question and the answer to it.
fn news(stories: &Stories, subject: Subject, spec: &Spec, latest: &Latest) -> News {
    let trouble = latest.answer.trouble();
    let (reason, verb) = match trouble.map(|trouble| trouble.state) {
        None => ("MetricRecovered", "has recovered"),
        Some(State::Failing) => ("MetricFailing", "fails"),
        Some(State::Fallback) => ("MetricOnFallback", "is on its fallback"),
        Some(State::Held) => ("MetricHeld", "is held"),
        Some(State::Floor) => ("MetricOnFloor", "is on its floor"),
        Some(State::Partial) => ("MetricPartial", "is an estimate"),
        Some(State::Warning | State::Forwarded | State::Fresh | State::Idle) => ("MetricWarning", "has a warning"),
    };
    let message = match &latest.answer.cause {
        Some(cause) => format!("{} {verb}: {}", subject.metric, spec.shorten(cause)),
        None => format!("{} {verb}", subject.metric),
    };
    let code = trouble.and_then(|trouble| trouble.code).map_or("None".into(), |code| format!("{code:?}"));
    let gist = Gist { reason: reason.into(), code };
    News {
        subject,
        gist,
        is_warning: trouble.is_some(),
        message,
        unix_second: stories.wall_time(latest.since).as_second(),
    }
}
