//! PromQL with placeholders: checked offline as far as that is safe, and filled so that a value stays a value.

mod lint;
mod staleness;
#[cfg(test)]
mod tests;
mod tokens;

use tidegauge_source::text::Lookalike;
use tidegauge_source::{Arguments, Piece, SettingErrors, Template};

pub(super) use staleness::StalenessProbe;
use tokens::{Kind, SyntaxError, Token};

const FIELD: &str = "query";
/// Functions that take a regular expression, and its position among their arguments.
const PATTERN_ARGUMENTS: [(&str, usize); 4] =
    [("label_replace", 4), ("label_match", 2), ("label_mismatch", 2), ("label_transform", 2)];

#[derive(Debug)]
pub(super) struct Promql {
    written: String,
    parts: Vec<Part>,
    /// Inside quotes it is valid, but a likely reason for an empty result.
    quoted_lookalike: Option<Lookalike>,
}

#[derive(Debug)]
enum Part {
    Text(String),
    Quoted { template: Template, quote: char, is_pattern: bool },
}

impl Promql {
    pub(super) fn parse(written: &str) -> Result<Self, SettingErrors> {
        let locate = |error: SyntaxError| {
            let position = written[..error.at].chars().count() + 1;
            SettingErrors::one(FIELD, format!("{} (character {position} of the query)", error.message), error.fix)
        };
        let tokens = tokens::split(written).map_err(locate)?;
        lint::check(&tokens).map_err(locate)?;
        let mut parts = Vec::new();
        let mut text = String::new();
        let mut end = tokens.first().map_or(0, |first| first.start);
        for (index, token) in tokens.iter().enumerate() {
            // Comments go, so that the query can be shown on one line.
            let gap = &written[end..token.start];
            text.push_str(if gap.contains('#') { " " } else { gap });
            end = token.end();
            if token.kind == Kind::Quoted && token.text.contains("<<") {
                parts.extend([Part::Text(std::mem::take(&mut text)), quoted(&tokens, index)?]);
            } else {
                text.push_str(token.text);
            }
        }
        parts.push(Part::Text(text));
        let quoted_lookalike = tokens.iter().flat_map(|token| token.text.chars()).find_map(Lookalike::of);
        Ok(Self { written: written.into(), parts, quoted_lookalike })
    }

    pub(super) fn placeholders(&self) -> Vec<String> {
        let names = |part: &Part| match part {
            Part::Text(_) => Vec::new(),
            Part::Quoted { template, .. } => template.placeholders().collect(),
        };
        self.parts.iter().flat_map(names).collect()
    }

    pub(super) fn fill(&self, arguments: &Arguments) -> String {
        let render = |part: &Part| match *part {
            Part::Text(ref text) => text.clone(),
            Part::Quoted { ref template, quote, is_pattern } => template
                .fill(arguments, |value| escape(&if is_pattern { regex::escape(value) } else { value.into() }, quote)),
        };
        self.parts.iter().map(render).collect()
    }

    pub(super) fn why_empty(&self) -> String {
        match self.quoted_lookalike {
            Some(lookalike) => format!("the query matches no series, and has {} in quotes", lookalike.name()),
            None => "the query matches no series".into(),
        }
    }
}

fn escape(value: &str, quote: char) -> String {
    value.replace('\\', r"\\").replace(quote, &format!(r"\{quote}")).replace('\n', r"\n")
}

fn quoted(tokens: &[Token], index: usize) -> Result<Part, SettingErrors> {
    let text = tokens[index].text;
    // A raw string has no way to escape a backtick, so it becomes an ordinary one.
    let text = match text.strip_prefix('`').and_then(|text| text.strip_suffix('`')) {
        Some(raw) => format!("\"{}\"", escape(raw, '"')),
        None => text.to_owned(),
    };
    let template = Template::parse(FIELD, &text)?;
    let is_pattern = is_pattern(tokens, index);
    // In a pattern, the string `\\` is the backslash that escapes the next character.
    let backslashes_for_one = if is_pattern { 4 } else { 2 };
    let escapes_what_follows =
        |text: &str| !(text.len() - text.trim_end_matches('\\').len()).is_multiple_of(backslashes_for_one);
    if template.pieces().iter().any(|piece| matches!(piece, Piece::Text(text) if escapes_what_follows(text))) {
        let message = "a backslash before a placeholder would change the meaning of its value";
        return Err(SettingErrors::one(FIELD, message, "remove the backslash: values are escaped for you"));
    }
    Ok(Part::Quoted { template, quote: if text.starts_with('\'') { '\'' } else { '"' }, is_pattern })
}

fn is_pattern(tokens: &[Token], index: usize) -> bool {
    // MetricsQL joins strings with +.
    let mut before = tokens[..index].iter().rev().skip_while(|token| token.kind == Kind::Quoted || token.text == "+");
    if before.next().is_some_and(|token| token.is_any(&["=~", "!~"])) {
        return true;
    }
    let Some(bracket) = tokens[index].parent.filter(|bracket| *bracket > 0) else { return false };
    let is_separator = |token: &&Token| token.kind == Kind::Comma && token.parent == Some(bracket);
    PATTERN_ARGUMENTS.contains(&(tokens[bracket - 1].text, tokens[bracket..index].iter().filter(is_separator).count()))
}
