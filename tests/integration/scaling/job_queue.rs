//! Real workers under the recipe for a job queue, with Kubernetes' default sync period and `behavior`. It runs in real
//! time, and prints its figures with `--nocapture`.
//!
//! The surge comes just after a sync, which is the worst moment: the HPA's own limits then make jobs wait about 25 s.
//! So the machine must have the CPU to start the workers in their 5 s.

use std::ops::Range;
use std::time::{Duration, Instant};

use tidegauge_lab::ControlPlane;

use super::mailer::{Job, Library, Mailer};
use super::recipe::Recipe;

const SLOTS_PER_POD: f64 = 4.0;
const LONGEST_WAIT: f64 = 30.0;
const MOST_LATE: f64 = 0.05;
/// The most pod time, as a multiple of the work itself. Always asking for `maxReplicas` would cost 7 times.
const MOST_COST: f64 = 2.5;

struct Phase {
    seconds: Range<f64>,
    jobs_per_second: f64,
    job_takes: f64,
}

/// The third gives the HPA the time to take back what it added for the backlog, so the fourth finds few pods to spare.
const PHASES: [Phase; 4] = [
    Phase { seconds: 0.0..90.0, jobs_per_second: 3.0, job_takes: 1.0 },
    Phase { seconds: 90.0..270.0, jobs_per_second: 25.0, job_takes: 1.0 },
    Phase { seconds: 270.0..600.0, jobs_per_second: 25.0, job_takes: 1.0 },
    Phase { seconds: 600.0..780.0, jobs_per_second: 25.0, job_takes: 2.0 },
];

#[tokio::test(flavor = "multi_thread")]
#[ignore = "slow: run tests/run --slow"]
async fn bullmq_jobs_wait_under_30s() {
    keeps_the_wait(Library::BullMq).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "slow: run tests/run --slow"]
async fn celery_jobs_wait_under_30s() {
    keeps_the_wait(Library::Celery).await;
}

async fn keeps_the_wait(library: Library) {
    let plane = ControlPlane::builder().hpa(Duration::from_secs(15)).start().await;
    let mut mailer = Mailer::start(plane, library, &Recipe::under("A job queue")).await;
    let jobs = jobs_at_random_times();
    let replicas = replicas_each_second(&mut mailer, &jobs).await;
    let waits = mailer.waits(jobs.len()).await;

    let mut all_late = 0;
    for Phase { seconds, .. } in PHASES {
        let own = waits.iter().filter(|(index, _)| seconds.contains(&jobs[**index].sent_at));
        let own: Vec<f64> = own.map(|(_, wait)| *wait).collect();
        let late = own.iter().filter(|wait| **wait > LONGEST_WAIT).count();
        let longest = own.iter().copied().fold(0.0, f64::max);
        println!("{library:?} {seconds:?}: {late} of {} jobs were late, the longest wait was {longest:.1}s", own.len());
        all_late += late;
    }
    let work = jobs.iter().map(|job| job.takes).sum::<f64>() / SLOTS_PER_POD;
    let cost = replicas.iter().sum::<u64>() as f64 / work;
    println!("{library:?}: in {}s, the pods' time was {cost:.2} times the work", replicas.len());
    // The jobs of the long third phase would thin the share out.
    let counted = jobs.iter().filter(|job| !PHASES[2].seconds.contains(&job.sent_at)).count();
    assert!((all_late as f64) < MOST_LATE * counted as f64, "{all_late} of {counted} jobs were late");
    assert!(cost < MOST_COST, "the pods' time was {cost} times the work");
}

fn jobs_at_random_times() -> Vec<Job> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut jobs = Vec::new();
    for Phase { seconds, jobs_per_second, job_takes } in PHASES {
        let mut sent_at = seconds.start;
        while sent_at < seconds.end {
            jobs.push(Job { sent_at, takes: job_takes });
            sent_at -= (1.0 - random.f64()).ln() / jobs_per_second;
        }
    }
    jobs
}

async fn replicas_each_second(mailer: &mut Mailer, jobs: &[Job]) -> Vec<u64> {
    let producer = mailer.send(jobs);
    let began = Instant::now();
    let mut history = Vec::new();
    while producer.exit_status().is_none() {
        let replicas = mailer.sync().await;
        let second = began.elapsed().as_secs() as usize;
        if history.last() != Some(&replicas) {
            println!("{:?} at {second}s: {replicas} replicas", mailer.library);
        }
        history.resize(second, history.last().copied().unwrap_or(replicas));
        history.push(replicas);
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
    assert!(producer.exited().await.success(), "{}", producer.log());
    history
}
