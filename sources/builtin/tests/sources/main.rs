//! The built-in sources against real backends.

mod conformance;
mod http;
mod pods;
mod prometheus;
mod redis;
