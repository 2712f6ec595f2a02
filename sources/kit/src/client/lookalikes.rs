//! Characters that a paste from a web page or a chat brings along.

use tidegauge_source::SettingErrors;
use tidegauge_source::text::Lookalike;

/// Names the first character of `text` that was most likely pasted in place of a plain one.
pub fn refuse_lookalikes(field: &str, text: &str) -> Result<(), SettingErrors> {
    for (character, position) in text.chars().zip(1..) {
        if let Some(lookalike) = Lookalike::of(character) {
            let message = format!("character {position} is {}", lookalike.name());
            return Err(SettingErrors::one(field, message, lookalike.fix()));
        }
    }
    Ok(())
}
