use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde::de::DeserializeOwned;
use serde_json::json;
use tidegauge_engine::{Catalog, Fingerprint, Origin};
use tidegauge_source::{Context, Secret};

use super::files::File;
use super::problem::Reporter;
use super::*;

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

fn loader() -> Loader {
    let mut kinds = Kinds::default();
    tidegauge_builtin::register(&mut kinds);
    Loader::new(kinds, Context::default())
}

/// Decodes the first value of a YAML map.
fn decoded<T: DeserializeOwned>(text: &str) -> Result<T, Vec<Problem>> {
    let body = tree::parse_documents(text).unwrap()[0].entries().unwrap()[0].clone();
    let definition = Definition::new(Owner::Central, Section::Source, "s", body);
    let mut problems = Vec::new();
    match decode::decode(&definition.body, &[], &mut Reporter::new(&definition.id, &mut problems)) {
        Some((value, _)) if problems.is_empty() => Ok(value),
        _ => Err(problems),
    }
}

fn load(bytes: impl Into<Vec<u8>>) -> Result<Config<()>, Problems> {
    loader().load(&Files(vec![File { name: "c.yaml".into(), bytes: bytes.into() }]))
}

fn problems(text: &str) -> Vec<String> {
    load(text).err().expect("the config was accepted").lines()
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
        "{url: 'redis://r', password: ab,hunter2}",
        "{url: 'redis://r', password: ab,hunter2:x}",
        "{url: 'redis://r', password: ab,hunter2,hunter2}",
        "{url: 'redis://r', password: {env: ab,hunter2}}",
        "{url: redis://user:ab,hunter2@r}",
    ];
    let headers = [
        "{'Authorization: Bearer a.hunter2': ''}",
        "{'Authorization: Bearer hunter2'}",
        "{Authorization:hunter2}",
        "{X-Key=hunter2: x}",
        "{Authorization: Bearer ab,hunter2}",
        "['Authorization: Bearer hunter2']",
    ];
    for headers in headers {
        let found = problems(&format!("sources: {{s: {{http: {{url: 'http://h', headers: {headers}}}}}}}")).join("\n");
        assert!(!found.contains("hunter2"), "{found}");
    }
    for settings in settings {
        let found = problems(&format!("sources: {{s: {{redis: {settings}}}}}")).join("\n");
        assert!(!found.contains("hunter2"), "{found}");
    }
}

#[test]
fn a_secret_of_digits_stays_as_it_was_typed() {
    for typed in
        ["0012e3", "0012", "1.10", "0x1F", "1_000", "1e999", "+5", "TRUE", "no", "123456789012345678901234567890"]
    {
        for text in
            ["password: X", "# \u{e9}\r\np\u{e4}ss: &a X  # note\r\n", "{password: X , b: 1}", "<<: {password: X}"]
        {
            let secret: Secret = decoded(&text.replace('X', typed)).unwrap();
            assert_eq!(secret.reveal().unwrap(), typed, "{text}");
        }
    }
    let aliased = tree::parse_documents("a: &a 007\npassword: *a").unwrap();
    assert_eq!(decode_object::<Secret>(aliased[0].get("password").unwrap()).unwrap().reveal().unwrap(), "007");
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
    assert_eq!(decoded("auth: {aws: {webIdentity: {}}}"), Ok(Auth::Aws(Box::new(Auth::WebIdentity {}))));
    let cases = [
        ("auth: {aws: {key: {port: x}}}", "aws.key.port", "port: expected a whole number"),
        ("auth: {aws: {key: {prot: 1}}}", "aws.key.prot", "did you mean port?"),
        ("auth: {aws: {webIdentiy: {}}}", "aws", "did you mean webIdentity?"),
        ("auth: {aws: {key: {port: 1}, webIdentity: {}}}", "aws", "expected one choice"),
    ];
    for (text, field, words) in cases {
        let problems = decoded::<Auth>(text).unwrap_err();
        let [problem] = &problems[..] else { panic!("{problems:?}") };
        assert!(problem.field.to_string() == field && problem.to_string().contains(words), "{problem:?}");
    }
}

#[test]
fn a_wrong_item_does_not_shift_the_place_of_the_next_problem() {
    let text = "metrics:\n  a:\n    formula: 1\n    fallback:\n      - -1\n      - nope\n";
    assert_problems(text, &[("5:9", "from 0 to 9e15"), ("6:9", "unknown metric nope")]);
}

#[test]
fn a_hint_is_one_that_works() {
    let floor =
        |window: &str| problems(&format!("metrics: {{a: {{formula: 1, floor: [{{value: 1, {window}}}]}}}}")).join("\n");
    assert!(floor("cron: '0 9 * * *', for: 1h").ends_with("unknown key for; fix: did you mean duration?"));
    let zone = |name: &str| floor(&format!("cron: '0 9 * * *', duration: 1h, timeZone: {name}"));
    for name in ["UTC+8", "GMT+8", "Etc/GMT+88", "CST", "Asia/Beijing"] {
        assert!(zone(name).ends_with("fix: write an IANA name such as Asia/Shanghai"), "{}", zone(name));
    }
    assert!(zone("new york").ends_with("did you mean America/New_York?"));

    let beside_kind = |key: &str| format!("sources: {{s: {{redis: {{url: 'redis://r'}}, {key}}}}}");
    assert_problems(&beside_kind("namespaces: [shop]"), &[("1:42", "move it to each metric")]);
    assert_problems(&beside_kind("timeout: 1s"), &[("1:42", "settings go under redis:")]);
}

