//! The tidegauge binary against real control planes and backends.

mod admin;
mod api;
mod chart;
mod cli;
mod doctor;
mod fence;
mod flash_sale;
mod import;
mod scaling;
mod serving;
mod simulate;
mod teams;
