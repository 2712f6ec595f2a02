//! `keepWaitUnder`: its estimator in seeded closed loops with the model of the HPA, and the whole through the engine.
//! `--nocapture` prints the figures of `docs/keep-wait-under.md`.

mod closed_loop;
mod flash_sale;
mod from_zero;
#[path = "../engine/hpas.rs"]
mod hpas;
mod queue;
mod ranges;
mod served;
#[path = "../../../tools/src/simulate/service.rs"]
mod service;
mod workers;
mod worlds;
