//! From YAML or JSON text to [`Node`]s, within limits.

use std::collections::HashMap;
use std::rc::Rc;

use serde_saphyr::granit_parser::{ErrorKind, Event, Marker, Parser, ScalarStyle, ScanError, Span, StrInput};

use super::node::{Content, Entry, Node, Position, shown};
use super::problem::Report;

const MAX_DEPTH: usize = 64;
/// Values and bytes count once for each alias that repeats them.
const MAX_VALUES: usize = 500_000;
const MAX_TEXT_BYTES: usize = 32 << 20;
/// YAML forbids tabs as indentation, but editors insert them. The first width that parses is taken.
const TAB_WIDTHS: [usize; 3] = [2, 4, 8];

struct Mistake {
    at: Position,
    message: String,
    fix: &'static str,
}

fn too_deep(at: Position) -> Mistake {
    let message = format!("the config is nested deeper than the limit of {MAX_DEPTH} levels");
    Mistake { at, message, fix: "look for a bracket that is never closed" }
}

/// The documents of one file. Those of all files count against the same `used`.
pub fn parse(file: u32, text: &str, used: &mut Size, report: &Report<'_>) -> Vec<Node> {
    let attempt = |text: &str| {
        let events = Parser::new_from_str(text);
        Reader { file, events, anchors: HashMap::new(), used: *used, deepest: 0, mistakes: Vec::new() }.documents()
    };
    let has_tabs = text.lines().any(|line| indentation(line).contains('\t'));
    // Among lines that start with spaces, a tab is the likely mistake. Where all start with tabs, it lies elsewhere.
    let blames_tabs = text.lines().any(|line| line.starts_with(' '));
    let mut parsed = attempt(text);
    for width in TAB_WIDTHS.into_iter().filter(|_| has_tabs) {
        parsed = parsed.or_else(|before| {
            attempt(&expand_tabs(text, width))
                .map_err(|after| if blames_tabs || width != TAB_WIDTHS[0] { before } else { after })
        });
    }
    let (documents, mistakes, now_used) = parsed.unwrap_or_else(|mistake| (Vec::new(), vec![mistake], *used));
    *used = now_used;
    for mistake in mistakes {
        report.add(mistake.at, mistake.message, mistake.fix);
    }
    documents
}

fn indentation(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

fn expand_tabs(text: &str, width: usize) -> String {
    let expand = |line: &str| {
        let indentation = indentation(line);
        let step = |column: usize, blank: char| if blank == '\t' { (column / width + 1) * width } else { column + 1 };
        " ".repeat(indentation.chars().fold(0, step)) + &line[indentation.len()..]
    };
    text.split_inclusive('\n').map(expand).collect()
}

#[derive(Clone, Copy, Default)]
pub struct Size {
    values: usize,
    bytes: usize,
}

struct Anchored {
    node: Node,
    size: Size,
    height: usize,
}

struct Reader<'a> {
    file: u32,
    events: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Anchored>,
    used: Size,
    /// The greatest depth reached inside the node that is being read.
    deepest: usize,
    /// Those that do not stop the reading.
    mistakes: Vec<Mistake>,
}

impl<'a> Reader<'a> {
    fn documents(mut self) -> Result<(Vec<Node>, Vec<Mistake>, Size), Mistake> {
        let mut documents = Vec::new();
        while let Some(node) = self.node(0)? {
            documents.push(node);
        }
        Ok((documents, self.mistakes, self.used))
    }

    fn position(&self, marker: &Marker) -> Position {
        Position { file: self.file, line: marker.line() as u32, column: marker.col() as u32 + 1 }
    }

    /// The next event that starts a node; `None` at the end of a collection or of the text.
    fn start(&mut self) -> Result<Option<(Event<'a>, Span)>, Mistake> {
        while let Some(next) = self.events.next() {
            let (event, span) = next.map_err(|error| self.syntax_mistake(&error))?;
            match event {
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => break,
                _ if event.is_node() => return Ok(Some((event, span))),
                _ => {}
            }
        }
        Ok(None)
    }

