//! tidegauge answers Kubernetes' external and custom metrics APIs. `docs/architecture.md` maps these modules.

#![cfg_attr(not(test), warn(clippy::unwrap_used, clippy::panic))]

mod admin;
mod api;
mod auth;
mod cli;
mod cluster;
mod config;
mod demo;
mod doctor;
mod engine;
mod hpa;
mod import;
mod server;
mod simulate;
mod sync;
mod tls;

fn main() -> std::process::ExitCode {
    // Libraries that build their own TLS config pick the process's provider. It can only fail if one is set.
    let _ = rustls::crypto::CryptoProvider::clone(&tls::PROVIDER).install_default();
    cli::run()
}
