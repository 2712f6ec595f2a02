//! The grammar of a series selector.

use tidegauge_source::text::Lookalike;
use tidegauge_source::{SettingErrors, Template};

use super::line::name_length;

pub(super) const NAME_LABEL: &str = "__name__";

const EXAMPLE: &str = "write a series selector such as depth or depth{pool!=\"idle\"}; for arithmetic, use a formula";

/// One `label="value"`. A series' name is a term on `__name__`.
#[derive(Debug)]
pub(super) struct Term {
    pub label: String,
    pub is_negated: bool,
    pub is_pattern: bool,
    pub value: Template,
}

pub(super) fn parse(field: &str, text: &str) -> Result<Vec<Term>, SettingErrors> {
    let mut parser = Parser { field, text, rest: text.trim_ascii_start() };
    let mut terms = Vec::new();
    let name = parser.name_with_placeholders();
    if !name.is_empty() {
        terms.push(parser.name_term(name)?);
    }
    if parser.take("{") {
        while !parser.take("}") {
            terms.push(parser.term()?);
            if !parser.take(",") && !parser.rest.starts_with('}') {
                return Err(parser.expected("a comma or a closing brace"));
            }
        }
    }
    if !parser.rest.is_empty() {
        return Err(parser.expected(if terms.is_empty() { "a series' name" } else { "the end of the selector" }));
    }
    if terms.iter().all(|term| term.label != NAME_LABEL) {
        return Err(SettingErrors::one(field, "the selector names no series", EXAMPLE));
    }
    Ok(terms)
}

struct Parser<'a> {
    field: &'a str,
    text: &'a str,
    rest: &'a str,
}

impl<'a> Parser<'a> {
    /// Skips white space, and then `token` if it is next.
    fn take(&mut self, token: &str) -> bool {
        self.rest = self.rest.trim_ascii_start();
        self.rest.strip_prefix(token).map(|after| self.rest = after.trim_ascii_start()).is_some()
    }

    fn advance(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        taken
    }

    fn name_with_placeholders(&mut self) -> &'a str {
        let mut after = &self.rest[name_length(self.rest.as_bytes())..];
        while let Some((_, tail)) = after.strip_prefix("<<").and_then(|inside| inside.split_once(">>")) {
            let tail = tail.trim_start_matches(|character: char| character.is_ascii_digit());
            after = &tail[name_length(tail.as_bytes())..];
        }
        self.advance(self.rest.len() - after.len())
    }

    fn name_term(&self, name: &str) -> Result<Term, SettingErrors> {
        let value = Template::parse(self.field, name)?;
        Ok(Term { label: NAME_LABEL.into(), is_negated: false, is_pattern: false, value })
    }

    fn term(&mut self) -> Result<Term, SettingErrors> {
        let is_quoted = self.rest.starts_with(['"', '\'', '`']);
        let label = if is_quoted { self.string()? } else { self.advance(name_length(self.rest.as_bytes())).into() };
        if label.is_empty() {
            return Err(self.expected("a label's name"));
        }
        match ["=~", "!~", "!=", "="].into_iter().find(|operator| self.take(operator)) {
            Some(_) if label.contains("<<") => {
                Err(SettingErrors::one(self.field, "a placeholder cannot name a label", "put it in the label's value"))
            }
            Some(operator) => {
                let value = Template::parse(self.field, &self.string()?)?;
                Ok(Term { label, is_negated: operator.starts_with('!'), is_pattern: operator.ends_with('~'), value })
            }
            None if is_quoted => self.name_term(&label),
            None => Err(self.expected("=, !=, =~ or !~")),
        }
    }

    fn string(&mut self) -> Result<String, SettingErrors> {
        let Some(quote @ ('"' | '\'' | '`')) = self.rest.chars().next() else {
            return Err(self.expected("a value in quotes"));
        };
        self.advance(1);
        let mut string = String::new();
        loop {
            let character = self.rest.chars().next().ok_or_else(|| self.expected("a closing quote"))?;
            self.advance(character.len_utf8());
            match character {
                _ if character == quote => return Ok(string),
                '\\' if quote != '`' => string.push(self.escape()?),
                _ => string.push(character),
            }
        }
    }

    fn escape(&mut self) -> Result<char, SettingErrors> {
        let code_point = |digits: usize| {
            let digits = self.rest.get(1..=digits).filter(|digits| !digits.starts_with('+'))?;
            Some((char::from_u32(u32::from_str_radix(digits, 16).ok()?)?, digits.len() + 1))
        };
        let escape = match self.rest.chars().next() {
            Some(character @ ('\\' | '"' | '\'')) => Some((character, 1)),
            Some('n') => Some(('\n', 1)),
            Some('r') => Some(('\r', 1)),
            Some('t') => Some(('\t', 1)),
            Some('u') => code_point(4),
            Some('U') => code_point(8),
            _ => None,
        };
        let (character, length) = escape.ok_or_else(|| {
            let message = format!("unknown escape at character {}", self.position());
            SettingErrors::one(self.field, message, "double the backslash, or put the value between backticks")
        })?;
        self.advance(length);
        Ok(character)
    }

    fn position(&self) -> usize {
        self.text.chars().count() - self.rest.chars().count() + 1
    }

    fn expected(&self, what: &str) -> SettingErrors {
        let next = self.rest.chars().next();
        let (found, fix) = match (next, next.and_then(Lookalike::of)) {
            (_, Some(lookalike)) => (lookalike.name(), lookalike.fix()),
            (Some('.'), _) => ("'.'".into(), "Prometheus text has _ in place of dots; else write {\"a.b\"}".into()),
            (Some(character), _) => (format!("{character:?}"), EXAMPLE.into()),
            (None, _) => ("the end".into(), EXAMPLE.into()),
        };
        SettingErrors::one(self.field, format!("expected {what} at character {}, found {found}", self.position()), fix)
    }
}
