//! The second query behind `maxSampleAge`.
//!
//! An instant query stamps its result with the time of the query, and so does `timestamp()` of anything but a bare
//! selector. So the probe asks about each selector of the query on its own, by the server's clock.

use tidegauge_source::text::one_line;
use tidegauge_source::{Arguments, Period, Reading, SettingErrors};

use super::Promql;
use super::tokens::{self, Kind, Token, closing};

const FIELD: &str = "maxSampleAge";
/// Each is followed by a list of labels.
const GROUPINGS: [&str; 6] = ["by", "without", "on", "ignoring", "group_left", "group_right"];
const KEYWORDS: &str = "and or unless atan2 bool offset inf nan default if ifnot limit keep_metric_names prefix \
    anchored smoothed";

pub(crate) struct StalenessProbe {
    /// Gives the position of the first stale selector, or nothing.
    promql: Promql,
    selectors: Vec<Promql>,
    limit: Period,
}

impl StalenessProbe {
    pub(crate) fn new(query: &Promql, limit: Period) -> Result<Self, SettingErrors> {
        let refuse = |message| Err(SettingErrors::one(FIELD, message, "remove maxSampleAge"));
        let tokens = tokens::split(&query.written).unwrap_or_default();
        if limit.0.is_zero() {
            return Err(SettingErrors::one(FIELD, "every sample is older than 0s", "allow a few scrape intervals"));
        }
        if tokens::has_templates(&tokens) {
            return refuse("the series of a query that uses WITH cannot be told from its text");
        }
        let found = selectors(&query.written, &tokens);
        if found.is_empty() {
            return refuse("the query reads no series at the present time, so there is no age to check");
        }
        let mut clauses = Vec::new();
        for (position, (selector, range)) in found.iter().enumerate() {
            for test in staleness_tests(selector, *range, limit) {
                clauses.push(format!("0 * ({test}) + {position}"));
            }
        }
        let selectors = found.iter().map(|(selector, _)| Promql::parse(selector)).collect::<Result<_, _>>()?;
        Ok(Self { promql: Promql::parse(&clauses.join(" or "))?, selectors, limit })
    }

    pub(crate) fn fill(&self, arguments: &Arguments) -> String {
        self.promql.fill(arguments)
    }

    pub(crate) fn staleness(&self, probed: &Reading, arguments: &Arguments) -> Option<String> {
        let selector = self.selectors.get(probed.samples.first()?.value as usize);
        let selector = selector.map_or_else(|| "the query".into(), |selector| one_line(&selector.fill(arguments), 200));
        Some(format!("stale samples: {selector} has a series with no sample in the last {} (maxSampleAge)", self.limit))
    }
}

/// Expressions that have a result if a series of `selector` is stale. A range gets a test of its own, as it reaches
/// samples that are too old for an instant query to see.
fn staleness_tests(selector: &str, range: Option<&str>, limit: Period) -> Vec<String> {
    if !selector.starts_with('{') {
        let mut tests = vec![format!("max(time() - timestamp({selector})) > {}", limit.0.as_secs_f64())];
        tests.extend(range.map(|range| format!("count(count_over_time({selector}{range})) unless count({selector})")));
        return tests;
    }
    // This selector may match series that differ only in their name. Most functions drop the name, and the server then
    // refuses the duplicates. `last_over_time` keeps it, and a copy in another label lets `unless` see it.
    let with_name = |vector: &str| format!(r#"label_replace({vector}, "tidegauge_name", "$1", "__name__", "(.*)")"#);
    let recent = format!("last_over_time({selector}[{}ms])", limit.0.as_millis().max(1));
    let mut tests = vec![format!("count({} unless {})", with_name(selector), with_name(&recent))];
    tests.extend(range.map(|range| format!("count(last_over_time({selector}{range})) unless count({selector})")));
    tests
}

/// Each selector with its range, but for those that `offset` or `@` move into the past on purpose.
pub(super) fn selectors<'a>(query: &'a str, tokens: &[Token]) -> Vec<(&'a str, Option<&'a str>)> {
    let is_at = |index: usize, words: &[&str]| tokens.get(index).is_some_and(|token| token.is_any(words));
    let past = |index: usize, bracket| if is_at(index, &[bracket]) { closing(tokens, index) + 1 } else { index };
    let text = |from: usize, to: usize| &query[tokens[from].start..tokens[to - 1].end()];
    let mut found = Vec::new();
    let mut index = 0;
    while let Some(token) = tokens.get(index) {
        let is_call = is_at(index + 1, &["(", "by", "without"]);
        let end = match token.text {
            "{" => past(index, "{"),
            _ if is_series_name(token) && !is_call => past(index + 1, "{"),
            _ => {
                let is_grouping = token.is_any(&GROUPINGS);
                index = if is_grouping { past(index + 1, "(") } else { past(index, "[").max(index + 1) };
                continue;
            }
        };
        let range_end = past(end, "[");
        let selector = (text(index, end), (range_end > end).then(|| text(end, range_end)));
        if !is_at(range_end, &["offset", "@"]) && !found.contains(&selector) {
            found.push(selector);
        }
        index = range_end;
    }
    found
}

fn is_series_name(token: &Token) -> bool {
    let is_number = token.text.starts_with(|first: char| first.is_ascii_digit() || matches!(first, '.' | '$'));
    let is_keyword = token.is_any(&GROUPINGS) || KEYWORDS.split(' ').any(|keyword| token.is_any(&[keyword]));
    token.kind == Kind::Word && !is_number && !is_keyword
}
