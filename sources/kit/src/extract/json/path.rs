//! JSONPaths as the config writes them.

use std::fmt;
use std::sync::Arc;

use jsonpath_rust::parser::model::JpQuery;
use jsonpath_rust::parser::parse_json_path;
use tidegauge_source::text::{Lookalike, one_line};
use tidegauge_source::{Arguments, ErrorKind, Piece, SettingErrors, SourceError, Template};

use super::escape_string;

const MAX_PATH_BYTES: usize = 2048;
/// The parser backtracks, and its time grows exponentially with nesting.
const MAX_NESTING: usize = 6;

pub(super) struct Path {
    pub query: JpQuery,
    /// The namespace of the asker, if the path was filled for one.
    pub tenant: Option<String>,
    text: String,
}

impl fmt::Display for Path {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&one_line(&self.text, 200))
    }
}

pub(super) struct PathTemplate {
    /// Each placeholder stands inside quotes.
    template: Template,
    /// With no placeholder, the path is parsed once.
    fixed: Option<Arc<Path>>,
    /// See [`Path::is_plain`].
    pub is_plain: bool,
}

impl PathTemplate {
    /// From a match of `each`, people write `$.name`, `@.name` and `name`.
    pub(super) fn parse_relative(field: &str, written: &str) -> Result<Self, SettingErrors> {
        let written = written.trim_ascii();
        let steps = written.strip_prefix(['$', '@']).unwrap_or(written);
        let dot = if steps == written && !steps.starts_with(['.', '[']) { "." } else { "" };
        Self::parse(field, &format!("${dot}{steps}"))
    }

    pub(super) fn parse(field: &str, written: &str) -> Result<Self, SettingErrors> {
        let refuse = |(message, fix): (String, String)| SettingErrors::one(field, message, fix);
        let written = written.trim_ascii();
        if written.len() > MAX_PATH_BYTES {
            return Err(SettingErrors::one(field, "the JSONPath is longer than 2 KiB", "shorten it"));
        }
        let quoted = quote_placeholders(&Template::parse(field, written)?).map_err(refuse)?;
        let mut template = Self { template: Template::parse(field, &quoted)?, fixed: None, is_plain: false };
        let stand_ins = template.placeholders().map(|name| (name, "x")).collect();
        let path = template.fill(&stand_ins).map_err(|error| refuse((error.to_string(), likely_fix(written))))?;
        template.is_plain = path.is_plain();
        template.fixed = (template.placeholders().count() == 0).then_some(path);
        Ok(template)
    }

    pub(super) fn placeholders(&self) -> impl Iterator<Item = String> {
        self.template.placeholders()
    }

    pub(super) fn text(&self, arguments: &Arguments) -> String {
        // These two escapes are valid between either kind of quote.
        self.template.fill(arguments, |value| escape_string(value).replace("\\\"", "\\u0022").replace('\'', "\\u0027"))
    }

    pub(super) fn fill(&self, arguments: &Arguments) -> Result<Arc<Path>, SourceError> {
        if let Some(fixed) = &self.fixed {
            return Ok(fixed.clone());
        }
        let text = self.text(arguments);
        let tenant = arguments.iter().find(|(name, _)| *name == "namespace").map(|(_, value)| value.to_owned());
        match parse_json_path(&text) {
            Ok(query) => Ok(Arc::new(Path { query, tenant, text })),
            Err(_) => Err(SourceError::new(ErrorKind::Rejected, format!("{} is not a JSONPath", one_line(&text, 200)))),
        }
    }
}

fn likely_fix(written: &str) -> String {
    if !written.starts_with('$') {
        "start it with $, as in $.queue.depth".into()
    } else if written.contains("length()") || written.contains('#') {
        "to count the items of a list, point at the list and set aggregate: count".into()
    } else {
        "write steps such as .name, ['odd-name'], [0], [*] and [?@.state == 'ready']".into()
    }
}

/// Rewrites the step `.<<name>>` as `['<<name>>']`, and refuses a placeholder that could still become syntax.
fn quote_placeholders(template: &Template) -> Result<String, (String, String)> {
    let mut scanner = Scanner::default();
    for piece in template.pieces() {
        match piece {
            Piece::Text(text) => text.chars().try_for_each(|character| scanner.push(character))?,
            Piece::Placeholder(_) if scanner.brackets.contains(&Bracket::Pattern) => {
                return Err(("a placeholder cannot stand in match or search".into(), "compare with == instead".into()));
            }
            Piece::Placeholder(name) if scanner.quote.is_some() && !scanner.is_escaped => {
                scanner.text.push_str(&format!("<<{name}>>"));
            }
            Piece::Placeholder(name) if scanner.quote.is_none() && scanner.text.ends_with('.') => {
                if !scanner.text.ends_with("..") {
                    scanner.text.pop();
                }
                scanner.text.push_str(&format!("['<<{name}>>']"));
            }
            Piece::Placeholder(name) => {
                let message = "a placeholder here would let a request change the path".into();
                return Err((message, format!("put it in quotes, as in ['<<{name}>>']")));
            }
        }
    }
    Ok(scanner.text)
}

#[derive(Default)]
struct Scanner {
    text: String,
    quote: Option<char>,
    is_escaped: bool,
    brackets: Vec<Bracket>,
}

#[derive(PartialEq)]
enum Bracket {
    Plain,
    /// Of a function that takes a regular expression.
    Pattern,
}

impl Scanner {
    fn push(&mut self, character: char) -> Result<(), (String, String)> {
        match character {
            _ if self.is_escaped => self.is_escaped = false,
            '\\' if self.quote.is_some() => self.is_escaped = true,
            _ if self.quote.is_some() => self.quote = self.quote.filter(|quote| *quote != character),
            '\'' | '"' => self.quote = Some(character),
            '(' | '[' if self.brackets.len() == MAX_NESTING => {
                return Err((format!("the JSONPath nests deeper than {MAX_NESTING} brackets"), "simplify it".into()));
            }
            '(' if self.text.ends_with("match") || self.text.ends_with("search") => {
                self.brackets.push(Bracket::Pattern)
            }
            '(' | '[' => self.brackets.push(Bracket::Plain),
            ')' | ']' => drop(self.brackets.pop()),
            _ => {
                if let Some(lookalike) = Lookalike::of(character) {
                    return Err((format!("the JSONPath has {}", lookalike.name()), lookalike.fix()));
                }
            }
        }
        self.text.push(character);
        Ok(())
    }
}
