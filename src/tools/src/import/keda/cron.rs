//! The `cron` trigger: a metric that is 0, with a floor of the desired replicas.
//!
//! KEDA has a start and an end, and is active whenever an end comes next. We have a start and a duration.

use std::collections::{BTreeMap, BTreeSet};

use croner::Cron;
use jiff::civil::{DateTime, date};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tidegauge_source::Period;

use super::target::Reading;
use super::trigger::Trigger;
use super::unfit::Unfit;

const MAX_EVENTS: usize = 50_000;
const MAX_WINDOWS: usize = 50;
/// Two a year, for long enough that a change falls on each day of the month that it can.
const CLOCK_CHANGES: usize = 14;

struct Schedule {
    /// Minute, hour, day, month and weekday.
    fields: Vec<String>,
    cron: Cron,
}

pub fn read(trigger: &mut Trigger<'_>) -> Result<Reading, Unfit> {
    let start = Schedule::parse(trigger.require("start")?)?;
    let end = Schedule::parse(trigger.require("end")?)?;
    if start.fields == end.fields {
        return Err("its start and end are the same, which KEDA refuses; as a floor it would never close".into());
    }
    let zone = trigger.require("timezone")?;
    let replicas: u32 = trigger.number("desiredReplicas")?.ok_or("it has no desiredReplicas")?;
    let windows = windows(&start, &end)?;
    if windows.iter().any(|(cron, _)| *cron != start.fields.join(" ")) {
        trigger.remarks.differs(
            "start and end are not a fixed time apart, so the floor has several windows. They are open whenever an \
             end comes next, as in KEDA",
        );
        if !start.is_weekly() || !end.is_weekly() {
            trigger.remarks.differs_in_number("a window that spans the end of February has its leap year's length");
        }
    }
    if spans_a_clock_change(&start, &end, zone) {
        trigger.remarks.differs_in_number(
            "a window that spans a daylight-saving change closes an hour earlier or later than in KEDA",
        );
    }
    let window = |(cron, duration): (String, SignedDuration)| json!({"cron": cron, "duration": written(duration), "timeZone": zone, "value": replicas});
    let floor: Vec<Value> = windows.into_iter().map(window).collect();
    Ok(Reading { source: None, keys: json!({"formula": "0", "floor": floor}), target: Some(1.0) })
}

fn written(duration: SignedDuration) -> String {
    // `Period` would write a long one in months, which have no fixed length.
    match (duration.as_hours(), duration.as_mins() % 60) {
        (0..24, _) => Period(duration.unsigned_abs()).to_string(),
        (hours, 0) => format!("{hours}h"),
        (hours, minutes) => format!("{hours}h{minutes}m"),
    }
}

impl Schedule {
    fn parse(text: &str) -> Result<Self, Unfit> {
        let fields: Vec<String> = text.replace('?', "*").split_whitespace().map(String::from).collect();
        match fields.join(" ").parse() {
            Ok(cron) if fields.len() == 5 => Ok(Self { cron, fields }),
            _ => Err(format!("{text} is not a cron pattern of five fields").into()),
        }
    }

    fn after(&self, time: DateTime) -> Result<DateTime, Unfit> {
        Ok(self.cron.find_next_occurrence(&time, false).map_err(|_| "its start or end matches no date")?)
    }

    fn is_weekly(&self) -> bool {
        self.fields[2..4] == ["*", "*"]
    }

    fn is_yearly(&self) -> bool {
        self.fields[4] == "*"
    }
}

/// The floor's windows: a pattern and a duration each.
fn windows(start: &Schedule, end: &Schedule) -> Result<Vec<(String, SignedDuration)>, Unfit> {
    let is_weekly = start.is_weekly() && end.is_weekly();
    // The calendar repeats after 28 years, and without its weekdays after 4.
    let is_yearly = start.is_yearly() && end.is_yearly();
    let days = if is_weekly {
        7
    } else if is_yearly {
        4 * 366
    } else {
        28 * 366
    };
    let (spans, starts) = active_spans(start, end, days)?;
    let Some(&(_, first_duration)) = spans.first() else { return Err("its window is never open".into()) };
    if spans.iter().map(|(opening, _)| opening).eq(&starts)
        && spans.iter().all(|(_, duration)| *duration == first_duration)
    {
        return Ok(vec![(start.fields.join(" "), first_duration)]);
    }

    let mut groups: BTreeMap<(String, SignedDuration), BTreeSet<i8>> = BTreeMap::new();
    for (opening, duration) in spans {
        let (days, member) = if is_weekly {
            ("* *".into(), opening.weekday().to_sunday_zero_offset())
        } else {
            (opening.day().to_string(), opening.month())
        };
        groups.entry((format!("{} {} {days}", opening.minute(), opening.hour()), duration)).or_default().insert(member);
    }
    if !is_weekly && !is_yearly || groups.len() > MAX_WINDOWS {
        return Err("the time from its start to its end varies too much for a floor; write the windows by hand".into());
    }
    let window = |((front, duration), members): ((String, SignedDuration), BTreeSet<i8>)| {
        let members = members.iter().map(i8::to_string).collect::<Vec<_>>().join(",");
        (format!("{front} {members}{}", if is_weekly { "" } else { " *" }), duration)
    };
    Ok(groups.into_iter().map(window).collect())
}

