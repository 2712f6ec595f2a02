//! An HTTP client that takes care of TLS, credentials, redirects, size limits and the source's
//! [`Host`](tidegauge_source::Host).
//!
//! Declare the settings with [`http_settings!`], make an [`Endpoint`] of them, and [`Endpoint::call`] it.

mod address;
mod auth;
mod credentials;
mod endpoint;
mod failure;
mod html;
mod local_secrets;
mod lookalikes;
pub(crate) mod pin;
mod pool;
mod redactor;
mod request;
mod response;
mod scrape_pool;
mod session;
mod settings;
mod signer;

pub use auth::{Auth, OAuth2Settings, OAuth2Tokens};
pub use endpoint::{Endpoint, EndpointSettings};
pub use local_secrets::LocalSecrets;
pub use request::Request;
pub use response::Reply;
pub use settings::{BasicAuth, ClientSettings};
pub use signer::Signer;

pub use crate::http_settings;

#[doc(no_inline)]
pub use reqwest::{Method, StatusCode, Url, header};

// Internal.
#[doc(hidden)]
pub use self::{
    address::Address,
    auth::{AwsSettings, BearerTokens, aws_error, aws_url, check_aws_region},
    failure::{bad_reply, not_json},
    lookalikes::refuse_lookalikes,
    pin::{NAMESPACE, namespace_of},
    redactor::{Redactor, is_secret_parameter},
    response::{EarlyParser, Response},
    session::{Client, Session},
    settings::checked_timeout,
};

/// Longer than the HPA's sync period, so that each sync finds its connection open.
const IDLE_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(50);
const PRODUCT: &str = concat!("tidegauge/", env!("CARGO_PKG_VERSION"));
