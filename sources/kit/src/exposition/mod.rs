//! Reads series out of Prometheus and OpenMetrics text.
//!
//! A page is mostly series that nobody asked for, so a line is judged by its name and only then parsed.

mod line;
mod near_miss;
mod selector;
mod selector_syntax;
mod sieve;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};

use reqwest::header::{CONTENT_LENGTH, CONTENT_TYPE, HeaderMap, TRANSFER_ENCODING};
use tidegauge_source::budget::is_abandoned;
use tidegauge_source::{ErrorKind, Labels, Reading, Sample, SourceError, text};

pub use line::MAX_LABELS;
use line::{Line, Series};
pub use selector::{SeriesSelector, SeriesTemplate};
pub use sieve::Sieve;

/// The classic format comes first: it is what users see with `curl`, and some libraries rename counters in the other.
pub const ACCEPT: &str = "text/plain;version=0.0.4,application/openmetrics-text;version=1.0.0;q=0.5,*/*;q=0.1";

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";
const END_MARK: &[u8] = b"# EOF";
const LINES_BETWEEN_CHECKS: usize = 256;
/// Among which a misspelt one is looked for.
const MAX_COMPARED_NAMES: usize = 5000;
const MAX_COMPARED_NAME_BYTES: usize = 200;

/// One result for each selector, in order, from one pass over the page. A reading with no samples says why.
pub fn read(body: &[u8], headers: &HeaderMap, selectors: &[&SeriesSelector]) -> Vec<Result<Reading, SourceError>> {
    let read_all = || {
        let page = whole_page(body, headers)?;
        let readings = collect(page, selectors)?.into_iter().zip(selectors);
        Ok(readings.map(|(reading, selector)| finish(reading?, selector, page)).collect())
    };
    read_all().unwrap_or_else(|error: SourceError| vec![Err(error); selectors.len()])
}

/// The page without its marks, unless it is something else or was cut short.
fn whole_page<'a>(body: &'a [u8], headers: &HeaderMap) -> Result<&'a [u8], SourceError> {
    let content_type = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let body = body.strip_prefix(BYTE_ORDER_MARK).unwrap_or(body);
    let foreign = |what| Err(SourceError::new(ErrorKind::BadReply, format!("the reply is {what}")));
    let cut_short = |sign| Err(SourceError::new(ErrorKind::Partial, format!("the reply is cut short: {sign}")));
    let trimmed = body.trim_ascii_end();
    match trimmed.trim_ascii_start() {
        [b'<', ..] => return foreign("HTML, not Prometheus text; check the path"),
        [b'[' | b'{', .., b']' | b'}'] if content_type.contains("json") => {
            return foreign("JSON, not Prometheus text; check the path, or read it with `value`");
        }
        [b'"', .., b'"'] => return foreign("a JSON string, not Prometheus text; serve the page as plain text"),
        _ => {}
    }
    if let Some(page @ ([] | [.., b'\n'])) = trimmed.strip_suffix(END_MARK) {
        Ok(page)
    } else if content_type.to_ascii_lowercase().contains("openmetrics") {
        cut_short("OpenMetrics text must end with `# EOF`")
    } else if trimmed.is_empty() || body[trimmed.len()..].contains(&b'\n') {
        Ok(body)
    } else if headers.contains_key(CONTENT_LENGTH) || headers.contains_key(TRANSFER_ENCODING) {
        // The client has already refused a body that ends before its length or its last chunk.
        Ok(body)
    } else {
        // A cut can turn 1500 into 15, and this is the only trace that it leaves.
        cut_short("it has neither a length nor a final line feed")
    }
}

/// The lines that are neither blank nor comments, each with its number.
fn sample_lines(page: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    let mut start = 0;
    let ends = memchr::memchr_iter(b'\n', page).chain([page.len()]);
    let lines = ends.map(move |end| &page[std::mem::replace(&mut start, end + 1)..end]);
    (1..).zip(lines.map(<[u8]>::trim_ascii)).filter(|(_, line)| !matches!(line, [] | [b'#', ..]))
}