#[test]
fn a_cron_step_may_start_at_a_number() {
    let opening = |cron: &str| {
        let catalog = load(CLEAN.replace("0 9 * * *", cron).replace("1h", "1m")).unwrap().catalog;
        catalog.get("backlog").unwrap().floor[0].schedule.opening("2027-01-01T00:10:00Z".parse().unwrap())
    };
    assert_eq!(opening("0/30 * * * *"), Some("2027-01-01T00:30:00Z".parse().unwrap()));
}

#[test]
fn what_is_valid_but_hardly_meant_gets_a_note() {
    let notes =
        |text: &str| notes(&Files::from_text("c.yaml", text)).iter().map(ToString::to_string).collect::<String>();
    assert_eq!(notes(CLEAN), "");
    assert!(notes("# nothing\n").starts_with("c.yaml: note: the config has no metrics"));
    let templated = CLEAN.replace("      url:", "      password: {file: /run/<<namespace>>}\n      url:");
    assert!(
        notes(&templated).starts_with("c.yaml:4:24: note: file: a placeholder is not filled"),
        "{}",
        notes(&templated)
    );
}

#[test]
fn two_kinds_of_one_name_are_refused() {
    let mut kinds = Kinds::default();
    tidegauge_builtin::register(&mut kinds);
    tidegauge_builtin::register(&mut kinds);
    let refusal = Loader::new(kinds, Context::default()).load::<()>(&Files::from_text("c.yaml", CLEAN)).err().unwrap();
    assert!(refusal.to_string().starts_with("this program registers two kinds of source under the name "), "{refusal}");
}

fn team(namespace: &str, keys: serde_json::Value) -> (Owner, Vec<Definition>) {
    let owner = Owner::Namespace(namespace.into());
    let source = Definition::new(owner.clone(), Section::Source, "jobs", &json!({"redis": {"url": "redis://r"}}));
    let metric = Definition::new(owner.clone(), Section::Metric, "mail", &json!({"source": "jobs", "redis": keys}));
    (owner, vec![source, metric])
}

#[test]
fn a_problem_names_its_definition_and_field() {
    let (owner, definitions) = team("shop", json!({"lenght": "mail"}));
    let problems = loader().load_definitions(&owner, &definitions).err().unwrap();
    let [problem] = &problems[..] else { panic!("{problems:?}") };
    assert_eq!(problem.definition, definitions[1].id);
    assert_eq!((problem.field.to_string().as_str(), problem.spot), ("redis.lenght", Spot::Key));
    assert_eq!(problem.fix, "did you mean length?");
}

#[test]
fn one_owner_is_loaded_without_touching_another() {
    let backend = |catalog: &Catalog| match &catalog.get("mail").unwrap().origin {
        Origin::Source(query) => query.call.backend.clone(),
        Origin::Formula { .. } | Origin::KeepWaitUnder { .. } => unreachable!(),
    };
    let mut loader = loader();
    let mut load = |namespace: &str, keys| {
        let (owner, definitions) = team(namespace, keys);
        loader.load_definitions(&owner, &definitions).map(|catalog| backend(&catalog))
    };
    let shop = load("shop", json!({"length": "mail"})).unwrap();
    let bank = load("bank", json!({"length": "mail"})).unwrap();
    assert!(!std::sync::Arc::ptr_eq(&shop, &bank));
    assert!(load("shop", json!({"lenght": "mail"})).is_err());
    assert!(std::sync::Arc::ptr_eq(&shop, &load("shop", json!({"length": "sms"})).unwrap()));
    assert!(std::sync::Arc::ptr_eq(&bank, &load("bank", json!({"length": "mail"})).unwrap()));
}

#[test]
fn an_invalid_file_is_skipped_with_those_that_need_it() {
    let file = |name: &str, text: &str| File { name: name.into(), bytes: text.into() };
    let files = Files(vec![
        file("a.yaml", "metrics: {a: {formula: 1, intreval: 1s}}"),
        file("b.yaml", "metrics: {b: {formula: a}}"),
        file("c.yaml", CLEAN),
    ]);
    let (config, skipped) = loader().load_valid_files::<()>(&files).unwrap();
    assert_eq!(meaning(&config), meaning(&load(CLEAN).unwrap()));
    let skipped: Vec<String> = skipped.iter().map(Problems::to_string).collect();
    assert!(
        skipped.len() == 2 && skipped[0].starts_with("a.yaml:1:27") && skipped[1].starts_with("b.yaml:1:24"),
        "{skipped:?}"
    );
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
        Origin::Formula { .. } | Origin::KeepWaitUnder { .. } => unreachable!(),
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
            prop_assert!(!problems.lines().is_empty() && problems.lines().iter().all(is_placed), "{problems}");
        }
    }
}