type Span = (DateTime, SignedDuration);

/// The active times in at least so many days by the wall clock, and the starts among them.
fn active_spans(start: &Schedule, end: &Schedule, days: i64) -> Result<(Vec<Span>, Vec<DateTime>), Unfit> {
    let mut time = start.after(date(2024, 1, 1).at(0, 0, 0, 0))?;
    let last = time + SignedDuration::from_hours(24 * days);
    let mut spans: Vec<Span> = Vec::new();
    let mut starts = Vec::new();
    let mut is_start = true;
    for _ in 0..MAX_EVENTS {
        if is_start && time >= last {
            return Ok((spans, starts));
        }
        if is_start {
            starts.push(time);
        }
        let next_start = start.after(time)?;
        let next_end = end.after(time)?;
        if next_end <= next_start {
            let length = next_end.duration_since(time);
            match spans.last_mut() {
                Some((opening, duration)) if !is_start && *opening + *duration == time => *duration += length,
                _ => spans.push((time, length)),
            }
        }
        time = next_start.min(next_end);
        is_start = next_start <= next_end;
    }
    Err("it starts and ends too often to be worked out; write its floor by hand".into())
}

fn spans_a_clock_change(start: &Schedule, end: &Schedule, zone: &str) -> bool {
    let Ok(zone) = TimeZone::get(zone) else { return false };
    zone.following(Timestamp::now()).take(CLOCK_CHANGES).any(|change| {
        let just_before = zone.to_datetime(change.timestamp() - SignedDuration::from_secs(1));
        start.after(just_before).ok().zip(end.after(just_before).ok()).is_some_and(|(start, end)| end <= start)
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn parsed(text: &str) -> Schedule {
        Schedule::parse(text).ok().unwrap()
    }

    fn floor(start: &str, end: &str) -> Option<Vec<String>> {
        let windows = windows(&parsed(start), &parsed(end)).ok()?;
        Some(windows.into_iter().map(|(cron, duration)| format!("{cron} for {}", written(duration))).collect())
    }

    #[test]
    fn a_start_and_an_end_become_windows() {
        assert_eq!(floor("30 22 * * MON-FRI", "0 6 ? * TUE-SAT").unwrap(), ["30 22 * * MON-FRI for 7h30m"]);
        assert_eq!(floor("0 0 11 11 *", "0 2 12 11 *").unwrap(), ["0 0 11 11 * for 26h"]);
        assert_eq!(floor("0 6 * * 1-5", "0 20 * * *").unwrap(), ["0 6 * * 1,2,3,4 for 14h", "0 6 * * 5 for 62h"]);
        let month_end = floor("0 0 25 * *", "0 0 1 * *").unwrap();
        assert_eq!(month_end[2..], ["0 0 25 4,6,9,11 * for 144h", "0 0 25 1,3,5,7,8,10,12 * for 168h"]);
        assert_eq!(floor("0 0 1 * *", "0 0 * * 1"), None);
    }

    #[test]
    fn only_a_window_over_a_clock_change_is_remarked_on() {
        let spans = |start, end, zone| spans_a_clock_change(&parsed(start), &parsed(end), zone);
        assert!(spans("0 22 * * *", "0 6 * * *", "Europe/Berlin"));
        assert!(!spans("0 6 * * *", "0 22 * * *", "Europe/Berlin"));
        assert!(!spans("0 22 * * *", "0 6 * * *", "Asia/Shanghai"));
    }

    const WEEKLY: &str = r"(0|30|0,15) (0|6|22|9-11|\*/8) \* \* (\*|1-5|0|5,6|2)";

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::with_cases(100) })]

        #[test]
        fn the_floor_is_open_exactly_when_an_end_comes_next(start in WEEKLY, end in WEEKLY) {
            let (start, end) = (parsed(&start), parsed(&end));
            let windows = windows(&start, &end).ok().unwrap();
            let windows: Vec<_> = windows.iter().map(|(cron, duration)| (parsed(cron), *duration)).collect();
            for step in 0..100 {
                let now = date(2027, 3, 1).at(0, 0, 0, 0) + SignedDuration::from_mins(105 * step);
                let is_open = windows.iter().any(|(window, duration)| window.after(now - *duration).ok() <= Some(now));
                prop_assert_eq!(is_open, end.after(now).ok() <= start.after(now).ok(), "{}", now);
            }
        }
    }
}
