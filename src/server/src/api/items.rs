//! The body of an answer. A long one is written piece by piece as the client takes it, so that it holds neither much
//! memory nor the API's thread.

use std::convert::Infallible;

use axum::body::Body;
use axum::http::{HeaderValue, StatusCode};
use axum::response::Response;
use tidegauge_engine::Value;
use tidegauge_source::Sample;
use tidegauge_source::budget::Budget;

use super::group::Version;
use super::reply;
use super::status::Status;

const PIECE_BYTES: usize = 32 << 10;
/// What hyper buffers for a client that reads slowly, and one piece.
const BUFFERED_BYTES: usize = 448 << 10;
const END: &[u8] = b"]}";

struct Pieces<W> {
    answer: Value,
    written: usize,
    write_item: W,
}

/// The list of `version` with the answer's warnings. `write_item` appends one item as JSON.
pub fn respond(
    version: Version,
    answer: Value,
    write_item: impl Fn(&Sample, &mut Vec<u8>) + Send + 'static,
) -> Result<Response, Status> {
    let warnings = answer.warnings();
    let mut start = reply::list(version, std::iter::empty::<()>());
    start.truncate(start.len() - END.len());
    let mut pieces = Pieces { answer, written: 0, write_item };
    pieces.append_to(&mut start);
    if pieces.has_ended() {
        return Ok(reply::with_warnings(reply::json(start), &warnings));
    }

    let mut lease = Budget::of_process().lease();
    if let Err(shortage) = lease.try_grow(BUFFERED_BYTES) {
        return Err(Status::new(StatusCode::SERVICE_UNAVAILABLE, format!("cannot send so long an answer: {shortage}")));
    }
    let stream = futures::stream::unfold((pieces, start, lease), async |(mut pieces, mut piece, lease)| {
        if piece.is_empty() && pieces.has_ended() {
            return None;
        }
        if piece.is_empty() {
            tokio::task::yield_now().await;
            pieces.append_to(&mut piece);
        }
        Some((Ok::<_, Infallible>(piece), (pieces, Vec::new(), lease)))
    });
    let response = reply::typed(HeaderValue::from_static("application/json"), Body::from_stream(stream));
    Ok(reply::with_warnings(response, &warnings))
}

impl<W: Fn(&Sample, &mut Vec<u8>)> Pieces<W> {
    fn has_ended(&self) -> bool {
        self.written == self.answer.items.len()
    }

    fn append_to(&mut self, piece: &mut Vec<u8>) {
        while !self.has_ended() && piece.len() < PIECE_BYTES {
            if self.written > 0 {
                piece.push(b',');
            }
            (self.write_item)(&self.answer.items[self.written], piece);
            self.written += 1;
        }
        if self.has_ended() {
            piece.extend_from_slice(END);
        }
    }
}
