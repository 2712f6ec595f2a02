//! Numbers out of a reply in JSON or Prometheus text, with the keys that `docs/http.md` describes.

mod extraction;
mod page;
mod wanted;

// Internal.
#[doc(hidden)]
pub mod json;

pub use self::extraction::{Extraction, ExtractionKeys, apply};
#[doc(inline)]
pub use self::json::Aggregate;
#[doc(hidden)]
pub use self::{page::Page, wanted::WantedSeries};
