//! One HPA's story: what it asked, what it got, and what it did.

use std::collections::VecDeque;
use std::sync::Arc;

use tidegauge_cluster::hpa_status::HpaStatus;
use tidegauge_engine::estimator::Estimate;
use tidegauge_hpa::{Autoscaler, Hold, Metric, MetricKind, Reference, Target};
use tidegauge_source::text::one_line;

use super::answer::{Answer, State};
use super::event_schedule::EventSchedule;
use super::question::{Asked, Question, SILENCE};
use super::timeline::{Plot, SIX_HOURS, Second, Timeline};

const MAX_SELECTOR_CHARS: usize = 400;
/// The log's room, for each point that a timeline has room for.
const POINTS_PER_ENTRY: usize = 4;
const CAUSE_BYTES_PER_POINT: usize = 12;
/// An HPA with more metrics than this has the room of so many, to share.
const METRICS_WITH_FULL_ROOM: usize = 4;
const LEAST_ROOM: usize = 4;

pub struct Story {
    pub scale_target: Reference,
    pub min_replicas: i32,
    pub max_replicas: i32,
    pub status: HpaStatus,
    pub metrics: Vec<HpaMetric>,
    pub replicas: Timeline,
    pub wait: Option<Box<Wait>>,
    /// Oldest first.
    pub log: VecDeque<Entry>,
}

pub struct HpaMetric {
    pub spec: Arc<Spec>,
    pub question: Question,
    pub event_schedule: EventSchedule,
    /// For CPU or memory, whose numbers do not pass through tidegauge: those in the HPA's status.
    seen: Timeline,
    /// For `keepWaitUnder`, the sum behind the latest answer.
    pub estimate: Option<Box<Estimate>>,
}

/// A metric as the HPA had it at some time. The log outlives an edit of the HPA.
#[derive(PartialEq)]
pub struct Spec {
    pub label: String,
    pub kind: MetricKind,
    pub target: Target,
}

/// How long jobs wait, in seconds.
pub struct Wait {
    pub goal: f64,
    timeline: Timeline,
    recorded_at: Second,
}

pub struct Entry {
    pub at: Second,
    pub what: Happening,
}

pub enum Happening {
    Rescale(Rescale),
    /// The replicas changed, and the HPA was not seen to do it.
    OutsideRescale {
        from: i32,
        to: i32,
    },
    Trouble {
        metric: Arc<Spec>,
        state: State,
        /// Those of old entries are dropped for room.
        cause: Option<Arc<str>>,
    },
    Recovery {
        metric: Arc<Spec>,
    },
}

pub struct Rescale {
    pub from: i32,
    pub to: i32,
    /// The metric that asked for the most.
    pub leader: Option<Arc<Spec>>,
    pub number: Number,
    /// That of our answer for the leader, or idle if another replica gave it.
    pub state: State,
    pub held_by: Option<Hold>,
}

#[derive(Clone, Copy)]
pub enum Number {
    /// Our answer.
    Total(f32),
    /// What the controller compared with the target.
    Seen(f32),
}

impl Story {
    pub fn new(autoscaler: &Autoscaler) -> Self {
        Self {
            scale_target: autoscaler.scale_target.clone(),
            min_replicas: autoscaler.min_replicas,
            max_replicas: autoscaler.max_replicas,
            status: HpaStatus::default(),
            metrics: Vec::new(),
            replicas: Timeline::default(),
            wait: None,
            log: VecDeque::new(),
        }
    }

