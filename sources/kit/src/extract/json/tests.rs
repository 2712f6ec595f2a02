use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;
use tidegauge_source::ErrorKind;

use super::document::{count_values, quote_non_finite};
use super::*;
use Aggregate::{Avg, Count, Max, Min, Sum};

/// The samples, then the warnings; or the error.
fn outcome(reader: &JsonReader, document: &Value, argument: &str) -> String {
    outcome_of(reader, &parse(&document.to_string()).unwrap(), argument)
}

fn outcome_of(reader: &JsonReader, document: &Node, argument: &str) -> String {
    match reader.read(document, &Arguments::from_iter([("q", argument)])) {
        Ok(Reading { samples, warnings }) => {
            let samples = samples.iter().map(|sample| format!("{}{}", sample.labels, sample.value).replace("{}", ""));
            samples.chain(warnings).collect::<Vec<_>>().join("; ")
        }
        Err(error) => format!("error: {error}"),
    }
}

fn reader(value: &str, aggregate: Option<Aggregate>) -> Result<JsonReader, SettingErrors> {
    JsonReader::new(value, aggregate, None, BTreeMap::new())
}

#[test]
fn a_pattern_may_repeat_a_class_of_letters_as_often_as_a_name_is_long() {
    let count = |most: u32| {
        let path = format!("$[?match(@, '[[:digit:]\u{a1}-\u{10fffd}a-z]{{1,{most}}}')]");
        outcome(&reader(&path, Some(Count)).unwrap(), &json!(["mail", "?"]), "")
    };
    assert_eq!(count(4000), "1");
    assert!(count(100_000).contains("too large"));
}

#[test]
fn one_number_or_the_reason_why_not() {
    let document = json!({
        "n": 7, "text": "1500m", "word": "UP", "flag": true, "nothing": null, "none": [],
        "list": [1, "2", 6], "holes": [1, null], "signed": [5, -1], "odd-key": {"a.b": 3},
        "jobs": [{"state": "new", "size": 2}, {"state": "done"}],
    });
    for (path, aggregate, expected) in [
        ("$.n", None, "7"),
        ("$.text", None, "1.5"),
        ("$['odd-key'].<<q>>", None, "3"),
        ("$..['<<q>>']", None, "3"),
        ("$.list[-1]", None, "6"),
        ("$.list[*]", Some(Sum), "9"),
        ("$.list", Some(Avg), "3"),
        ("$.list[1:]", Some(Min), "2"),
        ("$.signed", Some(Max), "5"),
        ("$.list[0,0,2]", Some(Sum), "7"),
        ("$.signed[?@ >= 0]", Some(Sum), "5"),
        ("$.jobs", Some(Count), "2"),
        ("$.jobs[?@.state == 'new']", Some(Count), "1"),
        ("$.jobs[?match(@.state, 'n.*')].size", None, "2"),
        ("$.jobs[?@.state == 'failed']", Some(Count), "0"),
        ("$.none", Some(Count), "0"),
        ("$.none[*].id", Some(Count), "0"),
        ("$.jobs[*].size", Some(Sum), "2; partial: $.jobs[*].size leaves out $.jobs[1], which has the keys state"),
        ("$.jobs[*].size", Some(Min), "2; $.jobs[*].size leaves out $.jobs[1], which has the keys state"),
        ("$.jobs[?@.size].size", Some(Sum), "2"),
        ("$.nothing", None, "$.nothing is null"),
        ("$.nothing", Some(Count), "$.nothing is null"),
        ("$.nothing[*]", Some(Count), "$.nothing[*] matches nothing: $.nothing is null"),
        ("$.none[*]", Some(Sum), "$.none[*] matches nothing: $.none is an empty list"),
        ("$.jobs[*].id", Some(Count), "$.jobs[*].id matches nothing: $.jobs[0] has the keys size, state"),
        ("$['odd-key'].x[*]", Some(Count), "$['odd-key'].x[*] matches nothing: $['odd-key'] has the keys a.b"),
        ("$.holes", Some(Max), "error: only some matches of $.holes have a value: $.holes[1] is null"),
    ] {
        assert_eq!(outcome(&reader(path, aggregate).unwrap(), &document, "a.b"), expected, "{path}");
    }
    for (path, aggregate, expected) in [
        ("$.word", None, "$.word is a string"),
        ("$.flag", None, "$.flag is a boolean"),
        ("$.list", None, "$.list is a list"),
        ("$.jobs[1]", None, "$.jobs[1] is not a number: it has the keys state"),
        ("$.list[*]", None, "$.list[*] has several matches"),
        ("$.signed", Some(Sum), "$.signed[1] is negative"),
        ("$.n", Some(Count), "$.n is a number; count needs a list"),
    ] {
        let outcome = outcome(&reader(path, aggregate).unwrap(), &document, "");
        assert!(outcome.starts_with(&format!("error: {expected}")), "{outcome}");
    }
}

