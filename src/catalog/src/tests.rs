use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tidegauge_source::{Context, Secret};

use super::files::File;
use super::*;
use tidegauge_engine::Origin;

const CLEAN: &str = "\
sources:
  jobs:
    redis:
      url: redis://127.0.0.1:1
metrics:
  backlog:
    source: jobs
    redis:
      length: orders
    floor:
      - cron: 0 9 * * *
        duration: 1h
        value: 5
  twice:
    formula: backlog * 2
";

fn load(bytes: impl Into<Vec<u8>>) -> Result<Config<()>, Problems> {
    let mut kinds = Kinds::default();
    tidegauge_builtin::register(&mut kinds);
    Loader::new(kinds, Context::default()).load(&Files(vec![File { name: "c.yaml".into(), bytes: bytes.into() }]))
}

fn problems(text: &str) -> Vec<String> {
    load(text).err().expect("the config was accepted").0
}

/// Each expectation is `line:column` and words of that problem.
#[track_caller]
fn assert_problems(text: &str, expected: &[(&str, &str)]) {
    let found = problems(text);
    assert_eq!(found.len(), expected.len(), "{found:#?}");
    for (problem, (place, words)) in found.iter().zip(expected) {
        assert!(
            problem.starts_with(&format!("c.yaml:{place}: ")) && problem.contains(words),
            "{place} {words}: {found:#?}"
        );
        assert!(problem.contains("; fix: "), "{problem}");
    }
}

fn meaning(config: &Config<()>) -> Vec<(Fingerprint, usize)> {
    config.catalog.metrics().iter().map(|metric| (metric.fingerprint, metric.floor.len())).collect()
}

#[test]
fn every_problem_is_reported_in_one_run() {
    let text = "\
sources:
  prom:
    prometheus: {ulr: 'http://p', timeout: 3, tls: {insecureSkipVerify: maybe}}
  jobs:
    redis: {url: 'redis://r'}
  odd:
    promethus: {}
metrics:
  a:
    source: jbos
    redis: {lenght: k}
    maxage: 1s
    interval: soon
    whenNoData: -1
  b:
    source: jobs
    prometheus: {query: up}
    fallback: [aa, 5, a]
    namespaces: [Shop]
  c:
    formula: a + nope
    floor:
      - {from: tomorrow, to: '2027-01-01T00:00', timeZone: Asia/Shangai, value: 1}
      - {cron: '0 0 30 2 *', duration: 1h, value: 1}
  status:
    formula: peak(a 1m)
metircs: {}
";
    let expected = [
        ("3:18", "unknown key ulr; fix: did you mean url?"),
        ("3:44", "timeout: not a duration"),
        ("3:73", "expected true or false"),
        ("7:5", "did you mean prometheus?"),
        ("10:13", "did you mean jobs?"),
        ("11:13", "did you mean length?"),
        ("12:5", "did you mean maxAge?"),
        ("13:15", "interval: not a duration"),
        ("14:17", "from 0 to 9e15"),
        ("17:5", "of kind redis"),
        ("18:16", "unknown metric aa"),
        ("18:23", "nothing is tried after the number"),
        ("19:18", "not the name of a namespace"),
        ("21:18", "unknown metric nope"),
        ("23:16", "not a date and time"),
        ("23:60", "did you mean Asia/Shanghai?"),
        ("24:16", "matches no date"),
        ("25:3", "cannot name a metric"),
        ("26:21", "write peak(x, 2m)"),
        ("27:1", "did you mean metrics?"),
    ];
    assert_problems(text, &expected);
}

#[test]
fn a_cycle_is_spelt_out() {
    let text = CLEAN.replace("    floor:", "    fallback: [twice]\n    floor:");
    assert_problems(&text, &[("16:14", "backlog -> twice -> backlog")]);
    assert_problems("metrics: {a: {formula: a}}", &[("1:24", "a -> a")]);
}

#[test]
fn names_that_an_hpa_cannot_tell_apart_are_refused() {
    assert_problems(
        "metrics:\n  QueueDepth: {formula: 1}\n  queuedepth: {formula: 2}",
        &[("3:3", "only by case from QueueDepth at c.yaml:2:3")],
    );
    assert_problems("metrics:\n  a: {formula: 1}\n  a: {formula: 2}", &[("3:3", "defined twice, also on line 2")]);
    assert_problems(
        "metrics: {a: {formula: 1}, b: {formula: 1}, a-b: {formula: 1}, c: {formula: a-b}}",
        &[("1:77", "reads as a subtraction")],
    );
}

