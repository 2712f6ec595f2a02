use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn filled(query: &str, value: &str) -> String {
    Promql::parse(query).unwrap().fill(&Arguments::from_iter([("q", value)]))
}

#[test]
fn valid_promql_and_metricsql_pass_unchanged() {
    for query in [
        "time() - max(hour()) + pi()",
        "sum by () (up) / on() group_left() count(up)",
        r#"{"my.metric", "a b"='x\'y', c=~`\d+\`, d="(#–"}"#,
        "max_over_time(rate(x[1m])[10m:30s] offset -5m)",
        "x @ start() > bool -1e-3",
        "rate(x)",
        "a + b[5m]",
        "rate(x[$__rate_interval])",
        r"queue\-depth\(a{a='1' or b='2'} default 0",
        "WITH (name='a', f() = x{job=name}) f()",
        "队列长度",
    ] {
        assert_eq!(filled(query, ""), query);
    }
}

#[test]
fn mistakes_are_named_with_their_place() {
    for (query, expected) in [
        ("rate()", "rate() has no argument (character 1 "),
        ("sum(avg_over_time( ))", "avg_over_time() has no argument (character 5 "),
        (" # nothing", "empty"),
        ("sum(rate(x[1m])", "a ( never closes (character 4 "),
        ("sum(x{a=\"b\")", "a { never closes"),
        ("x)", "a ) closes nothing"),
        ("x{a=\"b}", "a quote never closes (character 5 "),
        ("x{a=b}", "the value of a has no quotes"),
        ("x{a=\"b\"}[5m]", "range vector"),
        ("rate(x[1m])[5m:]", "range vector"),
        ("rate(x[])", "no duration"),
        ("a /", "ends in /"),
        ("\"sum(x)\"", "only a string"),
        ("é – b", "an en dash (U+2013) (character 3 "),
        ("x{a=“b”}", "a curly quote"),
        ("sum\u{a0}(x)", "a no-break space"),
        ("rate(x[$window])", "dashboard variable"),
        ("x > {{ .Values.limit }}", "not filled in"),
        ("x{<<.LabelMatchers>>}", "prometheus-adapter"),
        ("<<q>>_depth", "outside quotes"),
        ("rate(x[<<q>>])", "outside quotes"),
        (r#"x{a="\<<q>>"}"#, "backslash"),
        (r#"x{a=~"\\<<q>>"}"#, "backslash"),
        (r"x{a=~`\<<q>>`}", "backslash"),
    ] {
        let error = Promql::parse(query).unwrap_err().0.remove(0);
        assert!(error.field == "query" && error.message.contains(expected), "{query}: {error:?}");
    }
}

#[test]
fn a_value_is_escaped_for_its_place() {
    for (query, expected) in [
        (r#"x{a="<<q>>"}"#, r#"x{a="a.b"}"#),
        (r#"x{a=~"<<q>>-.*", b!~'<<q>>'}"#, r#"x{a=~"a\\.b-.*", b!~'a\\.b'}"#),
        (r"x{a=~`\d<<q>>`}", r#"x{a=~"\\da\\.b"}"#),
        (
            r#"label_replace(f(x, 1), "a", "<<q>>", "b", "<<q>>")"#,
            r#"label_replace(f(x, 1), "a", "a.b", "b", "a\\.b")"#,
        ),
        ("x # <<other>> isn't used\n+ 1", "x + 1"),
    ] {
        assert_eq!(filled(query, "a.b"), expected);
    }
}

#[test]
fn the_probe_finds_the_series_that_are_read_now() {
    let cases: [(&str, &[&str]); 5] = [
        ("sum by (pod) (rate(a{x=\"y\"}[1m])) / on (pod) group_left (node) b", &["a{x=\"y\"}[1m]", "b"]),
        ("sum(a) without (pod) > bool 1e3 or vector(0) unless a", &["a"]),
        ("a / a offset 1w + rate(b[5m] @ 100)", &["a"]),
        ("max_over_time(sum({__name__=\"a\"})[1h:step]) * Inf", &["{__name__=\"a\"}"]),
        ("time() - 5", &[]),
    ];
    for (query, expected) in cases {
        let found = staleness::selectors(query, &tokens::split(query).unwrap());
        let found: Vec<_> = found.iter().map(|(name, range)| format!("{name}{}", range.unwrap_or_default())).collect();
        assert_eq!(found, expected, "{query}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn no_value_changes_the_shape_of_a_query(
        query in r##"(x|sum|by|offset| |,|\+|=~|\(x\)|\[1m\]|\{a=~?"(\\|<<q>>|é|'){0,3}"\}|'<<q>>'|`\\?<<q>>"?`|[(){}"#\n\\é]){1,7}"##,
        value in r#"[a"'`\\\n)}#.é]{1,6}"#,
    ) {
        if let Ok(promql) = Promql::parse(&query) {
            let kinds = |text: &str| tokens::split(text).unwrap().iter().map(|token| token.kind).collect::<Vec<_>>();
            prop_assert_eq!(kinds(&filled(&query, &value)), kinds(&query));
            if let Ok(probe) = StalenessProbe::new(&promql, "30s".parse().unwrap()) {
                prop_assert!(tokens::split(&probe.fill(&Arguments::from_iter([("q", &value)]))).is_ok());
            }
        }
    }
}
