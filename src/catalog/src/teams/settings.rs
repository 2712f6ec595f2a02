//! The central config's `teams` section. The doc comments of the keys are the schema's help text.

use std::collections::{BTreeMap, HashMap};

use schemars::JsonSchema;
use serde::Deserialize;
use tidegauge_engine::{Fingerprint, fingerprint};
use tidegauge_source::text::{closest, one_line};
use tidegauge_source::{Allowed, Context, SettingErrors, is_namespace};

use super::limits::LimitsSpec;
use crate::kinds::Kinds;
use crate::source::BuiltSource;

/// With this key, teams define metrics by MetricSource and Metric objects in their own namespaces.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(rename = "Teams")]
pub struct TeamsSpec {
    /// What teams may reach beyond their own namespace: hosts, *.SUFFIX, IP addresses and ranges.
    #[serde(default)]
    allow: Vec<Allowed>,
    /// Central sources that teams may query. Each lends its whole backend.
    #[serde(default)]
    shared_sources: Vec<String>,
    /// The namespaces whose objects are read. Default: all.
    namespaces: Option<Vec<String>>,
    /// The most that one namespace may use.
    #[serde(default)]
    limits: LimitsSpec,
}

/// What every team's objects are loaded with.
#[derive(Clone)]
pub struct Teams {
    pub allow: Vec<Allowed>,
    /// Sorted. Empty for all namespaces.
    pub namespaces: Vec<String>,
    pub(super) limits: LimitsSpec,
    pub(super) shared_sources: BTreeMap<String, BuiltSource>,
    pub(super) kinds: Kinds,
    pub(super) context: Context,
}

impl TeamsSpec {
    /// `sources` are the central ones by name. One that has a problem of its own is `None`.
    pub fn validate(
        self,
        sources: &HashMap<String, Option<BuiltSource>>,
        kinds: &Kinds,
        context: &Context,
    ) -> Result<Teams, SettingErrors> {
        let mut errors = SettingErrors::default();
        let mut shared_sources = BTreeMap::new();
        for (index, name) in self.shared_sources.into_iter().enumerate() {
            match sources.get(&name) {
                Some(built) => shared_sources.extend(built.clone().map(|built| (name, built))),
                None => {
                    let fix = match closest(&name, sources.keys().map(String::as_str)) {
                        Some(meant) => format!("did you mean {meant}?"),
                        None => "define it under sources:".into(),
                    };
                    errors.push(format!("sharedSources.{index}"), format!("unknown source {name}"), fix);
                }
            }
        }
        if self.namespaces.as_ref().is_some_and(Vec::is_empty) {
            errors.push("namespaces", "the list is empty", "list some, or remove the key to read all");
        }
        let mut namespaces = self.namespaces.unwrap_or_default();
        for (index, name) in namespaces.iter().enumerate().filter(|(_, name)| !is_namespace(name)) {
            let message = format!("{:?} is not the name of a namespace", one_line(name, 80));
            errors.push(format!("namespaces.{index}"), message, "list whole names in lowercase");
        }
        namespaces.sort();
        namespaces.dedup();
        let (kinds, context) = (kinds.clone(), context.clone());
        errors.or(Some(Teams { allow: self.allow, namespaces, limits: self.limits, shared_sources, kinds, context }))
    }
}

impl Teams {
    /// For objects that come with no central config: nothing is shared, and the limits are the default ones.
    pub fn by_default(kinds: &Kinds, context: &Context) -> Self {
        Self {
            allow: Vec::new(),
            namespaces: Vec::new(),
            limits: LimitsSpec::default(),
            shared_sources: BTreeMap::new(),
            kinds: kinds.clone(),
            context: context.clone(),
        }
    }

    /// Equal for settings under which every team loads the same.
    pub fn fingerprint(&self) -> Fingerprint {
        let shared: Vec<Fingerprint> = self.shared_sources.values().map(|source| source.id).collect();
        fingerprint((&self.allow, &self.namespaces, self.limits, shared))
    }
}
