use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn selects(selector: &str, labels: &[(&str, &str)]) -> bool {
    selector.parse::<Selector>().unwrap().matches(&labels.iter().copied().collect())
}

#[test]
fn accepts_what_kubernetes_accepts() {
    let canonical_forms = [
        ("", ""),
        ("a=", "a="),
        ("a in ()", "a="),
        ("a in (x,,y)", "a in (,x,y)"),
        ("a in(x)", "a=x"),
        ("in in (in)", "in=in"),
        ("! a", "!a"),
        ("a>5", "a>5"),
        (" a == b ", "a=b"),
        ("a.b/C=d", "a.b/C=d"),
        ("a=c,a=b", "a=b,a=c"),
        ("b notin (y, x),\ta", "a,b notin (x,y)"),
    ];
    for (text, canonical) in canonical_forms {
        assert_eq!(text.parse::<Selector>().unwrap().to_string(), canonical);
    }
}

#[test]
fn refuses_what_kubernetes_refuses() {
    let long_value = format!("a={}", "x".repeat(64));
    let texts = [
        "a=b,",
        ",a",
        "!a=b",
        "a>-5",
        "a>",
        "a=b c",
        "a===b",
        "a=x/y",
        "a=x:y",
        "_a=b",
        "A.b/c=d",
        "a in (x y)",
        "a IN (x)",
        "a=é",
        "a in (x",
        "a in x",
        "a=(",
        &long_value,
    ];
    for text in texts {
        assert!(text.parse::<Selector>().is_err(), "{text}");
    }
}

#[test]
fn errors_name_the_place_and_the_cause() {
    let message = |text: &str| text.parse::<Selector>().unwrap_err().to_string();
    assert_eq!(message("a=b c"), "expected a comma, found \"c\" (at character 5)");
    assert!(message("app=coupon\u{2013}service").contains("an en dash (U+2013)"));
    assert!(message(&"a,".repeat(5000)).contains("longer than 8192 bytes"));
}

#[test]
fn only_negations_match_an_absent_label() {
    for selector in ["a!=x", "a notin (x,y)", "!a"] {
        assert!(selects(selector, &[]), "{selector}");
        assert!(!selects(selector, &[("a", "x")]), "{selector}");
    }
    for selector in ["a=", "a", "a in (x,)", "a>0", "a<9"] {
        assert!(!selects(selector, &[]), "{selector}");
    }
}

#[test]
fn comparisons_need_whole_numbers() {
    assert!(selects("a>5,a<7", &[("a", "6")]));
    assert!(!selects("a>5", &[("a", "5")]));
    assert!(!selects("a>5", &[("a", "6.5")]));
}

fn requirement() -> impl Strategy<Value = Requirement> {
    let values = || prop::collection::vec("(in|notin|[a-c0-9]([a-cA_.-]{0,3}[a-c0-9])?)?", 1..4);
    let condition = prop_oneof![
        values().prop_map(Condition::In),
        values().prop_map(Condition::NotIn),
        Just(Condition::Present),
        Just(Condition::Absent),
        (0..i64::MAX).prop_map(Condition::GreaterThan),
        (0..i64::MAX).prop_map(Condition::LessThan),
    ];
    ("(x\\.io/)?(in|notin|[a-cA])", condition).prop_map(|(key, condition)| Requirement { key, condition })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn order_and_blanks_do_not_matter(requirements in prop::collection::vec(requirement(), 0..5)) {
        let terms: Vec<String> = requirements.iter().rev().map(|term| format!(" {term}\t")).collect();
        prop_assert_eq!(terms.join(",").parse(), Ok(Selector::from_iter(requirements)));
    }

    #[test]
    fn whatever_parses_survives_printing(text in "(a|b|1|in|notin|é| |=|!|,|\\(|\\)|<|>|/|-){0,10}") {
        if let Ok(selector) = text.parse::<Selector>() {
            prop_assert_eq!(selector.to_string().parse(), Ok(selector));
        }
    }

    #[test]
    fn in_and_notin_split_every_label_set(values in "[a-c](,[a-c]){0,2}", label in prop::option::of("[a-d]")) {
        let labels: Vec<_> = label.iter().map(|value| ("k", value.as_str())).collect();
        let listed = label.as_ref().is_some_and(|value| values.contains(value.as_str()));
        prop_assert_eq!(selects(&format!("k in ({values})"), &labels), listed);
        prop_assert_eq!(selects(&format!("k notin ({values})"), &labels), !listed);
    }
}