    /// Takes in the HPA as it is now.
    pub fn observe(&mut self, namespace: &str, autoscaler: &Autoscaler, status: HpaStatus, now: Second, room: usize) {
        self.scale_target.clone_from(&autoscaler.scale_target);
        self.min_replicas = autoscaler.min_replicas;
        self.max_replicas = autoscaler.max_replicas;
        self.follow_metrics(namespace, &autoscaler.metrics);

        let before = std::mem::replace(&mut self.status, status).replicas();
        let (Some(found), Some(replicas)) = (self.status.replicas_found, self.status.replicas()) else { return };
        self.replicas.record(now, Some(replicas.into()), State::Fresh, room);
        let metric_room = self.metric_room(room);
        for (index, metric) in self.metrics.iter_mut().enumerate().filter(|(_, metric)| !metric.is_ours()) {
            let Answer { state, value, .. } = resource_answer(&self.status, index);
            metric.seen.record(now, value, state, metric_room);
        }
        // With no count before, the status may be of any age.
        let Some(before) = before else { return };
        if before == replicas {
            return;
        }
        if before != found {
            self.note(Happening::OutsideRescale { from: before, to: found }, now, room);
        }
        if found != replicas {
            let rescale = self.explain_rescale(found, replicas, now);
            self.note(Happening::Rescale(rescale), now, room);
        }
    }

    pub fn record(&mut self, index: usize, answer: Answer, now: Second, room: usize) {
        let metric_room = self.metric_room(room);
        let Some(metric) = self.metrics.get_mut(index) else { return };
        if metric.question.current(now).is_none() {
            metric.event_schedule.forget();
        }
        let before = metric.question.latest.as_ref().and_then(|latest| latest.answer.trouble());
        let trouble = answer.trouble();
        let cause = answer.cause.clone();
        metric.question.record(answer, now, metric_room);
        if trouble == before {
            return;
        }
        let metric = metric.spec.clone();
        let what = match trouble {
            Some(trouble) => Happening::Trouble { metric, state: trouble.state, cause },
            None => Happening::Recovery { metric },
        };
        self.note(what, now, room);
    }

    pub fn record_wait(&mut self, seconds: Option<f64>, goal: f64, now: Second, room: usize) {
        let wait =
            self.wait.get_or_insert_with(|| Box::new(Wait { goal, timeline: Timeline::default(), recorded_at: now }));
        if now.saturating_sub(wait.recorded_at) > SILENCE {
            wait.timeline.record(wait.recorded_at + 1, None, State::Idle, room);
        }
        wait.goal = goal;
        wait.recorded_at = now;
        wait.timeline.record(now, seconds, if seconds.is_some() { State::Fresh } else { State::Idle }, room);
    }

    /// What the metric at `index` gets now. Where we gave no answer, the HPA's status may still say that it fails.
    pub fn answer(&self, index: usize, now: Second) -> Answer {
        if let Some(latest) = self.metrics[index].question.current(now) {
            return latest.answer.clone();
        }
        let has_failed = self.status.held_by == Some(Hold::FailingMetric) && self.status.seen(index).is_none();
        match &self.status.failure {
            Some(failure) if has_failed => Answer::failure(failure, None),
            _ if self.metrics[index].is_ours() => Answer::plain(State::Idle, None),
            _ => resource_answer(&self.status, index),
        }
    }

    /// The worst of its metrics' answers. CPU and memory count only where it has nothing else.
    pub fn worst_answer(&self, now: Second) -> Answer {
        let answers =
            self.metrics.iter().enumerate().map(|(index, metric)| (metric.is_ours(), self.answer(index, now)));
        let worst = answers.max_by_key(|(is_ours, answer)| (*is_ours, answer.severity()));
        worst.map_or(Answer::plain(State::Idle, None), |(_, answer)| answer)
    }

    fn metric_room(&self, room: usize) -> usize {
        (room * METRICS_WITH_FULL_ROOM / self.metrics.len().max(METRICS_WITH_FULL_ROOM)).max(LEAST_ROOM)
    }

    /// A metric that asks the same as before keeps its history.
    fn follow_metrics(&mut self, namespace: &str, metrics: &[Metric]) {
        let mut known = std::mem::replace(&mut self.metrics, Vec::with_capacity(metrics.len()));
        for metric in metrics {
            let asked = asked(namespace, metric);
            let spec = Spec { label: asked.label(), kind: metric.kind.clone(), target: metric.target };
            let same = known.iter().position(|old| old.question.asked == asked && old.spec.kind == spec.kind);
            self.metrics.push(match same.map(|position| known.remove(position)) {
                Some(old) if *old.spec == spec => old,
                Some(old) => HpaMetric { spec: Arc::new(spec), ..old },
                None => HpaMetric {
                    spec: Arc::new(spec),
                    question: Question::new(asked),
                    event_schedule: EventSchedule::default(),
                    seen: Timeline::default(),
                    estimate: None,
                },
            });
        }
    }

