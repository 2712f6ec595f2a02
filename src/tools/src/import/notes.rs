//! What an import says on standard error.

use std::fmt;

use tidegauge_source::text::one_line;

const MAX_CHARS: usize = 700;

/// One line each, in the order of the input; then the steps that remain, and a count.
#[derive(Default)]
pub struct Notes {
    findings: Vec<String>,
    steps: Vec<String>,
    summary: Option<String>,
}

/// What there is to say about one rule, trigger or object.
#[derive(Default)]
pub(super) struct Remarks {
    pub left_out: Vec<String>,
    /// The cases in which the peer's number is not served.
    pub other_numbers: Vec<String>,
    pub differences: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Converted {
    /// The peer's number in every case that we know of.
    Fully,
    Partly,
    NotAtAll,
}

impl Remarks {
    pub fn leave_out(&mut self, message: impl Into<String>) {
        push_new(&mut self.left_out, message.into());
    }

    pub fn differs_in_number(&mut self, message: impl Into<String>) {
        push_new(&mut self.other_numbers, message.into());
    }

    /// Whether something is left out, or may give another number than the peer.
    pub fn has_losses(&self) -> bool {
        !self.left_out.is_empty() || !self.other_numbers.is_empty()
    }

    /// For a difference that leaves the number as it is.
    pub fn differs(&mut self, message: impl Into<String>) {
        push_new(&mut self.differences, message.into());
    }
}

impl Converted {
    pub fn of(has_output: bool, has_losses: bool) -> Self {
        match (has_output, has_losses) {
            (false, _) => Self::NotAtAll,
            (true, true) => Self::Partly,
            (true, false) => Self::Fully,
        }
    }
}

impl Notes {
    pub(super) fn add(&mut self, place: &str, subject: &str, remarks: Remarks) {
        let Remarks { left_out, other_numbers, differences } = remarks;
        let lines = (left_out.iter().map(|message| format!("left out: {message}")))
            .chain(other_numbers.iter().map(|message| format!("differs: {message} [another number]")))
            .chain(differences.iter().map(|message| format!("differs: {message}")));
        self.findings.extend(lines.map(|line| format!("{place}: {subject}: {line}")));
    }

    pub fn add_step(&mut self, step: impl fmt::Display) {
        push_new(&mut self.steps, format!("to do: {step}"));
    }

    pub(super) fn sum_up(&mut self, things: &str, outcomes: &[Converted]) {
        let [fully, partly, not] = [Converted::Fully, Converted::Partly, Converted::NotAtAll]
            .map(|wanted| outcomes.iter().filter(|outcome| **outcome == wanted).count());
        self.summary = Some(format!("{things} converted: {fully} fully, {partly} partly, {not} not at all"));
    }
}

impl fmt::Display for Notes {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lines = self.findings.iter().chain(&self.steps).chain(&self.summary);
        lines.try_for_each(|line| writeln!(formatter, "{}", one_line(line, MAX_CHARS)))
    }
}

fn push_new(lines: &mut Vec<String>, line: String) {
    if !lines.contains(&line) {
        lines.push(line);
    }
}
