//! Two replicas of the real engine and the model of the HPA controller, through seeded schedules of load and faults.
//!
//! Two invariants hold against the true load: no scale-down that a true reading would not have made, and no number far
//! above the truth. `SEEDS=0..10000` runs other schedules, and `SEEDS=17` replays one and prints each sync.

mod setup;
mod world;

use std::ops::Range;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

use parking_lot::Mutex;
use tidegauge_hpa::{Autoscaler, Controller, MetricKind, Usage, Workload, thousandths};
use tokio::runtime::Builder;

use self::setup::{Setup, Signal};
use self::world::{Backend, Event, SECONDS, World};
use super::*;

const QUICK_SEEDS: Range<u64> = 0..40;
/// In each, faults meet that rarely do: gaps, old values, empty replies, dips and pods that are replaced.
const RARE_SEEDS: [u64; 9] = [11031, 24148, 25705, 30626, 34006, 34081, 59158, 67936, 77534];
const SYNC_SECONDS: usize = 15;
/// Scrapes and failovers move a part of a window's work into or out of it.
const LOWEST_SHARE: f64 = 0.6;
const HIGHEST_SHARE: f64 = 1.6;
/// A failover right after a start can show two scrapes a second apart, which is all that a filling window then has.
const HIGHEST_SHARE_IN_EARLY_FAILOVER: f64 = 4.0;

#[derive(Debug, Default)]
struct Counts {
    syncs: usize,
    scale_downs: usize,
    estimates_served: usize,
    estimates_withheld: usize,
}

#[test]
fn no_schedule_scales_down_on_a_guess_or_serves_a_number_far_above_the_truth() {
    let seeds = match std::env::var("SEEDS").ok().as_deref().map(|text| (text, text.split_once(".."))) {
        None => QUICK_SEEDS,
        Some((_, Some((first, end)))) => first.parse().unwrap()..end.parse().unwrap(),
        Some((seed, None)) => seed.parse().map(|seed| seed..seed + 1).unwrap(),
    };
    let is_replay = seeds.end - seeds.start == 1;
    let counts = Mutex::new(Counts::default());
    let (unplayed, failures) = (Mutex::new(seeds.clone()), Mutex::new(Vec::new()));
    let next_seed = || unplayed.lock().next();
    std::thread::scope(|threads| {
        for _ in 0..std::thread::available_parallelism().unwrap().get() {
            threads.spawn(|| {
                while let Some(seed) = next_seed() {
                    let runtime = Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
                    if let Err(failure) = runtime.block_on(run(seed, is_replay, &counts)) {
                        failures.lock().push(format!("SEEDS={seed}: {failure}"));
                    }
                }
            });
        }
    });
    let (counts, failures) = (counts.into_inner(), failures.into_inner());
    println!("schedules {seeds:?}: {counts:?}");
    assert!(
        failures.is_empty(),
        "{} schedules fail:\n{}",
        failures.len(),
        failures[..failures.len().min(20)].join("\n")
    );
    assert!(is_replay || counts.scale_downs.min(counts.estimates_served).min(counts.estimates_withheld) > 0);
}

#[test]
fn rare_schedules_hold_too() {
    for seed in RARE_SEEDS {
        let runtime = Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        assert_eq!(runtime.block_on(run(seed, false, &Mutex::default())), Ok(()));
    }
}

struct Cluster<'a> {
    world: Arc<World>,
    setup: &'a Setup,
    scripts: Scripts,
    start: Instant,
    /// Each replica of tidegauge, or the second at which it will be back.
    engines: [Result<Arc<Engine>, usize>; 2],
    loaders: [Loader; 2],
    preferred: usize,
    timeout_seconds: u8,
    /// For each HPA.
    replicas: Vec<Arc<AtomicI32>>,
}

