//! A seeded schedule: the true load, the pods that do it, and what goes wrong, second by second.

use fastrand::Rng;

/// Faults end here. Then the load stays as it is, so that the HPA can be seen to catch up.
pub const STORMY_SECONDS: usize = 300;
pub const SECONDS: usize = STORMY_SECONDS + 150;
/// A backend that is back serves its old data for this long.
const CATCH_UP_SECONDS: usize = 5;
const PODS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Backend {
    Up,
    Down,
    Slow(f64),
    Empty,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Event {
    /// With the seconds until it is back.
    Restart {
        replica: usize,
        down_for: usize,
    },
    RestartBoth {
        down_for: usize,
    },
    MoveTraffic,
    /// An edit to how we connect.
    Reload,
    Freeze {
        seconds: usize,
    },
}

#[derive(Clone, Copy)]
pub struct Pod {
    pub id: usize,
    pub count: f64,
    /// The second in which it last answered.
    pub answered: usize,
}

#[derive(Clone)]
pub struct Second {
    pub load: f64,
    pub pods: [Pod; PODS],
    pub backend: Backend,
    /// The second whose scrape the backend serves.
    pub scraped: usize,
    pub fails_over: bool,
    pub event: Option<Event>,
}

pub struct World {
    pub seconds: Vec<Second>,
}

impl World {
    pub fn new(rng: &mut Rng) -> Self {
        let scrape_step = [1, 2, 4, 5][rng.usize(..4)];
        let mut pods: [Pod; PODS] = std::array::from_fn(|id| Pod { id, count: 1e7 * rng.f64(), answered: 0 });
        let mut hung_until = [0; PODS];
        let mut next_id = PODS;
        let (mut load, mut load_until) = (0.0, 0);
        let (mut fault, mut fault_until, mut stale_until) = (Backend::Up, 0, 0);
        let (mut lag, mut scraped) = (0, 0);
        let mut seconds = Vec::new();
        for now in 0..SECONDS {
            let is_stormy = now < STORMY_SECONDS;
            let happens = |rng: &mut Rng, every: u32| is_stormy && rng.u32(..every) == 0;
            if is_stormy && now >= load_until {
                load = [300.0, 800.0, 2000.0, 5000.0][rng.usize(..4)];
                load_until = now + rng.usize(20..150);
            }
            if now >= fault_until && happens(rng, 70) {
                (fault, fault_until) = match rng.u8(..5) {
                    0 | 1 => (Backend::Down, now + rng.usize(1..90)),
                    2 => (Backend::Slow(60.0), now + rng.usize(1..90)),
                    3 => (Backend::Slow([0.3, 1.5][rng.usize(..2)]), now + rng.usize(1..90)),
                    _ => (Backend::Empty, now + rng.usize(1..10)),
                };
                if fault == Backend::Down {
                    stale_until = fault_until.min(STORMY_SECONDS) + CATCH_UP_SECONDS;
                }
            }
            // A failover, to or from a replica that scraped earlier.
            let fails_over = happens(rng, 60);
            if fails_over {
                lag = 3 - lag;
            }
            let latest_scrape = now.saturating_sub(lag) / scrape_step * scrape_step;
            if latest_scrape >= stale_until {
                scraped = latest_scrape;
            }
            let place = rng.usize(..PODS);
            if happens(rng, 50) {
                pods[place] = Pod { id: next_id, count: 0.0, answered: now };
                hung_until[place] = 0;
                next_id += 1;
            } else if happens(rng, 100) {
                pods[place].count = 0.0;
            } else if happens(rng, 100) && hung_until.iter().all(|until| *until <= now) {
                hung_until[place] = STORMY_SECONDS.min(now + rng.usize(1..80));
            }
            for (pod, hung_until) in pods.iter_mut().zip(hung_until) {
                pod.count += load / PODS as f64;
                if now >= hung_until {
                    pod.answered = now;
                }
            }
            let event = happens(rng, 35).then(|| match rng.u8(..7) {
                0 | 1 => Event::Restart { replica: rng.usize(..2), down_for: rng.usize(..10) },
                2 => Event::RestartBoth { down_for: rng.usize(..10) },
                3 | 4 => Event::MoveTraffic,
                5 => Event::Reload,
                _ => Event::Freeze { seconds: rng.usize(5..70).min(STORMY_SECONDS - now) },
            });
            let backend = if is_stormy && now < fault_until { fault } else { Backend::Up };
            seconds.push(Second { load, pods, backend, scraped, fails_over, event });
        }
        Self { seconds }
    }

    pub fn at(&self, second: usize) -> &Second {
        &self.seconds[second.min(SECONDS - 1)]
    }

    /// The lowest and the highest load in the `seconds` up to `now`.
    pub fn load_range(&self, now: usize, seconds: usize) -> (f64, f64) {
        let loads = || self.seconds[now.saturating_sub(seconds)..=now].iter().map(|second| second.load);
        (loads().fold(f64::INFINITY, f64::min), loads().fold(0.0, f64::max))
    }
}
