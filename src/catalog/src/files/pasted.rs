//! What copying YAML from a web page does to it.

use std::borrow::Cow;

use tidegauge_source::text::Lookalike;

/// A character that looks like YAML's own.
pub struct Stray {
    pub line: u32,
    pub column: u32,
    pub lookalike: Lookalike,
}

/// The text as it was meant, and the first of each kind of lookalike on each line. Those in comments and in plain
/// quotes stay, which is how a config holds one on purpose.
pub fn repair(text: &str) -> (Cow<'_, str>, Vec<Stray>) {
    let mut strays: Vec<Stray> = Vec::new();
    if text.is_ascii() {
        return (text.into(), strays);
    }
    let mut repaired = String::with_capacity(text.len());
    for (text, line) in text.split_inclusive('\n').zip(1..) {
        let mut quote = None;
        let mut is_comment = false;
        let mut previous = ' ';
        let strays_before = strays.len();
        for (character, column) in text.chars().zip(1..) {
            match character {
                '#' if quote.is_none() && previous.is_whitespace() => is_comment = true,
                '"' | '\'' if quote.is_none() && (previous.is_whitespace() || "[{,:=".contains(previous)) => {
                    quote = Some(character)
                }
                _ if quote == Some(character) && previous != '\\' => quote = None,
                _ => {}
            }
            previous = character;
            if quote.is_some() || is_comment {
                repaired.push(character);
                continue;
            }
            let Some(lookalike) = Lookalike::of(character) else {
                repaired.push(character);
                continue;
            };
            repaired.push_str(lookalike.plain());
            if strays[strays_before..].iter().all(|stray| stray.lookalike != lookalike) {
                strays.push(Stray { line, column, lookalike });
            }
        }
    }
    (repaired.into(), strays)
}

/// The first line that should stand under one of `sections`, but starts at the margin.
pub fn lost_indentation(text: &str, sections: &[&'static str]) -> Option<(u32, &'static str)> {
    let is_content = |(line, _): &(&str, u32)| !line.trim().is_empty() && !line.trim_start().starts_with('#');
    let lines = text.lines().zip(1..).filter(is_content);
    lines.clone().zip(lines.skip(1)).find_map(|((header, _), (line, number))| {
        let section = sections.iter().find(|section| header.trim_end().strip_suffix(':') == Some(section))?;
        let key = line.split_once(':')?.0;
        (!key.starts_with(char::is_whitespace) && !sections.contains(&key)).then_some((number, *section))
    })
}
