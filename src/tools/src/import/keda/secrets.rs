//! The Secrets of the input, and which of their values may stand in a config.

use std::collections::HashMap;
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use regex::Regex;

use crate::import::input::entries_at;
use crate::manifest::Node;

const NAME: &str = r"[\w$/.:, -]+";
const SERVERS: &str = r"([\w.-]+|\[[0-9a-f:]+\]):\d+(, *([\w.-]+|\[[0-9a-f:]+\]):\d+)*";
/// With no user and no query, either of which may be a credential.
const URL: &str = r"https?://[\w.:\[\]-]+(/[\w./-]*)?";

/// The settings that are no credential, and what each looks like. A value that looks otherwise stays unread, since
/// a key may be mixed up with another.
const PLAIN_SETTINGS: [(&[&str], &str); 17] = [
    (&["sasl"], "none|plaintext|scram_sha256|scram_sha512|oauthbearer|gssapi|aws_msk_iam"),
    (&["saslTokenProvider"], "bearer|aws_msk_iam"),
    (&["tls"], "enable|disable"),
    (&["protocol"], "auto|amqp|http"),
    (&["method"], "header|query"),
    (&["sslmode"], "disable|allow|prefer|require|verify-ca|verify-full"),
    (&["authModes", "authMode"], "((apiKey|basic|tls|bearer|custom|oauth),? *)+"),
    (&["awsRoleArn"], r"arn:aws[\w-]*:iam::\d+:role/[\w+=,.@/-]+"),
    (&["awsRegion"], r"[a-z-]+-\d+"),
    (&["host", "hosts"], r"[\w.-]+(, *[\w.-]+)*|[0-9a-f:]+"),
    (&["port", "ports"], r"\d{1,5}(, *\d{1,5})*"),
    (&["address", "addresses", "bootstrapServers", "natsServerMonitoringEndpoint"], SERVERS),
    (&["oauthTokenURI", "oauthTokenEndpointUri", "queueURL"], URL),
    (&["queueURL"], r"[\w-]+(\.fifo)?"),
    (&["dbName", "vhostName", "sentinelMaster", "topic", "consumerGroup", "account", "accountID"], NAME),
    (&["scopes", "scope", "workloadIdentityResource"], NAME),
    (&["customAuthHeader", "keyParamName"], r"[A-Za-z-]+"),
];

static PLAIN_PATTERNS: LazyLock<Vec<(&[&str], Regex)>> = LazyLock::new(|| {
    let whole = |pattern: &str| Regex::new(&format!("^(?:{pattern})$")).expect("the pattern is valid");
    PLAIN_SETTINGS.iter().map(|(names, pattern)| (*names, whole(pattern))).collect()
});

/// Whether this value of a setting may be shown.
pub fn is_plain(setting: &str, value: &str) -> bool {
    PLAIN_PATTERNS.iter().any(|(names, pattern)| names.contains(&setting) && pattern.is_match(value))
}

/// By key. A value that is not text in base64, as in a template, is left out.
pub fn values(secret: &Node) -> HashMap<&str, String> {
    let entries = |path: &str| entries_at(secret, path).unwrap_or_default();
    let mut values = HashMap::new();
    for entry in entries("data") {
        let encoded: String = entry.text().unwrap_or_default().split_whitespace().collect();
        let Ok(bytes) = BASE64_STANDARD.decode(encoded) else { continue };
        if let Ok(text) = String::from_utf8(bytes) {
            values.insert(entry.key(), text);
        }
    }
    for entry in entries("stringData") {
        values.insert(entry.key(), entry.text().unwrap_or_default().into());
    }
    values
}
