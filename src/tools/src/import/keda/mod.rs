//! KEDA's ScaledObjects. Each trigger becomes a metric that only its namespace may read, and each object an HPA.

mod aws;
mod cron;
mod database;
mod external;
mod formula;
mod hpa;
mod http;
mod kafka;
mod mysql;
mod nats;
mod objects;
mod postgres;
mod rabbitmq;
mod redis;
mod scaled_object;
mod scaler;
mod sign_in;
mod sqs;
mod target;
#[cfg(test)]
mod tests;
mod trigger;
mod unfit;
mod value_location;

use std::collections::HashSet;

use anyhow::ensure;
use tidegauge_catalog::Kinds;

use self::objects::{Objects, identity};
use self::scaled_object::ScaledObject;
use self::unfit::Unfit;
use super::input::Input;
use super::notes::{Converted, Notes, Remarks};
use super::output::Output;

pub struct Imported {
    pub config: String,
    pub hpas: String,
}

pub fn import(kinds: Kinds, input: &Input, notes: &mut Notes) -> anyhow::Result<Imported> {
    let objects = Objects::of(input);
    let sources = kinds.names();
    let mut output = Output::new(kinds);
    let mut hpas = Vec::new();
    let mut outcomes = Vec::new();
    let mut seen = HashSet::new();
    for (kind, node) in objects.scaled() {
        let (namespace, name) = identity(node);
        let subject = format!("{kind} {namespace}/{name}");
        let mut object = ScaledObject::new(node, &objects, input, &subject, &sources);
        let converted = match kind {
            "ScaledJob" => Err("an HPA does not start Jobs; keep it on KEDA".into()),
            _ if !seen.insert((namespace, name)) => Err("an earlier ScaledObject has this name".into()),
            _ => object.convert(&mut output, notes),
        };
        let ScaledObject { mut remarks, has_trigger_losses, .. } = object;
        let outcome = Converted::of(converted.is_ok(), !remarks.left_out.is_empty() || has_trigger_losses);
        match converted {
            Ok(hpa) => hpas.extend(hpa),
            Err(Unfit(cause)) => remarks = Remarks { left_out: vec![cause], ..Remarks::default() },
        }
        outcomes.push(outcome);
        notes.add(&input.place(node.line), &subject, remarks);
    }
    ensure!(!outcomes.is_empty(), "{} holds no object with `kind: ScaledObject`", input.name);
    notes.sum_up("ScaledObjects", &outcomes);
    Ok(Imported { config: output.finish("KEDA")?, hpas: hpas.join("---\n") })
}
