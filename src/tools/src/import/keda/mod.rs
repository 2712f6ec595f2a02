//! KEDA's ScaledObjects. Each trigger becomes a metric that only its namespace may read, and each object an HPA.

mod aws;
mod cron;
mod database;
mod destination;
mod external;
mod formula;
mod hpa;
mod http;
mod kafka;
mod mysql;
mod nats;
mod objects;
mod options;
mod postgres;
mod rabbitmq;
mod redis;
mod scaled_object;
mod scaler;
mod secrets;
mod sign_in;
mod sqs;
mod target;
mod team_objects;
#[cfg(test)]
mod tests;
mod trigger;
mod unfit;
mod value_location;

use std::collections::HashSet;

use anyhow::ensure;
use tidegauge_catalog::Kinds;

pub use self::destination::Destination;
use self::objects::{Objects, identity};
pub use self::options::Options;
use self::scaled_object::ScaledObject;
use self::unfit::Unfit;
use super::input::Input;
use super::notes::{Converted, Notes, Remarks};
use super::output::{Output, documents};

pub struct Imported {
    /// A config, or objects.
    pub definitions: String,
    pub hpas: String,
}

pub fn import(kinds: Kinds, input: &Input, options: Options, notes: &mut Notes) -> anyhow::Result<Imported> {
    let objects = Objects::of(input);
    let sources = kinds.names();
    let mut output = Output::new(kinds);
    let mut team_objects = Vec::new();
    let mut hpas = Vec::new();
    let mut outcomes = Vec::new();
    let mut seen = HashSet::new();
    for (kind, node) in objects.scaled() {
        let (namespace, name) = identity(node);
        let subject = format!("{kind} {namespace}/{name}");
        let mut object = ScaledObject::new(node, &objects, input, &subject, &sources, options);
        let converted = match kind {
            "ScaledJob" => Err("an HPA does not start Jobs; keep it on KEDA".into()),
            _ if !seen.insert((namespace, name)) => Err("an earlier ScaledObject has this name".into()),
            _ => object.convert(&mut output, notes),
        };
        let ScaledObject { mut remarks, has_trigger_losses, metrics, .. } = object;
        let outcome = Converted::of(converted.is_ok(), remarks.has_losses() || has_trigger_losses);
        match converted {
            Ok(hpa) => {
                hpas.extend(hpa);
                match options.destination {
                    Destination::Config => metrics.iter().for_each(|metric| output.add(metric)),
                    Destination::Objects => team_objects.extend(team_objects::of(node, &metrics)),
                }
            }
            Err(Unfit(cause)) => remarks = Remarks { left_out: vec![cause], ..Remarks::default() },
        }
        outcomes.push(outcome);
        notes.add(&input.place(node.line), &subject, remarks);
    }
    ensure!(!outcomes.is_empty(), "{} holds no object with `kind: ScaledObject`", input.name);
    notes.sum_up("ScaledObjects", &outcomes);
    let definitions = match options.destination {
        Destination::Config => output.finish("KEDA")?,
        Destination::Objects => {
            notes.add_step("tidegauge reads these objects only if its central config has the key `teams`");
            // Each ScaledObject's have passed, but together they may be past a limit that can be raised.
            if !team_objects.is_empty()
                && let Err(problem) = output.check_objects(&team_objects)
            {
                notes.add_step(problem);
            }
            documents(&team_objects)?
        }
    };
    Ok(Imported { definitions, hpas: hpas.join("---\n") })
}
