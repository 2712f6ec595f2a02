//! From a `valueLocation`, which is a GJSON path, to JSONPath.

use serde_json::Value;

use super::unfit::Unfit;

enum Step {
    Key(String),
    /// An index in a list, and a key in an object.
    Number(u32),
    Filter {
        key: String,
        value: Value,
    },
}

/// Sets `value`, and `aggregate` for the length of a list. Knows keys, indexes, `#` and `#(key=="text")`.
pub fn translate(location: &str, keys: &mut Value) -> Result<(), Unfit> {
    let unknown =
        || Unfit(format!("valueLocation {location} uses more of GJSON than keys, indexes, # and #(key==value)"));
    let mut path = String::from("$");
    let mut is_definite = true;
    let mut rest = location;
    while !rest.is_empty() && rest != "#" {
        let (step, after) = match rest.strip_prefix("#(") {
            Some(condition) => filter(condition),
            None => member(rest),
        }
        .ok_or_else(unknown)?;
        match step {
            Step::Key(key) if is_identifier(&key) => path.push_str(&format!(".{key}")),
            Step::Key(key) => path.push_str(&format!("['{}']", key.replace('\\', r"\\").replace('\'', r"\'"))),
            Step::Number(number) => {
                path.push_str(&format!("[{number},'{number}']"));
                is_definite = false;
            }
            Step::Filter { key, value } => {
                path.push_str(&format!("[?@.{key} == {value}]"));
                is_definite = false;
            }
        }
        rest = if after.is_empty() { after } else { after.strip_prefix('.').ok_or_else(unknown)? };
    }
    let counts_items = rest == "#";
    // Only a definite path stands for the items of its list. Any other would count the list itself, as 1.
    if counts_items && !is_definite {
        path.push_str("[*]");
    }
    keys["value"] = path.into();
    if counts_items {
        keys["aggregate"] = "count".into();
    }
    Ok(())
}

fn is_identifier(text: &str) -> bool {
    text.starts_with(|first: char| !first.is_ascii_digit())
        && text.chars().all(|character| character.is_ascii_alphanumeric() || character == '_')
}

/// Returns the step and the text after it.
fn member(text: &str) -> Option<(Step, &str)> {
    let (mut key, mut characters) = (String::new(), text.chars());
    while !characters.as_str().starts_with('.') {
        match characters.next() {
            None => break,
            Some('\\') => key.push(characters.next()?),
            Some(special) if "*?#|".contains(special) || key.is_empty() && "@![{".contains(special) => return None,
            Some(character) => key.push(character),
        }
    }
    let step = match key.parse::<u32>() {
        _ if key.is_empty() => return None,
        Ok(number) if number.to_string() == key => Step::Number(number),
        _ => Step::Key(key),
    };
    Some((step, characters.as_str()))
}

/// Where GJSON takes the first of several matches, we give an error, and so never another number.
fn filter(text: &str) -> Option<(Step, &str)> {
    let (condition, after) = text.split_once(')')?;
    let (key, value) = condition.split_once("==").or(condition.split_once('='))?;
    let value: Value = serde_json::from_str(value).ok()?;
    if !is_identifier(key.trim()) {
        return None;
    }
    Some((Step::Filter { key: key.trim().into(), value }, after))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    fn translated(location: &str) -> Option<Value> {
        let mut keys = json!({});
        translate(location, &mut keys).ok().map(|()| keys)
    }

    #[test]
    fn translates_what_means_the_same() {
        assert_eq!(translated(r"a.0.b-c.d\.e"), Some(json!({"value": "$.a[0,'0']['b-c']['d.e']"})));
        assert_eq!(translated("jobs.#"), Some(json!({"value": "$.jobs", "aggregate": "count"})));
        assert_eq!(translated(r#"q.#(name=="a.b").n"#), Some(json!({"value": r#"$.q[?@.name == "a.b"].n"#})));
        for location in ["a.#.b", "a*", "a|b", "a.@reverse.0", "a.#(n>1).b", "a.#(n!=1).b", "a.#(n==1)#", "a..b"] {
            assert_eq!(translated(location), None, "{location}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn an_escaped_key_is_one_step(key in "[a.*?#|@é ]{1,6}") {
            let escaped: String = key.chars().flat_map(|character| ['\\', character]).collect();
            let path = translated(&escaped).unwrap()["value"].take();
            prop_assert!(path == format!("$.{key}") && is_identifier(&key) || path == format!("$['{key}']"), "{path}");
        }
    }
}
