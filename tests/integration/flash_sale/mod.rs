//! `examples/flash-sale` under the real HPA controller.

mod external;
mod micrometer;
mod shop;
mod story;
