//! The headers that say who is calling.

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use tidegauge_source::{ErrorKind, Secret, SettingErrors, SourceError};

use super::redactor::Redactor;
use super::request::sensitive;
use super::{Address, Auth, BasicAuth, ClientSettings, pin, refuse_lookalikes};

const ONE_LOGIN: &str = "keep one of auth, bearerToken, basicAuth, an Authorization header and a user in the URL";

pub(super) struct Credentials {
    headers: Vec<(HeaderName, Secret)>,
    bearer_token: Option<Secret>,
    basic_auth: Option<BasicAuth>,
    /// Who signs in with `auth`.
    principal: Option<u64>,
    url_query_values: Vec<String>,
}

impl Credentials {
    pub(super) fn new(settings: &ClientSettings) -> Result<Self, SettingErrors> {
        let mut errors = SettingErrors::default();
        let headers = settings.headers.iter().filter_map(|(name, value)| errors.keep(header(name, value))).collect();
        let credentials = Self {
            headers,
            bearer_token: settings.bearer_token.clone(),
            basic_auth: settings.basic_auth.clone(),
            principal: settings.auth.as_ref().map(Auth::principal),
            url_query_values: Vec::new(),
        };
        for (name, value) in &settings.headers {
            if is_pinned(value) && !settings.fills_namespace {
                let message = "only the sources prometheus and http fill <<namespace>> in a header";
                errors.push(format!("headers.{name}"), message, "write the value out");
            }
        }
        if credentials.logins() > 1 {
            let field = if settings.auth.is_some() {
                "auth"
            } else if settings.basic_auth.is_some() {
                "basicAuth"
            } else {
                "bearerToken"
            };
            errors.push(field, "two settings would both set the Authorization header", ONE_LOGIN);
        }
        errors.or(Some(credentials))
    }

    pub(super) fn headers(&self) -> impl Iterator<Item = (&str, &Secret)> {
        self.headers.iter().map(|(name, value)| (name.as_str(), value))
    }

    pub(super) fn is_pinned(&self) -> bool {
        self.headers.iter().any(|(_, value)| is_pinned(value))
    }

    /// Who is calling, where the config itself says so.
    pub(super) fn caller(&self) -> Option<String> {
        match &self.basic_auth {
            Some(BasicAuth { username: Secret::Inline(name), .. }) => Some(name.clone()),
            _ => self.principal.map(|digest| digest.to_string()),
        }
    }

    fn logins(&self) -> usize {
        let in_headers = self.headers.iter().filter(|(name, _)| name == AUTHORIZATION).count();
        let keys = [self.bearer_token.is_some(), self.basic_auth.is_some(), self.principal.is_some()];
        in_headers + keys.into_iter().filter(|is_set| *is_set).count()
    }

    pub(super) fn add_from(&mut self, address: &Address) -> Result<(), SettingErrors> {
        self.url_query_values = address.query_values().collect();
        let Some((username, password)) = address.login.clone() else { return Ok(()) };
        if self.logins() > 0 {
            return Err(SettingErrors::one("url", "the URL holds credentials, and so does another setting", ONE_LOGIN));
        }
        self.basic_auth = Some(BasicAuth { username: Secret::Inline(username), password: Secret::Inline(password) });
        Ok(())
    }

    pub(super) fn reveal(&self, namespace: Option<&str>) -> Result<(HeaderMap, Redactor), SourceError> {
        let mut headers = HeaderMap::new();
        let mut secrets = self.url_query_values.clone();
        for (name, secret) in &self.headers {
            let mut value = secret.reveal()?;
            if is_pinned(secret) {
                value = pin::fill(&value, namespace)?;
            }
            headers.append(name, sensitive(name, &value)?);
            // A backend may echo the token of `Token abc` without its scheme.
            secrets.extend(value.split_once(' ').map(|(_, token)| token.to_owned()));
            secrets.push(value);
        }
        if let Some(secret) = &self.bearer_token {
            let token = secret.reveal()?.trim().to_owned();
            if token.is_empty() {
                return Err(SourceError::new(ErrorKind::Denied, "bearerToken is empty"));
            }
            headers.insert(AUTHORIZATION, sensitive(&AUTHORIZATION, &format!("Bearer {token}"))?);
            secrets.push(token);
        }
        if let Some(BasicAuth { username, password }) = &self.basic_auth {
            let (username, password) = (username.reveal()?, password.reveal()?);
            let encoded = BASE64_STANDARD.encode(format!("{username}:{password}"));
            headers.insert(AUTHORIZATION, sensitive(&AUTHORIZATION, &format!("Basic {encoded}"))?);
            secrets.push(encoded);
            // With no password, the user name is the API key.
            secrets.push(if password.is_empty() { username } else { password });
        }
        Ok((headers, Redactor::default().with(secrets)))
    }
}

fn is_pinned(value: &Secret) -> bool {
    matches!(value, Secret::Inline(text) if pin::is_pinned(text))
}

fn header(name: &str, value: &Secret) -> Result<(HeaderName, Secret), SettingErrors> {
    let field = format!("headers.{name}");
    refuse_lookalikes(&field, name)?;
    let name = HeaderName::try_from(name)
        .map_err(|_| SettingErrors::one(&field, "this is not a header name", "use letters, digits and hyphens"))?;
    if matches!(name.as_str(), "content-length" | "transfer-encoding") {
        return Err(SettingErrors::one(field, "this header is set from the body", "remove it"));
    }
    match value {
        Secret::Inline(text) if HeaderValue::from_str(text.trim_end()).is_err() => {
            Err(SettingErrors::one(field, "the value holds a line break or control character", "write it on one line"))
        }
        _ => Ok((name, value.clone())),
    }
}
