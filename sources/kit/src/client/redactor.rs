//! Keeping secrets out of messages.

use std::cmp::Reverse;
use std::sync::Arc;

/// Hiding a value such as the tenant `1` would garble every message and protect nothing.
const SHORTEST_HIDDEN: usize = 4;
const SECRET_WORDS: [&str; 7] = ["key", "token", "secret", "pass", "auth", "sig", "credential"];

/// Whether the name of a query parameter suggests that its value should not be shown.
pub fn is_secret_parameter(name: &str) -> bool {
    let name = name.to_lowercase();
    SECRET_WORDS.iter().any(|word| name.contains(word))
}

/// Internal. Hides secrets in a text, since some backends quote the credentials that they were sent.
#[derive(Clone, Default)]
pub struct Redactor(Arc<[String]>);

impl Redactor {
    /// One that hides `secrets` too.
    pub fn with(&self, secrets: impl IntoIterator<Item = String>) -> Self {
        let mut all = self.0.to_vec();
        for secret in secrets {
            if secret.len() >= SHORTEST_HIDDEN {
                // A URL is quoted as it was sent.
                all.push(form_urlencoded::byte_serialize(secret.as_bytes()).collect());
                all.push(secret);
            }
        }
        // The longest goes first, since it may hold a shorter one.
        all.sort_by_key(|secret| Reverse(secret.len()));
        all.dedup();
        Self(all.into())
    }

    /// Apply it before text is shortened, or half a secret may stay.
    pub fn clean(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "<secret>"))
    }
}
