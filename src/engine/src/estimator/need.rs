//! From what is known of a queue to the pods that it needs.

use super::estimate::{Basis, Doubt};
use super::knowledge::{Knowledge, PEAK_SECONDS, Spell};

/// The share of the pods' time that arrivals should take. An HPA tolerates a tenth too few pods.
const UTILIZATION: f64 = 0.88;
/// The HPA's sync, and the time that it takes us to see a shortage.
const NOTICE_SECONDS: f64 = 30.0;
const SHORTEST_CLEAR: f64 = 15.0;
const LONGEST_CLEAR_FOR_STARTUP: f64 = 120.0;
/// Without `running`, a job may still be at work long after it came.
const UNSEEN_JOB_SECONDS: f64 = 300.0;
/// Pods that were seen to suffice follow a falling load with this margin.
const MARGIN: f64 = 1.15;
/// A guess is at most this many times the pods with which work began to wait, until those are ready.
const BOLDEST_GUESS: f64 = 8.0;

pub struct Need {
    pub pods: f64,
    pub basis: Basis,
    pub doubt: Option<Doubt>,
}

pub fn need(known: &Knowledge) -> Need {
    if is_idle(known) {
        return Need { pods: 0.0, basis: Basis::Idle, doubt: None };
    }
    let need = match known.spell {
        Some(spell) => while_work_waits(known, spell),
        None => while_pods_keep_up(known),
    };
    // Pods that are at work are needed, and more than one for each waiting job are not.
    let seen = &known.seen;
    let slots = known.slots.unwrap_or(known.most_running).max(1.0);
    let at_work = (known.recent.running / slots).min(pods_now(known));
    let replicas = seen.replicas.unwrap_or(0.0).max(seen.ready);
    let pods = need.pods.max(at_work).min(2.0 * replicas + seen.waiting + 1.0);
    if seen.ready == 0.0 && (replicas > 0.0 || pods > 0.0) {
        // The guess grows for as long as the first pods take to start, though there may be only one job.
        let jobs = seen.waiting + seen.running.unwrap_or(0.0);
        let pods = pods.min(jobs.max(1.0));
        return Need { pods, doubt: Some(Doubt::NoReadyPods), ..need };
    }
    Need { pods, ..need }
}

fn is_idle(known: &Knowledge) -> bool {
    let idle_for = known.seen.at - known.active_at;
    match known.seen.running {
        Some(_) => idle_for >= PEAK_SECONDS,
        None => known.seen.has_counter() && idle_for >= UNSEEN_JOB_SECONDS,
    }
}

/// In a rollout, more pods are ready than the workload is meant to have.
fn pods_now(known: &Knowledge) -> f64 {
    known.seen.replicas.map_or(known.seen.ready, |replicas| replicas.min(known.seen.ready))
}

fn while_work_waits(known: &Knowledge, spell: Spell) -> Need {
    let seen = &known.seen;
    let need = match known.pod_rate.get() {
        Some(rate) if seen.has_counter() => sum(known, known.load.value() / rate, Some(rate)),
        Some(rate) => {
            let sum = sum(known, known.busy.value(), Some(rate));
            // A rate from a bend is too high if arrivals fell just then.
            let is_overdue = known.waited_for() > 2.0 * known.startup.seconds() + NOTICE_SECONDS;
            let is_worsening = seen.waiting >= spell.most_waiting && known.wait() > known.target();
            if is_overdue && is_worsening && sum.pods < 1.5 * seen.ready {
                Need { pods: 1.5 * seen.ready, basis: Basis::Guess, doubt: Some(Doubt::NoCounter) }
            } else {
                Need { doubt: Some(Doubt::NoCounter), ..sum }
            }
        }
        None => Need { doubt: Some(Doubt::PodRateUnknown), ..guess(known, spell) },
    };
    if known.is_full() && need.pods < 2.0 * seen.ready {
        return Need { pods: 2.0 * seen.ready, basis: Basis::FullQueue, doubt: Some(Doubt::FullQueue) };
    }
    let is_late = known.wait() > known.target();
    if is_late { Need { pods: need.pods.max(pods_now(known)).max(1.0), ..need } } else { need }
}