    fn syntax_mistake(&self, error: &ScanError) -> Mistake {
        let at = self.position(error.marker());
        // The scanner reads ahead, so it can meet its own depth limit before we meet ours.
        if matches!(error.kind(), ErrorKind::RecursionLimitExceeded) {
            return too_deep(at);
        }
        let fix = "check the indentation and the brackets here, and put quotes around a value that has { } [ ] : or #";
        Mistake { at, message: format!("not valid YAML: {}", error.info()), fix }
    }

    fn spend(&mut self, at: Position, size: Size, depth: usize) -> Result<(), Mistake> {
        self.used = Size { values: self.used.values + size.values, bytes: self.used.bytes + size.bytes };
        self.deepest = self.deepest.max(depth);
        if depth > MAX_DEPTH {
            return Err(too_deep(at));
        }
        if self.used.values > MAX_VALUES || self.used.bytes > MAX_TEXT_BYTES {
            let message =
                format!("with its aliases expanded, the config passes the limit of {MAX_VALUES} values or 32 MiB");
            return Err(Mistake { at, message, fix: "make it smaller" });
        }
        Ok(())
    }

    fn node(&mut self, depth: usize) -> Result<Option<Node>, Mistake> {
        let Some((event, span)) = self.start()? else { return Ok(None) };
        let at = self.position(&span.start);
        if let Some(id) = event.alias_id() {
            let circular = || Mistake { at, message: "the alias is inside its own anchor".into(), fix: "remove it" };
            let Anchored { node, size, height } = self.anchors.get(&id).ok_or_else(circular)?;
            let node = node.clone();
            return self.spend(at, *size, depth + height).map(|()| Some(node));
        }

        let (used_before, deepest_before) = (self.used, std::mem::take(&mut self.deepest));
        self.spend(at, Size { values: 1, bytes: event.scalar().map_or(0, |(text, _)| text.len()) }, depth)?;
        if event.tag().is_some_and(|tag| !tag.is_yaml_core_schema()) {
            let message = "a value that starts with ! is a YAML tag".into();
            self.mistakes.push(Mistake { at, message, fix: "put quotes around it" });
        }
        let content = match (event.scalar(), &event) {
            (Some((text, ScalarStyle::Plain { .. })), _) if event.tag().is_none() => Content::Plain(text.into()),
            (Some((text, _)), _) => Content::Text(text.into()),
            (None, Event::SequenceStart { .. }) => {
                Content::List(std::iter::from_fn(|| self.node(depth + 1).transpose()).collect::<Result<_, _>>()?)
            }
            (None, _) => Content::Map(self.entries(depth + 1)?),
        };
        let node = Node { at, content };
        if let Some(id) = event.anchor_id() {
            let size =
                Size { values: self.used.values - used_before.values, bytes: self.used.bytes - used_before.bytes };
            self.anchors.insert(id, Anchored { node: node.clone(), size, height: self.deepest - depth });
        }
        self.deepest = self.deepest.max(deepest_before);
        Ok(Some(node))
    }

    fn entries(&mut self, depth: usize) -> Result<Rc<[Entry]>, Mistake> {
        let (mut entries, mut merged) = (Vec::new(), Vec::new());
        let mut lines: HashMap<Rc<str>, u32> = HashMap::new();
        while let Some(Node { at, content }) = self.node(depth)? {
            let Some(value) = self.node(depth)? else { break };
            match content {
                Content::Plain(key) if &*key == "<<" => {
                    for map in value.items().unwrap_or(std::slice::from_ref(&value)) {
                        let no_map = || Mistake { at, message: "<< merges only maps".into(), fix: "write <<: *anchor" };
                        merged.extend(map.entries().ok_or_else(no_map)?.iter().cloned());
                    }
                }
                Content::Plain(key) | Content::Text(key) => match lines.insert(key.clone(), at.line) {
                    None => entries.push(Entry { key, at, value }),
                    Some(line) => {
                        let message = format!("{} is defined twice, also on line {line}", shown(&key));
                        self.mistakes.push(Mistake { at, message, fix: "remove or rename one" });
                    }
                },
                _ => {
                    return Err(Mistake {
                        at,
                        message: "a key is not text".into(),
                        fix: "put quotes around a value that has { or [",
                    });
                }
            }
        }
        entries.extend(merged.into_iter().filter(|entry| lines.insert(entry.key.clone(), 0).is_none()));
        Ok(entries.into())
    }
}
