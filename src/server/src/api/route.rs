//! Reads a URL. Routing and authorization see the same segments, decoded once, so they cannot disagree.

use std::borrow::Cow;

use axum::http::StatusCode;
use percent_encoding::percent_decode_str;
use tidegauge_source::Selector;

use super::group::{Group, Version};
use super::status::Status;
use tidegauge_cluster::user::Access;

const MAX_PATH_BYTES: usize = 2048;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route<'a> {
    External { namespace: &'a str, metric: &'a str },
    Custom(CustomRoute<'a>),
    Page(Page),
    Unknown,
}

/// What the server says about itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Page {
    Liveness,
    Readiness,
    OwnMetrics,
    Groups,
    Group(Group),
    Resources(Version),
    OpenApiV2,
    OpenApiV3Index,
    OpenApiV3(Version),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CustomRoute<'a> {
    pub version: Version,
    pub namespace: Option<&'a str>,
    pub resource: &'a str,
    /// `None` for `*`.
    pub name: Option<&'a str>,
    pub metric: &'a str,
}

/// With [`segments`], it refuses what another server, such as the one behind `forward`, could read as a different path.
pub fn decode(path: &str) -> Result<Cow<'_, str>, Status> {
    if path.len() > MAX_PATH_BYTES {
        return Err(Status::new(StatusCode::BAD_REQUEST, format!("the path is longer than {MAX_PATH_BYTES} bytes")));
    }
    if !path.contains('%') {
        return Ok(path.into());
    }
    let has_no_new_slash = |decoded: &Cow<'_, str>| decoded.matches('/').count() == path.matches('/').count();
    percent_decode_str(path).decode_utf8().ok().filter(has_no_new_slash).ok_or_else(ambiguous)
}

pub fn segments(decoded: &str) -> Result<Vec<&str>, Status> {
    let mut segments = Vec::with_capacity(8);
    segments.extend(decoded.strip_prefix('/').unwrap_or(decoded).split_terminator('/'));
    if segments.iter().any(|segment| matches!(*segment, "" | "." | "..")) { Err(ambiguous()) } else { Ok(segments) }
}

fn ambiguous() -> Status {
    Status::new(StatusCode::BAD_REQUEST, "a segment of the path is empty, '.' or '..', holds a '/', or is not UTF-8")
}

impl<'a> Route<'a> {
    pub fn of(segments: &[&'a str]) -> Self {
        let known = match *segments {
            ["apis", group, version, ref rest @ ..] if !rest.is_empty() => {
                Version::named(group, version).and_then(|version| Self::below(version, rest))
            }
            _ => Page::of(segments).map(Self::Page),
        };
        known.unwrap_or(Self::Unknown)
    }

    /// The kubelet has no credentials.
    pub fn is_open_to_all(self) -> bool {
        matches!(self, Self::Page(Page::Liveness | Page::Readiness))
    }

    fn below(version: Version, segments: &[&'a str]) -> Option<Self> {
        let custom = |namespace, resource, name: &'a str, metric| {
            Self::Custom(CustomRoute { version, namespace, resource, name: (name != "*").then_some(name), metric })
        };
        Some(match (version.group(), segments) {
            (Group::External, &["namespaces", namespace, metric]) => Self::External { namespace, metric },
            (Group::External, _) => return None,
            (Group::Custom, &["namespaces", namespace, "metrics", metric]) => {
                custom(Some(namespace), "namespaces", namespace, metric)
            }
            // A right in one namespace must not reach the metrics of another.
            (Group::Custom, ["namespaces", _, "namespaces", ..]) => return None,
            (Group::Custom, &["namespaces", namespace, resource, name, metric]) => {
                custom(Some(namespace), resource, name, metric)
            }
            // Kubernetes reads the first as a namespace's prefix, and the others as verbs.
            (Group::Custom, ["namespaces" | "watch" | "proxy", ..]) => return None,
            (Group::Custom, &[resource, name, metric]) => custom(None, resource, name, metric),
            (Group::Custom, _) => return None,
        })
    }
}

impl Page {
    fn of(segments: &[&str]) -> Option<Self> {
        match *segments {
            ["livez" | "healthz"] => Some(Self::Liveness),
            ["readyz"] => Some(Self::Readiness),
            ["metrics"] => Some(Self::OwnMetrics),
            ["apis"] => Some(Self::Groups),
            ["apis", group] => Group::named(group).map(Self::Group),
            ["apis", group, version] => Version::named(group, version).map(Self::Resources),
            ["openapi", "v2"] => Some(Self::OpenApiV2),
            ["openapi", "v3"] => Some(Self::OpenApiV3Index),
            ["openapi", "v3", "apis", group, version] => Version::named(group, version).map(Self::OpenApiV3),
            _ => None,
        }
    }
}

/// The right that reading this path takes, as kube-apiserver derives it.
pub fn access<'a>(segments: &[&'a str]) -> Access<'a> {
    let ["apis", group, version, first, ref rest @ ..] = *segments else {
        return Access::Path { verb: "get", path: format!("/{}", segments.join("/")) };
    };
    let (namespace, resource, rest) = match (first, rest) {
        ("namespaces", &[namespace] | &[namespace, "status" | "finalize", ..]) => (namespace, first, rest),
        ("namespaces", &[namespace, resource, ref rest @ ..]) => (namespace, resource, rest),
        _ => ("", first, rest),
    };
    let [name, subresource] = [0, 1].map(|position| rest.get(position).copied().unwrap_or_default());
    let verb = if name.is_empty() { "list" } else { "get" };
    Access::Resource { verb, group, version, namespace, resource, name, subresource }
}

