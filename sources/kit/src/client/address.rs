//! The `url` of a source.

use std::fmt;

use percent_encoding::percent_decode_str;
use tidegauge_source::{ErrorKind, SettingErrors, SourceError};
use url::{Position, Url};

use super::refuse_lookalikes;

/// Internal. Its user, password and query may be secrets, so it prints without them.
#[derive(Clone)]
pub struct Address {
    /// Has no user or password.
    url: Url,
    pub(super) login: Option<(String, String)>,
}

impl Address {
    /// No error quotes `text`.
    pub fn parse(field: &str, text: &str) -> Result<Self, SettingErrors> {
        let refuse = |message: &str, fix: &str| SettingErrors::one(field, message, fix);
        let encode = "in a user name or password, write / as %2F, ? as %3F and # as %23";
        let text = text.trim_ascii();
        refuse_lookalikes(field, text)?;
        if !text.split_once("://").is_some_and(|(scheme, _)| matches!(&*scheme.to_lowercase(), "http" | "https")) {
            return Err(refuse("the URL is neither http nor https", "start it with http:// or https://"));
        }
        if text.contains("<<") {
            return Err(refuse("a source's URL cannot hold a placeholder", "move that part to the metric"));
        }
        let mut url = Url::parse(text).map_err(|cause| {
            let fix = if text.contains('@') { encode } else { "write it as http://HOST:PORT/PATH" };
            refuse(&format!("not a URL: {cause}"), fix)
        })?;
        // `http://user:12/34@host` is a valid URL, of the host `user`, and errors would print the password.
        if url[Position::BeforePath..].contains('@') {
            return Err(refuse("the URL has an @ after its host", &format!("{encode}; elsewhere, write @ as %40")));
        }
        let decode = |part: &str| percent_decode_str(part).decode_utf8_lossy().into_owned();
        let mut login = None;
        if !url.username().is_empty() || url.password().is_some() {
            login = Some((decode(url.username()), decode(url.password().unwrap_or_default())));
        }
        // These fail only for a URL with no host, which http does not allow.
        let _ = url.set_username("");
        let _ = url.set_password(None);
        url.set_fragment(None);
        Ok(Self { url, login })
    }

    /// Whether its scheme is `https`.
    pub fn is_https(&self) -> bool {
        self.url.scheme() == "https"
    }

    pub(super) fn url(&self) -> &Url {
        &self.url
    }

    pub(super) fn query_values(&self) -> impl Iterator<Item = String> {
        self.url.query_pairs().map(|(_, value)| value.into_owned())
    }

    /// Drops the first of `suffixes` that the path ends in.
    pub fn without_suffix(mut self, suffixes: &[&str]) -> Self {
        let path = self.url.path().trim_end_matches('/').to_owned();
        self.url.set_path(suffixes.iter().find_map(|suffix| path.strip_suffix(suffix)).unwrap_or(&path));
        self
    }

    /// Appends a path and a query to this address's own. The result never leaves its host or its path.
    pub fn join(&self, path_and_query: &str) -> Result<Url, SourceError> {
        let (path, query) = path_and_query.split_once('?').unwrap_or((path_and_query, ""));
        let goes_up = path.split(['/', '\\']).any(|step| percent_decode_str(step).eq(*b".."));
        if goes_up || path.contains(['\t', '\r', '\n']) {
            return Err(SourceError::new(ErrorKind::Rejected, "a path may hold neither .. nor a line break or tab"));
        }
        let mut url = self.url.clone();
        if !path.is_empty() {
            url.set_path(&format!("{}/{}", self.url.path().trim_end_matches('/'), path.trim_start_matches('/')));
        }
        match (self.url.query().unwrap_or_default(), query) {
            ("", "") => url.set_query(None),
            (only, "") | ("", only) => url.set_query(Some(only)),
            (own, added) => url.set_query(Some(&format!("{own}&{added}"))),
        }
        Ok(url)
    }
}

/// A URL without the parts that may be secrets.
pub(super) fn shown(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path().trim_end_matches('/'))
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&shown(&self.url))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn no_path_leaves_the_address(path in r"(/|\\|\.|%2e|%2E|%|\?|#|@|:|\t|\n| |a|é|http://b){0,8}") {
            if let Ok(url) = Address::parse("url", "http://host/base").unwrap().join(&path) {
                prop_assert!(url.as_str().starts_with("http://host/base"), "{url}");
            }
        }

        #[test]
        fn no_password_is_shown_however_it_breaks_the_url(around in r"[/\\?#@:%1 \[\]]{0,3}", after in r"[/\\?#@:%1]{0,3}") {
            let shown = match Address::parse("url", &format!("http://me:{around}hunter2{after}@host/")) {
                Ok(address) => address.to_string(),
                Err(errors) => format!("{errors:?}"),
            };
            prop_assert!(!shown.contains("hunter2"), "{shown}");
        }
    }
}
