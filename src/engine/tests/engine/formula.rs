use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use tidegauge_engine::formula::Formula;

async fn worked_out(formula: &str, a: f64, b: f64) -> Result<f64, String> {
    let rig = Rig::new(&[&format!("f: {{formula: '{formula}'}}"), "a: {SOURCE}", "b-2: {SOURCE}"]);
    rig.set_samples("a", &[("pod=1", a / 2.0), ("pod=2", a / 2.0)]);
    rig.set("b-2", b);
    rig.ask("f", "shop", "").await.map(|answer| answer.total()).map_err(|refusal| refusal.to_string())
}

#[tokio::test(start_paused = true)]
async fn arithmetic_follows_the_usual_rules() {
    let cases = [
        ("a + \"b-2\" * 2", 18.0),
        ("(a + 4) / 2 / 7", 1.0),
        ("a-3-2", 5.0),
        ("-a + 2e+1", 10.0),
        ("min(a, \"b-2\", 7) + max(a, .5)", 14.0),
        ("clamp(a, 0, 6)", 6.0),
    ];
    for (formula, expected) in cases {
        assert_eq!(worked_out(formula, 10.0, 4.0).await, Ok(expected), "{formula}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_fault_anywhere_is_a_failure() {
    let cases = [
        ("min(a / \"b-2\", 5)", 0.0, "division by zero in a / \"b-2\""),
        ("max(\"b-2\", 5)", f64::NAN, "input b-2: source s: the value is NaN"),
        ("a + \"b-2\"", -1.0, "input b-2: source s: the value is negative"),
        ("\"b-2\" - a", 1.0, "f: formula: the value is negative"),
        ("min(1e308 * a, 5)", 1.0, "1e308 * a is not a finite number"),
        ("clamp(a, 5, \"b-2\")", 1.0, "the low bound is above the high one"),
    ];
    for (formula, b, cause) in cases {
        let message = worked_out(formula, 10.0, b).await.unwrap_err();
        assert!(message.contains(cause), "{message}");
    }
    assert_eq!(worked_out("clamp(\"b-2\", 0, 100)", 0.0, -1.0).await, Ok(0.0));
}

#[tokio::test(start_paused = true)]
async fn a_held_input_is_said_and_is_not_held_twice() {
    let rig = Rig::new(&["f: {formula: a + b}", "a: {SOURCE}", "b: {SOURCE}"]);
    rig.set("a", 1.0);
    rig.set("b", 10.0);
    rig.value("f").await;
    rig.fail("a");
    rig.set("b", 20.0);
    pass(29.0).await;
    assert_eq!(rig.outcome("f").await, (21.0, State::Held));
    pass(2.0).await;
    assert_eq!(rig.unavailable("f").await, "f: formula: input a: source s: connection refused");
}

#[tokio::test(start_paused = true)]
async fn a_term_that_fills_one_inputs_placeholder_spares_inputs_without_that_label() {
    let rig = Rig::new(&[
        "f: {formula: keyed + plain + labelled}",
        "keyed: {KEYED(<<queue>>)}",
        "plain: {SOURCE}",
        "labelled: {SOURCE}",
    ]);
    rig.set("keyed", 1.0);
    rig.set("plain", 20.0);
    rig.set_samples("labelled", &[("queue=a", 300.0), ("queue=b", 4000.0)]);
    assert_eq!(rig.selected("f", "queue=a").await, 321.0);
    assert_eq!(rig.refusal("f", "").await.code(), Code::UnfilledPlaceholder);
    assert_eq!(rig.refusal("plain", "queue=a").await.code(), Code::SelectorMatchesNothing);
}

#[test]
fn syntax_errors_have_a_place_and_a_fix() {
    let cases = [
        ("a +", 3, "found the end"),
        ("a b", 2, "expected an operator"),
        ("(a", 2, "close the bracket"),
        ("peek(a, 1m)", 0, "did you mean peak?"),
        ("peak(a)", 6, "write peak(x, 2m)"),
        ("peak(a, 60)", 8, "a duration"),
        ("rate(a + b, 10s)", 7, "write rate(METRIC, 10s)"),
        ("quantile(a, 99, 1m)", 12, "above 0 and up to 1"),
        ("quantile(a, 0, 1m)", 12, "write quantile(BUCKETS, 0.99, 1m)"),
        ("quantile(0.99, a, 1m)", 15, "write quantile(BUCKETS, 0.99, 1m)"),
        ("a / 10s", 4, "a number"),
        ("a \u{2013} b", 2, "an en dash"),
        (&"(".repeat(100), 32, "nested more than 32"),
        (&"1+".repeat(1000), 257, "more than 256 terms"),
    ];
    for (text, offset, words) in cases {
        let error = text.parse::<Formula>().unwrap_err();
        assert!(format!("{} {}", error.message, error.fix).contains(words), "{error:?}");
        assert_eq!(error.offset, offset, "{error:?}");
    }
}

/// Sums of products with their value, written with as few brackets as precedence allows.
fn expression() -> impl Strategy<Value = (String, f64)> {
    (1..9u8).prop_map(|n| (n.to_string(), f64::from(n))).prop_recursive(2, 12, 3, |inner| {
        let factor = inner.prop_map(|(text, value)| (format!("({text})"), value));
        let product = prop::collection::vec(factor, 1..3).prop_map(|factors| {
            factors.into_iter().reduce(|left, right| (format!("{}*{}", left.0, right.0), left.1 * right.1)).unwrap()
        });
        prop::collection::vec((any::<bool>(), product), 1..4).prop_map(|terms| {
            terms.into_iter().fold(("0".to_owned(), 0.0), |(text, sum), (is_added, (term, value))| match is_added {
                true => (format!("{text} + {term}"), sum + value),
                false => (format!("{text} -{term}"), sum - value),
            })
        })
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_formula_means_what_arithmetic_says((text, value) in expression()) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        prop_assert_eq!(runtime.block_on(worked_out(&format!("1e9 + ({text})"), 0.0, 0.0)), Ok(1e9 + value));
    }

    #[test]
    fn every_place_lies_inside_the_text(text in "(quantile\\(|peak\\(|rate\\(|min\\(|a|é|1|e|5s|\"|\\.| |,|-|\\*|\\(|\\)|\u{a0}){0,14}") {
        let offsets = match text.parse::<Formula>() {
            Ok(formula) => formula.inputs.iter().map(|input| input.offset).collect(),
            Err(error) => vec![error.offset],
        };
        prop_assert!(offsets.iter().all(|offset| text.is_char_boundary(*offset)));
    }
}
