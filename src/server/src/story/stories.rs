//! Where answers and the changes of HPAs are recorded.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use parking_lot::{Mutex, MutexGuard};
use tidegauge_cluster::hpa_status::HpaStatus;
use tidegauge_engine::{Engine, Recipient, Request};
use tidegauge_hpa::Autoscaler;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::answer::{Answer, State};
use super::forwarded::Forwarded;
use super::hpa::Story;
use super::others::Others;
use super::timeline::Second;

pub struct Stories {
    engine: Arc<Engine>,
    started: Instant,
    started_on_the_wall: Timestamp,
    records: Mutex<Records>,
    pub(super) event_due: Notify,
}

#[derive(Default)]
pub struct Records {
    pub hpas: BTreeMap<HpaId, Story>,
    pub others: Others,
    pub forwarded: Forwarded,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct HpaId {
    pub namespace: String,
    pub name: String,
}

impl HpaId {
    pub fn new(namespace: &str, name: &str) -> Self {
        Self { namespace: namespace.into(), name: name.into() }
    }
}

impl Stories {
    pub(crate) fn new(engine: Arc<Engine>) -> Self {
        Self {
            engine,
            started: Instant::now(),
            started_on_the_wall: Timestamp::now(),
            records: Mutex::default(),
            event_due: Notify::new(),
        }
    }

    /// It must know of an HPA too, or no answer is taken to be that HPA's.
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// Adds, changes or, with `None`, removes an HPA.
    pub fn observe(&self, namespace: &str, name: &str, hpa: Option<(&Autoscaler, HpaStatus)>) {
        let id = HpaId::new(namespace, name);
        let mut records = self.lock();
        let Some((autoscaler, status)) = hpa else {
            records.hpas.remove(&id);
            return;
        };
        let room = records.room();
        let story = records.hpas.entry(id).or_insert_with(|| Story::new(autoscaler));
        if story.status.uid != status.uid {
            *story = Story::new(autoscaler);
        }
        story.observe(namespace, autoscaler, status, self.now(), room);
    }

    /// How long the jobs of an HPA's workload wait, where that is known by other means than `keepWaitUnder`.
    pub fn record_wait(&self, namespace: &str, name: &str, seconds: f64, goal_seconds: f64) {
        self.edit(namespace, name, |story, now, room| story.record_wait(Some(seconds), goal_seconds, now, room));
    }

    pub(crate) fn record(&self, request: &Request<'_>, answer: Answer) {
        let recipients = self.engine.hpas().recipients(request);
        if recipients.is_empty() {
            let is_defined =
                || self.engine.catalog_for(request.namespace, request.metric).get(request.metric).is_some();
            self.lock().others.record(request, answer, self.now(), is_defined);
        } else {
            self.deliver(request, &answer, recipients);
        }
    }

    pub(crate) fn record_forwarded(&self, group: &'static str, request: &Request<'_>, answer: Answer) {
        let recipients = self.engine.hpas().recipients(request);
        self.lock().forwarded.count(group, request.metric, answer.state != State::Failing, !recipients.is_empty());
        self.deliver(request, &answer, recipients);
    }

    fn deliver(&self, request: &Request<'_>, answer: &Answer, recipients: Vec<Recipient>) {
        let Some(namespace) = request.namespace else { return };
        let estimate = self.engine.last_estimate(request);
        // While the signals fail, the last estimate tells of the past.
        let current = if answer.rests_on_current_signals() { estimate } else { None };
        for Recipient { hpa, metric: index } in recipients {
            let name = &hpa.autoscaler.name;
            self.edit(namespace, name, |story, now, room| {
                story.record(index, answer.clone(), now, room);
                let Some(metric) = story.metrics.get_mut(index) else { return };
                metric.question.log_change(Some(name));
                if metric.event_schedule.is_due(answer.trouble(), now) {
                    self.event_due.notify_one();
                }
                metric.estimate = current.map(Box::new);
                // One chart cannot show the waits of two queues, so it is that of the first.
                let is_first = story.metrics[..index].iter().all(|earlier| earlier.estimate.is_none());
                if let Some(estimate) = estimate
                    && is_first
                {
                    story.record_wait(
                        current.and_then(|current| current.wait_seconds),
                        estimate.goal_seconds,
                        now,
                        room,
                    );
                }
            });
        }
    }

    /// `change` also gets the time, and the room that each timeline has.
    pub(super) fn edit(&self, namespace: &str, name: &str, change: impl FnOnce(&mut Story, Second, usize)) {
        let mut records = self.lock();
        let room = records.room();
        if let Some(story) = records.hpas.get_mut(&HpaId::new(namespace, name)) {
            change(story, self.now(), room);
        }
    }

    /// Every answer waits while this is held.
    pub(crate) fn lock(&self) -> MutexGuard<'_, Records> {
        self.records.lock()
    }

    pub(crate) fn now(&self) -> Second {
        self.started.elapsed().as_secs() as Second
    }

    pub(crate) fn wall_time(&self, second: Second) -> Timestamp {
        self.started_on_the_wall.checked_add(SignedDuration::from_secs(second.into())).unwrap_or(Timestamp::MAX)
    }
}

impl Records {
    /// The points of each timeline. With more HPAs each has fewer, so that 5,000 take no more memory than 1,250.
    fn room(&self) -> usize {
        match self.hpas.len() {
            ..=1250 => 512,
            1251..=2500 => 256,
            _ => 128,
        }
    }
}