#[test]
fn each_match_is_a_sample_and_none_is_lost() {
    let document = json!({
        "queues": [{"name": "a", "shard": 1, "n": 5}, {"name": "a", "shard": 2, "n": 70}, {"name": "b", "shard": 3}],
        "pools": {"it's": {"n": 1}, "web": {"n": 2}},
        "none": [],
    });
    let missing = "$.n matches nothing: $.queues[2] has the keys name, shard";
    for (each, value, label, aggregate, expected) in [
        ("$.queues[:2]", "$.n", "$.shard", None, r#"{l="1"}5; {l="2"}70"#.into()),
        ("$.queues[:2]", "@.n", "name", Some(Sum), r#"{l="a"}75"#.into()),
        ("$.queues", "$", "name", Some(Count), r#"{l="a"}2; {l="b"}1"#.into()),
        ("$.pools.*", "n", "$~", None, r#"{l="it's"}1; {l="web"}2"#.into()),
        ("$.queues[1:]", "$.n", "$.name", None, format!(r#"{{l="a"}}70; {{l="b"}}NaN; {missing}"#)),
        ("$.queues[2:]", "$.n", "$.name", None, missing.into()),
        ("$.none[*]", "$.n", "$.name", None, "$.none[*] matches nothing: $.none is an empty list".into()),
        ("$.queues[*]", "$.shard", "$.n", None, format!("error: no value for the label l: {missing}")),
        ("$.queues[*]", "$.n", "$.name", None, r#"error: two matches of each have the labels {l="a"}"#.into()),
    ] {
        let reader = JsonReader::new(value, aggregate, Some(each), [("l".into(), label.into())].into()).unwrap();
        let outcome = outcome(&reader, &document, "");
        assert_eq!(outcome.split("; add a label").next(), Some(expected.as_str()));
    }
}

#[test]
fn numbers_that_are_not_finite_spoil_only_themselves() {
    let document = parse(r#"{"depth": 12, "wait": NaN, "ends": [Infinity, -Infinity], "a \" NaN": 3}"#).unwrap();
    for (path, expected) in
        [("$.depth", "12"), ("$.wait", "$.wait is NaN"), ("$.ends[0]", "inf"), ("$.ends[1]", "-inf"), ("$.<<q>>", "3")]
    {
        assert_eq!(outcome_of(&reader(path, None).unwrap(), &document, "a \" NaN"), expected, "{path}");
    }
    assert_eq!(parse(r#"{"wait": NaN, "name": "Na"#).unwrap_err().kind(), ErrorKind::Partial);
}

#[test]
fn of_two_members_with_one_name_the_last_counts() {
    let document = parse(r#"{"n": 1, "a": 0, "n": 2}"#).unwrap();
    assert_eq!(outcome_of(&reader("$.*", Some(Sum)).unwrap(), &document, ""), "2");
}

#[test]
fn a_wrong_path_is_refused_with_its_fix() {
    for (path, expected) in [
        ("orders.accepted", "start it with $"),
        ("$.queue-depth", "['odd-name']"),
        ("$.jobs.length()", "aggregate: count"),
        ("$.queue–depth", "en dash"),
        ("$[‘a’]", "curly quote"),
        ("$[<<q>>]", "put it in quotes"),
        ("$.a<<q>>", "put it in quotes"),
        ("$['\\<<q>>']", "put it in quotes"),
        ("$[?match(@.a, '<<q>>')]", "compare with =="),
        ("$[?((((((@.a))))))]", "nests deeper"),
    ] {
        let error = reader(path, None).err().unwrap().0.remove(0);
        assert!(format!("{}; {}", error.message, error.fix).contains(expected), "{path}: {error:?}");
    }
}

fn documents() -> impl Strategy<Value = Value> {
    let leaf =
        prop_oneof![Just(Value::Null), (1..9u8).prop_map(Value::from), r#"[x,\["\\]{0,3}"#.prop_map(Value::from)];
    leaf.prop_recursive(3, 20, 3, |inner| {
        let members = prop::collection::btree_map("[ab'é]", inner.clone(), 1..4);
        prop_oneof![
            prop::collection::vec(inner, 1..4).prop_map(Value::from),
            members.prop_map(|members| json!(members))
        ]
    })
}

fn size(value: &Value) -> usize {
    1 + match value {
        Value::Array(items) => items.iter().map(size).sum(),
        Value::Object(members) => members.values().map(size).sum(),
        _ => 0,
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn an_argument_names_exactly_its_key(key in r#"[a'"\\\]\n*.é😀]{1,6}"#) {
        let document = json!({"by_key": {&key: 3, "other": 5}, "list": [{"name": &key, "n": 3}, {"name": "other", "n": 5}]});
        for path in ["$.by_key.<<q>>", "$.by_key[\"<<q>>\"]", "$.list[?@.name == '<<q>>'].n"] {
            prop_assert_eq!(outcome(&reader(path, None).unwrap(), &document, &key), "3");
        }
    }

    #[test]
    fn a_document_with_no_zero_never_reads_as_zero(
        document in documents(),
        path in r"\$(\.a|\.b|\.\*|\.\.a|\.\.\*|\[-?[01]\]|\[1:\]|\[::-?[01]\]|\[\?@\.a\]|\[\?@ ?> ?3\]|\.<<q>>|[.\[\]'é ]){0,4}",
        aggregate in prop::sample::select(&[None, Some(Sum), Some(Min), Some(Max), Some(Avg)][..]),
    ) {
        let document = parse(&document.to_string()).unwrap();
        let reading = reader(&path, aggregate).ok().map(|reader| reader.read(&document, &Arguments::from_iter([("q", "'")])));
        if let Some(Ok(Reading { samples, warnings })) = reading {
            prop_assert!(samples.iter().all(|sample| sample.value >= 1.0));
            prop_assert!(!samples.is_empty() || !warnings[0].is_empty());
        }
    }

    #[test]
    fn valid_json_is_never_rewritten(texts in prop::collection::vec(r#"(NaN|-Infinity|"|\\|,|é){0,5}"#, 0..4)) {
        let text = json!(texts).to_string();
        prop_assert_eq!(quote_non_finite(&text), text.as_str());
    }

    #[test]
    fn values_are_counted_without_parsing(document in documents()) {
        prop_assert_eq!(count_values(&document.to_string()) + 1, size(&document));
    }
}
