//! What a path finds in a document, and where it stops when it finds nothing.

use std::collections::HashSet;

use jsonpath_rust::parser::model::{JpQuery, Segment, Selector};
use jsonpath_rust::parser::parse_json_path;
use jsonpath_rust::query::JsonPathEvalContext;
use serde_json::Value;
use tidegauge_source::SourceError;
use tidegauge_source::text::{list_some, one_line};

use super::path::Path;
use crate::client::bad_reply;

pub(super) struct Match<'a> {
    pub value: &'a Value,
    /// The normalized path from the document's root.
    location: String,
}

impl<'a> Match<'a> {
    pub(super) fn root(value: &'a Value) -> Self {
        Self { value, location: "$".into() }
    }

    fn steps(&self) -> Vec<Segment> {
        parse_json_path(&self.location).map(|query| query.segments).unwrap_or_default()
    }

    /// Its location as people write it.
    pub(super) fn place(&self) -> String {
        let is_plain = |name: &str| name.chars().all(|character| character.is_alphanumeric() || character == '_');
        let steps = self.steps().into_iter().map(|step| match step {
            Segment::Selector(Selector::Name(name)) if is_plain(&name) => format!(".{name}"),
            Segment::Selector(Selector::Name(name)) => format!("['{name}']"),
            index => format!("[{index}]"),
        });
        one_line(&format!("${}", steps.collect::<String>()), 200)
    }

    /// Its name in its object, or its index in its list.
    pub(super) fn key(&self) -> String {
        self.steps().last().map(Segment::to_string).unwrap_or_default()
    }

    pub(super) fn kind(&self) -> &'static str {
        match self.value {
            Value::Null => "null",
            Value::Bool(_) => "a boolean",
            Value::Number(_) => "a number",
            Value::String(_) => "a string",
            Value::Array(items) if items.is_empty() => "an empty list",
            Value::Array(_) => "a list",
            Value::Object(members) if members.is_empty() => "an empty object",
            Value::Object(_) => "an object",
        }
    }

    pub(super) fn contents(&self) -> String {
        match self.value.as_object().filter(|members| !members.is_empty()) {
            Some(members) => format!("has the keys {}", list_some(members.keys().map(String::as_str))),
            None => format!("is {}", self.kind()),
        }
    }
}

pub(super) struct Miss {
    pub why: String,
    /// The path reached the collection that it picks from, and there was nothing to pick: a count of zero.
    pub is_empty_collection: bool,
}

/// Keeps the patterns that filters have compiled.
#[derive(Default)]
pub(super) struct Finder(JsonPathEvalContext);

impl Finder {
    pub(super) fn all<'a>(&mut self, path: &Path, from: &Match<'a>) -> Result<Vec<Match<'a>>, SourceError> {
        self.run(&path.query, from)
    }

    /// As [`Self::all`], but a path that names one list stands for the items of that list.
    pub(super) fn items<'a>(&mut self, path: &Path, from: &Match<'a>) -> Result<Vec<Match<'a>>, SourceError> {
        match self.all(path, from)? {
            found if path.is_definite() && found.iter().all(|found| found.value.is_array()) && !found.is_empty() => {
                self.run(&JpQuery::new(vec![Segment::Selector(Selector::Wildcard)]), &found[0])
            }
            found => Ok(found),
        }
    }

    /// Names the deepest step that matched, and what is there.
    pub(super) fn miss(&mut self, path: &Path, from: &Match) -> Result<Miss, SourceError> {
        let steps = &path.query.segments;
        for length in (0..=steps.len()).rev() {
            let reached = self.run(&JpQuery::new(steps[..length].to_vec()), from)?;
            let Some(first) = reached.first() else { continue };
            let is_collection = |found: &Match| found.value.is_array() || found.value.is_object();
            let picks = steps.get(length).is_none_or(picks_from_collection);
            // Where the step is the asker's namespace, the keys are the names of other tenants.
            let is_private = steps
                .get(length)
                .zip(path.tenant.as_ref())
                .is_some_and(|(step, tenant)| step.to_string().contains(tenant));
            let contents = if is_private { format!("is {}", first.kind()) } else { first.contents() };
            let why = format!("{path} matches nothing: {} {contents}", first.place());
            return Ok(Miss { why, is_empty_collection: picks && reached.iter().all(is_collection) });
        }
        Ok(Miss { why: format!("{path} matches nothing"), is_empty_collection: false })
    }

    /// In `$.queues[*].depth`, says so if some queue has no `depth`: JSONPath itself would pass over it.
    pub(super) fn passed_over(
        &mut self,
        path: &Path,
        from: &Match,
        found: usize,
    ) -> Result<Option<String>, SourceError> {
        let steps = &path.query.segments;
        let Some(last) = steps.iter().rposition(|step| !is_definite(step)) else { return Ok(None) };
        let (picking, rest) = steps.split_at(last + 1);
        if rest.is_empty() || !picks_from_collection(&steps[last]) {
            return Ok(None);
        }
        let picked = self.run(&JpQuery::new(picking.to_vec()), from)?;
        if picked.len() <= found {
            return Ok(None);
        }
        let rest = JpQuery::new(rest.to_vec());
        for item in &picked {
            if self.run(&rest, item)?.is_empty() {
                return Ok(Some(format!("{path} leaves out {}, which {}", item.place(), item.contents())));
            }
        }
        Ok(None)
    }

    fn run<'a>(&mut self, query: &JpQuery, from: &Match<'a>) -> Result<Vec<Match<'a>>, SourceError> {
        let found = query.execute_with_context(from.value, &mut self.0);
        let mut found = found.map_err(|_| bad_reply("the JSONPath cannot be applied to the reply"))?;
        // `[0,0]` and `..a..b` reach one value by two ways, and it must not count twice.
        if found.len() > 1 {
            let mut seen = HashSet::with_capacity(found.len());
            found.retain(|found| seen.insert(std::ptr::from_ref(found.val)));
        }
        let locate = |path: &str| format!("{}{}", from.location, path.trim_start_matches('$'));
        Ok(found.into_iter().map(|found| Match { value: found.val, location: locate(&found.path) }).collect())
    }
}

impl Path {
    /// It can match one value at most.
    pub(super) fn is_definite(&self) -> bool {
        self.query.segments.iter().all(is_definite)
    }
}

fn is_definite(step: &Segment) -> bool {
    matches!(step, Segment::Selector(Selector::Name(_) | Selector::Index(_)))
}

fn picks_from_collection(step: &Segment) -> bool {
    matches!(step, Segment::Selector(Selector::Wildcard | Selector::Slice(..) | Selector::Filter(_)))
}
