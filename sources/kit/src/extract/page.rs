//! A reply that is parsed once and can be read many times, within the budget of the call.

use std::sync::Arc;

use tidegauge_source::budget::Meter;
use tidegauge_source::{Arguments, Reading, SourceError};

use super::extraction::{Extraction, read_all};
use super::json::{self, Node};
use crate::client::{Reply, bad_reply};

/// A few milliseconds of work, which the other tasks of the thread can wait for.
const MAX_BYTES_READ_IN_PLACE: usize = 256 << 10;

/// Internal.
pub struct Page {
    /// For a document, it has lost its body.
    reply: Reply,
    document: Option<Node>,
    bytes: usize,
}

impl Page {
    /// Parses `reply` for `extraction`, and for any other that asks with the same `Accept`.
    pub async fn new(reply: Reply, extraction: &Extraction) -> Result<Self, SourceError> {
        let bytes = reply.body.len();
        if !extraction.reads_json() {
            return Ok(Self { reply, document: None, bytes });
        }
        let (mut reply, parsed_bytes) = reply.lend(|reply| json::parsed_bytes(&reply.text()?)).await?;
        let parsed_bytes = parsed_bytes?;
        Meter::current().grow(&mut reply.lease, parsed_bytes).await?;
        let (mut reply, document) = reply.lend(|reply| json::parse(&reply.text()?)).await?;
        reply.body = Vec::new();
        reply.lease.shrink_to(parsed_bytes);
        Ok(Self { reply, document: Some(document?), bytes })
    }

    /// For one that will be kept, so that it does not hold up other large replies.
    pub fn settled(mut self) -> Self {
        self.reply.lease.settle();
        self
    }

    /// One result for each extraction, in order.
    pub async fn read(
        self: Arc<Self>,
        extractions: Vec<Arc<Extraction>>,
        arguments: Arguments,
    ) -> Result<Vec<Result<Reading, SourceError>>, SourceError> {
        let passes = extractions.iter().try_fold(0, |passes, extraction| Some(passes + extraction.passes()?));
        let is_quick = passes.is_some_and(|passes| self.bytes * passes.max(1) <= MAX_BYTES_READ_IN_PLACE);
        let read = move || {
            let extractions: Vec<&Extraction> = extractions.iter().map(Arc::as_ref).collect();
            let document = || self.document.as_ref().ok_or_else(|| bad_reply("the reply was not read as JSON"));
            read_all(&extractions, &self.reply, document, &arguments)
        };
        if is_quick { Ok(read()) } else { Meter::current().offload(read).await }
    }
}
