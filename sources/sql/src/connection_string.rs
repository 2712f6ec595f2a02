//! The key `connectionString`: a URL, libpq's keywords, or the form of Go's MySQL driver. No error quotes a part of one.
//!
//! The string is often the application's own. So parameters that only tune a driver are passed over, and any other is
//! refused, since one such as `search_path` changes what a query reads.

use percent_encoding::percent_decode_str;
use tidegauge_source::SettingErrors;

use crate::Dialect;
use crate::address::{Address, SslMode};

pub(crate) const FIELD: &str = "connectionString";

/// In lower case, with no `_` or `-`.
const TUNING: &str = "applicationname fallbackapplicationname connecttimeout tcpusertimeout keepalives keepalivesidle \
    keepalivesinterval keepalivescount clientencoding channelbinding gssencmode sslsni pgbouncer connectionlimit \
    pooltimeout poolmaxconns poolminconns statementcachecapacity defaultqueryexecmode \
    timeout readtimeout writetimeout parsetime loc charset interpolateparams multistatements maxallowedpacket \
    allownativepasswords allowcleartextpasswords allowpublickeyretrieval checkconnliveness";

type Pairs = Vec<(String, String)>;

pub(crate) fn parse(dialect: Dialect, text: &str) -> Result<Address, SettingErrors> {
    let text = text.trim();
    if text.contains('\0') {
        return Err(mistake("it has a NUL character", "delete it"));
    }
    // In the other forms, a password may hold `://`.
    let scheme = text.split_once("://").map(|(scheme, _)| scheme);
    let is_url = scheme.is_some_and(|scheme| !scheme.contains(['=', ':'])) && !text.contains("@tcp(");
    let (mut address, parameters) = match dialect {
        _ if is_url => Address::with_parameters(dialect, FIELD, text)?,
        Dialect::Postgres => (Address::empty(dialect), keywords(text)?),
        Dialect::Mysql => go_form(text)?,
    };
    for (name, value) in parameters {
        apply(&mut address, &name, value)?;
    }

    let is_in_host = |letter: char| letter.is_ascii_alphanumeric() || ".-_:[]".contains(letter);
    if address.host.is_empty() || !address.host.chars().all(is_in_host) {
        return Err(mistake(
            "its host is not one name or IP address",
            "name one server; a Unix socket is not supported",
        ));
    }
    if dialect == Dialect::Postgres && address.database.is_none() {
        address.database = address.username.clone();
    }
    Ok(address)
}

fn mistake(problem: &str, fix: &str) -> SettingErrors {
    SettingErrors::one(FIELD, format!("not a connection string: {problem}"), fix)
}

fn apply(address: &mut Address, name: &str, value: String) -> Result<(), SettingErrors> {
    match name.to_lowercase().replace(['_', '-'], "").as_str() {
        "host" => address.host = value.to_lowercase(),
        "port" => address.port = port(&value)?,
        "dbname" => address.database = unless_empty(&value),
        "user" => address.username = unless_empty(&value),
        "password" => address.password = unless_empty(&value),
        "sslmode" | "tls" => address.tls = SslMode::of(&value),
        "sslrootcert" | "sslcert" | "sslkey" => address.names_certificates = true,
        "targetsessionattrs" if value == "any" => {}
        other if TUNING.split(' ').any(|tuning| tuning == other) => {}
        _ => {
            let message = "it has a parameter that may change what a query reads, such as options or time_zone";
            return Err(SettingErrors::one(FIELD, message, "give tidegauge a string without it"));
        }
    }
    Ok(())
}

fn port(text: &str) -> Result<u16, SettingErrors> {
    text.parse().map_err(|_| mistake("its port is not one number", "write 1 to 65535"))
}

fn unless_empty(text: &str) -> Option<String> {
    if text.is_empty() { None } else { Some(text.to_owned()) }
}

/// `host=db user = me password='it\'s mine'`
fn keywords(text: &str) -> Result<Pairs, SettingErrors> {
    let fix = "write a URL, or host=HOST user=USER password='PASSWORD' dbname=DATABASE";
    let mut pairs = Vec::new();
    let mut rest = text;
    while !rest.is_empty() {
        let Some((name, after)) = rest.split_once('=') else { return Err(mistake("a word has no =", fix)) };
        let name = name.trim();
        if !name.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_') {
            return Err(mistake("a word has no =", fix));
        }
        let (value, after) = keyword_value(after.trim_start()).ok_or_else(|| mistake("a quote never closes", fix))?;
        pairs.push((name.to_owned(), value));
        rest = after.trim_start();
    }
    Ok(pairs)
}

/// The value that `text` starts with, and what follows it.
fn keyword_value(text: &str) -> Option<(String, &str)> {
    let quoted = text.strip_prefix('\'');
    let mut letters = quoted.unwrap_or(text).chars();
    let mut value = String::new();
    loop {
        match letters.next() {
            Some('\\') => value.extend(letters.next()),
            Some('\'') if quoted.is_some() => break,
            Some(letter) if letter.is_ascii_whitespace() && quoted.is_none() => break,
            Some(letter) => value.push(letter),
            None if quoted.is_some() => return None,
            None => break,
        }
    }
    Some((value, letters.as_str()))
}

