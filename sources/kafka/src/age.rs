//! Lag in seconds, without the right to read records.
//!
//! A broker tells the first offset whose timestamp is at least a given time. If that offset is past the group's
//! position, the record at the position is older than that time. So a bisection over time finds the oldest one.

use jiff::Timestamp;
use tidegauge_source::{ErrorKind, Reading, SourceError};

use crate::client::Session;
use crate::lag::{Behind, Lag};
use crate::offsets::{self, Found, Place};

/// The search ends once the age is known to 1%, or to this many milliseconds.
const PRECISION: i64 = 100;
/// How many milliseconds a producer's clock may be ahead of ours without a remark.
const CLOCK_TOLERANCE: i64 = 5000;

pub async fn read(session: &Session<'_>, lag: &Lag<'_>) -> Result<Reading, SourceError> {
    if lag.behind.is_empty() {
        return Ok(Reading::scalar(0.0));
    }
    let now = Timestamp::now().as_millisecond();
    let mut behind = lag.behind.clone();
    if lag.rules.is_transactional {
        // The position may be at the marker of a transaction that ended long ago.
        for behind in behind.iter_mut().filter(|behind| behind.records > 1) {
            behind.position += 1;
        }
    }

    let mut oldest = search(session, behind.clone(), now).await?;
    if oldest.is_none() {
        skip_compacted_start(session, &mut behind).await?;
        oldest = search(session, behind.clone(), now).await?;
    }
    let Some(oldest) = oldest else {
        let message = "the oldest unread record has no timestamp, so it has no age; use another measure";
        return Err(SourceError::new(ErrorKind::BadReply, message));
    };

    let reading = Reading::scalar((now - oldest).max(0) as f64 / 1000.0);
    // One record from the future hides the times of all that follow it.
    let ahead = probe(session, &behind, now + CLOCK_TOLERANCE).await?;
    match behind.iter().zip(ahead).find(|(behind, found)| up_to_position(behind, *found).is_some()) {
        Some((behind, _)) => Ok(reading.at_least(format!("{} has timestamps in the future", behind.partition))),
        None => Ok(reading),
    }
}

/// The time of the oldest record at a position. It is absent if a partition has no timestamp up to its position.
async fn search(session: &Session<'_>, mut suspects: Vec<Behind<'_>>, now: i64) -> Result<Option<i64>, SourceError> {
    // The time is at least `earliest`, and less than `latest` unless that is still now.
    let mut earliest = None;
    let mut latest = now;
    while let Some(time) = next_time(earliest.unwrap_or(0), latest, now) {
        let answers = probe(session, &suspects, time).await?;
        let mut older = Vec::new();
        let mut newer = Vec::new();
        for (behind, found) in suspects.iter().zip(answers) {
            match up_to_position(behind, found) {
                Some(found) => newer.push((found.timestamp.max(time), found.offset == behind.position)),
                None => older.push(*behind),
            }
        }
        if !older.is_empty() {
            suspects = older;
            latest = time;
        } else if let Some((timestamp, is_at_position)) = newer.into_iter().min() {
            earliest = Some(timestamp);
            if is_at_position {
                break;
            }
        }
    }
    Ok(earliest)
}

/// Halves the range on a logarithmic scale of age, so that a dozen steps cover anything from milliseconds to years.
fn next_time(earliest: i64, latest: i64, now: i64) -> Option<i64> {
    let (least_age, most_age) = (now - latest, now - earliest);
    if most_age - least_age <= PRECISION.max(least_age / 100) {
        return None;
    }
    let age = (least_age.max(PRECISION) as f64 * most_age as f64).sqrt();
    Some(now - age as i64)
}

/// Compaction may have removed every record up to a position. The next record is then the partition's first.
async fn skip_compacted_start(session: &Session<'_>, behind: &mut [Behind<'_>]) -> Result<(), SourceError> {
    let firsts = probe(session, behind, 0).await?;
    for (behind, first) in behind.iter_mut().zip(firsts) {
        if let Some(first) = first {
            behind.position = behind.position.max(first.offset);
        }
    }
    Ok(())
}

async fn probe(session: &Session<'_>, behind: &[Behind<'_>], time: i64) -> Result<Vec<Option<Found>>, SourceError> {
    let partitions: Vec<_> = behind.iter().map(|behind| behind.partition).collect();
    offsets::find(session, &partitions, Place::Time(time)).await
}

fn up_to_position(behind: &Behind<'_>, found: Option<Found>) -> Option<Found> {
    found.filter(|found| found.offset <= behind.position)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const NOW: i64 = 1_800_000_000_000;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_dozen_steps_find_any_age(magnitude in 0.0..12.2_f64) {
            let age = 10_f64.powf(magnitude) as i64;
            let (mut earliest, mut latest, mut steps) = (0, NOW, 0);
            while let Some(time) = next_time(earliest, latest, NOW) {
                if NOW - age >= time { earliest = time } else { latest = time }
                steps += 1;
                prop_assert!(steps <= 12);
            }
            prop_assert!((age..=age + PRECISION.max(age / 100)).contains(&(NOW - earliest)));
        }
    }
}
