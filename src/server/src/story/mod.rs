//! Who asked what, what they got, and what each HPA did with it. The status page, `/metrics` and the events on HPAs all
//! tell from here. Each replica keeps its own, in memory.

mod answer;
mod event_schedule;
mod events;
mod forwarded;
mod hpa;
mod others;
mod question;
mod stories;
mod timeline;

pub use self::answer::{Answer, State};
pub use self::events::write_events;
pub use self::forwarded::Forwarded;
pub use self::hpa::{Entry, Happening, Number, Rescale, Spec, Story};
pub use self::others::KEPT_FOR;
pub use self::question::{Asked, Latest, Question};
pub use self::stories::{HpaId, Records, Stories};
pub use self::timeline::{Plot, SIX_HOURS, Second};
