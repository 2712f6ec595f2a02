//! Logging in to a broker. No error quotes the broker's own words, which may hold the credentials.

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::{SaslAuthenticateRequest, SaslHandshakeRequest};
use schemars::JsonSchema;
use serde::Deserialize;
use tidegauge_source::text::list_some;
use tidegauge_source::{ErrorKind, Secret, SourceError};

use super::connection::Connection;
use super::scram::{self, Scram};
use super::token::Token;

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[schemars(rename = "KafkaSaslMechanism")]
pub enum Mechanism {
    #[serde(rename = "PLAIN")]
    Plain,
    #[serde(rename = "SCRAM-SHA-256")]
    ScramSha256,
    #[serde(rename = "SCRAM-SHA-512")]
    ScramSha512,
    #[serde(rename = "OAUTHBEARER")]
    OauthBearer,
}

impl Mechanism {
    pub fn name(self) -> &'static str {
        match self {
            Self::Plain => "PLAIN",
            Self::ScramSha256 => "SCRAM-SHA-256",
            Self::ScramSha512 => "SCRAM-SHA-512",
            Self::OauthBearer => "OAUTHBEARER",
        }
    }
}

/// Where the credentials come from.
pub enum Sasl {
    Password { mechanism: Mechanism, username: Secret, password: Secret },
    Token { token: Token, extensions: BTreeMap<String, String> },
}

/// The credentials at one moment.
#[derive(PartialEq)]
pub enum Login {
    Password { mechanism: Mechanism, username: String, password: String },
    Token { token: String, extensions: BTreeMap<String, String> },
}

impl Sasl {
    pub async fn login(&self) -> Result<Login, SourceError> {
        Ok(match self {
            Self::Password { mechanism, username, password } => Login::Password {
                mechanism: *mechanism,
                username: checked("username", username.reveal()?)?,
                password: checked("password", password.reveal()?)?,
            },
            Self::Token { token, extensions } => {
                Login::Token { token: checked("token", token.get().await?)?, extensions: extensions.clone() }
            }
        })
    }
}

/// The mechanisms separate their fields with these two characters, and cannot escape them.
fn checked(key: &str, value: String) -> Result<String, SourceError> {
    if value.is_empty() || value.contains(['\0', '\x01']) {
        return Err(SourceError::new(ErrorKind::Denied, format!("sasl.{key} is empty or holds a control character")));
    }
    Ok(value)
}

impl Login {
    pub async fn authenticate(&self, connection: &mut Connection) -> Result<(), SourceError> {
        match self {
            Self::Password { mechanism, username, password } => {
                handshake(connection, *mechanism).await?;
                match mechanism {
                    Mechanism::ScramSha256 => prove(connection, Scram::new(scram::SHA_256, username)?, password).await,
                    Mechanism::ScramSha512 => prove(connection, Scram::new(scram::SHA_512, username)?, password).await,
                    _ => present(connection, format!("\0{username}\0{password}")).await,
                }
            }
            Self::Token { token, extensions } => {
                handshake(connection, Mechanism::OauthBearer).await?;
                let extensions: String = extensions.iter().map(|(name, value)| format!("{name}={value}\x01")).collect();
                present(connection, format!("n,,\x01auth=Bearer {token}\x01{extensions}\x01")).await
            }
        }
    }
}

async fn handshake(connection: &mut Connection, mechanism: Mechanism) -> Result<(), SourceError> {
    let name = mechanism.name();
    let reply = connection.call(&SaslHandshakeRequest::default().with_mechanism(name.into())).await?;
    let problem = match ResponseError::try_from_code(reply.error_code) {
        None => return Ok(()),
        Some(ResponseError::UnsupportedSaslMechanism) => {
            format!("does not take {name}, only {}", list_some(reply.mechanisms.iter().map(|name| name.as_str())))
        }
        Some(ResponseError::IllegalSaslState) => "takes no login on this port; remove sasl".into(),
        Some(error) => format!("refused to begin a login: {error}"),
    };
    Err(SourceError::new(ErrorKind::Denied, format!("broker {} {problem}", connection.broker)))
}

/// For the mechanisms that take one message. To a bad token, the broker first answers with a challenge.
async fn present(connection: &mut Connection, message: String) -> Result<(), SourceError> {
    let challenge = exchange(connection, message).await?;
    if challenge.is_empty() { Ok(()) } else { Err(refused(connection)) }
}

async fn prove(connection: &mut Connection, scram: Scram, password: &str) -> Result<(), SourceError> {
    let challenge = exchange(connection, scram.greeting()).await?;
    let Some(proof) = scram.answer(&challenge, password) else {
        let message = format!("the SCRAM challenge of broker {} is not valid", connection.broker);
        return Err(SourceError::new(ErrorKind::BadReply, message));
    };
    let signature = exchange(connection, proof.message.clone()).await?;
    if !proof.is_confirmed_by(&signature) {
        let message = format!("broker {} could not prove that it knows the password", connection.broker);
        return Err(SourceError::new(ErrorKind::Denied, message));
    }
    Ok(())
}

async fn exchange(connection: &mut Connection, message: String) -> Result<Bytes, SourceError> {
    let reply = connection.call(&SaslAuthenticateRequest::default().with_auth_bytes(message.into())).await?;
    if reply.error_code != 0 {
        return Err(refused(connection));
    }
    if reply.session_lifetime_ms > 0 {
        // The broker hangs up on the first request after that time.
        connection.expire_within(Duration::from_millis(reply.session_lifetime_ms.unsigned_abs()) / 2);
    }
    Ok(reply.auth_bytes)
}

fn refused(connection: &Connection) -> SourceError {
    let message = format!("broker {} refused the login; check the credentials in sasl", connection.broker);
    SourceError::new(ErrorKind::Denied, message)
}
