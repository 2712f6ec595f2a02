//! Validating the windows of a `floor`.

use std::time::Duration;

use croner::parser::CronParser;
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::{AmbiguousTimestamp, TimeZone};
use tidegauge_engine::{FloorWindow, Schedule};
use tidegauge_source::text::one_line;
use tidegauge_source::{Period, SettingErrors};

use crate::spec::FloorSpec;

pub fn window(spec: &FloorSpec, field: &str) -> Result<FloorWindow, SettingErrors> {
    let mut errors = SettingErrors::default();
    let key = |key: &str| format!("{field}.{key}");
    let zone = errors.keep(time_zone(spec.time_zone.as_deref(), &key("timeZone"))).unwrap_or(TimeZone::UTC);
    let schedule = match (&spec.from, &spec.to, &spec.cron, spec.duration) {
        (Some(from), Some(to), None, None) => {
            // Where a daylight-saving change makes a time ambiguous, the wider window is the safer one.
            let from = errors.keep(moment(from, &zone, AmbiguousTimestamp::earlier, &key("from")));
            let to = errors.keep(moment(to, &zone, AmbiguousTimestamp::later, &key("to")));
            if from.zip(to).is_some_and(|(from, to)| to <= from) {
                errors.push(key("to"), "the window closes before it opens", "make `to` later than `from`");
            }
            from.zip(to).map(|(from, to)| Schedule::Dated { from, to })
        }
        (None, None, Some(cron), Some(Period(duration))) => {
            if duration.is_zero() {
                errors.push(key("duration"), "the window is never open", "write how long it lasts, such as 2h");
            }
            errors.keep(repeating(cron, zone, duration, &key("cron")))
        }
        _ => {
            errors.push(field, "a window is `from` and `to`, or `cron` and `duration`", "write one of the two pairs");
            None
        }
    };
    let ramp = spec.ramp.map_or(Duration::ZERO, |period| period.0);
    errors.or(schedule.map(|schedule| FloorWindow { schedule, value: spec.value.0, ramp }))
}

fn time_zone(name: Option<&str>, field: &str) -> Result<TimeZone, SettingErrors> {
    let Some(name) = name else { return Ok(TimeZone::UTC) };
    TimeZone::get(name).map_err(|_| {
        let fix = match misspelt_zone(name) {
            Some(meant) => format!("did you mean {meant}?"),
            None => "write an IANA name such as Asia/Shanghai".into(),
        };
        SettingErrors::one(field, format!("unknown time zone {}", one_line(name, 80)), fix)
    })
}

/// Names that look alike can be hours apart: UTC+8 and UTC, Asia/Beijing and Asia/Beirut. So only the same city, or a
/// slip of one letter in a whole name, gives a hint.
fn misspelt_zone(typed: &str) -> Option<String> {
    if typed.contains(|character: char| character.is_ascii_digit()) {
        return None;
    }
    let typed = one_line(typed, 80).to_lowercase().replace(' ', "_");
    let is_meant = |name: &String| {
        let name = name.to_lowercase();
        let Some((_, city)) = name.rsplit_once('/') else { return false };
        city == typed || strsim::damerau_levenshtein(&typed, &name) <= 1
    };
    let candidates: Vec<String> = jiff::tz::db().available().map(|name| name.to_string()).filter(is_meant).collect();
    <[String; 1]>::try_from(candidates).ok().map(|[only]| only)
}

type Choice = fn(AmbiguousTimestamp) -> Result<Timestamp, jiff::Error>;

fn moment(text: &str, zone: &TimeZone, choose: Choice, field: &str) -> Result<Timestamp, SettingErrors> {
    let wrong = || {
        let message = format!("{} is not a date and time", one_line(text, 60));
        SettingErrors::one(field, message, "write it as 2027-11-11T00:00")
    };
    // A zone in brackets would be parsed, and then ignored.
    if text.contains('[') {
        return Err(wrong());
    }
    // A time with an offset comes first: read as a local time, it would lose the offset.
    if let Ok(timestamp) = text.parse() {
        return Ok(timestamp);
    }
    let local: DateTime = text.parse().map_err(|_| wrong())?;
    choose(zone.to_ambiguous_timestamp(local)).map_err(|_| wrong())
}

fn repeating(pattern: &str, zone: TimeZone, duration: Duration, field: &str) -> Result<Schedule, SettingErrors> {
    let wrong = |cause: String| {
        SettingErrors::one(field, cause, "write minute, hour, day, month and weekday, such as \"0 9 * * MON-FRI\"")
    };
    // Quartz and KEDA read `0/30` as `0-59/30`.
    let parser = CronParser::builder().sloppy_ranges(true).build();
    let cron = parser.parse(pattern).map_err(|error| wrong(format!("not a cron pattern: {error}")))?;
    let schedule = Schedule::Cron { cron: Box::new(cron), zone, duration };
    // A fixed start, so that a config that is valid today stays valid.
    match schedule.opening(Timestamp::UNIX_EPOCH + duration) {
        Some(_) => Ok(schedule),
        None => Err(wrong("the pattern matches no date".into())),
    }
}
