//! URLs, with their credentials taken out.

use reqwest::Url;

const SECRET_WORDS: [&str; 11] =
    ["key", "token", "secret", "pass", "pwd", "auth", "sig", "credential", "cookie", "session", "jwt"];

/// Each has one of [`SECRET_WORDS`] in it by chance.
const HARMLESS_WORDS: [&str; 14] = [
    "assign",
    "design",
    "consign",
    "signal",
    "signup",
    "author",
    "keyword",
    "keyspace",
    "monkey",
    "bypass",
    "compass",
    "passed",
    "passenger",
    "passive",
];

pub struct Address {
    /// With no user name and no password.
    pub url: Url,
    pub had_username: bool,
    pub had_password: bool,
}

impl Address {
    /// No error quotes `text`.
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut url = Url::parse(text.trim()).map_err(|cause| format!("is not a URL ({cause})"))?;
        let (had_username, had_password) = (!url.username().is_empty(), url.password().is_some());
        url.set_username("").and(url.set_password(None)).map_err(|()| "is not a URL with a scheme and a host")?;
        // With a / or a # in its password, a URL may parse, and have a part of that password after its host.
        if url.as_str().contains('@') {
            return Err("has an @ after its host; write it as %40, and in a password write / as %2F".into());
        }
        if let Some((name, _)) = url.query_pairs().find(|(name, _)| names_a_secret(name)) {
            return Err(secret_parameter(&name));
        }
        url.set_fragment(None);
        Ok(Self { url, had_username, had_password })
    }

    pub fn text(&self) -> &str {
        self.url.as_str().trim_end_matches('/')
    }
}

pub fn names_a_secret(name: &str) -> bool {
    // "Authorization" must not pass for "author".
    let mut name = name.to_lowercase().replace("authori", "auth");
    for word in HARMLESS_WORDS {
        name = name.replace(word, " ");
    }
    SECRET_WORDS.iter().any(|word| name.contains(word))
}

pub fn secret_parameter(name: &str) -> String {
    format!("has the parameter {name}, which may be a secret, and a query parameter cannot be read from a file")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_harmless_word_is_no_secret_and_hides_none() {
        for name in ["assignee", "author_id", "keywords", "Design", "passed"] {
            assert!(!names_a_secret(name), "{name}");
        }
        for name in ["sig", "X-Amz-Signature", "apikey", "Authorization", "assigneeToken", "author_pass", "passwd"] {
            assert!(names_a_secret(name), "{name}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_password_is_in_neither_the_url_nor_the_error(
            scheme in "http://|redis://|",
            password in r"[/\\?#@:%1=]{0,3}hunter2[/\\?#@:%1=]{0,3}",
        ) {
            let shown = Address::parse(&format!("{scheme}me:{password}@host/")).map(|address| address.text().to_owned());
            prop_assert!(!format!("{shown:?}").contains("hunter2"), "{shown:?}");
        }
    }
}
