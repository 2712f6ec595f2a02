//! tidegauge as a library: the whole application, with the sources that you choose.
//!
//! ```no_run
//! fn main() -> std::process::ExitCode {
//!     let mut app = tidegauge::App::default();
//!     tidegauge_builtin::register(&mut app);
//!     app.run()
//! }
//! ```

#![cfg_attr(not(test), warn(clippy::unwrap_used, clippy::panic))]

mod cli;

use std::process::ExitCode;

use tidegauge_catalog::Kinds;
use tidegauge_source::{Registry, Source};

/// Every command of `tidegauge`. It knows the kinds of source that were added to it, and no others.
#[derive(Default)]
#[non_exhaustive]
pub struct App {
    kinds: Kinds,
}

impl Registry for App {
    fn add<S: Source>(&mut self) {
        self.kinds.add::<S>();
    }
}

impl App {
    /// Runs the command that the process's arguments name.
    pub fn run(self) -> ExitCode {
        // Libraries that build their own TLS config pick the process's provider. It can only fail if one is set.
        let _ = rustls::crypto::CryptoProvider::clone(&tidegauge_server::tls::PROVIDER).install_default();
        cli::run(self.kinds)
    }
}
