//! An entry of `teams.allow`.

use std::borrow::Cow;
use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use ipnet::IpNet;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;

use crate::text::{Lookalike, one_line};

const MAX_NAME_BYTES: usize = 253;
const FORMS: &str = "write a host, *.SUFFIX, an IP address, or a range such as 10.20.0.0/16";

/// Internal. What teams may reach beyond their own namespace. Names are in lower case, with no dot at either end.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(try_from = "String")]
pub enum Allowed {
    Host(String),
    /// Every name below this one, but not the name itself.
    Suffix(String),
    Address(IpAddr),
    /// It holds more than one address.
    Range(IpNet),
}

impl Allowed {
    /// Whether the entry lists `name`, or `address`, which that name resolved to.
    pub fn lists(&self, name: &str, address: IpAddr) -> bool {
        let name = plain_name(name);
        match self {
            Self::Host(host) => name == *host,
            Self::Suffix(suffix) => name.strip_suffix(suffix).is_some_and(|start| start.ends_with('.')),
            Self::Address(listed) => address.to_canonical() == *listed,
            Self::Range(range) => range.contains(&address.to_canonical()),
        }
    }
}

fn plain_name(name: &str) -> String {
    name.strip_suffix('.').unwrap_or(name).to_ascii_lowercase()
}

impl FromStr for Allowed {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if let Some(lookalike) = text.chars().find_map(Lookalike::of) {
            return Err(format!("the entry has {}; {}", lookalike.name(), lookalike.fix()));
        }
        let text = text.trim();
        if let Ok(address) = text.trim_matches(['[', ']']).parse::<IpAddr>() {
            return Ok(Self::Address(address.to_canonical()));
        }
        if let Ok(range) = text.parse() {
            return of_range(range);
        }
        // A URL may hold a password, so it is not quoted.
        if text.contains([':', '@']) {
            return Err(format!("an entry has no scheme, user or port; {FORMS}"));
        }
        let name = plain_name(text);
        match name.strip_prefix("*.") {
            Some(suffix) if is_host_name(suffix) => Ok(Self::Suffix(suffix.to_owned())),
            None if is_host_name(&name) => Ok(Self::Host(name)),
            _ => Err(format!("{:?} is no host or address; {FORMS}", one_line(text, 80))),
        }
    }
}

fn of_range(range: IpNet) -> Result<Allowed, String> {
    let first = range.network();
    if range.addr() != first {
        return Err(format!("{range} is not where its range starts; write {} or {}", range.trunc(), range.addr()));
    }
    if range.prefix_len() == range.max_prefix_len() {
        return Ok(Allowed::Address(first.to_canonical()));
    }
    if first != first.to_canonical() {
        return Err(format!("{range} holds IPv4 addresses; write it as an IPv4 range"));
    }
    Ok(Allowed::Range(range))
}

fn is_host_name(name: &str) -> bool {
    let is_letter = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_');
    let has_labels = name.split('.').all(|label| !label.is_empty() && label.bytes().all(is_letter));
    // A resolver takes `10.20` for an address.
    let ends_in_number = name.rsplit('.').next().is_some_and(|last| last.bytes().all(|byte| byte.is_ascii_digit()));
    has_labels && !ends_in_number && name.len() <= MAX_NAME_BYTES
}

impl TryFrom<String> for Allowed {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl fmt::Display for Allowed {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Host(host) => host.fmt(formatter),
            Self::Suffix(suffix) => write!(formatter, "*.{suffix}"),
            Self::Address(address) => address.fmt(formatter),
            Self::Range(range) => range.fmt(formatter),
        }
    }
}

impl JsonSchema for Allowed {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Allowed".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"description": "A host, `*.SUFFIX`, an IP address, or a range in CIDR form.", "type": "string"})
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn an_entry_lists_whole_labels_and_either_form_of_an_address() {
        let cases = [
            ("DB.example.", "db.Example.", "192.0.2.1", true),
            ("db.example", "a.db.example", "192.0.2.1", false),
            ("*.db.example", "a.b.db.example", "192.0.2.1", true),
            ("*.db.example", "db.example", "192.0.2.1", false),
            ("*.db.example", "mydb.example", "192.0.2.1", false),
            ("*.db.example", "a.db.example.test", "192.0.2.1", false),
            ("192.0.2.1", "any", "::ffff:192.0.2.1", true),
            ("::ffff:192.0.2.1", "any", "192.0.2.1", true),
            ("192.0.2.1/32", "any", "192.0.2.1", true),
            ("192.0.2.0/25", "any", "::ffff:192.0.2.127", true),
            ("192.0.2.0/25", "192.0.2.1", "192.0.2.128", false),
            ("::/0", "any", "::ffff:192.0.2.1", false),
            ("[2001:db8::1]", "any", "2001:db8::1", true),
        ];
        for (entry, name, address, expected) in cases {
            let allowed: Allowed = entry.parse().unwrap();
            assert_eq!(allowed.lists(name, address.parse().unwrap()), expected, "{entry} {name} {address}");
        }
    }

    #[test]
    fn names_what_is_wrong() {
        let cases = [
            ("", "is no host"),
            ("*", "is no host"),
            ("db*.example", "is no host"),
            (".example", "is no host"),
            ("10.20.*", "is no host"),
            ("10.20.0", "is no host"),
            ("10.20.0.0/33", "is no host"),
            ("10.20.1.5/16", "write 10.20.0.0/16 or 10.20.1.5"),
            ("::ffff:10.0.0.0/104", "as an IPv4 range"),
            ("db.example:5432", "no scheme, user or port"),
            ("redis://u:hunter2@db", "no scheme, user or port"),
            ("db\u{2013}1.example", "en dash"),
        ];
        for (entry, expected) in cases {
            let message = entry.parse::<Allowed>().unwrap_err();
            assert!(message.contains(expected) && !message.contains("hunter2"), "{entry}: {message}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn an_entry_reads_back_as_it_prints(text in r"(\*\.|\.|a|B|é|10\.0\.0\.0|::|/8|/32|1|-| ){0,5}") {
            if let Ok(allowed) = text.parse::<Allowed>() {
                prop_assert_eq!(allowed.to_string().parse(), Ok(allowed));
            }
        }
    }
}
