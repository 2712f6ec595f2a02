//! Keeps the status of one namespace's objects. It tries each metric now and then, since nobody else may read it yet,
//! and kube-apiserver may send every read to another replica.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tidegauge_catalog::teams::{Served, Verdict};
use tidegauge_cluster::teams::{Condition, ConditionStatus, Object, ObjectKind, StatusWriter};
use tidegauge_engine::{Engine, Probe};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};
use tracing::warn;

use super::health;
use super::opinion::{Finding, Opinion};

const ACCEPTED: &str = "Accepted";
const HEALTHY: &str = "Healthy";
const PROBES_AT_ONCE: usize = 4;
/// As often as an HPA reads.
const PERIOD_WHILE_ASKED: Duration = Duration::from_secs(15);
const PERIOD_WHILE_UNASKED: Duration = Duration::from_secs(60);
/// A new failure is tried again after this, and then at doubled pauses: the backend may have been applied just now.
const FIRST_RETRY: Duration = Duration::from_secs(2);
/// How long a new `Accepted` waits for `Healthy`, so that one write brings both.
const GRACE: Duration = Duration::from_secs(1);
const PAUSE_AFTER_FAILED_WRITE: Duration = Duration::from_secs(5);

/// A namespace as it was last loaded.
#[derive(Clone, Default)]
pub struct View {
    pub objects: Vec<Arc<Object>>,
    /// By uid.
    pub verdicts: Arc<HashMap<String, Verdict>>,
}

pub struct Reporter {
    namespace: String,
    engine: Arc<Engine>,
    statuses: Arc<StatusWriter>,
    /// In the order of the view.
    objects: Vec<Tracked>,
    probes: JoinSet<(ProbeId, Option<Probe>)>,
    last_write_error: Option<String>,
}

/// Tells a probe's result from that of an earlier definition, or of another object.
type ProbeId = u64;

struct Tracked {
    object: Arc<Object>,
    served: Option<Served>,
    accepted: Finding,
    opinions: Opinions,
    health: Health,
    /// Nothing is written before this without `Healthy`.
    grace_until: Instant,
    /// The version that was written over. The watch brings a newer one soon.
    written_over: Option<String>,
}

#[derive(Default)]
struct Opinions {
    accepted: Opinion,
    healthy: Opinion,
}

/// The probes of a metric that is served.
struct Health {
    latest: Option<Probe>,
    under_way: Option<ProbeId>,
    due: Instant,
    retry: Duration,
}

impl Health {
    fn due_in(wait: Duration) -> Self {
        Self { latest: None, under_way: None, due: Instant::now() + wait, retry: FIRST_RETRY }
    }
}

impl Reporter {
    pub fn new(namespace: &str, engine: Arc<Engine>, statuses: Arc<StatusWriter>) -> Self {
        let namespace = namespace.into();
        Self { namespace, engine, statuses, objects: Vec::new(), probes: JoinSet::new(), last_write_error: None }
    }

    pub async fn run(mut self, mut views: watch::Receiver<View>) {
        loop {
            let wake = self.next_wake();
            tokio::select! {
                changed = views.changed() => {
                    if changed.is_err() {
                        return;
                    }
                    let view = views.borrow_and_update().clone();
                    self.follow(view);
                }
                Some(Ok((id, probe))) = self.probes.join_next() => self.note_probe(id, probe),
                () = sleep_until(wake) => {}
            }
            self.start_probes();
            self.write_statuses().await;
        }
    }

    fn follow(&mut self, view: View) {
        let mut earlier: HashMap<String, Tracked> =
            self.objects.drain(..).map(|tracked| (tracked.object.uid.clone(), tracked)).collect();
        let mut doubted_sources = Vec::new();
        for object in view.objects {
            let Some(verdict) = view.verdicts.get(&object.uid) else { continue };
            let Some(mut tracked) = earlier.remove(&object.uid) else {
                self.objects.push(Tracked::new(object, verdict));
                continue;
            };
            if tracked.follow(object, verdict) {
                tracked.health = Health::due_in(Duration::ZERO);
                if tracked.object.kind == ObjectKind::Source {
                    doubted_sources.push(tracked.object.name.clone());
                }
            }
            self.objects.push(tracked);
        }
        for tracked in &mut self.objects {
            let mut called = tracked.health.latest.iter().flat_map(|probe| &probe.sources);
            if called.any(|(source, _)| doubted_sources.contains(source)) {
                tracked.health = Health::due_in(Duration::ZERO);
            }
        }
    }

