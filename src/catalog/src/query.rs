//! What a metric reads from a source, before equal calls are joined.

use tidegauge_engine::{Fingerprint, fingerprint};
use tidegauge_source::Timing;

use crate::kinds::Prepared;
use crate::source::BuiltSource;

pub struct UnlinkedQuery {
    pub source: BuiltSource,
    pub prepared: Prepared,
    pub timing: Timing,
    pub keys_id: Fingerprint,
    pub query_id: Fingerprint,
    pub call_id: Fingerprint,
}

impl UnlinkedQuery {
    pub fn new(source: BuiltSource, prepared: Prepared, keys_id: Fingerprint, timing: Timing) -> Self {
        let (call_id, query_id) = match &prepared.shared_call {
            Some(call) => (fingerprint((source.lineage, call, &prepared.placeholders)), fingerprint((keys_id, timing))),
            None => (keys_id, keys_id),
        };
        Self { source, prepared, timing, keys_id, query_id, call_id }
    }
}
