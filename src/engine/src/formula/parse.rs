//! From text to a [`Formula`].

use std::str::FromStr;
use std::time::Duration;

use tidegauge_source::Period;
use tidegauge_source::text::{Lookalike, closest, one_line};

use super::syntax::{Formula, Input, Operation, Shape, Summary, Term, Usage, Window};

const MAX_BYTES: usize = 4096;
const MAX_DEPTH: usize = 32;
const MAX_TERMS: usize = 256;
const LONGEST_WINDOW: Duration = Duration::from_secs(24 * 3600);

const SIGNATURES: [(&str, &str); 8] = [
    ("min", "min(x, y, ...)"),
    ("max", "max(x, y, ...)"),
    ("clamp", "clamp(x, low, high)"),
    ("rate", "rate(METRIC, 10s)"),
    ("quantile", "quantile(BUCKETS, 0.99, 1m)"),
    ("average", "average(x, 1m)"),
    ("peak", "peak(x, 2m)"),
    ("predict", "predict(x, 30s, 45s)"),
];

#[derive(Debug, PartialEq, Eq)]
pub struct SyntaxError {
    /// In bytes from the start of the formula.
    pub offset: usize,
    pub message: String,
    pub fix: String,
}

type Parsed<T> = Result<T, SyntaxError>;

impl FromStr for Formula {
    type Err = SyntaxError;

    fn from_str(text: &str) -> Parsed<Self> {
        let mut parser =
            Parser { text, offset: 0, inputs: Vec::new(), window_count: 0, depth: 0, terms: 0, usage: Usage::Plain };
        if text.len() > MAX_BYTES {
            return Err(parser.too_large(&format!("longer than {MAX_BYTES} bytes")));
        }
        let root = parser.sum()?;
        if !parser.rest().is_empty() {
            return Err(parser.expected("an operator", "join terms with + - * or /, and match each bracket"));
        }
        Ok(Self { text: text.into(), inputs: parser.inputs, root, window_count: parser.window_count })
    }
}

struct Parser<'a> {
    text: &'a str,
    offset: usize,
    inputs: Vec<Input>,
    window_count: usize,
    depth: usize,
    terms: usize,
    usage: Usage,
}

