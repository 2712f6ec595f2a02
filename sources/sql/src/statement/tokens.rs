//! Just enough of SQL's syntax to tell code from quotes and comments.

use std::ops::Range;

use crate::Dialect;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// A keyword, a name or a number.
    Word,
    /// A string, or a name in quotes.
    Quoted,
    Parameter,
    Symbol,
    /// White space or a comment.
    Blank,
}

pub(super) struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub start: usize,
}

impl Token<'_> {
    pub fn place(&self) -> Range<usize> {
        self.start..self.start + self.text.len()
    }
}

/// All tokens but the blank ones. `None` if a quote or a comment never closes.
pub(super) fn tokens(dialect: Dialect, sql: &str) -> Option<Vec<Token<'_>>> {
    let mut tokens = Vec::new();
    let mut start = 0;
    while start < sql.len() {
        let rest = &sql[start..];
        let (kind, length) = match dialect {
            Dialect::Postgres => next_in_postgres(rest)?,
            Dialect::Mysql => next_in_mysql(rest)?,
        };
        if kind != Kind::Blank {
            tokens.push(Token { kind, text: &rest[..length], start });
        }
        start += length;
    }
    Some(tokens)
}

#[derive(Clone, Copy, PartialEq)]
enum Backslash {
    Escapes,
    IsPlain,
}

fn next_in_postgres(rest: &str) -> Option<(Kind, usize)> {
    Some(match rest.as_bytes() {
        [b'-', b'-', ..] => (Kind::Blank, line(rest)),
        [b'/', b'*', ..] => (Kind::Blank, nested_comment(rest)?),
        [b'\'' | b'"', ..] => (Kind::Quoted, quoted(rest, Backslash::IsPlain)?),
        [b'e' | b'E', b'\'', ..] => (Kind::Quoted, 1 + quoted(&rest[1..], Backslash::Escapes)?),
        [b'$', b'0'..=b'9', ..] => (Kind::Parameter, word(rest)),
        [b'$', ..] => (Kind::Quoted, dollar_quoted(rest)?),
        _ => word_or_symbol(rest),
    })
}

fn next_in_mysql(rest: &str) -> Option<(Kind, usize)> {
    Some(match rest.as_bytes() {
        [b'#', ..] | [b'-', b'-', 0..=b' ', ..] => (Kind::Blank, line(rest)),
        // The server runs what these comments hold.
        [b'/', b'*', b'!', ..] | [b'/', b'*', b'M', b'!', ..] => (Kind::Symbol, 2),
        [b'/', b'*', ..] => (Kind::Blank, rest[2..].find("*/")? + "/**/".len()),
        [b'\'' | b'"', ..] => (Kind::Quoted, quoted(rest, Backslash::Escapes)?),
        [b'`', ..] => (Kind::Quoted, quoted(rest, Backslash::IsPlain)?),
        [b'?', ..] => (Kind::Parameter, 1),
        _ => word_or_symbol(rest),
    })
}

fn word_or_symbol(rest: &str) -> (Kind, usize) {
    match word(rest) {
        0 if rest.starts_with(char::is_whitespace) => (Kind::Blank, 1),
        0 => (Kind::Symbol, 1),
        length => (Kind::Word, length),
    }
}

/// Both servers take any character beyond ASCII for a letter.
fn word(rest: &str) -> usize {
    let is_in_word = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..);
    rest.bytes().take_while(is_in_word).count()
}

fn line(rest: &str) -> usize {
    rest.find('\n').unwrap_or(rest.len())
}

fn quoted(rest: &str, backslash: Backslash) -> Option<usize> {
    let bytes = rest.as_bytes();
    let quote = bytes[0];
    let mut position = 1;
    loop {
        match bytes.get(position..)? {
            [b'\\', ..] if backslash == Backslash::Escapes => position += 2,
            [first, second, ..] if *first == quote && *second == quote => position += 2,
            [first, ..] if *first == quote => return Some(position + 1),
            _ => position += 1,
        }
    }
}

/// `$$text$$` or `$tag$text$tag$`.
fn dollar_quoted(rest: &str) -> Option<usize> {
    let (tag, body) = rest.split_at(rest[1..].find('$')? + 2);
    Some(body.find(tag)? + 2 * tag.len())
}

fn nested_comment(rest: &str) -> Option<usize> {
    let mut depth = 1;
    let mut position = 2;
    while depth > 0 {
        match rest.as_bytes().get(position..position + 2)? {
            b"/*" => depth += 1,
            b"*/" => depth -= 1,
            _ => {
                position += 1;
                continue;
            }
        }
        position += 2;
    }
    Some(position)
}
