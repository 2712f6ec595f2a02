//! `examples/flash-sale` under the real HPA controller.

mod external;
mod micrometer;
pub mod shop;
pub mod story;