impl<'a> Parser<'a> {
    fn rest(&mut self) -> &'a str {
        let rest = self.text[self.offset..].trim_start_matches(|character: char| character.is_ascii_whitespace());
        self.offset = self.text.len() - rest.len();
        rest
    }

    fn take(&mut self, symbol: char) -> bool {
        let is_next = self.rest().starts_with(symbol);
        if is_next {
            self.offset += symbol.len_utf8();
        }
        is_next
    }

    /// The name, number or duration that comes next; empty before a symbol.
    fn peek_word(&mut self) -> &'a str {
        let rest = self.rest();
        let is_number = rest.starts_with(|character: char| character.is_ascii_digit() || character == '.');
        let is_part = |(at, character): &(usize, char)| {
            let is_exponent_sign = is_number && "+-".contains(*character) && rest[..*at].ends_with(['e', 'E']);
            character.is_alphanumeric() || "_.:".contains(*character) || is_exponent_sign
        };
        &rest[..rest.char_indices().find(|next| !is_part(next)).map_or(rest.len(), |(at, _)| at)]
    }

    fn error(&self, message: String, fix: &str) -> SyntaxError {
        SyntaxError { offset: self.offset, message, fix: fix.into() }
    }

    fn too_large(&self, how: &str) -> SyntaxError {
        self.error(format!("the formula is {how}"), "move a part of it into a metric of its own")
    }

    fn expected(&mut self, wanted: &str, fix: &str) -> SyntaxError {
        let next = self.rest().chars().next();
        if let Some(lookalike) = next.and_then(Lookalike::of) {
            return self.error(format!("expected {wanted}, found {}", lookalike.name()), &lookalike.fix());
        }
        let found = match (self.peek_word(), next) {
            (_, None) => "the end".into(),
            ("", Some(symbol)) => format!("{symbol:?}"),
            (word, _) => format!("{:?}", one_line(word, 60)),
        };
        self.error(format!("expected {wanted}, found {found}"), fix)
    }

    fn term(&mut self, start: usize, shape: Shape) -> Parsed<Term> {
        self.terms += 1;
        if self.terms > MAX_TERMS {
            return Err(self.too_large(&format!("made of more than {MAX_TERMS} terms")));
        }
        Ok(Term { span: start..self.offset, shape })
    }

    fn chain(&mut self, operators: [(char, Operation); 2], operand: fn(&mut Self) -> Parsed<Term>) -> Parsed<Term> {
        self.rest();
        let start = self.offset;
        let mut left = operand(self)?;
        while let Some((_, operation)) = operators.into_iter().find(|(symbol, _)| self.take(*symbol)) {
            let right = operand(self)?;
            left = self.term(start, Shape::Apply(operation, vec![left, right]))?;
        }
        Ok(left)
    }

    fn sum(&mut self) -> Parsed<Term> {
        self.chain([('+', Operation::Add), ('-', Operation::Subtract)], Self::product)
    }

    fn product(&mut self) -> Parsed<Term> {
        self.chain([('*', Operation::Multiply), ('/', Operation::Divide)], Self::operand)
    }

    fn operand(&mut self) -> Parsed<Term> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(self.too_large(&format!("nested more than {MAX_DEPTH} deep")));
        }
        let word = self.peek_word();
        let start = self.offset;
        let term = if self.take('(') {
            let inner = self.sum()?;
            self.symbol(')', "close the bracket")?;
            inner
        } else {
            let shape = if self.take('-') {
                Shape::Apply(Operation::Negate, vec![self.operand()?])
            } else if word.starts_with(|character: char| character.is_ascii_digit() || character == '.') {
                Shape::Number(self.number(word)?)
            } else if !word.is_empty() && self.text[start + word.len()..].trim_start().starts_with('(') {
                self.call(word)?
            } else {
                Shape::Input(self.input(self.usage)?)
            };
            self.term(start, shape)?
        };
        self.depth -= 1;
        Ok(term)
    }

    fn symbol(&mut self, symbol: char, fix: &str) -> Parsed<()> {
        if self.take(symbol) { Ok(()) } else { Err(self.expected(&format!("{symbol:?}"), fix)) }
    }

    fn number(&mut self, word: &str) -> Parsed<f64> {
        let number = word.parse().ok().filter(|number: &f64| number.is_finite());
        let number = number.ok_or_else(|| self.expected("a number", "write a plain number, such as 60 or 0.5"))?;
        self.offset += word.len();
        Ok(number)
    }

    fn input(&mut self, usage: Usage) -> Parsed<usize> {
        let word = self.peek_word();
        let offset = self.offset;
        let quoted = self.rest().strip_prefix('"').and_then(|rest| rest.split_once('"')).map(|(name, _)| name);
        let name = match quoted {
            Some(name) => name,
            None if word.is_empty() => return Err(self.expected("a number or a metric", "complete the formula")),
            None => word,
        };
        self.offset += name.len() + if quoted.is_some() { 2 } else { 0 };
        if let Some(known) = self.inputs.iter().position(|input| input.name == name && input.usage == usage) {
            return Ok(known);
        }
        self.inputs.push(Input { name: name.into(), offset, usage });
        Ok(self.inputs.len() - 1)
    }

    fn call(&mut self, name: &str) -> Parsed<Shape> {
        let Some((_, signature)) = SIGNATURES.iter().find(|(known, _)| *known == name) else {
            let names = SIGNATURES.map(|(name, _)| name);
            let fix = closest(name, names)
                .map_or(format!("use one of {}", names.join(", ")), |near| format!("did you mean {near}?"));
            return Err(self.error(format!("unknown function {}", one_line(name, 60)), &fix));
        };
        let fix = &format!("write {signature}");
        self.offset += name.len();
        self.symbol('(', fix)?;
        let shape = match name {
            "rate" => Shape::Rate { input: self.input(Usage::Counter)?, window: self.window(fix)? },
            "quantile" => {
                let input = self.input(Usage::Buckets)?;
                Shape::Quantile { input, share: self.share(fix)?, window: self.window(fix)? }
            }
            "min" => Shape::Apply(Operation::Min, self.arguments(self.usage, 2, usize::MAX, fix)?),
            "max" => Shape::Apply(Operation::Max, self.arguments(Usage::Clamped, 2, usize::MAX, fix)?),
            "clamp" => Shape::Apply(Operation::Clamp, self.arguments(Usage::Clamped, 3, 3, fix)?),
            _ => {
                let (term, window) = (Box::new(self.sum()?), self.window(fix)?);
                let summary = match name {
                    "average" => Summary::Average,
                    "peak" => Summary::Peak,
                    _ => Summary::Predict { ahead: self.duration(fix)? },
                };
                Shape::Over { summary, term, window }
            }
        };
        self.symbol(')', fix)?;
        Ok(shape)
    }

    fn arguments(&mut self, usage: Usage, least: usize, most: usize, fix: &str) -> Parsed<Vec<Term>> {
        let outer = std::mem::replace(&mut self.usage, usage);
        let mut terms = vec![self.sum()?];
        while terms.len() < least || (terms.len() < most && self.rest().starts_with(',')) {
            self.symbol(',', fix)?;
            terms.push(self.sum()?);
        }
        self.usage = outer;
        Ok(terms)
    }

    fn share(&mut self, fix: &str) -> Parsed<f64> {
        self.symbol(',', fix)?;
        let word = self.peek_word();
        let share = word.parse().ok().filter(|share| *share > 0.0 && *share <= 1.0);
        let share = share.ok_or_else(|| self.expected("a number above 0 and up to 1", fix))?;
        self.offset += word.len();
        Ok(share)
    }

    fn duration(&mut self, fix: &str) -> Parsed<Duration> {
        self.symbol(',', fix)?;
        let word = self.peek_word();
        let duration = word.parse().ok().map(|Period(duration)| duration);
        let duration = duration.filter(|duration| !duration.is_zero() && *duration <= LONGEST_WINDOW);
        let duration = duration.ok_or_else(|| self.expected("a duration above 0s and up to 24h", fix))?;
        self.offset += word.len();
        Ok(duration)
    }

    fn window(&mut self, fix: &str) -> Parsed<Window> {
        self.window_count += 1;
        Ok(Window { index: self.window_count - 1, length: self.duration(fix)? })
    }
}
