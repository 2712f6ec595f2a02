//! Where the token of OAUTHBEARER comes from.

use std::time::Duration;

use tidegauge_kit::client::{OAuth2Settings, OAuth2Tokens};
use tidegauge_source::{Host, Secret, SettingErrors, SourceError};

pub enum Token {
    Given(Secret),
    Fetched(Box<OAuth2>),
}

pub struct OAuth2 {
    settings: OAuth2Settings,
    timeout: Duration,
    tokens: OAuth2Tokens,
}

impl Token {
    pub fn fetched(settings: OAuth2Settings, host: &Host, timeout: Duration) -> Result<Self, SettingErrors> {
        let tokens = OAuth2Tokens::new("sasl.oauth2", &settings, host, timeout)?;
        Ok(Self::Fetched(Box::new(OAuth2 { settings, timeout, tokens })))
    }

    pub fn attach(&mut self, host: &Host) -> Result<(), SettingErrors> {
        if let Self::Fetched(oauth2) = self {
            *self = Self::fetched(oauth2.settings.clone(), host, oauth2.timeout)?;
        }
        Ok(())
    }

    pub async fn get(&self) -> Result<String, SourceError> {
        match self {
            Self::Given(secret) => secret.reveal(),
            Self::Fetched(oauth2) => oauth2.tokens.get().await,
        }
    }

    /// A broker has turned it down, so it should be replaced before it expires.
    pub fn refused(&self) {
        if let Self::Fetched(oauth2) = self {
            oauth2.tokens.refused();
        }
    }
}
