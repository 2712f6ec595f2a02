//! The items of an answer that is not a reading: one that is held, or that comes from the config.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use tidegauge_source::Sample;

use super::scope::Scope;
use super::value::{Basis, Value, object_item, unlabelled};
use super::{Metric, Objects};

fn object_name(item: &Sample) -> &str {
    item.labels.get(Objects::NAME_LABEL).unwrap_or_default()
}

/// Without the objects that have gone since, which the HPA would count into its average.
pub fn still_asked(items: &Arc<[Sample]>, scope: &Scope<'_>) -> Arc<[Sample]> {
    let Some(objects) = scope.objects else { return items.clone() };
    let asked: HashSet<&str> = objects.names.iter().map(String::as_str).collect();
    items.iter().filter(|item| asked.contains(object_name(item))).cloned().collect()
}

/// A number from the config, but never less than the last good value.
pub fn configured_value(metric: &Metric, scope: &Scope<'_>, number: f64, last_good: Option<&Value>) -> Option<Value> {
    let last_items = last_good.map(|value| value.items.clone()).unwrap_or_default();
    let last_total = last_good.map(Value::total);
    let items = match scope.objects {
        None if last_total.is_some_and(|total| total >= number) => last_items,
        None => unlabelled(number),
        Some(objects) => {
            let last: HashMap<&str, f64> = last_items.iter().map(|item| (object_name(item), item.value)).collect();
            let item = |name: &String| object_item(name, last.get(name.as_str()).copied().unwrap_or(0.0));
            raised(&objects.names.iter().map(item).collect::<Vec<_>>(), number.max(last_total.unwrap_or(0.0)), scope)
        }
    };
    (!items.is_empty()).then(|| Value::fresh(metric, items, scope.engine.clock.now(), Basis::Configured))
}

/// Items that add up to `total`. Objects share what is missing: a fixed number for each pod would scale without end.
pub fn raised(items: &[Sample], total: f64, scope: &Scope<'_>) -> Arc<[Sample]> {
    if scope.objects.is_none() {
        return unlabelled(total);
    }
    let share = (total - items.iter().map(|item| item.value).sum::<f64>()).max(0.0) / items.len() as f64;
    items.iter().map(|item| Sample { value: item.value + share, ..item.clone() }).collect()
}
