//! The two families of servers.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Postgres,
    /// MariaDB too.
    Mysql,
}

impl Dialect {
    /// The first is the usual one.
    pub(crate) fn schemes(self) -> [&'static str; 2] {
        match self {
            Self::Postgres => ["postgres", "postgresql"],
            Self::Mysql => ["mysql", "mariadb"],
        }
    }

    pub(crate) fn default_port(self) -> u16 {
        match self {
            Self::Postgres => 5432,
            Self::Mysql => 3306,
        }
    }

    /// The words that a query may start with.
    pub(crate) fn first_words(self) -> &'static [&'static str] {
        match self {
            Self::Postgres => &["select", "with", "values", "table"],
            Self::Mysql => &["select", "with", "values", "table", "show"],
        }
    }

    /// What stands for a parameter. `number` counts from 1.
    pub(crate) fn parameter(self, number: usize) -> String {
        match self {
            Self::Postgres => format!("${number}"),
            Self::Mysql => "?".into(),
        }
    }
}