fn collect(page: &[u8], selectors: &[&SeriesSelector]) -> Result<Vec<Result<Reading, SourceError>>, SourceError> {
    let index = NameIndex::new(selectors);
    let mut readings = vec![Ok(Reading::default()); selectors.len()];
    // The series of one name stand together, so most lines need no look-up.
    let mut last_name = Vec::new();
    let mut interested = Vec::new();
    for (count, (number, text)) in sample_lines(page).enumerate() {
        if count % LINES_BETWEEN_CHECKS == 0 {
            stop_if_abandoned()?;
        }
        let malformed =
            |error| SourceError::new(ErrorKind::BadReply, format!("line {number} is not Prometheus text: {error}"));
        let line = Line::start(text).map_err(malformed)?;
        if line.name() != last_name {
            line.name().clone_into(&mut last_name);
            index.find(line.name(), &mut interested);
        }
        if interested.is_empty() {
            continue;
        }
        let series = line.finish().map_err(malformed)?;
        for &position in interested.iter().filter(|&&position| selectors[position].matches_labels(&series)) {
            let labels = labels_of(&series, selectors[position]);
            if let Ok(reading) = &mut readings[position]
                && let Err(error) = reading.push(Sample::new(labels, series.value))
            {
                readings[position] = Err(error);
            }
        }
    }
    Ok(readings)
}

fn stop_if_abandoned() -> Result<(), SourceError> {
    if is_abandoned() {
        return Err(SourceError::new(ErrorKind::Timeout, "timed out while the page was being read"));
    }
    Ok(())
}

/// The name becomes a label only where it is needed to tell the samples apart.
fn labels_of(series: &Series, selector: &SeriesSelector) -> Labels {
    let name = selector.exact_name().is_none().then_some((selector_syntax::NAME_LABEL, &*series.name));
    let labels = series.labels.iter().map(|(name, value)| (&**name, &**value));
    name.into_iter().chain(labels.filter(|(_, value)| !value.is_empty())).collect()
}

fn finish(reading: Reading, selector: &SeriesSelector, page: &[u8]) -> Result<Reading, SourceError> {
    stop_if_abandoned()?;
    if reading.samples.is_empty() {
        return Ok(Reading::no_data(why_nothing_matches(selector, page)));
    }
    // Samples are summed, so a repeated one would double the load.
    let mut seen = HashSet::with_capacity(reading.samples.len());
    if let Some(repeated) = reading.samples.iter().find(|sample| !seen.insert(&sample.labels)) {
        let name = selector.exact_name().unwrap_or_default();
        let message = format!("the reply has the series {name}{} twice", repeated.labels);
        return Err(SourceError::new(ErrorKind::BadReply, message));
    }
    Ok(reading)
}

fn why_nothing_matches(selector: &SeriesSelector, page: &[u8]) -> String {
    let lines = || sample_lines(page).filter_map(|(_, text)| Line::start(text).ok());
    let no_match = || match near_miss::hint(selector, lines()) {
        Some(hint) => format!("no series matches {selector}; {hint}"),
        None => format!("no series matches {selector}"),
    };
    let Some(wanted) = selector.exact_name() else { return no_match() };
    let mut names: Vec<String> = Vec::new();
    for line in lines() {
        let name = line.name();
        if name == wanted.as_bytes() {
            return no_match();
        }
        let is_new = names.last().is_none_or(|last| last.as_bytes() != name);
        if is_new && names.len() < MAX_COMPARED_NAMES && name.len() <= MAX_COMPARED_NAME_BYTES {
            names.push(String::from_utf8_lossy(name).into());
        }
    }
    let hint = text::closest(wanted, names.iter().map(String::as_str)).map(|name| format!("; the closest is {name}"));
    text::one_line(&format!("no series is named {wanted}{}", hint.unwrap_or_default()), 300)
}

/// Finds the selectors that want a name without asking each of them.
struct NameIndex<'a> {
    exact: HashMap<&'a str, Vec<usize>>,
    by_pattern: Vec<usize>,
    selectors: &'a [&'a SeriesSelector],
}

impl<'a> NameIndex<'a> {
    fn new(selectors: &'a [&'a SeriesSelector]) -> Self {
        let mut index = Self { exact: HashMap::new(), by_pattern: Vec::new(), selectors };
        for (position, selector) in selectors.iter().enumerate() {
            match selector.exact_name() {
                Some(name) => index.exact.entry(name).or_default().push(position),
                None => index.by_pattern.push(position),
            }
        }
        index
    }

    fn find(&self, name: &[u8], positions: &mut Vec<usize>) {
        positions.clear();
        let name = String::from_utf8_lossy(name);
        let candidates = self.exact.get(&*name).into_iter().flatten().chain(&self.by_pattern);
        positions.extend(candidates.filter(|&&position| self.selectors[position].matches_name(&name)));
    }
}
