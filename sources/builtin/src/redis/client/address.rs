//! Where a server listens.

use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Address {
    pub host: String,
    pub port: u16,
}

impl Address {
    /// Reads the `SLOT HOST:PORT` of a Cluster redirect, in which an empty host means the sender's own.
    pub fn of_redirect(details: &str, sender: &Self) -> Option<Self> {
        let (_slot, target) = details.split_once(' ')?;
        let (host, port) = target.rsplit_once(':')?;
        let host = if host.is_empty() { &sender.host } else { host.trim_matches(['[', ']']) };
        Some(Self { host: host.into(), port: port.parse().ok()? })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(formatter, "[{host}]:{port}") } else { write!(formatter, "{host}:{port}") }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_each_form_of_redirect() {
        let sender = Address { host: "seed".into(), port: 1 };
        let read = |details| Address::of_redirect(details, &sender).map(|address| address.to_string());
        assert_eq!(read("3999 node-2:6381").unwrap(), "node-2:6381");
        assert_eq!(read("3999 :6381").unwrap(), "seed:6381");
        assert_eq!(read("3999 ::1:6381").unwrap(), "[::1]:6381");
        assert_eq!(read("3999 node-2"), None);
    }
}
