//! Splits PromQL or MetricsQL into tokens. There is no grammar here: that is the server's, and each has its own.

use tidegauge_source::text::Lookalike;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// A name, a keyword, a number or a duration.
    Word,
    /// With its quotes.
    Quoted,
    Open,
    Close,
    Comma,
    Operator,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub start: usize,
    /// The index of the bracket that encloses this token. That of a bracket itself is the next one out.
    pub parent: Option<usize>,
}

impl Token<'_> {
    pub(super) fn end(&self) -> usize {
        self.start + self.text.len()
    }

    pub(super) fn is_any(&self, words: &[&str]) -> bool {
        words.iter().any(|word| self.text.eq_ignore_ascii_case(word))
    }
}

/// A mistake, at a byte of the query.
#[derive(Debug)]
pub(super) struct SyntaxError {
    pub at: usize,
    pub message: String,
    pub fix: String,
}

impl SyntaxError {
    pub(super) fn new(at: usize, message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { at, message: message.into(), fix: fix.into() }
    }
}

/// Leaves out spaces and comments. Brackets and quotes are balanced in the result.
pub(super) fn split(query: &str) -> Result<Vec<Token<'_>>, SyntaxError> {
    let mut tokens: Vec<Token> = Vec::new();
    let mut start = 0;
    let mut parent: Option<usize> = None;
    while let Some(first) = query[start..].chars().next() {
        let rest = &query[start..];
        if let Some(lookalike) = Lookalike::of(first) {
            return Err(SyntaxError::new(start, format!("the query has {}", lookalike.name()), lookalike.fix()));
        }
        if first.is_whitespace() || first == '#' {
            start += if first == '#' { rest.find(['\n', '\r']).unwrap_or(rest.len()) } else { first.len_utf8() };
            continue;
        }
        let (kind, length) = next_token(rest, first).map_err(|(message, fix)| SyntaxError::new(start, message, fix))?;
        let text = &rest[..length];
        if kind == Kind::Close {
            let opening = parent.map(|index| tokens[index]);
            match opening.filter(|opening| closer(opening.text) == text) {
                Some(opening) => parent = opening.parent,
                None => return Err(unbalanced(opening, Some((start, text)))),
            }
        }
        tokens.push(Token { kind, text, start, parent });
        if kind == Kind::Open {
            parent = Some(tokens.len() - 1);
        }
        start += length;
    }
    match parent {
        Some(index) => Err(unbalanced(Some(tokens[index]), None)),
        None => Ok(tokens),
    }
}

fn next_token(rest: &str, first: char) -> Result<(Kind, usize), (&'static str, &'static str)> {
    Ok(match first {
        '"' | '\'' | '`' => {
            (Kind::Quoted, quoted_length(rest, first).ok_or(("a quote never closes", "add the closing quote"))?)
        }
        '(' | '[' | '{' => (Kind::Open, 1),
        ')' | ']' | '}' => (Kind::Close, 1),
        ',' => (Kind::Comma, 1),
        '<' if rest.starts_with("<<.") => {
            let fix = "remove it, as the HPA's selector filters the result; `tidegauge import` converts whole rules";
            return Err(("the query has a template of prometheus-adapter", fix));
        }
        '<' if rest.starts_with("<<") => {
            let fix = "put it in a matcher, as in {queue=\"<<queue>>\"} or {__name__=\"<<queue>>_depth\"}";
            return Err(("a placeholder outside quotes would let a request change the query", fix));
        }
        // VictoriaMetrics knows Grafana's `$__interval` and `$__rate_interval`.
        '$' if !rest.starts_with("$__") => return Err(("the query has a dashboard variable", "write its value")),
        _ if ["=~", "!~", "!=", "==", "<=", ">="].iter().any(|pair| rest.starts_with(pair)) => (Kind::Operator, 2),
        _ if is_word_character(first) => (Kind::Word, word_length(rest)),
        _ => (Kind::Operator, first.len_utf8()),
    })
}

fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | ':' | '.' | '$' | '\\')
}

/// In MetricsQL a backslash makes any character part of a name.
fn word_length(rest: &str) -> usize {
    let mut is_escaped = false;
    let ends = |character| {
        let ends = !is_escaped && !is_word_character(character);
        is_escaped = !is_escaped && character == '\\';
        ends
    };
    rest.find(ends).unwrap_or(rest.len())
}

fn quoted_length(rest: &str, quote: char) -> Option<usize> {
    let mut is_escaped = false;
    let closes = |character| {
        let closes = !is_escaped && character == quote;
        is_escaped = !is_escaped && character == '\\' && quote != '`';
        closes
    };
    Some(rest[1..].find(closes)? + 2)
}

fn closer(opening: &str) -> &'static str {
    match opening {
        "(" => ")",
        "[" => "]",
        _ => "}",
    }
}

fn unbalanced(opening: Option<Token>, closing: Option<(usize, &str)>) -> SyntaxError {
    match (opening, closing) {
        (Some(Token { text, start, .. }), _) => {
            SyntaxError::new(start, format!("a {text} never closes"), format!("add the missing {}", closer(text)))
        }
        (None, closing) => {
            let (at, text) = closing.unwrap_or_default();
            SyntaxError::new(at, format!("a {text} closes nothing"), "remove it, or add the bracket that opens")
        }
    }
}

/// The index of the bracket that closes the one at `opening`.
pub(super) fn closing(tokens: &[Token], opening: usize) -> usize {
    let is_partner =
        |&index: &usize| tokens[index].kind == Kind::Close && tokens[index].parent == tokens[opening].parent;
    (opening..tokens.len()).find(is_partner).unwrap_or(opening)
}

/// MetricsQL's `WITH` lets any name stand for anything, so little can be said about such a query.
pub(super) fn has_templates(tokens: &[Token]) -> bool {
    tokens.windows(2).any(|pair| pair[0].is_any(&["with"]) && pair[1].text == "(")
}
