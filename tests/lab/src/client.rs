//! An HTTP client for one server, and replies read whole.

use reqwest::header::HeaderMap;
use reqwest::{Certificate, Identity, Method, RequestBuilder, Url};
use serde_json::Value;

use crate::{KeyPair, PATIENCE, install_crypto};

/// A client bound to one base URL. It uses no proxy and follows no redirect.
#[derive(Debug, Clone)]
pub struct Client {
    base: String,
    http: reqwest::Client,
}

impl Client {
    /// For plain HTTP.
    pub fn plain(base: &str) -> Self {
        Self::tls(base, "", None)
    }

    /// Trusts only the authorities in the PEM text `roots`, and presents `identity` if there is one.
    pub fn tls(base: &str, roots: &str, identity: Option<&KeyPair>) -> Self {
        install_crypto();
        let mut builder = reqwest::Client::builder()
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .timeout(PATIENCE)
            .tls_certs_only(Certificate::from_pem_bundle(roots.as_bytes()).expect("certificates in PEM"));
        if let Some(KeyPair { certificate, key }) = identity {
            builder = builder.identity(Identity::from_pem(format!("{certificate}{key}").as_bytes()).expect("a pair"));
        }
        Self { base: base.to_owned(), http: builder.build().expect("an HTTP client") }
    }

    pub fn url(&self) -> &str {
        &self.base
    }

    /// A request to add headers or a body to, and then pass to [`Reply::of`].
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}{path}", self.base))
    }

    pub async fn get(&self, path: &str) -> Reply {
        Reply::of(self.request(Method::GET, path)).await
    }
}

/// A whole reply. When none came, `status` is 0 and `text` says why, so polling needs no second kind of failure.
#[derive(Debug, Clone)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

impl Reply {
    /// Sends the request.
    pub async fn of(request: RequestBuilder) -> Self {
        let exchange = async {
            let response = request.send().await?;
            let (status, headers) = (response.status().as_u16(), response.headers().clone());
            Ok::<_, reqwest::Error>(Self { status, headers, text: response.text().await? })
        };
        exchange.await.unwrap_or_else(|error| Self { status: 0, headers: HeaderMap::new(), text: format!("{error:?}") })
    }

    /// `Ok` for a 2xx status; suits [`eventually`](crate::eventually).
    pub fn ok(self) -> Result<Self, String> {
        if (200..300).contains(&self.status) { Ok(self) } else { Err(format!("{}: {}", self.status, self.text)) }
    }

    /// The reply, after checking that its status is 2xx.
    #[track_caller]
    pub fn success(self) -> Self {
        self.ok().expect("the request failed")
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_else(|_| panic!("not JSON: {}: {}", self.status, self.text))
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// All `Warning` headers, one a line.
    pub fn warnings(&self) -> String {
        let texts = self.headers.get_all("warning").iter().filter_map(|value| value.to_str().ok());
        texts.collect::<Vec<_>>().join("\n")
    }

    /// The sum of a metric list's items, as the HPA takes it. `None` for an error or an empty list.
    pub fn total(&self) -> Option<f64> {
        let list: Value = serde_json::from_str(&self.text).ok()?;
        let values = list["items"].as_array()?.iter().map(|item| quantity(item["value"].as_str().expect("a value")));
        values.reduce(|sum, value| sum + value)
    }
}

/// The path of an external metric. An empty `selector` is left out.
pub fn external_path(namespace: &str, metric: &str, selector: &str) -> String {
    let path = format!("/apis/external.metrics.k8s.io/v1beta1/namespaces/{namespace}/{metric}");
    if selector.is_empty() {
        return path;
    }
    let url = Url::parse_with_params("http://localhost", [("labelSelector", selector)]).expect("a URL");
    format!("{path}?{}", url.query().unwrap_or_default())
}

/// Reads a decimal Kubernetes Quantity, without the product's code, so that tests can judge that code.
#[track_caller]
pub fn quantity(text: &str) -> f64 {
    let suffixes = [('n', -9), ('u', -6), ('m', -3), ('k', 3), ('M', 6), ('G', 9), ('T', 12), ('P', 15), ('E', 18)];
    let scaled = suffixes.iter().find_map(|(suffix, power)| Some(format!("{}e{power}", text.strip_suffix(*suffix)?)));
    scaled.as_deref().unwrap_or(text).parse().unwrap_or_else(|_| panic!("{text:?} is not a Quantity"))
}