    fn next_wake(&self) -> Instant {
        let now = Instant::now();
        let mut wake = now + PERIOD_WHILE_UNASKED;
        for tracked in &self.objects {
            if tracked.grace_until > now {
                wake = wake.min(tracked.grace_until);
            }
            if tracked.metric().is_some() && tracked.health.under_way.is_none() && self.probes.len() < PROBES_AT_ONCE {
                wake = wake.min(tracked.health.due);
            }
        }
        if self.last_write_error.is_some() { now } else { wake }
    }

    /// The longest overdue first, so that hung backends cannot keep the other metrics waiting for ever.
    fn start_probes(&mut self) {
        let now = Instant::now();
        let mut due: Vec<&mut Tracked> = self.objects.iter_mut().collect();
        due.retain(|tracked| {
            tracked.metric().is_some() && tracked.health.under_way.is_none() && tracked.health.due <= now
        });
        due.sort_by_key(|tracked| tracked.health.due);
        for tracked in due.into_iter().take(PROBES_AT_ONCE.saturating_sub(self.probes.len())) {
            let Some(name) = tracked.metric().map(|metric| metric.name.clone()) else { continue };
            let (engine, namespace, id) = (self.engine.clone(), self.namespace.clone(), fastrand::u64(..));
            tracked.health.under_way = Some(id);
            self.probes.spawn(async move { (id, engine.probe(&namespace, &name).await) });
        }
    }

    fn note_probe(&mut self, id: ProbeId, probe: Option<Probe>) {
        let Some(tracked) = self.objects.iter_mut().find(|tracked| tracked.health.under_way == Some(id)) else {
            return;
        };
        let interval = tracked.metric().map(|metric| metric.interval).unwrap_or_default();
        let health = &mut tracked.health;
        let is_asked = probe.as_ref().is_some_and(|probe| probe.is_asked);
        let period = if is_asked { PERIOD_WHILE_ASKED } else { PERIOD_WHILE_UNASKED };
        let pause = if probe.as_ref().is_some_and(|probe| probe.failure.is_none()) {
            health.retry = FIRST_RETRY;
            period.max(interval)
        } else {
            let pause = health.retry.min(period);
            health.retry = 2 * pause;
            pause
        };
        *health = Health { latest: probe, retry: health.retry, ..Health::due_in(pause) };
    }

    /// Absent while it is not known.
    fn healthy(&self, tracked: &Tracked) -> Option<Finding> {
        let Some(served) = &tracked.served else { return Some(health::not_served()) };
        match tracked.object.kind {
            ObjectKind::Metric => tracked.health.latest.as_ref().map(health::of_metric),
            ObjectKind::Source => {
                let metrics = self.objects.iter().filter(|other| other.metric().is_some());
                health::of_source(&served.name, metrics.map(|metric| metric.health.latest.as_ref()))
            }
        }
    }

    async fn write_statuses(&mut self) {
        let mut error = None;
        for index in 0..self.objects.len() {
            let healthy = self.healthy(&self.objects[index]);
            if let Err(cause) = self.objects[index].write(healthy, &self.statuses).await {
                error = Some(cause);
            }
        }
        if let Some(cause) = &error {
            if self.last_write_error.is_none() {
                warn!(namespace = self.namespace, cause, "cannot write the status of a team's object");
            }
            tokio::time::sleep(PAUSE_AFTER_FAILED_WRITE).await;
        }
        self.last_write_error = error;
    }
}

