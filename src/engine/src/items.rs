//! The items of an answer: checking them, and making them where there is no reading to take them from.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use tidegauge_source::{Labels, Sample};

use crate::outcome::{BadValue, MAX_VALUE};
use crate::request::Objects;

/// Closer to zero than this, a negative value is float noise: it is served as 0 anyway.
const ROUNDS_TO_ZERO: f64 = 5e-7;

pub fn unlabelled(number: f64) -> Sample {
    Sample::new(Labels::default(), number)
}

pub fn of_object(name: &str, number: f64) -> Sample {
    Sample::new(Labels::from_iter([(Objects::NAME_LABEL, name)]), number)
}

fn object_name(item: &Sample) -> &str {
    item.labels.get(Objects::NAME_LABEL).unwrap_or_default()
}

fn total(items: &[Sample]) -> f64 {
    items.iter().map(|item| item.value).sum()
}

/// Refuses what an HPA cannot scale on.
pub fn check(items: &mut [Sample], allows_negative: bool) -> Result<(), BadValue> {
    for item in items.iter_mut() {
        if item.value.is_nan() {
            return Err(BadValue::NaN(item.labels.clone()));
        }
        if item.value.is_infinite() {
            return Err(BadValue::Infinite(item.labels.clone()));
        }
        if !allows_negative && item.value <= 0.0 {
            if item.value < -ROUNDS_TO_ZERO {
                return Err(BadValue::Negative(item.labels.clone()));
            }
            item.value = 0.0;
        }
    }
    if items.iter().map(|item| item.value.abs()).sum::<f64>() > MAX_VALUE {
        return Err(BadValue::TooLarge);
    }
    Ok(())
}

/// Without the objects that have gone since, which the HPA would count into its average.
pub fn still_asked(items: &Arc<[Sample]>, objects: Option<Objects<'_>>) -> Arc<[Sample]> {
    let Some(objects) = objects else { return items.clone() };
    let asked: HashSet<&str> = objects.names.iter().map(String::as_str).collect();
    items.iter().filter(|item| asked.contains(object_name(item))).cloned().collect()
}

/// Items that add up to `number`, or to the total of the `earlier` ones if that is higher.
pub fn at_least(number: f64, earlier: &[Sample], objects: Option<Objects<'_>>) -> Arc<[Sample]> {
    let Some(asked) = objects else {
        let is_earlier_higher = !earlier.is_empty() && total(earlier) >= number;
        return if is_earlier_higher { earlier.into() } else { Arc::new([unlabelled(number)]) };
    };
    let values: HashMap<&str, f64> = earlier.iter().map(|item| (object_name(item), item.value)).collect();
    let item = |name: &String| of_object(name, values.get(name.as_str()).copied().unwrap_or(0.0));
    let items: Vec<Sample> = asked.names.iter().map(item).collect();
    raised(&items, number.max(total(earlier)), objects)
}

/// Items that add up to `number`. Objects share what is missing: a fixed number for each pod would scale without end.
pub fn raised(items: &[Sample], number: f64, objects: Option<Objects<'_>>) -> Arc<[Sample]> {
    if objects.is_none() {
        return Arc::new([unlabelled(number)]);
    }
    let share = (number - total(items)).max(0.0) / items.len() as f64;
    items.iter().map(|item| Sample { value: item.value + share, ..item.clone() }).collect()
}
