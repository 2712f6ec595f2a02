//! The API groups and versions that are served.

use std::fmt;

use serde::{Serialize, Serializer};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Group {
    External,
    Custom,
}

impl Group {
    pub const ALL: [Self; 2] = [Self::External, Self::Custom];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|group| group.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::External => "external.metrics.k8s.io",
            Self::Custom => "custom.metrics.k8s.io",
        }
    }

    /// The kind of every answer.
    pub fn kind(self) -> &'static str {
        match self {
            Self::External => "ExternalMetricValueList",
            Self::Custom => "MetricValueList",
        }
    }

    /// The preferred one first.
    pub fn versions(self) -> impl Iterator<Item = Version> {
        Version::ALL.into_iter().filter(move |version| version.group() == self)
    }
}

/// Prints as `GROUP/VERSION`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    ExternalV1beta1,
    CustomV1beta2,
    CustomV1beta1,
}

impl Version {
    pub const ALL: [Self; 3] = [Self::ExternalV1beta1, Self::CustomV1beta2, Self::CustomV1beta1];

    pub fn named(group: &str, version: &str) -> Option<Self> {
        Group::named(group)?.versions().find(|candidate| candidate.name() == version)
    }

    pub fn group(self) -> Group {
        match self {
            Self::ExternalV1beta1 => Group::External,
            Self::CustomV1beta2 | Self::CustomV1beta1 => Group::Custom,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::ExternalV1beta1 | Self::CustomV1beta1 => "v1beta1",
            Self::CustomV1beta2 => "v1beta2",
        }
    }

    /// The group, version and kind of every answer.
    pub fn kind(self) -> Kind {
        Kind { group: self.group().name(), version: self.name(), kind: self.group().kind() }
    }
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct Kind {
    group: &'static str,
    version: &'static str,
    kind: &'static str,
}

impl fmt::Display for Version {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.group().name(), self.name())
    }
}

impl Serialize for Version {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
