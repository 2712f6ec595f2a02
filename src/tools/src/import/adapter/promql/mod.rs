//! Just enough of PromQL's shape to tell whether filtering a query's result equals filtering its series.

use std::ops::Range;

use super::template::MATCHERS;

const AGGREGATIONS: [&str; 9] = ["sum", "min", "max", "avg", "count", "group", "stddev", "stdvar", "quantile"];
/// Each result of these comes from the series with the same labels, and is not negative unless they are.
const PER_SERIES: &str = "rate irate increase changes resets abs ceil floor round clamp clamp_min clamp_max sqrt exp \
    timestamp time histogram_quantile histogram_count histogram_sum avg_over_time min_over_time max_over_time \
    sum_over_time count_over_time last_over_time present_over_time quantile_over_time stddev_over_time";
/// What these give for one object depends on the others.
const ACROSS_SERIES: [&str; 8] =
    ["topk", "bottomk", "limitk", "limit_ratio", "count_values", "scalar", "absent", "absent_over_time"];
const OPERATOR_WORDS: [&str; 4] = ["and", "or", "unless", "bool"];

struct Token<'a> {
    text: &'a str,
    start: usize,
    /// For a bracket, the position of its counterpart.
    partner: Option<usize>,
}

/// A function or an aggregation. The ranges count tokens.
struct Call<'a> {
    name: String,
    whole: Range<usize>,
    arguments: Range<usize>,
    is_without: bool,
    labels: Vec<&'a str>,
}

/// What becomes of the label that names the object.
#[derive(Debug, PartialEq, Eq)]
pub enum Objects {
    /// Each object's result comes from its own series.
    Apart,
    /// The result does not have the label, so the adapter finds no value either.
    Unnamed,
    Mixed,
}

pub struct Promql<'a> {
    text: &'a str,
    tokens: Vec<Token<'a>>,
}

impl<'a> Promql<'a> {
    pub fn new(text: &'a str) -> Self {
        let (mut tokens, mut open): (Vec<Token>, Vec<usize>) = (Vec::new(), Vec::new());
        let mut start = 0;
        while start < text.len() {
            let token = next_token(&text[start..]);
            let mut partner = None;
            match token {
                "(" | "{" | "[" => open.push(tokens.len()),
                ")" | "}" | "]" => partner = open.pop(),
                _ => {}
            }
            if let Some(opening) = partner {
                tokens[opening].partner = Some(tokens.len());
            }
            if !token.starts_with(|first: char| first.is_whitespace() || first == '#') {
                tokens.push(Token { text: token, start, partner });
            }
            start += token.len();
        }
        Self { text, tokens }
    }

    fn word(&self, index: usize) -> String {
        self.tokens.get(index).map(|token| token.text.to_lowercase()).unwrap_or_default()
    }

    /// What the round bracket at `index` holds.
    fn bracket(&self, index: usize) -> Option<Range<usize>> {
        Some(index + 1..self.tokens.get(index).filter(|token| token.text == "(")?.partner?)
    }