async fn run(seed: u64, is_replay: bool, counts: &Mutex<Counts>) -> Result<(), String> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let setup = Setup::new(&mut rng);
    let world = Arc::new(World::new(&mut rng));
    let mut cluster = Cluster::new(&setup, world.clone());
    let mut controllers: Vec<Controller> = setup.hpas.iter().map(|(hpa, _)| Controller::new(hpa)).collect();
    let mut next_sync = rng.usize(..SYNC_SECONDS);
    if is_replay {
        println!("{:?}, {:?}", setup.signal, setup.metrics);
    }
    while let now = cluster.now()
        && now < SECONDS
    {
        let second = world.at(now);
        if is_replay {
            let counts = world.at(second.scraped).pods.map(|pod| (pod.id, pod.count.round()));
            println!(
                "{now}: load {}, {:?}, {:?}; the scrape of {} has {counts:?}",
                second.load, second.backend, second.event, second.scraped
            );
        }
        cluster.begin(now).await;
        if now >= next_sync {
            next_sync = now + SYNC_SECONDS;
            for (index, controller) in controllers.iter_mut().enumerate() {
                cluster.sync(index, controller, is_replay, counts).await?;
            }
        }
        // Half a second into the next, so that the engines' own timers do not tie with it.
        tokio::time::sleep_until(cluster.start + Duration::from_millis(1000 * cluster.now() as u64 + 1500)).await;
    }

    let load = world.at(SECONDS).load;
    for ((hpa, pod_rate), replicas) in setup.hpas.iter().zip(&cluster.replicas) {
        let (needed, replicas) = (load / pod_rate, f64::from(replicas.load(Relaxed)));
        if !(0.85 * needed..=1.15 * needed + 1.0).contains(&replicas) {
            return Err(format!("after the faults, {} stays at {replicas} replicas where it needs {needed}", hpa.name));
        }
    }
    Ok(())
}

impl<'a> Cluster<'a> {
    fn new(setup: &'a Setup, world: Arc<World>) -> Self {
        let settled =
            |(_, pod_rate): &(Autoscaler, f64)| Arc::new(AtomicI32::new((world.at(0).load / pod_rate).ceil() as i32));
        let replicas: Vec<_> = setup.hpas.iter().map(settled).collect();
        let (signal, start) = (setup.signal, Instant::now());
        let (shown, first) = (world.clone(), replicas[0].clone());
        let reply = Arc::new(move || setup::reply(signal, &shown, start, first.load(Relaxed)));
        let scripts = Scripts::default();
        scripts.lock().insert("x".into(), Script { reply, ..Script::down() });
        Self {
            world,
            setup,
            scripts,
            start,
            engines: [Err(0), Err(0)],
            loaders: [loader(), loader()],
            preferred: 0,
            timeout_seconds: 3,
            replicas,
        }
    }

    fn now(&self) -> usize {
        self.start.elapsed().as_secs() as usize
    }

    fn catalog(&mut self, replica: usize) -> Catalog {
        let metrics: Vec<&str> = self.setup.metrics.iter().map(String::as_str).collect();
        load(
            &mut self.loaders[replica],
            &format!("backends: [a], timeout: {}s", self.timeout_seconds),
            &metrics,
            &self.scripts,
        )
    }

    /// Lets this second's faults happen.
    async fn begin(&mut self, now: usize) {
        let second = self.world.at(now).clone();
        let delay = if let Backend::Slow(seconds) = second.backend { seconds } else { 0.0 };
        self.scripts.lock().entry("x".into()).and_modify(|script| script.delay = Duration::from_secs_f64(delay));
        match second.event {
            Some(Event::Restart { replica, down_for }) => self.engines[replica] = Err(now + down_for),
            Some(Event::RestartBoth { down_for }) => self.engines = [Err(now + down_for), Err(now + down_for)],
            Some(Event::MoveTraffic) => self.preferred = 1 - self.preferred,
            Some(Event::Reload) => {
                self.timeout_seconds = 7 - self.timeout_seconds;
                for replica in 0..2 {
                    if let Ok(engine) = self.engines[replica].clone() {
                        engine.replace(self.catalog(replica));
                    }
                }
            }
            Some(Event::Freeze { seconds }) => tokio::time::advance(Duration::from_secs(seconds as u64)).await,
            None => {}
        }
        for replica in 0..2 {
            if self.engines[replica].as_ref().is_err_and(|back_at| now >= *back_at) {
                let midnight: jiff::Timestamp = "2027-01-01T00:00:00Z".parse().unwrap();
                let clock = Clock::starting_at(midnight + self.start.elapsed());
                self.loaders[replica] = loader();
                self.engines[replica] = Ok(Engine::new(self.catalog(replica), clock));
                self.show_hpas();
            }
        }
    }

