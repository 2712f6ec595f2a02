//! `/metrics`. Each scrape is written from how things stand, so a series goes when its metric or its HPA does.

use std::collections::{BTreeMap, HashMap};
use std::fmt;

use jiff::Timestamp;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{
    DescriptorEncoder, EncodeCounterValue, EncodeGaugeValue, EncodeLabelSet, NoLabelSet, text,
};
use prometheus_client::metrics::MetricType;
use prometheus_client::registry::Registry;

use super::Admin;
use super::questions::{self, Summary};
use super::reloads::Tally;
use crate::story::{Answer, Forwarded, HpaId, Records, Second, State};
use tidegauge_engine::{Fingerprint, MetricReport};

pub fn render(admin: &Admin) -> String {
    let mut registry = Registry::with_prefix("tidegauge");
    registry.register_collector(Box::new(Scrape::of(admin)));
    let mut body = String::new();
    // Writing to a string cannot fail. If it did, the missing end mark would make Prometheus refuse the page.
    let _ = text::encode(&mut body, &registry);
    body
}

#[derive(Debug)]
struct Scrape {
    reports: Vec<MetricReport>,
    /// Of the metrics that are not idle.
    answers: HashMap<Fingerprint, Summary>,
    /// By HPA and metric.
    hpa_answers: BTreeMap<(HpaId, String), Summary>,
    forwarded: Forwarded,
    reloads: [(&'static str, Tally); 2],
    certificate_expiry: Timestamp,
}

impl Collector for Scrape {
    fn encode(&self, encoder: DescriptorEncoder) -> fmt::Result {
        let mut page = Page(encoder);
        self.write_server(&mut page)?;
        self.write_answers(&mut page)?;
        self.write_hpas(&mut page)?;
        self.write_backends(&mut page)
    }
}

impl Scrape {
    fn of(admin: &Admin) -> Self {
        let reports = admin.engine.report();
        let records = admin.stories.lock();
        let now = admin.stories.now();
        let mut answers = HashMap::new();
        let mut by_metric = questions::by_metric(&records, &admin.engine, now);
        for report in &reports {
            let summary = by_metric.remove(&report.fingerprint).unwrap_or_default().summary(report);
            if summary.state != State::Idle {
                answers.insert(report.fingerprint, summary);
            }
        }
        Self {
            reports,
            answers,
            hpa_answers: hpa_answers(&records, now),
            forwarded: records.forwarded.clone(),
            reloads: admin.reloads.tallies(),
            certificate_expiry: admin.certificate.expiry(),
        }
    }

    fn write_server(&self, page: &mut Page) -> fmt::Result {
        page.gauges("build_info", "The running version.", [([("version", env!("CARGO_PKG_VERSION"))], 1)])?;
        let help = "When the serving certificate expires.";
        page.0
            .encode_descriptor("certificate_expiry_timestamp_seconds", help, None, MetricType::Gauge)?
            .encode_gauge(&self.certificate_expiry.as_second())?;
        let outcomes = self.reloads.iter().flat_map(|(what, tally)| {
            [("success", tally.successes), ("failure", tally.failures)]
                .map(|(result, count)| ([("what", *what), ("result", result)], count))
        });
        page.counters("reloads", "Reloads since the start.", outcomes)?;
        let failed = self.reloads.iter().map(|(what, tally)| ([("what", *what)], u32::from(tally.last_failed)));
        page.gauges("last_reload_failed", "1 while the files on disk are refused and older ones are in force.", failed)
    }

    fn write_answers(&self, page: &mut Page) -> fmt::Result {
        let requests = self.reports.iter().map(|report| ([("metric", &*report.name)], report.requests));
        page.counters("metric_requests", "Requests for the metric.", requests)?;

        let active = || {
            let labelled = self.reports.iter().map(|report| (("metric", &*report.name), report));
            labelled.filter_map(|(metric, report)| Some((metric, report, self.answers.get(&report.fingerprint)?)))
        };
        let states = active().map(|(metric, _, answer)| ([metric, ("state", answer.state.as_str())], 1));
        page.gauges("metric_state", "1 for the worst state among its questions.", states)?;
        let values = active().filter_map(|(metric, _, answer)| Some(([metric], answer.value?)));
        page.gauges("metric_value", "The highest value among its questions. Absent if none has one.", values)?;
        let ages = active().filter_map(|(metric, report, _)| Some(([metric], report.age?.as_secs_f64())));
        page.gauges("metric_age_seconds", "The age of the last reading that was served.", ages)
    }

    fn write_hpas(&self, page: &mut Page) -> fmt::Result {
        let labelled = || {
            self.hpa_answers.iter().map(|((hpa, metric), answer)| {
                ([("namespace", &*hpa.namespace), ("hpa", &*hpa.name), ("metric", &**metric)], answer)
            })
        };
        let states = labelled()
            .map(|([namespace, hpa, metric], answer)| ([namespace, hpa, metric, ("state", answer.state.as_str())], 1));
        page.gauges("hpa_metric_state", "1 for the state of the HPA's latest answer.", states)?;
        let values = labelled().filter_map(|(labels, answer)| Some((labels, answer.value?)));
        page.gauges(
            "hpa_metric_value",
            "The sum of the items in the HPA's latest answer. Absent while failing.",
            values,
        )?;

        let forwarded = self.forwarded.counts.iter().flat_map(|((group, metric), counts)| {
            [("success", counts.successes), ("failure", counts.failures)]
                .map(|(result, count)| ([("group", *group), ("metric", &**metric), ("result", result)], count))
        });
        page.counters("forwarded_requests", "Requests passed on to another adapter.", forwarded)
    }

    fn write_backends(&self, page: &mut Page) -> fmt::Result {
        let called = || {
            self.reports.iter().filter_map(|report| {
                let backend = report.backend.as_ref().filter(|backend| backend.calls > 0)?;
                Some(([("metric", &*report.name), ("source", report.source.as_deref()?)], backend))
            })
        };
        let calls = called().map(|(labels, backend)| (labels, backend.calls));
        page.counters("backend_calls", "Calls to the source. A shared call counts for each of its metrics.", calls)?;
        let seconds = called().map(|(labels, backend)| (labels, backend.total_latency.as_secs_f64()));
        page.counters("backend_call_seconds", "Time that those calls took.", seconds)?;
        let errors = called().flat_map(|([metric, source], backend)| {
            backend.errors.iter().map(move |(kind, count)| ([metric, source, ("kind", kind.as_str())], *count))
        });
        page.counters("backend_errors", "Calls that failed.", errors)?;
        let hits = called().map(|(labels, backend)| (labels, backend.cache_hits));
        page.counters("cache_hits", "Reads that needed no call.", hits)
    }
}

/// An HPA may read one metric with two selectors. Those make one series.
fn hpa_answers(records: &Records, now: Second) -> BTreeMap<(HpaId, String), Summary> {
    let mut summaries = BTreeMap::new();
    for (id, story) in &records.hpas {
        for metric in &story.metrics {
            let Some(latest) = metric.question.current(now) else { continue };
            let Answer { state, value, .. } = latest.answer;
            let key = (id.clone(), metric.question.asked.metric.clone());
            let summary = summaries.entry(key).or_insert(Summary { state, value });
            summary.state = summary.state.max(state);
            summary.value = summary.value.into_iter().chain(value).reduce(f64::max);
        }
    }
    summaries
}

struct Page<'a>(DescriptorEncoder<'a>);

impl Page<'_> {
    fn gauges(
        &mut self,
        name: &str,
        help: &str,
        series: impl IntoIterator<Item = (impl EncodeLabelSet, impl EncodeGaugeValue)>,
    ) -> fmt::Result {
        let mut family = self.0.encode_descriptor(name, help, None, MetricType::Gauge)?;
        series.into_iter().try_for_each(|(labels, value)| family.encode_family(&labels)?.encode_gauge(&value))
    }

    fn counters(
        &mut self,
        name: &str,
        help: &str,
        series: impl IntoIterator<Item = (impl EncodeLabelSet, impl EncodeCounterValue)>,
    ) -> fmt::Result {
        let mut family = self.0.encode_descriptor(name, help, None, MetricType::Counter)?;
        series.into_iter().try_for_each(|(labels, value)| {
            family.encode_family(&labels)?.encode_counter::<NoLabelSet, _, u64>(&value, None)
        })
    }
}