    fn names_in(&self, range: Range<usize>) -> Vec<&'a str> {
        self.tokens[range].iter().map(|token| token.text.trim_matches('"')).filter(|text| *text != ",").collect()
    }

    fn call_at(&self, index: usize) -> Option<Call<'a>> {
        let clause_at = |index: usize| {
            let word = self.word(index);
            let labels = self.bracket(index + 1).filter(|_| word == "by" || word == "without")?;
            Some((word == "without", labels))
        };
        let name = self.word(index);
        if !name.starts_with(char::is_alphabetic)
            || [&OPERATOR_WORDS[..], &["by", "without"]].concat().contains(&&*name)
        {
            return None;
        }
        let leading = clause_at(index + 1);
        let arguments = self.bracket(leading.as_ref().map_or(index, |(_, labels)| labels.end) + 1)?;
        let clause = leading.or_else(|| clause_at(arguments.end + 1));
        let (is_without, labels) = clause.unwrap_or((false, arguments.end..arguments.end));
        Some(Call {
            name,
            whole: index..arguments.end.max(labels.end) + 1,
            arguments,
            is_without,
            labels: self.names_in(labels),
        })
    }

    fn calls(&self) -> impl Iterator<Item = Call<'a>> {
        (0..self.tokens.len()).filter_map(|index| self.call_at(index))
    }

    /// The call that is the whole query.
    fn outermost(&self) -> Option<Call<'a>> {
        let mut whole = 0..self.tokens.len();
        while let Some(inside) = self.bracket(whole.start).filter(|inside| inside.end + 1 == whole.end) {
            whole = inside;
        }
        self.call_at(whole.start).filter(|call| call.whole == whole)
    }

    fn has_matchers_in(&self, range: Range<usize>) -> bool {
        self.tokens[range].iter().any(|token| token.text == MATCHERS)
    }

    pub fn has_matchers(&self) -> bool {
        self.has_matchers_in(0..self.tokens.len())
    }

    /// The tokens outside selectors, where a word is not a label's name to match on.
    fn outside_selectors(&self, range: Range<usize>) -> impl Iterator<Item = String> {
        let mut selector_end = 0;
        range.filter_map(move |index| {
            if self.tokens[index].text == "{" {
                selector_end = self.tokens[index].partner.unwrap_or_default();
            }
            (index >= selector_end).then(|| self.word(index))
        })
    }

    pub fn mentions(&self, words: &[&str]) -> bool {
        self.outside_selectors(0..self.tokens.len())
            .any(|token| words.iter().any(|word| word.eq_ignore_ascii_case(&token)))
    }

    /// If the query only adds up series, the expression of those series. Any of them can then be added up later.
    pub fn summands(&self) -> Option<&'a str> {
        let range =
            self.outermost().filter(|call| call.name == "sum").map_or(0..self.tokens.len(), |sum| sum.arguments);
        let is_per_series = |call: Call| PER_SERIES.split_whitespace().any(|name| name == call.name);
        let is_plain = self.has_matchers_in(range.clone())
            && range.clone().filter_map(|index| self.call_at(index)).all(is_per_series)
            && !self.outside_selectors(range.clone()).any(|token| ["or", "unless", "-"].contains(&&*token));
        let (first, last) = (self.tokens[range.clone()].first()?, self.tokens[range].last()?);
        is_plain.then(|| &self.text[first.start..last.start + last.text.len()])
    }

    /// The labels that outlast every aggregation of the request's series. `None` if there may be any.
    pub fn kept_labels(&self) -> Option<Vec<&'a str>> {
        let groupings = self.calls().filter(|call| call.is_aggregation() && !call.is_without);
        let labels = groupings.filter(|call| self.has_matchers_in(call.arguments.clone())).map(|call| call.labels);
        labels.reduce(|kept, labels| kept.into_iter().filter(|label| labels.contains(label)).collect())
    }

    pub fn aggregates(&self) -> bool {
        self.calls().any(|call| call.is_aggregation() || ACROSS_SERIES.contains(&&*call.name))
    }

    pub fn objects(&self, label: &str) -> Objects {
        if self.outermost().is_some_and(|call| call.drops(label)) {
            return Objects::Unnamed;
        }
        let mixes = |call: Call| match &*call.name {
            // The side of the request's series must give the result its labels.
            "on" | "ignoring" if self.names_in(call.arguments.clone()).contains(&label) != (call.name == "on") => {
                self.has_matchers()
                    && (self.word(call.whole.end) != "group_left"
                        || self.has_matchers_in(call.whole.end..self.tokens.len()))
            }
            _ if !self.has_matchers_in(call.arguments.clone()) => false,
            "label_replace" | "label_join" => self.first_string(&call) == Some(label),
            name => ACROSS_SERIES.contains(&name) || call.drops(label),
        };
        if self.calls().any(mixes) { Objects::Mixed } else { Objects::Apart }
    }

    /// The first argument that is a string.
    fn first_string(&self, call: &Call<'_>) -> Option<&'a str> {
        let mut index = call.arguments.start;
        while let Some(token) = self.tokens.get(index).filter(|_| index < call.arguments.end) {
            if let Some(text) = unquoted(token.text) {
                return Some(text);
            }
            index = token.partner.unwrap_or(index).max(index) + 1;
        }
        None
    }
}

impl Call<'_> {
    fn is_aggregation(&self) -> bool {
        AGGREGATIONS.contains(&&*self.name)
    }

    fn drops(&self, label: &str) -> bool {
        self.is_aggregation() && self.labels.contains(&label) == self.is_without
    }
}

/// `rest` is not empty, and neither is the result.
fn next_token(rest: &str) -> &str {
    let is_word = |character: char| character.is_alphanumeric() || "_:.".contains(character);
    let mut characters = rest.char_indices();
    let end = match characters.next().map(|(_, first)| first) {
        Some('#') => rest.find('\n'),
        Some(quote @ ('"' | '\'' | '`')) => {
            let mut is_escaped = false;
            let closes = |(_, character): &(usize, char)| {
                let was_escaped = is_escaped;
                is_escaped = !was_escaped && *character == '\\' && quote != '`';
                *character == quote && !was_escaped
            };
            characters.find(closes).map(|(at, _)| at + 1)
        }
        Some(first) if is_word(first) => rest.find(|character| !is_word(character)),
        _ => characters.next().map(|(at, _)| at),
    };
    &rest[..end.unwrap_or(rest.len())]
}

fn unquoted(token: &str) -> Option<&str> {
    token.strip_prefix(['"', '\'', '`'])?.strip_suffix(['"', '\'', '`'])
}

/// The name of the series that a selector finds, if there can be only one.
pub fn only_series_name(selector: &str) -> Option<String> {
    let is_name = |text: &&str| {
        !text.is_empty() && text.chars().all(|character| character.is_ascii_alphanumeric() || "_:".contains(character))
    };
    let words: Vec<&str> = Promql::new(selector).tokens.iter().map(|token| token.text).collect();
    let in_matcher = (0..words.len()).find_map(|index| match words[index..] {
        ["__name__", "=", "~", pattern, ..] => Some(unquoted(pattern)?.trim_start_matches('^').trim_end_matches('$')),
        ["__name__", "=", name, ..] => unquoted(name),
        _ => None,
    });
    let in_front = words.first().copied().filter(|_| matches!(words.get(1), None | Some(&"{")));
    in_front.filter(is_name).or(in_matcher.filter(is_name)).map(String::from)
}

/// Puts `matchers` in the place of [`MATCHERS`]. If there are none, the comma or the braces go too.
pub fn with_matchers(query: &str, matchers: &[String]) -> String {
    if !matchers.is_empty() {
        return query.replace(MATCHERS, &matchers.join(","));
    }
    let join = |before: String, after: &str| match (before.trim_end(), after.trim_start()) {
        (before, after) if before.ends_with('{') && after.starts_with('}') => {
            [&before[..before.len() - 1], &after[1..]].concat()
        }
        (before, after) if after.starts_with(',') => [before, after[1..].trim_start()].concat(),
        (before, after) => [before.trim_end_matches(','), after].concat(),
    };
    let mut pieces = query.split(MATCHERS);
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, join)
}

#[cfg(test)]
mod tests;
