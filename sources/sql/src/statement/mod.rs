//! A user's query, with its placeholders turned into parameters.
//!
//! These checks let `check` name a mistake early. What keeps a query from writing is how its session runs it.

mod sums;
#[cfg(test)]
mod tests;
mod tokens;

use std::ops::Range;

use tidegauge_source::text::{Lookalike, one_line};
use tidegauge_source::{Arguments, Piece, Query, SettingErrors, Template};

pub use self::sums::with_checked_sums;
use self::tokens::{Kind, Token, tokens};
use crate::Dialect;

const FIELD: &str = "query";
const MAX_QUERY_BYTES: usize = 64 << 10;

pub struct Statement {
    as_written: String,
    sql: String,
    /// The placeholder of each parameter, in order.
    names: Vec<String>,
}

impl Statement {
    pub fn parse(dialect: Dialect, text: &str) -> Result<Self, SettingErrors> {
        if text.len() > MAX_QUERY_BYTES {
            return Err(mistake("the query is longer than 64 KiB", "move it into a view"));
        }
        if text.contains('\0') {
            return Err(mistake("the query has a NUL character", "delete it"));
        }
        let mut sql = String::new();
        let mut names = Vec::new();
        let mut places = Vec::new();
        for piece in Template::parse(FIELD, text)?.pieces() {
            match piece {
                Piece::Text(text) => sql.push_str(text),
                Piece::Placeholder(name) => {
                    names.push(name.clone());
                    let start = sql.len();
                    sql.push_str(&dialect.parameter(names.len()));
                    places.push(start..sql.len());
                }
            }
        }

        let Some(tokens) = tokens(dialect, &sql) else {
            return Err(mistake("a quote or a comment opens and never closes", "close it"));
        };
        refuse_lookalikes(&tokens)?;
        check_first_word(dialect, &tokens)?;
        check_parameters(&tokens, &places, &names)?;
        let end = end_of_statement(&tokens)?.unwrap_or(sql.len());
        sql.truncate(end);
        Ok(Self { as_written: one_line(text, MAX_QUERY_BYTES), sql, names })
    }

    pub fn sql(&self) -> &str {
        &self.sql
    }

    pub fn parameters(&self, arguments: &Arguments) -> Vec<String> {
        self.names.iter().map(|name| arguments.get(name).into_owned()).collect()
    }
}

impl Query for Statement {
    fn placeholders(&self) -> Vec<String> {
        let mut names = self.names.clone();
        names.sort();
        names.dedup();
        names
    }

    fn describe(&self, arguments: &Arguments) -> String {
        let bound: Vec<String> = arguments.iter().map(|(name, value)| format!("<<{name}>> = {value:?}")).collect();
        if bound.is_empty() {
            return self.as_written.clone();
        }
        format!("{} with {}", self.as_written, bound.join(", "))
    }
}

fn mistake(message: impl Into<String>, fix: impl Into<String>) -> SettingErrors {
    SettingErrors::one(FIELD, message, fix)
}

/// Between quotes, such a character may be meant.
fn refuse_lookalikes(tokens: &[Token]) -> Result<(), SettingErrors> {
    let words = tokens.iter().filter(|token| token.kind == Kind::Word);
    match words.flat_map(|word| word.text.chars()).find_map(Lookalike::of) {
        Some(lookalike) => Err(mistake(format!("the query has {}", lookalike.name()), lookalike.fix())),
        None => Ok(()),
    }
}

fn check_first_word(dialect: Dialect, tokens: &[Token]) -> Result<(), SettingErrors> {
    let first = tokens.iter().find(|token| token.text != "(").map_or("", |token| token.text);
    if dialect.first_words().iter().any(|word| first.eq_ignore_ascii_case(word)) {
        return Ok(());
    }
    Err(mistake("this is not a query that only reads", "start it with SELECT or WITH"))
}

fn check_parameters(tokens: &[Token], places: &[Range<usize>], names: &[String]) -> Result<(), SettingErrors> {
    let parameters: Vec<Range<usize>> =
        tokens.iter().filter(|token| token.kind == Kind::Parameter).map(Token::place).collect();
    for (place, name) in places.iter().zip(names) {
        if !parameters.contains(place) {
            let message = format!("<<{name}>> is inside quotes, a comment or a name");
            let fix = format!("let it stand alone for a value, as in shop = <<{name}>> or concat('shop-', <<{name}>>)");
            return Err(mistake(message, fix));
        }
    }
    if parameters.len() > places.len() {
        return Err(mistake("the query has a parameter that nothing fills", "write <<namespace>> or <<LABEL>>"));
    }
    Ok(())
}

/// Where the closing semicolon is, if there is one.
fn end_of_statement(tokens: &[Token]) -> Result<Option<usize>, SettingErrors> {
    let mut from_semicolon = tokens.iter().skip_while(|token| token.text != ";");
    let end = from_semicolon.next().map(|semicolon| semicolon.start);
    if from_semicolon.any(|token| token.text != ";") {
        return Err(mistake("the query has more than one statement", "keep one SELECT"));
    }
    Ok(end)
}
