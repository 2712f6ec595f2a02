//! What the page's two lists share. Filtering and paging happen here, so a browser's work does not grow with the cluster.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tidegauge_engine::HpaWatch;
use tokio::time::Instant;

use super::Admin;
use crate::story::{Records, Second, State};

const PAGE_SIZE: usize = 100;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct View {
    filter: String,
    /// Empty for all.
    state: String,
    page: usize,
    /// HPAs to tell in full, as `NAMESPACE/NAME`, with commas between them.
    pub hpa: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Header {
    version: &'static str,
    certificate_expiry: String,
    failed_reloads: Vec<&'static str>,
    /// There are HPAs, and none is asking this replica.
    standby: bool,
    /// `current`, `stale` or `off`.
    watch: &'static str,
    /// In Unix time.
    now: i64,
}

#[derive(Serialize)]
pub struct Paging {
    /// Of the rows that pass the filter, by state.
    counts: BTreeMap<&'static str, usize>,
    page: usize,
    pages: usize,
}

impl View {
    /// The filter's words, in lower case.
    pub fn words(&self) -> Vec<String> {
        self.filter.split_whitespace().map(str::to_lowercase).collect()
    }

    /// `rows` have passed the filter, and are in order.
    pub fn page_of<T>(&self, mut rows: Vec<(State, T)>) -> (Paging, Vec<T>) {
        let mut counts = BTreeMap::new();
        for (state, _) in &rows {
            *counts.entry(state.as_str()).or_default() += 1;
        }
        rows.retain(|(state, _)| self.state.is_empty() || self.state == state.as_str());
        let pages = rows.len().div_ceil(PAGE_SIZE).max(1);
        let page = self.page.clamp(1, pages);
        let shown = rows.into_iter().skip((page - 1) * PAGE_SIZE).take(PAGE_SIZE);
        (Paging { counts, page, pages }, shown.map(|(_, row)| row).collect())
    }
}

/// Whether the lowercase `word` is a part of `name`. Namespaces are compared whole, or `team-1` would find `team-10`.
pub fn is_part_of(word: &str, name: &str) -> bool {
    name.to_lowercase().contains(word)
}

impl Header {
    pub fn of(admin: &Admin, records: &Records, now: Second) -> Self {
        let failed = admin.reloads.tallies().into_iter().filter(|(_, tally)| tally.last_failed);
        let mut metrics = records.hpas.values().flat_map(|story| &story.metrics);
        let is_asked = metrics.any(|metric| metric.question.current(now).is_some());
        Self {
            version: env!("CARGO_PKG_VERSION"),
            certificate_expiry: admin.certificate.expiry().strftime("%F").to_string(),
            failed_reloads: failed.map(|(what, _)| what).collect(),
            standby: !records.hpas.is_empty() && !is_asked,
            watch: match admin.engine.hpas().watch() {
                HpaWatch::Off => "off",
                HpaWatch::CurrentUntil(until) if Instant::now() <= until => "current",
                HpaWatch::Starting | HpaWatch::CurrentUntil(_) => "stale",
            },
            now: admin.stories.wall_time(now).as_second(),
        }
    }
}
