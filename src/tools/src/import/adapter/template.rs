//! The adapter's Go templates, as far as they only insert values.

/// Stands in a query where the adapter puts the request's matchers. It is a matcher itself, so that the query parses.
pub const MATCHERS: &str = "__request_matchers__=\"here\"";

/// Replaces each `<<ACTION>>` with its value.
pub fn expand(text: &str, mut value_of: impl FnMut(&str) -> Result<String, String>) -> Result<String, String> {
    let (mut expanded, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once("<<") {
        let (action, after) = after.split_once(">>").ok_or("opens with << and never closes")?;
        // A dash at either end trims the spaces on that side.
        let (before, action) = action.strip_prefix("- ").map_or((before, action), |action| (before.trim_end(), action));
        let (action, after) = action.strip_suffix(" -").map_or((action, after), |action| (action, after.trim_start()));
        expanded.extend([before, &value_of(action.trim())?]);
        rest = after;
    }
    Ok(expanded + rest)
}

/// What one kind of request gives to a `metricsQuery`.
pub struct Request<'a> {
    pub series: &'a str,
    pub namespace_label: Option<&'a str>,
    pub object_label: Option<&'a str>,
}

pub struct Filled {
    /// It holds [`MATCHERS`], and our placeholders.
    pub query: String,
    /// The labels whose values the query takes from the HPA's selector.
    pub selector_labels: Vec<String>,
}

pub fn fill(metrics_query: &str, request: &Request<'_>) -> Result<Filled, String> {
    let mut selector_labels: Vec<String> = Vec::new();
    let query = expand(metrics_query, |action| match (action, label_asked_for(action)) {
        (".Series", _) => Ok(request.series.into()),
        (".LabelMatchers", _) => Ok(MATCHERS.into()),
        (".GroupBy", _) => Ok(request.object_label.unwrap_or_default().into()),
        (_, label @ Some(_)) if label == request.namespace_label => Ok("<<namespace>>".into()),
        // Our placeholder of that name is the asker's namespace, never the selector's.
        (_, Some(label)) if Some(label) != request.object_label && label != "namespace" => {
            if selector_labels.iter().all(|known| known != label) {
                selector_labels.push(label.into());
            }
            Ok(format!("<<{label}>>"))
        }
        _ => Err(format!("has <<{action}>>, for which there is no placeholder")),
    });
    Ok(Filled { query: query.map_err(|problem| format!("metricsQuery {problem}"))?, selector_labels })
}

fn label_asked_for(action: &str) -> Option<&str> {
    let label = match action.split_whitespace().collect::<Vec<_>>()[..] {
        ["index", ".LabelValuesByName", quoted] => quoted.strip_prefix(['"', '`'])?.strip_suffix(['"', '`'])?,
        [field] => field.strip_prefix(".LabelValuesByName.")?,
        _ => return None,
    };
    Some(label)
}