/// `USER:PASSWORD@tcp(HOST:PORT)/DATABASE?NAME=VALUE`. The password is not encoded, so the last `/` and `@` count.
fn go_form(text: &str) -> Result<(Address, Pairs), SettingErrors> {
    let misshapen = || mistake("it is not of a known form", "write a URL, or USER:PASSWORD@tcp(HOST:PORT)/DATABASE");
    let (before, after) = text.rsplit_once('/').ok_or_else(misshapen)?;
    let (login, network) = before.rsplit_once('@').unwrap_or(("", before));
    let server = network.strip_prefix("tcp(").and_then(|rest| rest.strip_suffix(')')).ok_or_else(misshapen)?;
    let (username, password) = login.split_once(':').unwrap_or((login, ""));
    let (database, query) = after.split_once('?').unwrap_or((after, ""));

    let mut address = Address::empty(Dialect::Mysql);
    address.host = server.to_lowercase();
    if let Some((host, number)) = server.rsplit_once(':')
        && !server.ends_with(']')
    {
        address.host = host.to_lowercase();
        address.port = port(number)?;
    }
    address.username = unless_empty(username);
    address.password = unless_empty(password);
    address.database = unless_empty(&percent_decode_str(database).decode_utf8().map_err(|_| misshapen())?);
    Ok((address, url::form_urlencoded::parse(query.as_bytes()).into_owned().collect()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::Dialect::{Mysql, Postgres};
    use super::*;

    fn summary(dialect: Dialect, text: &str) -> String {
        let Address { host, port, database, username, password, tls, .. } = parse(dialect, text).unwrap();
        let [database, username, password] = [database, username, password].map(Option::unwrap_or_default);
        format!("{username}|{password}|{host}|{port}|{database}|{tls:?}")
    }

    #[test]
    fn reads_the_forms_that_applications_have() {
        let cases = [
            (
                Postgres,
                "postgresql://u:p%20w@DB:6432/jobs?sslmode=require&connect_timeout=5\n",
                "u|p w|db|6432|jobs|On",
            ),
            (Postgres, "postgres://db/jobs?user=u&password=a%26b+c", "u|a&b+c|db|5432|jobs|Unset"),
            (Postgres, "host=db port = 1\nuser=u password='a \\'b' dbname=j sslmode=disable", "u|a 'b|db|1|j|Off"),
            (Postgres, "host=::1 user=u password=a://b application_name=''", "u|a://b|::1|5432|u|Unset"),
            (Postgres, "host=db user=u sslmode=prefer", "u||db|5432|u|Undecided"),
            (Mysql, "mysql://u:p@db/shop?ssl-mode=VERIFY_CA", "u|p|db|3306|shop|On"),
            (
                Mysql,
                "u:p@/:(%41@tcp(db:3307)/shop?parseTime=true&tls=skip-verify",
                "u|p@/:(%41|db|3307|shop|Unverified",
            ),
            (Mysql, "u@tcp([::1])/", "u||[::1]|3306||Unset"),
            (Mysql, "u:a://b@tcp([::1]:1)/my%20shop?tls=true", "u|a://b|[::1]|1|my shop|On"),
        ];
        for (dialect, text, expected) in cases {
            assert_eq!(summary(dialect, text), expected);
        }
    }

    #[test]
    fn names_what_is_wrong() {
        let cases = [
            (Postgres, "", "host is not one name"),
            (Postgres, "host=/var/run user=u", "host is not one name"),
            (Postgres, "postgres://db/jobs?host=%2Fvar%2Frun", "host is not one name"),
            (Postgres, "host=a,b", "host is not one name"),
            (Postgres, "Host=db;Username=u", "host is not one name"),
            (Postgres, "host=db port=a", "port is not one number"),
            (Postgres, "host=db password=a b user=u", "a word has no ="),
            (Postgres, "host=db password='a", "a quote never closes"),
            (Postgres, "host=db options='-c search_path=a'", "may change what a query reads"),
            (Postgres, "host=db passfile=/etc/passwd", "may change what a query reads"),
            (Postgres, "mysql://u@db/shop", "does not start with postgres://"),
            (Mysql, "u:p@unix(/tmp/s)/shop", "not of a known form"),
            (Mysql, "u:p@/shop", "not of a known form"),
            (Mysql, "u:p@tcp(db)/shop?time_zone=x", "may change what a query reads"),
        ];
        for (dialect, text, expected) in cases {
            let error = parse(dialect, text).err().unwrap().0.remove(0);
            assert!(error.field == FIELD && error.message.contains(expected), "{text}: {error:?}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_password_arrives_whole(password in r"[a/@:()?=' \\é%]{1,8}") {
            let quoted = password.replace('\\', r"\\").replace('\'', r"\'");
            let forms = [(Postgres, format!("password='{quoted}' host=db")), (Mysql, format!("u:{password}@tcp(db)/a"))];
            for (dialect, text) in forms {
                prop_assert_eq!(parse(dialect, &text).unwrap().password, Some(password.clone()));
            }
        }

        #[test]
        fn a_raw_password_is_never_shown(password in r"[/#?@:%=' \\(]{0,3}hunter[/#?@:%=' \\)]{0,3}") {
            let forms = [
                (Postgres, format!("host=db password={password} user=u")),
                (Postgres, format!("postgres://u:{password}@db/jobs")),
                (Mysql, format!("u:{password}@tcp(db)/shop")),
            ];
            for (dialect, text) in forms {
                let shown = match parse(dialect, &text) {
                    Ok(address) => format!("{} {:?}", address.host, address.database),
                    Err(errors) => format!("{errors:?}"),
                };
                prop_assert!(!shown.contains("hunter"), "{}", shown);
            }
        }
    }
}
