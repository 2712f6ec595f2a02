//! `examples/flash-sale` under the real HPA controller.

mod external;
mod micrometer;
pub mod shop;
mod spring_boot;
pub mod story;
mod wait;
