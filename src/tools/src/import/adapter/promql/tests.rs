use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn marked(query: &str) -> String {
    query.replace('M', MATCHERS)
}

fn parsed(query: &str) -> Promql {
    Promql::parse(&marked(query)).unwrap_or_else(|error| panic!("{query}: {error}"))
}

#[test]
fn only_a_sum_of_separate_series_can_be_added_up_later() {
    let cases = [
        ("sum(x{M}) by (pod)", Some("x")),
        ("(Sum by (pod) (rate(x{ M , a=\"-)\"}[1m]) * 60))", Some("rate(x{a=\"-)\"}[1m]) * 60")),
        ("sum without (a) (x{a=\"b\",M}) # avg(", Some("x{a=\"b\"}")),
        ("x{M}", Some("x")),
        (r#"sum(x{M,a=~"b\\.c\""} offset 5m)"#, Some(r#"x{a=~"b\\.c\""} offset 5m"#)),
        ("sum(x{M} * -1)", None),
        ("sum(x{M}) / sum(y{M})", None),
        ("sum(x{M}) + 1", None),
        ("sum(max by (a) (x{M}))", None),
        ("sum(x{M} * on (a) y)", None),
        ("sum(x{M} or y)", None),
        ("sum(y unless x{M})", None),
        ("sum(x{M} - y{M})", None),
        ("sum(deriv(x{M}[1m]))", None),
        ("avg(x{M})", None),
        ("sum(x)", None),
    ];
    for (query, expected) in cases {
        let summands = parsed(query).summands().map(|summands| with_matchers(summands, &[]));
        assert_eq!(summands.as_deref(), expected, "{query}");
    }
}

#[test]
fn objects_are_apart_only_if_none_affects_another() {
    let cases = [
        ("histogram_quantile(0.9, sum by (le, pod) (rate(x{M}[1m])))", Objects::Apart),
        ("avg(x{M}) by (pod) / scalar(sum(y))", Objects::Apart),
        ("x{M} * on (pod) y{M}", Objects::Apart),
        ("x{M} * on (node) group_left y", Objects::Apart),
        ("label_replace(x{M,a=\"pod\"}, \"b\", \"$1\", \"pod\", \"(.*)\")", Objects::Apart),
        ("avg by (pod) (holt_winters(x{M}[1h], 0.5, 0.5))", Objects::Apart),
        ("sum(x{M}) by (queue)", Objects::Unnamed),
        ("sum without (pod) (x{M})", Objects::Unnamed),
        ("topk(1, x{M})", Objects::Mixed),
        ("x{M} / scalar(sum(x{M}))", Objects::Mixed),
        ("x{M} / ignoring (pod) group_left y{M}", Objects::Mixed),
        ("x{M} * on (node) group_right y", Objects::Mixed),
        ("label_replace(x{M}, \"pod\", \"$1\", \"a\", \"(.*)\")", Objects::Mixed),
    ];
    for (query, expected) in cases {
        assert_eq!(parsed(query).objects("pod"), expected, "{query}");
    }
}

#[test]
fn a_selector_may_name_its_series() {
    for selector in ["x", "x{a!=\"\"}", "{a=\"b\", __name__ = 'x'}", "{__name__=~\"^x$\"}"] {
        assert_eq!(only_series_name(selector).as_deref(), Some("x"), "{selector}");
    }
    for selector in ["", "{a=\"x\"}", "{__name__=~\"x.*\"}", "{__name__!=\"x\"}", "{__name__=~\"x|y\"}", "sum(x)"] {
        assert_eq!(only_series_name(selector), None, "{selector}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::with_cases(2000) })]

    #[test]
    fn any_text_can_be_looked_at(query in r#"(sum|by|on|label_join|pod|M|[(){}\[\],"'`\\#é \n]){0,14}"#) {
        let query = marked(&query);
        let _ = only_series_name(&query);
        if let Ok(promql) = Promql::parse(&query) {
            let _ = (promql.objects("pod"), promql.kept_labels());
            prop_assert!(promql.summands().is_none_or(|summands| summands.contains(MATCHERS)));
        }
        prop_assert!(!with_matchers(&query, &[]).contains(MATCHERS));
    }
}
