//! What earlier readings said of each consumer: its leader and its counters.

use std::collections::HashMap;
use std::time::Duration;

use parking_lot::Mutex;
use tidegauge_source::{Labels, Reading, Sample};
use tokio::time::Instant;

use crate::jetstream::Consumer;
use crate::query::Figure;

const FORGOTTEN_AFTER: Duration = Duration::from_secs(3600);

#[derive(Default)]
pub struct History(Mutex<HashMap<String, Known>>);

struct Known {
    leader: Option<String>,
    counters: HashMap<Figure, Counter>,
    seen: Instant,
}

#[derive(Default)]
struct Counter {
    value: u64,
    jumps: u64,
}

impl History {
    pub fn log_new_leader(&self, consumer: &Consumer) {
        let Some(to) = consumer.leader() else { return };
        let before = self.update(consumer, |known| known.leader.replace(to.to_owned()));
        if let Some(from) = before.filter(|from| from != to) {
            let (stream, consumer) = (&consumer.stream_name, &consumer.name);
            tracing::info!(stream, consumer, from, to, "a JetStream consumer has a new leader");
        }
    }

    /// `rate` takes a counter that falls for one that began again at 0, which would count all its history anew. Ours
    /// fall when a stream is purged or a leader changes, so each fall starts a series with another label.
    pub fn counter(&self, consumer: &Consumer, figure: Figure, value: u64) -> Reading {
        let jumps = self.update(consumer, |known| {
            let counter = known.counters.entry(figure).or_default();
            counter.jumps += u64::from(value < counter.value);
            counter.value = value;
            counter.jumps
        });
        let labels = match jumps {
            0 => Labels::default(),
            _ => Labels::from_iter([("jumps", jumps.to_string())]),
        };
        Reading { samples: vec![Sample::new(labels, value as f64)], warnings: Vec::new() }
    }

    fn update<T>(&self, consumer: &Consumer, change: impl FnOnce(&mut Known) -> T) -> T {
        let now = Instant::now();
        let mut all = self.0.lock();
        all.retain(|_, known| now - known.seen < FORGOTTEN_AFTER);
        let known =
            all.entry(consumer.to_string()).or_insert(Known { leader: None, counters: HashMap::new(), seen: now });
        known.seen = now;
        change(known)
    }
}