/// The query parameters that mean something here. Of a repeated one, the first counts.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Parameters<'a> {
    labels: Option<Cow<'a, str>>,
    metric_labels: Option<Cow<'a, str>>,
    pub wants_explanation: bool,
}

const LABELS: &str = "labelSelector";
const METRIC_LABELS: &str = "metricLabelSelector";

impl<'a> Parameters<'a> {
    pub fn of(query: Option<&'a str>) -> Result<Self, Status> {
        let mut parameters = Self::default();
        for (name, value) in form_urlencoded::parse(query.unwrap_or_default().as_bytes()) {
            match &*name {
                LABELS => parameters.labels = parameters.labels.or(Some(value)),
                METRIC_LABELS => parameters.metric_labels = parameters.metric_labels.or(Some(value)),
                "explain" => parameters.wants_explanation = value == "true",
                "watch" if value != "0" && !value.eq_ignore_ascii_case("false") => {
                    return Err(Status::new(
                        StatusCode::METHOD_NOT_ALLOWED,
                        "metrics cannot be watched; read them again instead",
                    ));
                }
                _ => {}
            }
        }
        Ok(parameters)
    }

    pub fn label_selector(&self) -> Result<Selector, Status> {
        selector(LABELS, self.labels.as_deref())
    }

    pub fn metric_label_selector(&self) -> Result<Selector, Status> {
        selector(METRIC_LABELS, self.metric_labels.as_deref())
    }

    /// The selectors as they were written, encoded again.
    pub fn to_query(&self) -> String {
        let pairs = [(LABELS, &self.labels), (METRIC_LABELS, &self.metric_labels)];
        let given = pairs.into_iter().filter_map(|(name, value)| Some((name, value.as_deref()?)));
        form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish()
    }
}

fn selector(parameter: &str, text: Option<&str>) -> Result<Selector, Status> {
    text.unwrap_or_default()
        .parse()
        .map_err(|error| Status::new(StatusCode::BAD_REQUEST, format!("bad {parameter}: {error}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn right_for(path: &str) -> String {
        match access(&segments(&decode(path).unwrap()).unwrap()) {
            Access::Path { verb, path } => format!("{verb} {path}"),
            Access::Resource { verb, namespace, resource, name, subresource, .. } => {
                format!("{verb} {namespace}|{resource}|{name}|{subresource}")
            }
        }
    }

    #[test]
    fn each_path_takes_the_right_that_kubernetes_derives() {
        let cases = [
            ("/apis/g/v/namespaces/shop/depth", "list shop|depth||"),
            ("/apis/g/v/namespaces/shop/a%7Cb+c%2520/", "list shop|a|b+c%20||"),
            ("/apis/g/v/namespaces/shop/pods/%2A/rps", "get shop|pods|*|rps"),
            ("/apis/g/v/namespaces/shop/jobs.batch/web/rps", "get shop|jobs.batch|web|rps"),
            ("/apis/g/v/namespaces/shop/metrics/rps", "get shop|metrics|rps|"),
            ("/apis/g/v/namespaces/shop/status", "get shop|namespaces|shop|status"),
            ("/apis/g/v/nodes/one/load", "get |nodes|one|load"),
            ("/apis/g/v/", "get /apis/g/v"),
            ("/metrics", "get /metrics"),
            ("/", "get /"),
        ];
        for (path, expected) in cases {
            assert_eq!(right_for(path), expected, "{path}");
        }
    }

    #[test]
    fn ambiguous_paths_are_refused() {
        let long = "/a".repeat(MAX_PATH_BYTES);
        for path in
            ["/a//b", "/a/../b", "/a/%2e%2E/b", "/a/./b", "/a%2Fb", "/a/b%2f", "/%%2F", "/%ff", "/%c3/%a9", &long]
        {
            assert!(decode(path).and_then(|decoded| segments(&decoded).map(drop)).is_err(), "{path}");
        }
        for first in ["namespaces", "watch", "proxy"] {
            assert_eq!(Route::of(&["apis", "custom.metrics.k8s.io", "v1beta2", first, "a", "b"]), Route::Unknown);
        }
    }

    #[test]
    fn only_the_selectors_are_kept_of_a_query() {
        let query = "timeout=32s&labelSelector=a+in+(b,c)&labelSelector=d&metricLabelSelector=e%3Df&watch=false";
        let parameters = Parameters::of(Some(query)).unwrap();
        assert_eq!(parameters.label_selector().unwrap().to_string(), "a in (b,c)");
        assert_eq!(parameters.to_query(), "labelSelector=a+in+%28b%2Cc%29&metricLabelSelector=e%3Df");
        assert!(Parameters::of(Some("watch=true")).is_err());
    }
}
