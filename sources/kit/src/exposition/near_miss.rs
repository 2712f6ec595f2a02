//! The values that a page has for a label, where a selector asks for another: `le="1.0"` for `le="1"`.

use std::collections::BTreeSet;

use tidegauge_source::text::{list_some, one_line};

use super::line::Line;
use super::selector::SeriesSelector;

/// Past this many series of the selector's name, the hint is not worth the time.
const MAX_SERIES: usize = 2000;

/// Only a label that the config itself gives a value is listed, and only from series that meet all other terms. So a
/// placeholder shows nobody the series of another.
pub(super) fn hint<'a>(selector: &SeriesSelector, lines: impl Iterator<Item = Line<'a>>) -> Option<String> {
    let name = selector.exact_name()?;
    let named = lines.filter(|line| line.name() == name.as_bytes());
    let mut missed = None;
    let mut values = BTreeSet::new();
    for series in named.take(MAX_SERIES).filter_map(|line| line.finish().ok()) {
        let Some(term @ (label, _)) = selector.only_unmet_constant(&series) else { continue };
        if *missed.get_or_insert(term) == term {
            values.extend(series.labels.into_iter().find(|(name, _)| name == label).map(|(_, value)| value));
        }
    }
    let (label, wanted) = missed?;
    if values.is_empty() {
        return Some(format!("the series have no label {label}"));
    }
    let listed = format!("{label} has the values {}", list_some(values.iter().map(AsRef::as_ref)));
    let number = |text: &str| text.parse::<f64>().ok();
    let wanted = wanted.and_then(number);
    Some(match values.iter().find(|value| wanted.is_some() && number(value) == wanted) {
        Some(same) => format!("{listed}; write {label}=\"{}\"", one_line(same, 80)),
        None => listed,
    })
}
