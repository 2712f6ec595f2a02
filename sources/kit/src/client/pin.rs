//! `<<namespace>>` in a source's own headers and parameters. It pins each call to the namespace that asks, in a place
//! that no metric can write to.

use tidegauge_source::{Arguments, ErrorKind, SourceError, Template};

/// Internal. The placeholder that the engine fills from a request's path, never from its selector.
pub const NAMESPACE: &str = "namespace";

/// Any other text stays as it is, since a password may hold `<<`.
fn template(text: &str) -> Option<Template> {
    let template = Template::parse("", text).ok()?;
    let has_namespace = template.placeholders().any(|name| name == NAMESPACE);
    has_namespace.then_some(template)
}

pub(crate) fn is_pinned(text: &str) -> bool {
    template(text).is_some()
}

/// Internal. The namespace that asks, if the query has that placeholder.
pub fn namespace_of(arguments: &Arguments) -> Option<&str> {
    arguments.iter().find(|(name, _)| *name == NAMESPACE).map(|(_, value)| value)
}

pub(crate) fn fill(text: &str, namespace: Option<&str>) -> Result<String, SourceError> {
    match (template(text), namespace) {
        (None, _) => Ok(text.to_owned()),
        (Some(template), Some(namespace)) => {
            Ok(template.fill(&Arguments::from_iter([(NAMESPACE, namespace)]), str::to_owned))
        }
        (Some(_), None) => Err(SourceError::new(ErrorKind::Rejected, "this call has no namespace for <<namespace>>")),
    }
}
