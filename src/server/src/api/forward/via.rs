//! Finds loops: each tidegauge that forwards a request adds its mark to the `Via` header.

use axum::http::{HeaderMap, HeaderValue, StatusCode, header};

use crate::api::status::Status;

const MARK_PREFIX: &str = "1.1 tidegauge-";
/// Among many replicas, a request could go round for long before it meets the same one again.
const MAX_HOPS: usize = 3;

/// Names this process.
pub struct Via(u64);

impl Via {
    pub fn new() -> Self {
        Self(fastrand::u64(..))
    }

    pub fn refuse_loop(&self, received: &HeaderMap) -> Result<(), Status> {
        if marks(received).enumerate().any(|(hop, mark)| mark == self.0 || hop >= MAX_HOPS) {
            return Err(Status::new(
                StatusCode::LOOP_DETECTED,
                "forward leads back to tidegauge in a loop; set its url to the other adapter's own Service",
            ));
        }
        Ok(())
    }

    /// Marks are parsed and written again, so nothing else of the caller's header travels.
    pub fn extend(&self, received: &HeaderMap, sent: &mut HeaderMap) {
        let marks = marks(received).chain([self.0]).map(|mark| format!("{MARK_PREFIX}{mark:016x}"));
        sent.extend(HeaderValue::try_from(marks.collect::<Vec<_>>().join(", ")).map(|value| (header::VIA, value)));
    }
}

fn marks(headers: &HeaderMap) -> impl Iterator<Item = u64> {
    let hops =
        headers.get_all(header::VIA).iter().filter_map(|line| line.to_str().ok()).flat_map(|line| line.split(','));
    hops.filter_map(|hop| u64::from_str_radix(hop.trim().strip_prefix(MARK_PREFIX)?, 16).ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn through(processes: &[u64]) -> HeaderMap {
        let first = HeaderMap::from_iter([(header::VIA, HeaderValue::from_static("1.1 some-proxy"))]);
        processes.iter().fold(first, |received, process| {
            let mut sent = HeaderMap::new();
            Via(*process).extend(&received, &mut sent);
            sent
        })
    }

    #[test]
    fn a_chain_passes_and_a_loop_ends() {
        assert!(Via(4).refuse_loop(&through(&[1, 2, 3])).is_ok());
        assert!(Via(1).refuse_loop(&through(&[1, 2])).is_err());
        assert!(Via(5).refuse_loop(&through(&[1, 2, 3, 4])).is_err());
        assert_eq!(through(&[10])[header::VIA], "1.1 tidegauge-000000000000000a");
    }
}
