//! Saying that a reply is a web page, which most often means a wrong path or a login.

use reqwest::header::{CONTENT_TYPE, HeaderMap};
use tidegauge_source::text::one_line;

use super::redactor::Redactor;

const MAX_SEARCHED_BYTES: usize = 64 << 10;
const MAX_TITLE_CHARS: usize = 80;
const LOGIN_WORDS: [&str; 6] = ["password", "login", "log in", "sign in", "signin", "sign-in"];

/// Such as `an HTML login page titled "Sign in"`, if the reply is a web page.
pub(super) fn describe(headers: &HeaderMap, body: &str, redactor: &Redactor) -> Option<String> {
    let content_type = headers.get(CONTENT_TYPE)?.to_str().ok()?;
    // PHP and Flask call whatever a handler prints text/html, even JSON.
    if !content_type.to_ascii_lowercase().contains("html") || !body.trim_start().starts_with('<') {
        return None;
    }
    let page = redactor.clean(body);
    let lowercase = page[..page.floor_char_boundary(MAX_SEARCHED_BYTES)].to_ascii_lowercase();
    let is_login = LOGIN_WORDS.iter().any(|word| lowercase.contains(word));
    let mut description = String::from(if is_login { "an HTML login page" } else { "an HTML page" });
    if let Some(tag) = lowercase.find("<title>") {
        let title = page[tag + "<title>".len()..].split('<').next().unwrap_or_default();
        let title = one_line(title, MAX_TITLE_CHARS);
        if !title.is_empty() {
            description = format!("{description} titled {title:?}");
        }
    }
    Some(description)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use reqwest::header::HeaderValue;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_page_is_described_in_one_line(page in "<(<title>|<TITLE>|</title>|<|İ|é|login| |\n|\0){0,8}") {
            let headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("Text/HTML"))]);
            let description = describe(&headers, &page, &Redactor::default()).unwrap();
            prop_assert!(description.starts_with("an HTML") && !description.contains(char::is_control));
        }
    }
}
