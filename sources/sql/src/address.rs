//! Database URLs. No error quotes one, nor a part of it: a password with a stray `/` or `#` ends up anywhere.

use percent_encoding::percent_decode_str;
use tidegauge_kit::client::refuse_lookalikes;
use tidegauge_source::SettingErrors;
use url::Url;

use crate::Dialect;

/// The parts of a URL.
pub(crate) struct Address {
    pub host: String,
    pub port: u16,
    pub database: Option<String>,
    pub username: Option<String>,
    pub password: Option<String>,
    pub tls: SslMode,
    /// Whether it names files of certificates. They are the application's, and are never read.
    pub names_certificates: bool,
}

/// What an address says about TLS.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum SslMode {
    Unset,
    Off,
    On,
    /// On, with any certificate.
    Unverified,
    /// It leaves the choice to the server, as `prefer` does, or to the application's code.
    Undecided,
}

impl SslMode {
    /// Takes the spellings of both dialects, such as `verify-full` and `VERIFY_IDENTITY`.
    pub fn of(mode: &str) -> Self {
        match mode.to_lowercase().replace('_', "-").as_str() {
            "disable" | "disabled" | "false" | "0" => Self::Off,
            "require" | "required" | "verify-ca" | "verify-full" | "verify-identity" | "true" | "1" => Self::On,
            "skip-verify" => Self::Unverified,
            _ => Self::Undecided,
        }
    }
}

impl Address {
    pub fn empty(dialect: Dialect) -> Self {
        Self {
            host: String::new(),
            port: dialect.default_port(),
            database: None,
            username: None,
            password: None,
            tls: SslMode::Unset,
            names_certificates: false,
        }
    }

    /// For the key `url`.
    pub fn parse(dialect: Dialect, text: &str) -> Result<Self, SettingErrors> {
        let refuse = |message: &str, fix: &str| Err(SettingErrors::one("url", message, fix));
        let (mut address, parameters) = Self::with_parameters(dialect, "url", text)?;
        for (name, value) in parameters {
            if !matches!(name.to_lowercase().as_str(), "sslmode" | "ssl-mode") {
                let fix = "remove it; certificates go under tls, and the password under password";
                return refuse("the URL has a parameter other than sslmode", fix);
            }
            address.tls = SslMode::of(&value);
            if address.tls == SslMode::Undecided {
                return refuse(
                    "this sslmode does not say whether to use TLS",
                    "write sslmode=require or sslmode=disable",
                );
            }
        }
        if dialect == Dialect::Postgres && address.database.is_none() {
            return refuse("not a database URL: it names no database", "write postgres://USER@HOST:PORT/DATABASE");
        }
        Ok(address)
    }

    /// The parts before the `?`, and the names and values after it.
    pub fn with_parameters(
        dialect: Dialect,
        field: &str,
        text: &str,
    ) -> Result<(Self, Vec<(String, String)>), SettingErrors> {
        refuse_lookalikes(field, text)?;
        let [usual_scheme, _] = dialect.schemes();
        let invalid = |problem: &str| {
            let mut fix = format!("write {usual_scheme}://USER@HOST:PORT/DATABASE");
            if text.contains('@') {
                fix.push_str("; percent-encode a password, or move it to password");
            }
            SettingErrors::one(field, format!("not a database URL: {problem}"), fix)
        };
        let decoded = |part: &str| match percent_decode_str(part).decode_utf8() {
            Ok(part) if part.is_empty() => Ok(None),
            Ok(part) if part.contains('\0') => Err(invalid("it has a NUL character")),
            Ok(part) => Ok(Some(part.into_owned())),
            Err(_) => Err(invalid("its percent-encoded text is not UTF-8")),
        };

        let (scheme, _) = text.trim().split_once("://").unwrap_or_default();
        if !dialect.schemes().contains(&scheme.to_lowercase().as_str()) {
            return Err(invalid(&format!("it does not start with {usual_scheme}://")));
        }
        let url = Url::parse(text).map_err(|error| invalid(&error.to_string()))?;
        let host = url.host_str().unwrap_or_default();
        if host.is_empty() || host.contains(['%', ',', ';', '(']) {
            return Err(invalid("its host is not one name or IP address"));
        }
        let path = url.path().trim_matches('/');
        if path.contains(['/', '@']) || url.fragment().is_some() {
            return Err(invalid("what follows its host is not a database's name"));
        }
        let address = Self {
            host: host.to_lowercase(),
            port: url.port().unwrap_or(dialect.default_port()),
            database: decoded(path)?,
            username: decoded(url.username())?,
            password: decoded(url.password().unwrap_or_default())?,
            ..Self::empty(dialect)
        };
        // Unlike in a form, a + is no space here.
        let mut parameters = Vec::new();
        for parameter in url.query().unwrap_or_default().split_terminator('&') {
            let (name, value) = parameter.split_once('=').unwrap_or((parameter, ""));
            parameters.push((name.to_owned(), decoded(value)?.unwrap_or_default()));
        }
        Ok((address, parameters))
    }
}

#[cfg(test)]
mod tests {
    use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn reads_the_urls_that_providers_hand_out() {
        let postgres = Address::parse(Dialect::Postgres, "postgresql://u@DB.shop/my%20jobs?sslmode=require").unwrap();
        assert_eq!((postgres.host.as_str(), postgres.port), ("db.shop", 5432));
        assert_eq!((postgres.database.as_deref(), postgres.tls), (Some("my jobs"), SslMode::On));
        let mysql = Address::parse(Dialect::Mysql, "mysql://u@[::1]?ssl-mode=DISABLED").unwrap();
        assert_eq!((mysql.port, mysql.database, mysql.tls), (3306, None, SslMode::Off));
    }

    #[test]
    fn names_what_is_wrong() {
        let cases = [
            ("host=db user=u", "does not start with postgres://"),
            ("jdbc:postgresql://db/jobs", "does not start with postgres://"),
            ("postgres://u@db", "names no database"),
            ("postgres:///jobs", "host is not one name"),
            ("postgres://%2Fvar%2Frun/jobs", "host is not one name"),
            ("postgres://a,b/jobs", "host is not one name"),
            ("postgres://db/jobs?host=/var/run", "other than sslmode"),
            ("postgres://db/jobs?sslrootcert=/etc/ca", "other than sslmode"),
            ("postgres://db/jobs?sslmode=prefer", "whether to use TLS"),
            ("postgres://u%00x@db/jobs", "NUL"),
            ("postgres://db\u{2013}1/jobs", "en dash"),
        ];
        for (url, expected) in cases {
            let message = &Address::parse(Dialect::Postgres, url).err().unwrap().0[0].message;
            assert!(message.contains(expected), "{url}: {message}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn an_encoded_password_arrives_whole(password in "\\PC{1,12}") {
            let url = format!("postgres://u:{}@db/jobs", utf8_percent_encode(&password, NON_ALPHANUMERIC));
            prop_assert_eq!(Address::parse(Dialect::Postgres, &url).unwrap().password, Some(password));
        }

        #[test]
        fn a_raw_password_is_never_shown(password in "[/#?@:%1]{0,3}hunter[/#?@:%1]{0,3}") {
            let shown = match Address::parse(Dialect::Mysql, &format!("mysql://user:{password}@host/shop")) {
                Ok(address) => format!("{} {:?}", address.host, address.database),
                Err(errors) => format!("{errors:?}"),
            };
            prop_assert!(!shown.contains("hunter"), "{}", shown);
        }
    }
}
