//! Content negotiation. Every Kubernetes client reads JSON, so nothing else is offered.

use axum::http::{HeaderMap, StatusCode, header};

use super::status::Status;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Json,
    /// In this version of `apidiscovery.k8s.io`.
    AggregatedDiscovery(&'static str),
}

pub fn require_json(headers: &HeaderMap) -> Result<(), Status> {
    // So it is with every read that an HPA makes.
    if headers.get(header::ACCEPT).is_some_and(|line| line.as_bytes().ends_with(b", */*")) {
        return Ok(());
    }
    choose(headers, |format| format == Format::Json).map(drop)
}

/// The format that the caller likes best among those on offer.
pub fn choose(headers: &HeaderMap, is_offered: impl Fn(Format) -> bool) -> Result<Format, Status> {
    let lines = headers.get_all(header::ACCEPT).iter().map(|line| line.to_str().unwrap_or_default());
    let mut clauses = lines.flat_map(|line| line.split(',')).filter(|clause| !clause.trim().is_empty()).peekable();
    if clauses.peek().is_none() {
        return Ok(Format::Json);
    }
    clauses
        .filter_map(read)
        .filter(|(format, quality)| is_offered(*format) && *quality > 0.0)
        .reduce(|best, next| if next.1 > best.1 { next } else { best })
        .map(|(format, _)| format)
        .ok_or_else(|| Status::new(StatusCode::NOT_ACCEPTABLE, "only application/json is served"))
}

fn read(clause: &str) -> Option<(Format, f32)> {
    let (media_type, parameters) = clause.split_once(';').unwrap_or((clause, ""));
    if !["application/json", "*/*", "application/*"].iter().any(|json| media_type.trim().eq_ignore_ascii_case(json)) {
        return None;
    }
    let parameter = |name: &str| {
        let mut pairs = parameters.split(';').filter_map(|pair| pair.split_once('='));
        pairs.find(|(key, _)| key.trim() == name).map(|(_, value)| value.trim())
    };
    let format = match (parameter("as"), parameter("g"), parameter("v")) {
        (None, ..) => Format::Json,
        (Some("APIGroupDiscoveryList"), Some("apidiscovery.k8s.io"), Some(version)) => {
            Format::AggregatedDiscovery(["v2", "v2beta1"].into_iter().find(|known| *known == version)?)
        }
        _ => return None,
    };
    Some((format, parameter("q").and_then(|quality| quality.parse().ok()).unwrap_or(1.0)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn accepting(text: &str) -> HeaderMap {
        HeaderMap::from_iter([(header::ACCEPT, text.parse().unwrap())])
    }

    #[test]
    fn known_clients_get_json_and_others_are_told() {
        assert!(require_json(&HeaderMap::new()).is_ok());
        let table = "application/json;as=Table;v=v1;g=meta.k8s.io";
        let kubectl = format!("{table},application/json");
        for text in ["", "application/vnd.kubernetes.protobuf, */*", &kubectl, "text/html,*/*;q=0.8"] {
            assert!(require_json(&accepting(text)).is_ok(), "{text}");
        }
        for text in [table, "application/vnd.kubernetes.protobuf", "application/yaml", "application/json;q=0"] {
            assert!(require_json(&accepting(text)).is_err(), "{text}");
        }
    }

    #[test]
    fn aggregated_discovery_comes_in_the_first_version_that_both_sides_know() {
        let clause = |version| format!("application/json;g=apidiscovery.k8s.io;v={version};as=APIGroupDiscoveryList");
        let chosen = |versions: [&'static str; 2]| choose(&accepting(&versions.map(clause).join(",")), |_| true).ok();
        assert_eq!(chosen(["v2", "v2beta1"]), Some(Format::AggregatedDiscovery("v2")));
        assert_eq!(chosen(["v3", "v2beta1"]), Some(Format::AggregatedDiscovery("v2beta1")));
        assert_eq!(chosen(["v3", "v4"]), None);
    }
}