fn guess(known: &Knowledge, spell: Spell) -> Need {
    let Knowledge { seen, recent, steady, .. } = known;
    // What the pods did lately is the least that they can do.
    let at_least = if steady.ready > 0.0 { steady.done / steady.ready } else { 0.0 };
    if at_least > 0.0 && steady.done * known.trail.length() >= 10.0 {
        return sum(known, known.load.value() / at_least, Some(at_least));
    }
    let ready = seen.ready.max(1.0);
    let wanted = ready + (recent.growth + seen.waiting / clear_seconds(known)).max(0.0) / known.pod_rate_or_guess();
    // The longer the queue grows, the less likely it is a passing blip.
    let boldness = 1.0 + known.waited_for() / (known.target() / 8.0).max(3.0);
    let most = (spell.first_ready.max(1.0) * boldness.min(BOLDEST_GUESS)).max(ready * boldness.min(2.0));
    // If pods have just been taken away, getting them back is tried first.
    let is_first_try = known.waited_for() < known.startup.seconds() + NOTICE_SECONDS;
    let earlier = known.trail.before(f64::INFINITY).map_or(0.0, |first| first.ready);
    let most = if is_first_try && earlier > spell.first_ready { most.min(MARGIN * earlier) } else { most };
    Need { pods: wanted.min(most), basis: Basis::Guess, doubt: None }
}

fn while_pods_keep_up(known: &Knowledge) -> Need {
    let seen = &known.seen;
    let rate = known.pod_rate.get();
    let slack = known.target() / (known.startup.seconds() + NOTICE_SECONDS);
    let mut step = known.descent.next(seen.at, pods_now(known), slack);
    let load = known.load.value();
    let may_be_at_work = seen.ready > 0.0 && seen.at - known.active_at < UNSEEN_JOB_SECONDS;
    if load > 0.0 || may_be_at_work {
        step = step.max(1.0);
    }
    let suffice = |pods: f64| Need { pods, basis: Basis::PodsSuffice, doubt: None };
    let following = |most_per_pod: f64| {
        if most_per_pod > 0.0 { suffice(step.min(MARGIN * load / most_per_pod)) } else { suffice(step) }
    };
    let has_lost_trust = known.descent.has_lost_trust(seen.at);

    let measured = match rate {
        Some(rate) if seen.has_counter() => sum(known, load / rate, Some(rate)),
        None if seen.has_counter() => return following(known.most_done),
        _ if seen.running.is_some() && known.slots.is_some() => sum(known, known.busy.value(), rate),
        _ if seen.running.is_some() => return following(known.most_running),
        _ if has_lost_trust => return suffice(step),
        // An empty queue alone does not show that less arrives than when work last waited.
        _ => return suffice(step.max((known.busy.value() / UTILIZATION).min(pods_now(known)))),
    };
    // Pods may have got faster, or gained slots, and only running short of them shows it.
    let sees_spare_slots = seen.running.is_some() && known.goal.slots_per_pod.is_some();
    if has_lost_trust && !sees_spare_slots && step < measured.pods { suffice(step) } else { measured }
}

/// `busy` is the pods that the arrivals take.
fn sum(known: &Knowledge, busy: f64, rate: Option<f64>) -> Need {
    let clear_seconds = clear_seconds(known);
    let mut spare = busy / UTILIZATION - busy;
    let mut backlog = 0.0;
    if let Some(rate) = rate {
        // Jobs come at random. The share that waits too long falls by e for each spare job within the target, and a few
        // standard deviations of spare slots leave hardly any waiting at all.
        let slots = known.slots.unwrap_or(1.0).max(1.0);
        spare = spare.max((3.0 / (known.target() * rate)).min(1.5 * (busy / slots).sqrt()));

        // The backlog goes on growing until new pods are ready.
        let until_ready = known.spell.map_or(0.0, |_| (known.startup.seconds() - known.waited_for()).max(0.0));
        let to_come = known.steady.growth.max(0.0) * until_ready;
        backlog = (known.seen.waiting + to_come) / (rate * clear_seconds);
    }
    let basis = Basis::Sum { arrivals: busy, spare, backlog, clear_seconds };
    Need { pods: busy + spare + backlog, basis, doubt: None }
}

/// To clear a backlog much faster than pods start is to ask for pods that come too late to help.
fn clear_seconds(known: &Knowledge) -> f64 {
    let for_startup = (2.0 * known.startup.seconds()).clamp(SHORTEST_CLEAR, LONGEST_CLEAR_FOR_STARTUP);
    for_startup.max(known.target() / 2.0)
}
