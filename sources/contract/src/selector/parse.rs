//! The text form of a selector, as Kubernetes' own parser accepts it.

use std::str::FromStr;

use super::{Condition, Requirement, Selector};
use crate::text::{Lookalike, one_line};

const NAME_RULE: &str = "at most 63 letters, digits, '-', '_' and '.', with a letter or digit at each end";

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message} (at character {position})")]
pub struct SelectorError {
    message: String,
    position: usize,
}

impl FromStr for Selector {
    type Err = SelectorError;

    fn from_str(text: &str) -> Result<Self, SelectorError> {
        if text.len() > Self::MAX_LENGTH {
            let message = format!("the selector is longer than {} bytes", Self::MAX_LENGTH);
            return Err(SelectorError { message, position: Self::MAX_LENGTH + 1 });
        }
        let mut parser = Parser::new(text);
        let mut requirements = Vec::new();
        while !parser.at_end() {
            if !requirements.is_empty() && !parser.take(",") {
                return Err(parser.expected("a comma"));
            }
            requirements.push(parser.requirement()?);
        }
        Ok(requirements.into_iter().collect())
    }
}

fn is_blank(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\r' | b'\n')
}

fn is_symbol(byte: &u8) -> bool {
    matches!(byte, b'=' | b'!' | b'(' | b')' | b',' | b'<' | b'>')
}

struct Parser<'a> {
    text: &'a str,
    /// The next symbol or word; empty at the end.
    token: &'a str,
    /// Where it starts in the text.
    offset: usize,
}

impl<'a> Parser<'a> {
    fn new(text: &'a str) -> Self {
        let mut parser = Self { text, token: "", offset: 0 };
        parser.advance();
        parser
    }

    /// Blanks and symbols are ASCII, so no cut falls inside a character.
    fn advance(&mut self) {
        self.offset += self.token.len();
        self.offset += self.text.as_bytes()[self.offset..].iter().take_while(|byte| is_blank(byte)).count();
        let rest = &self.text[self.offset..];
        let length = match rest.as_bytes() {
            [b'=' | b'!', b'=', ..] => 2,
            [first, ..] if is_symbol(first) => 1,
            bytes => bytes.iter().take_while(|byte| !is_blank(byte) && !is_symbol(byte)).count(),
        };
        self.token = &rest[..length];
    }

    /// The next word; empty before a symbol.
    fn peek_word(&self) -> &'a str {
        if self.token.as_bytes().first().is_some_and(is_symbol) { "" } else { self.token }
    }

    fn at_end(&self) -> bool {
        self.token.is_empty()
    }

    fn take(&mut self, token: &str) -> bool {
        let is_next = self.token == token;
        if is_next {
            self.advance();
        }
        is_next
    }

    fn expected(&self, wanted: &str) -> SelectorError {
        let token = self.token;
        let found = match token.chars().find_map(Lookalike::of) {
            Some(lookalike) => lookalike.name(),
            None if token.is_empty() => "the end".into(),
            None => format!("{:?}", one_line(token, 70)),
        };
        let position = self.text[..self.offset].chars().count() + 1;
        SelectorError { message: format!("expected {wanted}, found {found}"), position }
    }

    fn requirement(&mut self) -> Result<Requirement, SelectorError> {
        let is_negated = self.take("!");
        let key = self.peek_word();
        if !is_label_key(key) {
            return Err(self.expected(&format!("a label key (an optional DNS prefix and '/', then {NAME_RULE})")));
        }
        self.take(key);
        let condition = if is_negated { Condition::Absent } else { self.condition()? };
        Ok(Requirement { key: key.into(), condition })
    }

    fn condition(&mut self) -> Result<Condition, SelectorError> {
        Ok(if matches!(self.token, "" | ",") {
            Condition::Present
        } else if self.take("=") || self.take("==") {
            Condition::In(vec![self.value()?])
        } else if self.take("!=") {
            Condition::NotIn(vec![self.value()?])
        } else if self.take("in") {
            Condition::In(self.values()?)
        } else if self.take("notin") {
            Condition::NotIn(self.values()?)
        } else if self.take(">") {
            Condition::GreaterThan(self.integer()?)
        } else if self.take("<") {
            Condition::LessThan(self.integer()?)
        } else {
            return Err(self.expected("one of =, ==, !=, in, notin, > and <"));
        })
    }

    fn value(&mut self) -> Result<String, SelectorError> {
        let word = self.peek_word();
        if !word.is_empty() && !is_name(word) {
            return Err(self.expected(&format!("a label value ({NAME_RULE})")));
        }
        self.take(word);
        Ok(word.into())
    }

    fn values(&mut self) -> Result<Vec<String>, SelectorError> {
        if !self.take("(") {
            return Err(self.expected("'('"));
        }
        let mut values = vec![self.value()?];
        while self.take(",") {
            values.push(self.value()?);
        }
        if self.take(")") { Ok(values) } else { Err(self.expected("a comma or ')'")) }
    }

    fn integer(&mut self) -> Result<i64, SelectorError> {
        let word = self.peek_word();
        // The bound must be a label value too, which rules out a sign.
        let number = if is_name(word) { word.parse().ok() } else { None };
        let number = number.ok_or_else(|| self.expected("a whole number with no sign"))?;
        self.take(word);
        Ok(number)
    }
}

fn is_word(text: &str, inner: &[u8], is_letter: fn(&u8) -> bool) -> bool {
    let is_edge = |byte: &u8| is_letter(byte) || byte.is_ascii_digit();
    let bytes = text.as_bytes();
    bytes.first().is_some_and(is_edge)
        && bytes.last().is_some_and(is_edge)
        && bytes.iter().all(|byte| is_edge(byte) || inner.contains(byte))
}

fn is_name(text: &str) -> bool {
    text.len() <= 63 && is_word(text, b"-_.", u8::is_ascii_alphabetic)
}

fn is_dns_label(text: &str) -> bool {
    is_word(text, b"-", u8::is_ascii_lowercase)
}

pub(crate) fn is_label_key(text: &str) -> bool {
    match text.split_once('/') {
        Some((prefix, name)) => prefix.len() <= 253 && prefix.split('.').all(is_dns_label) && is_name(name),
        None => is_name(text),
    }
}

/// Whether Kubernetes would accept `text` as the name of a namespace.
pub fn is_namespace(text: &str) -> bool {
    text.len() <= 63 && is_dns_label(text)
}
