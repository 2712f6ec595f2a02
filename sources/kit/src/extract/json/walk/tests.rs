use std::collections::BTreeSet;

use jsonpath_rust::parser::parse_json_path;
use jsonpath_rust::query::js_path_process;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::*;
use crate::extract::json::document::parse;

fn places(walker: &mut Walker, path: &str, document: &Value) -> Result<Vec<String>, SourceError> {
    let document = parse(&document.to_string()).unwrap();
    let found = walker.follow(&parse_json_path(path).unwrap().segments, &Match::root(&document))?;
    Ok(found.iter().map(Match::place).collect())
}

#[test]
fn a_path_that_multiplies_its_matches_holds_each_once() {
    let document = (0..20).fold(json!(1), |inner, _| json!([inner]));
    let path = format!("${}", "[*,*,*,*,*,*,*,*]".repeat(20));
    assert_eq!(places(&mut Walker::new(), &path, &document).unwrap().len(), 1);
}

#[test]
fn a_walk_ends_at_its_limit_of_steps() {
    let mut walker = Walker { steps: MAX_STEPS - 10_000, ..Walker::new() };
    let error = places(&mut walker, "$[?$[?$[?@ > 1]]]", &json!(vec![1; 100])).unwrap_err();
    assert!(error.to_string().contains("takes too long"));
}

#[test]
fn an_empty_list_has_a_count_of_zero() {
    let document = json!([{"jobs": []}, {"jobs": [1]}]);
    assert_eq!(places(&mut Walker::new(), "$[?count(@.jobs[*]) == 0]", &document).unwrap(), ["$[0]"]);
}

fn documents() -> impl Strategy<Value = Value> {
    let leaf = prop::sample::select(vec![
        json!(null),
        json!(true),
        json!(1),
        json!(2),
        json!(2.5),
        json!("a"),
        json!("ab"),
        json!("a\r"),
    ]);
    let value = leaf.prop_recursive(3, 24, 4, |inner| {
        let members = prop::collection::btree_map("[ab]", inner.clone(), 0..4);
        prop_oneof![
            prop::collection::vec(inner, 0..5).prop_map(Value::from),
            members.prop_map(|members| json!(members))
        ]
    });
    prop::collection::vec(value, 1..6).prop_map(Value::from)
}

fn paths() -> impl Strategy<Value = String> {
    let single = r"(@|@|@\.a|@\.b|@\[-1\]|\$\[0\])";
    let operand = format!(r"({single}|{single}|2|2\.0|'a'|null|true|length\({single}\)|value\(@\.\.a\))");
    let function = format!(
        r"(match|search)\({single}, '(a|a\.|\.b|\(a)'\)|(in|nin|any_of|none_of|subset_of)\({single}, {single}\)"
    );
    let atom = format!(r"({operand} (==|!=|<|<=|>|>=) {operand}|!?({single}|@\.\*|{function})|count\(@\.\*\) > 1)");
    let filter = format!(r"\?({atom}|{atom}|{atom} (&&|\|\|) {atom}|!\({atom}\))");
    let selector = format!(r"('a'|\*|[01]|-[12]|([02]|-[129])?:([139]|-[19])?(:([012]|-[12]))?|{filter}|{filter})");
    prop::string::string_regex(&format!(r"\$((\.\.)?\[{selector}(,{selector})?\]){{1,2}}")).unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 1000, ..ProptestConfig::default() })]

    #[test]
    fn it_finds_what_the_library_finds(document in documents(), path in paths()) {
        let expected = js_path_process(&parse_json_path(&path).unwrap(), &document).unwrap();
        let as_written = |path: &str| path.replace("['", ".").replace("']", "");
        let expected: BTreeSet<String> = expected.iter().map(|found| as_written(&found.path)).collect();
        let mut found = places(&mut Walker::new(), &path, &document).unwrap();
        found.sort();
        prop_assert_eq!(found, Vec::from_iter(expected));
    }
}
