//! Who asks, and for what: the two halves of a SubjectAccessReview.

use std::borrow::Cow;
use std::fmt;

const ANONYMOUS: &str = "system:anonymous";
const AUTHENTICATED: &str = "system:authenticated";
const UNAUTHENTICATED: &str = "system:unauthenticated";

/// Borrows from the request where it can, as the front proxy names the user anew each time.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct User<'a> {
    pub name: Cow<'a, str>,
    pub uid: Cow<'a, str>,
    pub groups: Vec<Cow<'a, str>>,
    /// A key may repeat.
    pub extra: Vec<(Cow<'a, str>, Cow<'a, str>)>,
}

impl User<'_> {
    pub fn anonymous() -> Self {
        Self { name: ANONYMOUS.into(), groups: vec![UNAUTHENTICATED.into()], ..Self::default() }
    }

    /// Adds the group through which kube-apiserver's own callers, who come with none, may read discovery.
    pub fn authenticated(mut self) -> Self {
        if !self.is_anonymous() && !self.is_in(AUTHENTICATED) && !self.is_in(UNAUTHENTICATED) {
            self.groups.push(AUTHENTICATED.into());
        }
        self
    }

    pub fn is_anonymous(&self) -> bool {
        self.name == ANONYMOUS
    }

    pub fn is_in(&self, group: &str) -> bool {
        self.groups.iter().any(|candidate| candidate == group)
    }
}

/// An empty field is an absent one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Access<'a> {
    Resource {
        verb: &'a str,
        group: &'a str,
        version: &'a str,
        namespace: &'a str,
        resource: &'a str,
        name: &'a str,
        subresource: &'a str,
    },
    Path {
        verb: &'a str,
        path: String,
    },
}

impl Access<'_> {
    /// The same verb on every resource of the API group, in every namespace. Absent for a path.
    pub fn to_whole_group(&self) -> Option<Self> {
        let &Self::Resource { verb, group, version, .. } = self else { return None };
        Some(Self::Resource { verb, group, version, namespace: "", resource: "*", name: "", subresource: "" })
    }
}

/// Worded like kube-apiserver's refusals, which operators know how to turn into a Role.
impl fmt::Display for Access<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Path { verb, path } => write!(formatter, "{verb} path {path:?}"),
            Self::Resource { verb, group, namespace, resource, subresource, .. } => {
                let slash = if subresource.is_empty() { "" } else { "/" };
                write!(formatter, "{verb} resource \"{resource}{slash}{subresource}\" in API group {group:?}")?;
                match *namespace {
                    "" => write!(formatter, " at the cluster scope"),
                    namespace => write!(formatter, " in the namespace {namespace:?}"),
                }
            }
        }
    }
}
