//! A team's secrets: written in place, or a key of one of its own Secrets. Never a file or a variable of ours.

use crate::tree::{Node, TeamSecret};

pub struct SecretKeyRef<'a> {
    pub namespace: &'a str,
    pub name: &'a str,
    pub key: &'a str,
}

pub struct SecretError {
    pub message: String,
    pub fix: String,
}

/// Where the value of a `secretKeyRef` comes from.
pub trait Secrets {
    /// `None` leaves it unread: the definition is validated without it. Such a source keeps to no address policy, so a
    /// server must not leave one unread.
    fn read(&self, reference: &SecretKeyRef<'_>) -> Result<Option<String>, SecretError>;
}

/// For checking objects with no cluster.
pub struct Unread;

impl Secrets for Unread {
    fn read(&self, _: &SecretKeyRef<'_>) -> Result<Option<String>, SecretError> {
        Ok(None)
    }
}

/// Notes on each map of `body` what it gives if a secret is wanted there. Only the decoder knows where one is: `{env:
/// prod}` may as well be a header or a label.
pub(super) fn confine(body: &mut Node, namespace: &str, secrets: &dyn Secrets) {
    body.mark_secrets(&mut |map| match read(map, namespace, secrets) {
        Ok(Some(value)) => TeamSecret::Value(value),
        Ok(None) => TeamSecret::Unread,
        Err(SecretError { message, fix }) => TeamSecret::Refused { message, fix },
    });
}

/// Whether [`confine`] has left a secret unread in `node` or below it.
pub(super) fn has_unread(node: &Node) -> bool {
    matches!(node.team_secret.as_deref(), Some(TeamSecret::Unread)) || node.children().iter().any(has_unread)
}

fn read(map: &Node, namespace: &str, secrets: &dyn Secrets) -> Result<Option<String>, SecretError> {
    let refuse = |message: &str| SecretError {
        message: message.into(),
        fix: "write a string, or {secretKeyRef: {name: SECRET, key: KEY}}".into(),
    };
    if map.entry("file").is_some() || map.entry("env").is_some() {
        return Err(refuse("a team's object may read no file and no environment variable"));
    }
    let (Some(reference), 1) = (map.entry("secretKeyRef"), map.children().len()) else {
        return Err(refuse("this is not a secret"));
    };
    let text_of = |key: &str| reference.entry(key).and_then(Node::as_text);
    match (text_of("name"), text_of("key"), reference.children().len()) {
        (Some(name), Some(key), 2) => secrets.read(&SecretKeyRef { namespace, name, key }),
        _ => Err(refuse("secretKeyRef takes a name and a key, of a Secret in the object's own namespace")),
    }
}