#[test]
fn an_emptied_guard_does_not_open_a_metric_to_all() {
    assert_problems("metrics:\n  a:\n    formula: 1\n    namespaces:\n", &[("4:5", "it has no value")]);
}

#[test]
fn files_mean_the_same_however_they_were_saved() {
    let utf16 =
        |text: &str, bytes: fn(u16) -> [u8; 2]| format!("\u{feff}{text}").encode_utf16().flat_map(bytes).collect();
    let json = r#"{"metrics": {"backlog": {"source": "jobs", "redis": {"length": "orders"},
        "floor": [{"cron": "0 9 * * *", "duration": "1h", "value": "5"}]}, "twice": {"formula": "backlog*2"}},
        "sources": {"jobs": {"redis": {"url": "redis:\/\/127.0.0.1:1"}}}}"#;
    let forms: [Vec<u8>; 9] = [
        format!("\u{feff}{CLEAN}").into(),
        CLEAN.replace('\n', "\r\n").into(),
        utf16(&CLEAN.replace('\n', "\r\n"), u16::to_le_bytes),
        utf16(CLEAN, u16::to_be_bytes),
        CLEAN.replace("  ", "\t").into(),
        CLEAN.replace(": ", ":\t").into(),
        format!("# \u{201c}note\u{201d}\n---\n{}---\n", CLEAN.replace("metrics:", "---\nmetrics:")).into(),
        CLEAN.replace("source: jobs", "<<: {source: *name, floor: []}").replace("  jobs:", "  &name jobs:").into(),
        json.replace("        ", "\t").into(),
    ];
    let expected = meaning(&load(CLEAN).unwrap());
    for (number, bytes) in forms.into_iter().enumerate() {
        assert_eq!(load(bytes).map(|config| meaning(&config)), Ok(expected.clone()), "form {number}");
    }
}

#[test]
fn a_stray_tab_is_blamed_and_a_file_of_tabs_is_not() {
    let stray = problems(&CLEAN.replace("      length: orders", "\tlength: orders\n      key: x"));
    assert!(stray[0].starts_with("c.yaml:9:") && stray[0].contains("tab"), "{stray:?}");
    let elsewhere = problems(&CLEAN.replace("  ", "\t").replace("value: 5", "value: a: b"));
    assert!(elsewhere[0].starts_with("c.yaml:13:"), "{elsewhere:?}");
}

#[test]
fn pasted_text_is_named_by_character_and_line() {
    assert_problems(&CLEAN.replace("- cron", "\u{2013} cron"), &[("11:7", "an en dash (U+2013)")]);
    assert_problems(
        &CLEAN.replace("orders", "\u{201c}orders\u{201d}"),
        &[("9:15", "curly quote (U+201C)"), ("9:22", "curly quote (U+201D)")],
    );
    assert_problems(&CLEAN.replace("  twice", "\u{a0}\u{a0}twice"), &[("14:1", "a no-break space (U+00A0)")]);
    let flat: Vec<&str> = CLEAN.lines().map(str::trim_start).collect();
    assert_problems(&flat.join("\n"), &[("2:1", "lost its indentation")]);
    assert!(load("metrics: {'a\u{2013}b': {formula: 1}}").is_ok());
}

#[test]
fn no_problem_shows_a_secret() {
    let settings = [
        "{url: 'redis://r', password: [hunter2]}",
        "{url: 'redis://r', password:hunter2}",
        "{url: 'redis://r', password: {hunter2: x}}",
        "{url: 'redis://r', pasword: hunter2}",
        "{url: 'redis://r', password: !hunter2 }",
        "{url: 'redis://r', password: *hunter2}",
        "{url: 'redis://r', password: 'hunter2}",
        "{url: 'ftp://user:hunter2@r'}",
        "'redis://user:hunter2@r'",
    ];
    for settings in settings {
        let found = problems(&format!("sources: {{s: {{redis: {settings}}}}}")).join("\n");
        assert!(!found.contains("hunter2"), "{found}");
    }
}

