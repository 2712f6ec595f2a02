//! Six hours of a number and its state, in a fixed room. When that is full, older times get coarser.

use super::answer::State;

/// Counted from the server's start.
pub type Second = u32;

pub const SIX_HOURS: Second = 6 * 3600;
/// How much rather two points of one state are merged than two of different states.
const STATE_WEIGHT: f32 = 30.0;

/// Seconds ago, the number and the state. Each stands until the next.
pub type Plot = Vec<(Second, Option<f32>, State)>;

#[derive(Default)]
pub struct Timeline {
    /// Oldest first.
    points: Vec<Point>,
}

/// Packed, as there can be two million of them.
#[derive(Clone, Copy)]
#[repr(C, packed)]
struct Point {
    at: Second,
    /// NaN where there is none.
    value: f32,
    state: State,
}

impl Point {
    /// A peak and a failure are what people look for, so those stay.
    fn absorb(&mut self, later: Self) {
        self.value = f32::max(self.value, later.value);
        self.state = State::max(self.state, later.state);
    }
}

impl Timeline {
    /// `room` is the most points to keep.
    pub fn record(&mut self, at: Second, value: Option<f64>, state: State, room: usize) {
        let point = Point { at, value: value.map_or(f32::NAN, |value| value as f32), state };
        if let Some(last) = self.points.last_mut() {
            if last.state == state && f32::to_bits(last.value) == f32::to_bits(point.value) {
                return;
            }
            if { last.at } >= at {
                *last = Point { at: last.at, ..point };
                return;
            }
        }
        let expired = self.position_at(at.saturating_sub(SIX_HOURS));
        self.points.drain(..expired);
        while self.points.len() >= room {
            self.merge_least_missed(at);
        }
        self.points.shrink_to(room);
        self.points.push(point);
    }

    /// The last `span` seconds.
    pub fn plot(&self, now: Second, span: Second) -> Plot {
        let shown = &self.points[self.position_at(now.saturating_sub(span))..];
        let plotted = |&Point { at, value, state }| {
            (now.saturating_sub(at).min(span), Some(value).filter(|value| value.is_finite()), state)
        };
        shown.iter().map(plotted).collect()
    }

    /// That of the point which stood at `time`, or of the first.
    fn position_at(&self, time: Second) -> usize {
        self.points.partition_point(|point| { point.at } <= time).saturating_sub(1)
    }

    /// Merges the two neighbours that together last the least for their age.
    fn merge_least_missed(&mut self, now: Second) {
        let loss = |first: usize| {
            let (earlier, later) = (self.points[first], self.points[first + 1]);
            let end = self.points.get(first + 2).map_or(now, |next| next.at);
            let weight = if earlier.state == later.state { 1.0 } else { STATE_WEIGHT };
            weight * (end - earlier.at) as f32 / (now - end + 1) as f32
        };
        let losses = (0..self.points.len() - 1).map(|first| (first, loss(first)));
        let first = losses.min_by(|left, right| left.1.total_cmp(&right.1)).map_or(0, |(first, _)| first);
        let later = self.points.remove(first + 1);
        self.points[first].absorb(later);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_day_of_answers_fits_and_keeps_the_peak_the_failure_and_the_detail_of_twenty_minutes_ago() {
        let (now, room) = (86_400, 128);
        let mut timeline = Timeline::default();
        for at in (0..=now).step_by(15) {
            match now - at {
                18_000 => timeline.record(at, Some(5000.0), State::Fresh, room),
                7200..7260 => timeline.record(at, None, State::Failing, room),
                _ => timeline.record(at, Some(f64::from(at % 77)), State::Fresh, room),
            }
        }
        assert!(timeline.points.capacity() * size_of::<Point>() <= 9 * room);
        let plot = timeline.plot(now, SIX_HOURS);
        assert_eq!((plot[0].0, plot[plot.len() - 1].0), (SIX_HOURS, 0));
        let standing = |ago: Second| plot.iter().rposition(|point| point.0 >= ago).unwrap();
        assert_eq!(plot[standing(18_000)].1, Some(5000.0));
        assert_eq!(plot[standing(7230)], (7245, None, State::Failing));
        assert_eq!(plot[standing(7230) + 1].0, 7185);
        assert!(plot[standing(1200)].0 - plot[standing(1200) + 1].0 <= 90, "{plot:?}");
    }

    #[test]
    fn a_steady_number_takes_one_point() {
        let mut timeline = Timeline::default();
        for at in 0..100 {
            timeline.record(at, Some(5.0), if at < 90 { State::Fresh } else { State::Held }, 16);
        }
        assert_eq!(timeline.plot(100, 60), [(60, Some(5.0), State::Fresh), (10, Some(5.0), State::Held)]);
    }

    #[test]
    fn less_room_gives_memory_back() {
        let mut timeline = Timeline::default();
        for at in 0..600 {
            timeline.record(at, Some(at.into()), State::Fresh, if at < 599 { 512 } else { 128 });
        }
        assert_eq!((timeline.points.len(), timeline.points.capacity()), (128, 128));
    }
}
