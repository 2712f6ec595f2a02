//! One rule, and the names that it gives to series.

use regex::Regex;

use super::resources::Resources;
use crate::import::input::{at, text_at};
use crate::manifest::{Invalid, Node};

pub const KEYS: [&str; 5] = ["seriesQuery", "seriesFilters", "resources", "name", "metricsQuery"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Api {
    Custom,
    External,
}

pub struct Rule {
    pub line: u64,
    pub api: Api,
    pub series_query: String,
    pub metrics_query: String,
    pub resources: Resources,
    /// Whether the asker's namespace limits the series. The adapter reads the key only on external rules.
    pub is_namespaced: bool,
    /// Each with whether it must match.
    filters: Vec<(Regex, bool)>,
    name_pattern: Option<Regex>,
    name_as: Option<String>,
}

impl Rule {
    pub fn read(node: &Node, api: Api) -> Result<Self, Invalid> {
        node.with_keys(&KEYS)?;
        node.get("name").map(|name| name.with_keys(&["matches", "as"])).transpose()?;
        let name_pattern = pattern(node, "name.matches")?;
        let name_as = text_at(node, "name.as").map(String::from);
        if name_as.is_none() && name_pattern.as_ref().is_some_and(|pattern| pattern.captures_len() > 2) {
            return Err(node.require("name")?.invalid("needs `as`, since `matches` has several groups"));
        }
        let namespaced = at(node, "resources.namespaced").map(|node| node.one_of(&[("true", true), ("false", false)]));
        Ok(Self {
            line: node.line,
            api,
            series_query: node.require("seriesQuery")?.text()?.trim().into(),
            metrics_query: node.require("metricsQuery")?.text()?.trim().into(),
            resources: Resources::read(node)?,
            is_namespaced: namespaced.transpose()?.unwrap_or(true) || api == Api::Custom,
            filters: node.list("seriesFilters")?.iter().map(filter).collect::<Result<_, _>>()?,
            name_pattern,
            name_as,
        })
    }

    /// `None` if the rule passes over this series.
    pub fn metric_name(&self, series: &str) -> Option<String> {
        if self.filters.iter().any(|(filter, must_match)| filter.is_match(series) != *must_match) {
            return None;
        }
        static ANYTHING: std::sync::LazyLock<Option<Regex>> = std::sync::LazyLock::new(|| Regex::new(".*").ok());
        let captures = self.name_pattern.as_ref().or(ANYTHING.as_ref())?.captures(series)?;
        let mut name = String::new();
        // Go and the regex crate read `$1` and `${1}` alike.
        captures.expand(self.name_as.as_deref().unwrap_or(if captures.len() > 1 { "$1" } else { "$0" }), &mut name);
        Some(name)
    }
}

fn filter(node: &Node) -> Result<(Regex, bool), Invalid> {
    match (pattern(node.with_keys(&["is", "isNot"])?, "is")?, pattern(node, "isNot")?) {
        (Some(is), None) => Ok((is, true)),
        (None, Some(is_not)) => Ok((is_not, false)),
        _ => Err(node.invalid("needs one of `is` and `isNot` in each item")),
    }
}

fn pattern(node: &Node, path: &str) -> Result<Option<Regex>, Invalid> {
    let (Some(node), Some(text)) = (at(node, path), text_at(node, path)) else { return Ok(None) };
    Regex::new(text).map(Some).map_err(|error| {
        node.invalid(format!("is not a regular expression: {}", error.to_string().lines().last().unwrap_or_default()))
    })
}