#[test]
fn a_secret_of_digits_stays_as_it_was_typed() {
    let files = Files::from_text("c.yaml", "password: 0012e3");
    let report = Report::new(&files);
    let documents = yaml::parse(0, "password: 0012e3", &mut yaml::Size::default(), &report);
    let secret = decode::decode::<Secret>(documents[0].entry("password").unwrap(), &[], &report).unwrap().value;
    assert_eq!(secret.reveal().unwrap(), "0012e3");
}

#[test]
fn an_enum_with_data_decodes_and_places_an_inner_error() {
    #[derive(Debug, PartialEq, serde::Deserialize)]
    #[serde(rename_all = "camelCase")]
    enum Auth {
        Aws(Box<Auth>),
        WebIdentity {},
        Key { port: u16 },
    }
    let auth = |text: &str| {
        let files = Files::from_text("c.yaml", text);
        let report = Report::new(&files);
        let documents = yaml::parse(0, text, &mut yaml::Size::default(), &report);
        let decoded = decode::decode::<Auth>(documents[0].entry("auth").unwrap(), &[], &report);
        report.finish(decoded.map(|decoded| decoded.value)).map_err(|problems| problems.to_string())
    };
    assert_eq!(auth("auth: {aws: {webIdentity: {}}}"), Ok(Auth::Aws(Box::new(Auth::WebIdentity {}))));
    let wrong = auth("auth: {aws: {key: {port: x}}}").unwrap_err();
    assert!(wrong.starts_with("c.yaml:1:26: port: expected a whole number") && !wrong.contains('\n'), "{wrong}");
}

#[test]
fn limits_refuse_what_would_never_end() {
    let mut laughs = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n".to_owned();
    laughs.extend((1..30).map(|n| format!("a{n}: &a{n} [{}]\n", vec![format!("*a{}", n - 1); 9].join(", "))));
    let tower: String = (1..100).map(|n| format!("a{n}: &a{n} [*a{}]\n", n - 1)).collect();
    let chain: String = (0..5000).map(|n| format!("  m{n}: {{formula: m{}}}\n", n + 1)).collect();
    let cases = [
        (laughs, "limit of 500000 values"),
        (format!("a0: &a0 x\n{tower}"), "limit of 64 levels"),
        (format!("a: {}{}", "[".repeat(100), "]".repeat(100)), "limit of 64 levels"),
        ("[".repeat(100_000), "limit of 64 levels"),
        (format!("metrics:\n{chain}  m5000: {{formula: 1}}"), "limit of 16 metrics in a chain"),
    ];
    for (text, words) in cases {
        let found = problems(&text);
        assert!(found[0].contains(words), "{}", found[0]);
    }
}

#[test]
fn equal_queries_and_queries_of_one_url_share_a_call() {
    let text = "
sources: {web: {http: {url: 'http://w'}}, jobs: {redis: {url: 'redis://r'}}}
metrics:
  a: {source: web, http: {path: /stats, value: $.a}}
  b: {source: web, http: {path: /stats, value: $.b}}
  c: {source: web, http: {path: /other, value: $.a}}
  d: {source: jobs, redis: {length: k}}
  e: {source: jobs, redis: {length: 'k'}, maxAge: 5s}";
    let catalog = load(text).unwrap().catalog;
    let [a, b, c, d, e] = ["a", "b", "c", "d", "e"].map(|name| match &catalog.get(name).unwrap().origin {
        Origin::Source(feed) => (feed.call.id, feed.position),
        Origin::Formula { .. } => unreachable!(),
    });
    assert!(a.0 == b.0 && a.1 != b.1 && a.0 != c.0 && d == e);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_damaged_config_loads_or_says_where_it_is_wrong(
        edits in prop::collection::vec((0..CLEAN.len(), 0..12usize, "(\\[|\\]|\\{|\\}|: |- |\n|\t|&a |\\*a|<<|'|é|~|0|---){0,3}"), 1..4),
    ) {
        let mut text = CLEAN.to_owned();
        for (start, length, insert) in edits {
            let range = text.floor_char_boundary(start)..text.floor_char_boundary(start + length);
            text.replace_range(range, &insert);
        }
        if let Err(problems) = load(text) {
            let is_placed = |line: &String| line.starts_with("c.yaml:") && line.contains("; fix: ");
            prop_assert!(!problems.0.is_empty() && problems.0.iter().all(is_placed), "{problems}");
        }
    }
}