    fn show_hpas(&self) {
        for engine in self.engines.iter().flatten() {
            for ((hpa, _), replicas) in self.setup.hpas.iter().zip(&self.replicas) {
                hpas::show(engine, hpa, Some(replicas.load(Relaxed)));
            }
        }
    }

    /// Absent while no replica runs.
    async fn ask(&self, hpa: &Autoscaler, replicas: i32) -> Option<Result<Value, Cause>> {
        let engine =
            [self.preferred, 1 - self.preferred].into_iter().find_map(|replica| self.engines[replica].as_ref().ok())?;
        let metric = &hpa.metrics[0];
        let pod_selector = "app=web".parse().unwrap();
        let names: Vec<String> = match &metric.kind {
            MetricKind::Object(object) => vec![object.name.clone()],
            _ => (0..replicas).map(|pod| pod.to_string()).collect(),
        };
        let objects = match metric.kind {
            MetricKind::Pods => Some(Objects { resource: "pods", names: &names, selector: Some(&pod_selector) }),
            MetricKind::Object(_) => Some(Objects { resource: "deployments.apps", names: &names, selector: None }),
            _ => None,
        };
        let selector = metric.selector.as_ref().unwrap();
        Some(engine.read(&Request { metric: "m", namespace: Some("shop"), selector, objects }).await)
    }

    async fn sync(
        &self,
        index: usize,
        controller: &mut Controller<'_>,
        is_replay: bool,
        counts: &Mutex<Counts>,
    ) -> Result<(), String> {
        let (hpa, pod_rate) = &self.setup.hpas[index];
        let replicas = self.replicas[index].load(Relaxed);
        let answer = self.ask(hpa, replicas).await;
        let now = self.now().min(SECONDS - 1);
        let value = answer.as_ref().and_then(|answer| answer.as_ref().ok());
        let usage = value.map(|value| Usage {
            total: value.items.iter().map(|item| thousandths(item.value)).sum(),
            pods: value.items.len() as i32,
        });
        let workload = Workload { replicas, existing: replicas, ready: replicas, pending: 0 };
        let decided = controller.sync(self.start.elapsed(), workload, &[usage]).replicas;
        self.replicas[index].store(decided, Relaxed);
        self.show_hpas();

        let said = match &answer {
            Some(Ok(value)) => format!("{} {:?}", value.total(), value.warnings()),
            Some(Err(cause)) => cause.to_string(),
            None => "nobody answers".into(),
        };
        let story = format!("at {now} s, {} goes from {replicas} to {decided} replicas on: {said}", hpa.name);
        if is_replay {
            println!("{story}");
        }
        let mut counts = counts.lock();
        counts.syncs += 1;
        counts.scale_downs += usize::from(decided < replicas);
        counts.estimates_served += usize::from(value.is_some_and(|value| value.provenance.doubt().is_some()));
        counts.estimates_withheld += usize::from(matches!(&answer, Some(Err(Cause::WouldScaleDown { .. }))));

        let (lowest, _) = self.world.load_range(now, self.setup.memory);
        let is_counted = !matches!(self.setup.signal, Signal::Gauge | Signal::GaugePerPod | Signal::GaugeOfEachPod);
        let least = lowest * if is_counted { LOWEST_SHARE } else { 0.999 } / pod_rate;
        if decided < replicas && f64::from(decided) < least {
            return Err(format!("{story}; the load has been {lowest} or more"));
        }

        // A peak, a fallback and a floor keep an earlier number through any outage.
        let (_, highest) = self.world.load_range(now, SECONDS);
        let read = value.map_or(now, |value| (value.at.instant - self.start).as_secs() as usize);
        let has_failed_over = (read.saturating_sub(10)..=read).any(|second| self.world.at(second).fails_over);
        let is_filling = value.is_some_and(|value| value.provenance.filling().is_some());
        let share = if is_filling && has_failed_over { HIGHEST_SHARE_IN_EARLY_FAILOVER } else { HIGHEST_SHARE };
        if value.is_some_and(|value| value.total() > share * highest.max(self.setup.configured)) {
            return Err(format!("{story}; the load has been {highest} at most"));
        }
        Ok(())
    }
}
