//! The script of a flash sale that repeats every minute. Times are seconds into the round.

use std::f64::consts::TAU;
use std::ops::Range;
use std::time::Duration;

use jiff::Timestamp;

const ROUND: f64 = 60.0;
const FLOOR_OPENS: i64 = 10;
const OUTAGE: Range<f64> = 26.0..48.0;
const SURGE: Range<f64> = 12.0..44.0;
/// How many times the usual traffic the surge brings.
const PEAK: f64 = 8.0;
const USUAL_REQUESTS_PER_SECOND: f64 = 500.0;

/// What is said in the first round, each a moment after it has happened.
pub const STORY: [(u64, &str); 6] = [
    (2, "A quiet evening at the shop."),
    (12, "The sale opens. Both copies get the same requests."),
    (24, "The surge. The pods mostly wait for a database, so their CPU shows little of it."),
    (30, "Prometheus is down. tidegauge now reads the demand from the service itself."),
    (42, "The surge is over, and the copy on CPU is still working off its queue."),
    (58, "Prometheus is back and the shop is calm. It all repeats every minute."),
];

/// It runs on the time of day, as the floor's schedule does.
#[derive(Clone, Copy)]
pub struct Sale {
    start: Timestamp,
}

/// The shop at one moment.
pub struct Scene {
    pub requests_per_second: f64,
    pub latency_seconds: f64,
    pub orders_accepted: f64,
    pub is_monitoring_down: bool,
}

impl Sale {
    pub fn starting_now() -> Self {
        Self { start: Timestamp::now() }
    }

    /// The second of each minute at which the floor opens.
    pub fn floor_second(self) -> i64 {
        (self.start.as_second() + FLOOR_OPENS).rem_euclid(60)
    }

    pub fn elapsed(self) -> Duration {
        Timestamp::now().duration_since(self.start).try_into().unwrap_or_default()
    }

    pub fn now(self) -> Scene {
        Scene::after(self.elapsed().as_secs_f64())
    }
}

impl Scene {
    pub fn after(seconds: f64) -> Self {
        let (rounds, time) = ((seconds / ROUND).floor(), seconds % ROUND);
        let length = SURGE.end - SURGE.start;
        let progress = ((time - SURGE.start) / length).clamp(0.0, 1.0);
        // One smooth hump from 0 to 1 and back, and the area under all humps so far.
        let surge = (1.0 - (TAU * progress).cos()) / 2.0;
        let surge_seconds = length / 2.0 * (rounds + progress - (TAU * progress).sin() / TAU);
        let ripple = 1.0 + 0.04 * (seconds * 1.3).sin();
        Self {
            requests_per_second: (USUAL_REQUESTS_PER_SECOND * (1.0 + (PEAK - 1.0) * surge) * ripple).round(),
            latency_seconds: ((120.0 + 2180.0 * surge) * ripple).round() / 1000.0,
            orders_accepted: (USUAL_REQUESTS_PER_SECOND * (seconds + (PEAK - 1.0) * surge_seconds)).round(),
            is_monitoring_down: OUTAGE.contains(&time),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_round_has_the_surge_and_the_outage() {
        for start in [0.0, 60.0, 86_400.0] {
            let [calm, surge, outage, after] = [2.0, 24.0, 35.0, 55.0].map(|time| Scene::after(start + time));
            assert!(surge.requests_per_second > 6.0 * calm.requests_per_second.max(after.requests_per_second));
            assert_eq!([calm, surge, outage, after].map(|scene| scene.is_monitoring_down), [false, false, true, false]);
        }
    }

    #[test]
    fn the_order_counter_rises_steadily_across_rounds() {
        for second in (0..200).map(f64::from) {
            let rate = Scene::after(second + 1.0).orders_accepted - Scene::after(second).orders_accepted;
            assert!((499.0..=4001.0).contains(&rate), "{rate} orders in second {second}");
        }
    }
}
