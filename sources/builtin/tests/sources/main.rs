//! The built-in sources against real backends.

mod conformance;
mod http;
mod log;
mod pods;
mod prometheus;
mod recipes;
mod redis;
mod released;

use std::io::Write;

use flate2::write::GzEncoder;

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}