    fn explain_rescale(&self, from: i32, to: i32, now: Second) -> Rescale {
        let held_by = self.status.held_by;
        let mut rescale = Rescale { from, to, leader: None, number: Number::Seen(0.0), state: State::Idle, held_by };
        let Some((index, _)) = self.status.leader(self.metrics.iter().map(|metric| metric.spec.target)) else {
            return rescale;
        };
        let metric = &self.metrics[index];
        let seen = self.status.seen(index).unwrap_or_default();
        rescale.leader = Some(metric.spec.clone());
        rescale.number = Number::Seen(seen as f32);

        // Our latest answer is the one that the controller acted on only if their numbers agree.
        let Some(answer) = metric.question.current(now).map(|latest| &latest.answer) else { return rescale };
        let Some(total) = answer.value else { return rescale };
        let is_average = matches!(metric.spec.target, Target::AverageValue(_));
        let compared = if is_average { total / f64::from(from) } else { total };
        if (compared - seen).abs() <= 0.002 + seen / 1000.0 {
            rescale.state = answer.state;
            if is_average {
                rescale.number = Number::Total(total as f32);
            }
        }
        rescale
    }

    fn note(&mut self, what: Happening, now: Second, room: usize) {
        let entries = room / POINTS_PER_ENTRY;
        self.log.drain(..(self.log.len() + 1).saturating_sub(entries));
        self.log.shrink_to(entries);
        self.log.push_back(Entry { at: now, what });

        let mut bytes = 0;
        for entry in self.log.iter_mut().rev() {
            if let Happening::Trouble { cause, .. } = &mut entry.what {
                bytes += cause.as_deref().map_or(0, str::len);
                if bytes > room * CAUSE_BYTES_PER_POINT {
                    *cause = None;
                }
            }
        }
    }
}

impl Spec {
    /// Most causes start with the metric's name, which need not be said again after its label.
    pub fn shorten<'a>(&self, cause: &'a str) -> &'a str {
        let name = self.label.split('{').next().unwrap_or_default();
        cause.strip_prefix(&format!("{name}: ")).unwrap_or(cause)
    }
}

impl HpaMetric {
    /// Whether the controller asks tidegauge for it.
    pub fn is_ours(&self) -> bool {
        self.spec.kind != MetricKind::Resource
    }

    pub fn plot(&self, now: Second) -> Plot {
        if self.is_ours() { self.question.plot(now, SIX_HOURS) } else { self.seen.plot(now, SIX_HOURS) }
    }
}

impl Wait {
    pub fn plot(&self, now: Second) -> Plot {
        let mut plot = self.timeline.plot(now, SIX_HOURS);
        let silence = now.saturating_sub(self.recorded_at);
        if silence > SILENCE {
            plot.push((silence.min(SIX_HOURS), None, State::Idle));
        }
        plot
    }
}

fn resource_answer(status: &HpaStatus, index: usize) -> Answer {
    let seen = status.seen(index);
    Answer::plain(if seen.is_some() { State::Fresh } else { State::Idle }, seen)
}

fn asked(namespace: &str, metric: &Metric) -> Asked {
    let object = match &metric.kind {
        MetricKind::Object(object) => object.to_string(),
        MetricKind::External | MetricKind::Pods | MetricKind::Resource => String::new(),
    };
    let selector = metric.selector.as_ref().map_or_else(|_| "an illegal selector".into(), ToString::to_string);
    Asked {
        namespace: Some(namespace.into()),
        metric: one_line(&metric.name, MAX_SELECTOR_CHARS),
        selector: one_line(&format!("{object} {selector}"), MAX_SELECTOR_CHARS),
    }
}
