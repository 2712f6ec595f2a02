//! The request that a metric makes.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use tidegauge_source::text::{Lookalike, one_line};
use tidegauge_source::{Arguments, SettingErrors, SourceError, Template};

use tidegauge_kit::client::{Address, Request, is_secret_parameter, refuse_lookalikes};
use tidegauge_kit::extract::json::escape_string;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
#[schemars(rename = "HttpMethod")]
pub(super) enum Method {
    #[serde(alias = "get")]
    Get,
    #[serde(alias = "post")]
    Post,
}

#[derive(Debug)]
pub(super) struct RequestTemplate {
    path: Template,
    /// Present for a POST.
    body: Option<Body>,
}

#[derive(Debug)]
enum Body {
    Json(Template),
    Form(Template),
}

impl RequestTemplate {
    pub(super) fn new(
        address: &Address,
        path: &str,
        method: Option<Method>,
        body: Option<Value>,
    ) -> Result<Self, SettingErrors> {
        let mut errors = SettingErrors::default();
        let path = errors.keep(checked_path(address, path.trim_ascii()));
        if method == Some(Method::Get) && body.is_some() {
            errors.push("body", "a GET has no body", "set method to POST, or remove body");
        }
        let body = match body {
            Some(body) => errors.keep(Body::new(body)),
            None if method == Some(Method::Post) => errors.keep(Body::new("".into())),
            None => None,
        };
        errors.or(path.map(|path| Self { path, body }))
    }

    pub(super) fn placeholders(&self) -> impl Iterator<Item = String> {
        let in_body =
            self.body.iter().flat_map(|(Body::Json(template) | Body::Form(template))| template.placeholders());
        self.path.placeholders().chain(in_body)
    }

    pub(super) fn fill(
        &self,
        address: &Address,
        accept: &'static str,
        arguments: &Arguments,
    ) -> Result<Request, SourceError> {
        let request = Request::get(address.join(&self.path.fill(arguments, percent_encode))?, accept);
        Ok(match &self.body {
            None => request,
            Some(Body::Json(body)) => request.posting("application/json", body.fill(arguments, escape_string)),
            Some(Body::Form(body)) => {
                request.posting("application/x-www-form-urlencoded", body.fill(arguments, percent_encode))
            }
        })
    }

    /// Leaves out the body, which may hold a password.
    pub(super) fn describe(&self, address: &Address, arguments: &Arguments) -> String {
        let target = self.path.fill(arguments, str::to_owned);
        let (path, query) = target.split_once('?').unwrap_or((&target, ""));
        let hide = |pair: &str| match pair.split_once('=') {
            Some((name, _)) if is_secret_parameter(name) => {
                format!("{name}=<secret>")
            }
            _ => pair.to_owned(),
        };
        let query = query.split('&').map(hide).collect::<Vec<_>>().join("&");
        let method = if self.body.is_some() { "POST" } else { "GET" };
        let line = format!("{method} {address}/{}?{query}", path.trim_start_matches('/'));
        one_line(line.trim_end_matches(['?', '/']), 600)
    }
}

fn percent_encode(value: &str) -> String {
    utf8_percent_encode(value, RESERVED).to_string()
}

fn checked_path(address: &Address, path: &str) -> Result<Template, SettingErrors> {
    refuse_lookalikes("path", path)?;
    if path.starts_with("http://") || path.starts_with("https://") {
        return Err(SettingErrors::one("path", "this is a whole URL", "put the scheme and host in the source's url"));
    }
    address.join(path).map_err(|error| SettingErrors::one("path", error.to_string(), "write the path in full"))?;
    Template::parse("path", path)
}

impl Body {
    fn new(written: Value) -> Result<Self, SettingErrors> {
        let text = match written {
            Value::String(text) if !text.trim_start().starts_with(['{', '[']) => {
                return Template::parse("body", &text).map(Self::Form);
            }
            Value::String(text) => text,
            structure => structure.to_string(),
        };
        let template = Template::parse("body", &text)?;
        // An `x` is valid only inside a string, and there only where it is no part of an escape.
        let trial = template.fill(&Arguments::default(), |_| "x".into());
        let Some(Err(error)) =
            serde_json::Deserializer::from_str(&trial).into_iter::<IgnoredAny>().find(Result::is_err)
        else {
            return Ok(Self::Json(template));
        };
        let fix = match text.chars().find_map(Lookalike::of) {
            Some(lookalike) => format!("it has {}: {}", lookalike.name(), lookalike.fix()),
            None => "mend it, and keep each placeholder inside a JSON string".into(),
        };
        Err(SettingErrors::one("body", format!("the body is not valid JSON: {error}"), fix))
    }
}
