//! The ways to log in, and the `CONNECT` line for each.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use nkeys::KeyPair;
use tidegauge_source::{ErrorKind, Secret, SourceError};
use watermelon_proto::{Connect, NonStandardConnect};

/// Where the credentials come from.
pub enum Credentials {
    Password { username: Secret, password: Secret },
    Token(Secret),
    File(Secret),
    Nkey(Secret),
}

/// The credentials at one moment.
#[derive(Default, PartialEq)]
pub struct Login {
    username: Option<String>,
    password: Option<String>,
    token: Option<String>,
    jwt: Option<String>,
    seed: Option<String>,
}

impl Login {
    pub fn of(credentials: Option<&Credentials>) -> Result<Self, SourceError> {
        let mut login = Self::default();
        match credentials {
            None => {}
            Some(Credentials::Password { username, password }) => {
                login.username = Some(username.reveal()?);
                login.password = Some(password.reveal()?);
            }
            Some(Credentials::Token(token)) => login.token = Some(token.reveal()?),
            Some(Credentials::Nkey(seed)) => {
                // `nk -gen user -pubout` writes the public key on a second line.
                login.seed = Some(seed.reveal()?.split_whitespace().next().unwrap_or_default().into());
            }
            Some(Credentials::File(file)) => {
                let text = file.reveal()?;
                login.jwt = Some(block(&text, "BEGIN NATS USER JWT")?);
                login.seed = Some(block(&text, "BEGIN USER NKEY SEED")?);
            }
        }
        Ok(login)
    }

    pub fn connect(&self, nonce: &str, is_encrypted: bool) -> Result<Connect, SourceError> {
        let mut connect = Connect {
            verbose: false,
            pedantic: false,
            require_tls: is_encrypted,
            auth_token: self.token.clone(),
            username: self.username.clone(),
            password: self.password.clone(),
            client_name: Some("tidegauge".into()),
            client_lang: "rust",
            client_version: env!("CARGO_PKG_VERSION"),
            // With 0, the server sends no news of other servers.
            protocol: 0,
            echo: true,
            signature: None,
            jwt: self.jwt.clone(),
            supports_no_responders: true,
            supports_headers: true,
            nkey: None,
            non_standard: NonStandardConnect::default(),
        };
        if let Some(seed) = &self.seed {
            let invalid =
                |_| SourceError::new(ErrorKind::Denied, "the NKey seed is not valid; a user's starts with SU");
            let key = KeyPair::from_seed(seed).map_err(invalid)?;
            connect.signature = Some(URL_SAFE_NO_PAD.encode(key.sign(nonce.as_bytes()).map_err(invalid)?));
            if self.jwt.is_none() {
                connect.nkey = Some(key.public_key());
            }
        }
        Ok(connect)
    }
}

/// The word that follows a heading of a credentials file.
fn block(text: &str, heading: &str) -> Result<String, SourceError> {
    let word = text.split_once(heading).and_then(|(_, rest)| rest.trim_start_matches('-').split_whitespace().next());
    match word {
        Some(word) if !word.starts_with("---") => Ok(word.into()),
        _ => Err(SourceError::new(ErrorKind::Denied, format!("the credentials file has nothing under {heading}"))),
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
        fn a_block_is_found_however_the_file_was_saved(word in "[A-Za-z][A-Za-z0-9._-]{0,40}", gap in "(\r?\n| ){1,3}") {
            let text = format!("note{gap}-----BEGIN A-----{gap}{word}{gap}------END A------{gap}-----BEGIN B-----{gap}---");
            prop_assert_eq!(block(&text, "BEGIN A").unwrap(), word);
            prop_assert!(block(&text, "BEGIN B").is_err());
            prop_assert!(block(&text, "BEGIN C").is_err());
        }

        #[test]
        fn no_seed_panics_or_is_shown(seed in "S[A-Z2-7]{8,60}|\\PC{8,20}") {
            let login = Login { seed: Some(seed.clone()), ..Login::default() };
            prop_assert!(!login.connect("nonce", false).unwrap_err().to_string().contains(&seed));
        }
    }
}
