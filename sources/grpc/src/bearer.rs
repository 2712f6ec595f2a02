//! The token that goes with each call, if there is one.

use std::time::Duration;

use tidegauge_kit::client::{Auth, BearerTokens};
use tidegauge_source::{ErrorKind, Host, Secret, SettingErrors, SourceError};

pub enum Bearer {
    None,
    Given(Secret),
    SignIn { auth: Box<Auth>, tokens: Box<dyn BearerTokens> },
}

impl Bearer {
    pub fn new(token: Option<Secret>, auth: Option<Auth>, timeout: Duration) -> Result<Self, SettingErrors> {
        match (token, auth) {
            (None, None) => Ok(Self::None),
            (Some(token), None) => Ok(Self::Given(token)),
            (None, Some(auth)) => {
                Ok(Self::SignIn { tokens: auth.bearer_tokens(&Host::default(), timeout)?, auth: auth.into() })
            }
            (Some(_), Some(_)) => {
                Err(SettingErrors::one("auth", "auth and bearerToken are both set", "keep one of them"))
            }
        }
    }

    pub fn attach(&mut self, host: &Host, timeout: Duration) -> Result<(), SettingErrors> {
        if let Self::SignIn { auth, tokens } = self {
            *tokens = auth.bearer_tokens(host, timeout)?;
        }
        Ok(())
    }

    /// Who signs in.
    pub fn principal(&self) -> Option<u64> {
        match self {
            Self::SignIn { auth, .. } => Some(auth.principal()),
            Self::None | Self::Given(_) => None,
        }
    }

    pub async fn token(&self) -> Result<Option<String>, SourceError> {
        match self {
            Self::None => Ok(None),
            Self::Given(secret) => match secret.reveal()?.trim() {
                "" => Err(SourceError::new(ErrorKind::Denied, "bearerToken is empty")),
                token => Ok(Some(token.to_owned())),
            },
            Self::SignIn { tokens, .. } => tokens.token().await.map(Some),
        }
    }

    pub fn refused(&self) {
        if let Self::SignIn { tokens, .. } = self {
            tokens.refused();
        }
    }
}