impl Tracked {
    fn new(object: Arc<Object>, verdict: &Verdict) -> Self {
        // A replica that starts need not try at once all that the status already calls healthy.
        let is_healthy = stored(&object, HEALTHY).is_some_and(|healthy| healthy.status == ConditionStatus::True);
        let wait = if is_healthy { PERIOD_WHILE_ASKED.mul_f64(fastrand::f64()) } else { Duration::ZERO };
        Self {
            object,
            served: verdict.served.clone(),
            accepted: health::accepted(verdict),
            opinions: Opinions::default(),
            health: Health::due_in(wait),
            grace_until: Instant::now() + GRACE,
            written_over: None,
        }
    }

    /// Returns whether what is known of its health may be out of date: it was edited, or another replica finds otherwise.
    fn follow(&mut self, object: Arc<Object>, verdict: &Verdict) -> bool {
        let accepted = health::accepted(verdict);
        let is_edited = self.served != verdict.served;
        if is_edited || accepted != self.accepted || object.generation != self.object.generation {
            self.grace_until = Instant::now() + GRACE;
        }
        let is_contradicted = stored(&object, HEALTHY).is_some_and(|new| {
            stored(&self.object, HEALTHY) != Some(new) && self.opinions.healthy.is_contradicted_by(new)
        });
        self.object = object;
        self.served = verdict.served.clone();
        self.accepted = accepted;
        is_edited || is_contradicted
    }

    fn metric(&self) -> Option<&Served> {
        if self.object.kind == ObjectKind::Metric { self.served.as_ref() } else { None }
    }

    async fn write(&mut self, healthy: Option<Finding>, statuses: &StatusWriter) -> Result<(), String> {
        let object = &self.object;
        let Opinions { accepted: on_accepted, healthy: on_healthy } = &mut self.opinions;
        let (stored_accepted, stored_healthy) = (stored(object, ACCEPTED), stored(object, HEALTHY));
        if let (None, Some(stored)) = (&healthy, stored_healthy) {
            on_healthy.adopt_good_news(stored);
        }
        let awaits_watch = self.written_over.as_ref() == Some(&object.resource_version);
        if awaits_watch || (healthy.is_none() && Instant::now() < self.grace_until) {
            return Ok(());
        }
        let writes_accepted = on_accepted.should_write(&self.accepted, stored_accepted);
        let writes_healthy = healthy.as_ref().is_some_and(|healthy| on_healthy.should_write(healthy, stored_healthy));
        if !writes_accepted && !writes_healthy {
            return Ok(());
        }

        let new_accepted = match stored_accepted {
            Some(kept) if !writes_accepted => kept.clone(),
            _ => condition(object, ACCEPTED, &self.accepted),
        };
        let new_healthy = match (stored_healthy, &healthy) {
            (Some(kept), _) if !writes_healthy => kept.clone(),
            (_, Some(healthy)) => condition(object, HEALTHY, healthy),
            (_, None) => condition(object, HEALTHY, &health::not_tried_yet()),
        };
        let is_written = statuses.write(object, &[new_accepted, new_healthy]).await?;
        self.written_over = Some(object.resource_version.clone());
        if is_written && writes_accepted {
            on_accepted.note_written(&self.accepted);
        }
        if let Some(healthy) = &healthy
            && is_written
            && writes_healthy
        {
            on_healthy.note_written(healthy);
        }
        Ok(())
    }
}

/// The condition, if it is about the object as it is now.
fn stored<'a>(object: &'a Object, name: &str) -> Option<&'a Condition> {
    let condition = object.conditions.iter().find(|condition| condition.r#type == name)?;
    (condition.observed_generation == object.generation).then_some(condition)
}

fn condition(object: &Object, name: &str, finding: &Finding) -> Condition {
    let Finding { status, reason, message } = finding.clone();
    let same = object.conditions.iter().find(|earlier| earlier.r#type == name && earlier.status == status);
    let now = || Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string();
    Condition {
        r#type: name.into(),
        status,
        reason,
        message,
        observed_generation: object.generation,
        last_transition_time: same.map_or_else(now, |earlier| earlier.last_transition_time.clone()),
    }
}
