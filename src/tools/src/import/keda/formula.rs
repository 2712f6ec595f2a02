//! The formula of `scalingModifiers`, where it is plain arithmetic or a chain of `??`.

use std::collections::HashMap;

use serde_json::Value;

use super::target::number;
use super::unfit::Unfit;
use crate::import::input::{at, text_at};
use crate::manifest::Node;

pub struct Formula {
    /// What stands before the first `??`.
    pub expression: String,
    /// The metrics and numbers after each `??`.
    pub alternatives: Vec<Value>,
}

/// `metrics` has the metric of each named trigger.
pub fn translate(formula: &str, metrics: &HashMap<&str, String>) -> Result<Formula, Unfit> {
    let mut choices = formula.split("??").map(str::trim);
    let first = choices.next().unwrap_or_default();
    let mut expression = arithmetic(first, metrics)?;
    // To the HPA a negative value asks for as little as 0 does. Here it would be a failure, and bring the fallback.
    if first.contains('-') {
        expression = format!("max({expression}, 0)");
    }
    let alternative = |choice: &str| match (metrics.get(choice), choice.parse()) {
        (Some(metric), _) if metrics.contains_key(first) => Ok(metric.as_str().into()),
        (_, Ok(value)) if metrics.contains_key(first) => Ok(number(value)),
        _ => Err("its formula has ?? beside something other than a converted trigger or a number"),
    };
    Ok(Formula { expression, alternatives: choices.map(alternative).collect::<Result<_, _>>()? })
}

fn arithmetic(formula: &str, metrics: &HashMap<&str, String>) -> Result<String, Unfit> {
    let is_word = |character: char| character.is_alphanumeric() || "_.".contains(character);
    let (mut translated, mut rest) = (String::new(), formula);
    while let Some(first) = rest.chars().next() {
        let length =
            if is_word(first) { rest.find(|next| !is_word(next)).unwrap_or(rest.len()) } else { first.len_utf8() };
        let (token, after) = rest.split_at(length);
        let is_call = after.trim_start().starts_with('(');
        match metrics.get(token) {
            // Every value is a float already.
            _ if is_call && token == "float" => {}
            _ if is_call && ["min", "max"].contains(&token) => translated.push_str(token),
            Some(metric) => translated.push_str(&format!("\"{metric}\"")),
            None if first.is_whitespace() => translated.push(' '),
            None if first.is_ascii_digit() || "+-*/(),.".contains(first) => translated.push_str(token),
            None => {
                let known = "a converted trigger, a number, + - * /, min or max";
                return Err(format!("its formula has `{token}`, which is not {known}").into());
            }
        }
        rest = after;
    }
    Ok(translated)
}

/// A ScaledObject's `scalingModifiers`, if they have a formula.
pub fn modifiers(scaled: &Node) -> Option<&Node> {
    at(scaled, "spec.advanced.scalingModifiers").filter(|node| text_at(node, "formula").is_some())
}
