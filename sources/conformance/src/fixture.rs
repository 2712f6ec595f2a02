//! What the suite must know about a backend.

use serde_json::Value;
use tidegauge_source::Context;

/// A backend on 127.0.0.1 that speaks without TLS, and the config that reads it. It must run until the suite ends.
#[non_exhaustive]
pub struct Fixture {
    pub(crate) backend_port: u16,
    pub(crate) relay_port: u16,
    pub(crate) settings: Box<dyn Fn(u16, Value) -> Value + Send + Sync>,
    pub(crate) password: Option<String>,
    pub(crate) keys: Value,
    pub(crate) value: f64,
    pub(crate) no_data: Vec<Value>,
    pub(crate) failing: Vec<Value>,
    pub(crate) oversized: Vec<Value>,
    pub(crate) context: Context,
}

impl Fixture {
    /// `settings` gives the keys under `sources.NAME.KIND` for a port and a password. It must pass the password on as
    /// it is, since that may be `{file: PATH}`. The suite adds the key `timeout`, which every source takes.
    ///
    /// `keys` are those under `metrics.NAME.KIND`. They read one sample of 42, and have no placeholder.
    pub fn new(backend_port: u16, settings: impl Fn(u16, Value) -> Value + Send + Sync + 'static, keys: Value) -> Self {
        Self {
            backend_port,
            relay_port: 0,
            settings: Box::new(settings),
            password: None,
            keys,
            value: 42.0,
            no_data: Vec::new(),
            failing: Vec::new(),
            oversized: Vec::new(),
            context: Context::default(),
        }
    }

    /// The password that the backend demands. Without one, `settings` gets `null` and no login is checked.
    pub fn password(mut self, password: impl Into<String>) -> Self {
        self.password = Some(password.into());
        self
    }

    /// What the keys read, where it is not 42.
    pub fn value(mut self, value: f64) -> Self {
        self.value = value;
        self
    }

    /// Adds keys that give no data, such as a query with no rows. A fixture needs these or [`Self::failing`] ones.
    pub fn no_data(mut self, keys: Value) -> Self {
        self.no_data.push(keys);
        self
    }

    /// Adds keys that are valid but give an error when read, such as a misspelt queue.
    pub fn failing(mut self, keys: Value) -> Self {
        self.failing.push(keys);
        self
    }

    /// Adds keys for which the backend gives a well-formed reply that is past the source's size limit.
    pub fn oversized(mut self, keys: Value) -> Self {
        self.oversized.push(keys);
        self
    }

    /// A free port for the relay. A backend that tells its clients where to connect, as Kafka does, must advertise
    /// this port, or the source would go around the faults.
    pub fn relay_port(mut self, port: u16) -> Self {
        self.relay_port = port;
        self
    }

    /// The context to build with, for a source that reads pods.
    pub fn context(mut self, context: Context) -> Self {
        self.context = context;
        self
    }
}
