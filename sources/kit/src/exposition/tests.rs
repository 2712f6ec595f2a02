use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tidegauge_source::{Arguments, MAX_SAMPLES};

use super::*;

const PAGE: &str = r#"# HELP depth Tasks that wait, "in" {pools}
# TYPE depth gauge
depth{pool="mail",zone="a",} 1.0
depth{zone="b", pool = "mail"} 2e0 1700000000000
depth{pool="idle"} 4
	depth 8
depth_max 16

hits_total{path="/a,b=\"c\"} 7\\\n"} 32 1700000000.5 # {trace_id="1"} 0.5 1700000000.1
{"queue.size","pool.name"="mail"} 64
"#;

fn read_with(page: &[u8], selector: &str, arguments: &Arguments) -> Result<Reading, SourceError> {
    let selector = SeriesTemplate::parse("series", selector).unwrap().fill(arguments).unwrap();
    read(page, &HeaderMap::new(), &[&selector]).remove(0)
}

fn read_one(page: &str, selector: &str) -> Result<Reading, SourceError> {
    read_with(page.as_bytes(), selector, &Arguments::default())
}

fn sum(reading: Result<Reading, SourceError>) -> f64 {
    reading.unwrap().samples.iter().map(|sample| sample.value).sum()
}

#[test]
fn one_pass_serves_every_kind_of_selector() {
    let cases = [
        ("depth", 15.0),
        (" depth { } ", 15.0),
        (r#"depth{pool="mail"}"#, 3.0),
        (r#"depth{pool!="idle"}"#, 11.0),
        ("depth{pool='mail', zone!='a',}", 2.0),
        (r#"depth{pool=""}"#, 8.0),
        (r#"depth{pool=~"mai|idle"}"#, 4.0),
        (r"depth{pool!~`m\w+`}", 12.0),
        (r#"{__name__=~"depth.*",pool=""}"#, 24.0),
        (r#"hits_total{path="/a,b=\"c\u0022} 7\\\n"}"#, 32.0),
        (r#"hits_total{path=~"/a.*"}"#, 32.0),
        (r#"{"queue.size","pool.name"="mail"}"#, 64.0),
    ];
    let selectors = cases.map(|(text, _)| SeriesTemplate::parse("series", text).unwrap().fill(&Arguments::default()));
    let selectors: Vec<&SeriesSelector> = selectors.iter().map(|selector| &**selector.as_ref().unwrap()).collect();
    for page in [PAGE.into(), PAGE.replace('\n', "\r\n"), format!("\u{feff}{PAGE}# EOF")] {
        let sums: Vec<f64> = read(page.as_bytes(), &HeaderMap::new(), &selectors).into_iter().map(sum).collect();
        assert_eq!(sums, cases.map(|(_, sum)| sum));
    }
}

#[test]
fn the_name_is_a_label_only_when_it_varies() {
    let labels = |selector| read_one("a{x=\"1\",y=\"\"} 1\n", selector).unwrap().samples[0].labels.to_string();
    assert_eq!(labels("a"), r#"{x="1"}"#);
    assert_eq!(labels("{__name__=~'a|b'}"), r#"{__name__="a",x="1"}"#);
}

#[test]
fn a_series_has_at_most_a_thousand_labels() {
    let page = |labels: usize| format!("a{{{}}} 1\n", (0..labels).map(|n| format!("l{n}=\"x\",")).collect::<String>());
    assert_eq!(sum(read_one(&page(MAX_LABELS), "a")), 1.0);
    assert!(read_one(&page(MAX_LABELS + 1), "a").unwrap_err().to_string().contains("more than 1000 labels"));
}

#[test]
fn values_that_are_not_finite_pass_unchanged() {
    assert!(sum(read_one("a NaN\n", "a")).is_nan());
    assert_eq!(sum(read_one("a +Inf\n", "a")), f64::INFINITY);
    assert_eq!(sum(read_one("a -1.5E3\n", "a")), -1500.0);
}

#[test]
fn an_argument_is_never_syntax() {
    let page = b"q_a_1{pool=\"a.b\"} 1\nq_a_1{pool=\"axb\"} 2\n";
    let sum_for = |selector, pool| sum(read_with(page, selector, &[("pool", pool), ("q", "a")].into_iter().collect()));
    assert_eq!(sum_for("q_<<q>>_1{pool=~'<<pool>>|c'}", "a.b"), 1.0);
    assert_eq!(sum_for("q_a_1{pool!='<<pool>>'}", "a.b"), 2.0);
    assert_eq!(sum_for("q_a_1{pool!='<<pool>>'}", "a.b',pool='"), 3.0);
}

#[test]
fn no_samples_come_with_the_reason() {
    let reason = |selector| read_one(PAGE, selector).unwrap().warnings.concat();
    assert_eq!(reason("hits"), "no series is named hits; the closest is hits_total");
    assert!(reason("depth{pool='sms'}").starts_with("no series matches depth{pool='sms'}; pool has the values "));
    assert_eq!(read_one("", "a").unwrap(), Reading::no_data("no series is named a"));
}

#[test]
fn a_value_that_the_page_lacks_is_answered_with_those_that_it_has() {
    let page = b"wait{team=\"a\",le=\"0.5\"} 1\nwait{team=\"a\",le=\"1.0\"} 2\nwait{team=\"b\",le=\"7\"} 3\n";
    let hint = |selector, team| {
        let reason = read_with(page, selector, &[("team", team)].into_iter().collect()).unwrap().warnings.concat();
        reason.split_once("; ").map(|(_, hint)| hint.to_owned())
    };
    assert_eq!(hint("wait{le='1'}", "").unwrap(), "le has the values 0.5, 1.0, 7; write le=\"1.0\"");
    assert_eq!(hint("wait{team='<<team>>',le=~'2.*'}", "a").unwrap(), "le has the values 0.5, 1.0");
    assert_eq!(hint("wait{pool='mail'}", "").unwrap(), "the series have no label pool");
    assert_eq!(hint("wait{team='<<team>>'}", "c"), None);
    assert_eq!(hint("wait{team='<<team>>',le='1'}", "c"), None);
}

#[test]
fn a_page_that_is_not_whole_text_is_an_error() {
    let cases = [
        ("\n<!DOCTYPE html>\n<p>a 1</p>\n", "HTML"),
        ("a 1\n<p>error</p>\n", "line 2"),
        ("Service Unavailable\n", "not a number"),
        ("OK\n", "not followed by"),
        ("{\"status\":\"UP\"}\n", "line 1"),
        ("a 15", "cut short"),
        (r##""# TYPE a gauge\na 15\n""##, "a JSON string, not Prometheus text"),
        ("a 1\nb{c=\"", "cut short"),
        ("a{b=\"c} 1\n", "never closed"),
        ("a{b=c} 1\n", "double quotes"),
        ("a{b=\"1\",b=\"2\"} 1\n", "label is given twice"),
        ("a 1,5\n", "not a number"),
        ("a 1 2 3\n", "more than a timestamp"),
        ("a{b=\"1\"} 1\na{b=\"1\",c=\"\"} 1\n", "a{b=\"1\"} twice"),
    ];
    for (page, cause) in cases {
        let error = read_one(page, "a").unwrap_err().to_string();
        assert!(error.contains(cause), "{page:?}: {error}");
    }
}

#[test]
fn openmetrics_needs_its_end_mark() {
    let selector = SeriesTemplate::parse("series", "a").unwrap().fill(&Arguments::default()).unwrap();
    let headers =
        HeaderMap::from_iter([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0".parse().unwrap())]);
    let read = |page| read(page, &headers, &[&selector]).remove(0);
    assert_eq!(sum(read(b"a 1\n# EOF\n")), 1.0);
    assert_eq!(read(b"a 1\n").unwrap_err().kind(), ErrorKind::Partial);
}

#[test]
fn a_page_that_http_shows_to_be_whole_needs_no_final_line_feed() {
    let selector = SeriesTemplate::parse("series", "a").unwrap().fill(&Arguments::default()).unwrap();
    for (name, value) in [(CONTENT_LENGTH, "8"), (TRANSFER_ENCODING, "chunked")] {
        let headers = HeaderMap::from_iter([(name, value.parse().unwrap())]);
        let read = |page: &str| read(page.as_bytes(), &headers, &[&selector]).remove(0);
        assert_eq!(sum(read("b 1\na 15")), 15.0);
        assert!(read("Service Unavailable").unwrap_err().to_string().contains("line 1 is not Prometheus text"));
    }
}

#[test]
fn unwanted_series_are_not_parsed() {
    assert_eq!(sum(read_with(b"b{c=\xff} ?\na 1\n", "a", &Arguments::default())), 1.0);
}

#[test]
fn too_many_samples_are_refused() {
    let page: String = (0..=MAX_SAMPLES).map(|number| format!("a{{n=\"{number}\"}} 1\n")).collect();
    assert_eq!(read_one(&page, "a").unwrap_err().kind(), ErrorKind::TooLarge);
}

#[test]
fn a_bad_selector_is_refused_with_the_place() {
    let cases = [
        ("", "names no series"),
        ("{a='b'}", "names no series"),
        ("sum(depth)", "character 4, found '('"),
        ("depth{a=b}", "a value in quotes at character 9"),
        ("depth{a='b'", "found the end"),
        ("depth{a=\u{201c}b\u{201d}}", "a curly quote"),
        (r"depth{a=~'\d'}", "unknown escape"),
        ("depth{a=~'a)|(b'}", "pattern for a is not valid"),
        ("depth{a=~'(<<b>>'}", "pattern for a is not valid"),
        ("depth{a=~'(x{999}){999}'}", "size limit"),
        ("depth{<<a>>='b'}", "a label's name"),
        ("depth{'<<a>>'='b'}", "cannot name a label"),
        (&"a".repeat(9000), "longer than 8 KiB"),
    ];
    for (selector, cause) in cases {
        let error = SeriesTemplate::parse("series", selector).unwrap_err().0.remove(0);
        assert!(error.field == "series" && error.message.contains(cause), "{selector}: {error:?}");
    }
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"))
}

fn sieved(page: &[u8], selector: &str, piece_bytes: usize) -> Vec<u8> {
    let selector = SeriesTemplate::parse("series", selector).unwrap().fill(&Arguments::default()).unwrap();
    let (mut sieve, mut kept) = (Sieve::default(), Vec::new());
    for piece in page.chunks(piece_bytes) {
        kept.extend_from_slice(piece);
        sieve.apply(&mut kept, &[&selector]);
    }
    kept
}

#[test]
fn the_sieve_keeps_one_line_of_each_name_that_nobody_wants() {
    let page = b"# TYPE b gauge\nb{n=\"1\"} 1\nb{n=\"2\"} 2\nb 3\na{n=\"1\"} 4\na 5\nb 6\nb 7";
    assert_eq!(sieved(page, "a", 5), b"# TYPE b gauge\nb{n=\"1\"} 1\n\n\na{n=\"1\"} 4\na 5\nb 6\nb 7");
}

/// A page of series named `a` and `ab`, and the samples of `a`.
fn any_page() -> impl Strategy<Value = (String, Vec<Sample>)> {
    let labels = btree_map("[a-c][a-c_0-9]{0,2}", r#"[ab"\\n\n{},=# é<]{1,6}"#, 0..4);
    let ending = prop::sample::select(vec!["", " 1700000000000", " 1.7e9 # {id=\"a\"} 1"]);
    vec((labels, -1e18..1e18, any::<[bool; 2]>(), ending), 0..8).prop_map(|lines| {
        let (mut page, mut samples) = (String::new(), Vec::new());
        for (number, (mut labels, value, [is_wanted, is_quoted], ending)) in lines.into_iter().enumerate() {
            labels.insert("line".into(), number.to_string());
            let pairs: String = labels.iter().map(|(name, value)| format!("{name}={},", quoted(value))).collect();
            let name = if is_wanted { "a" } else { "ab" };
            let opening = if is_quoted { format!("{{\"{name}\",") } else { format!("{name}{{") };
            page += &format!("{opening}{pairs}}} {value:e}{ending}\n");
            samples.extend(is_wanted.then(|| Sample::new(labels.into_iter().collect(), value)));
        }
        (page, samples)
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn what_is_written_is_read((page, samples) in any_page()) {
        prop_assert_eq!(read_one(&page, "a").unwrap().samples, samples);
    }

    #[test]
    fn a_sieved_page_reads_as_the_whole_one(
        (page, _) in any_page(),
        edits in vec((any::<prop::sample::Index>(), prop::sample::select(b"\n\r #{a".to_vec())), 0..2),
        cut in prop::option::of(any::<prop::sample::Index>()),
        selector in prop::sample::select(vec!["a", "ab", "abc", "a{line='x'}", "{__name__=~'ab?'}"]),
        piece_bytes in 1..80_usize,
    ) {
        let mut page = page.into_bytes();
        for (place, byte) in edits {
            page.insert(place.index(page.len() + 1), byte);
        }
        page.truncate(cut.map_or(page.len(), |cut| cut.index(page.len() + 1)));
        let none = Arguments::default();
        prop_assert_eq!(read_with(&sieved(&page, selector, piece_bytes), selector, &none), read_with(&page, selector, &none));
    }

    #[test]
    fn a_cut_inside_a_line_is_an_error((page, _) in any_page(), cut: prop::sample::Index) {
        let kept = &page.as_bytes()[..cut.index(page.len() + 1)];
        let is_between_lines = matches!(kept, [] | [.., b'\n']);
        prop_assert_eq!(read_with(kept, "a", &Arguments::default()).is_ok(), is_between_lines);
    }

    #[test]
    fn damage_never_adds_samples((page, _) in any_page(), edits in vec(any::<(prop::sample::Index, u8)>(), 1..6)) {
        let mut bytes = page.into_bytes();
        for (place, byte) in edits {
            bytes.insert(place.index(bytes.len() + 1), byte);
        }
        let labelled_lines = bytes.split(|byte| *byte == b'\n').filter(|line| line.contains(&b'a')).count();
        match read_with(&bytes, "a", &Arguments::default()) {
            Ok(reading) => prop_assert!(reading.samples.len() <= labelled_lines),
            Err(error) => prop_assert!(matches!(error.kind(), ErrorKind::BadReply | ErrorKind::Partial)),
        }
    }

    #[test]
    fn a_matcher_and_its_negation_split_the_series((page, samples) in any_page(), value in r#"[ab"\\\n é]{0,2}"#) {
        let count = |matcher: String| read_one(&page, &format!("a{{{matcher}}}")).unwrap().samples.len();
        let expected = samples.iter().filter(|sample| sample.labels.get("a").unwrap_or_default() == value).count();
        let (text, pattern) = (quoted(&value), quoted(&regex::escape(&value)));
        prop_assert_eq!([count(format!("a={text}")), count(format!("a=~{pattern}"))], [expected; 2]);
        prop_assert_eq!([count(format!("a!={text}")), count(format!("a!~{pattern}"))], [samples.len() - expected; 2]);
    }

    #[test]
    fn any_selector_is_usable_or_refused(text in r#"(a|é|1|\{|\}|a\{a=|=|!|~|"|'|`|\\|u00e9|,| |<<a>>|<<|\(){0,12}"#) {
        match SeriesTemplate::parse("series", &text) {
            Ok(template) => prop_assert!(template.fill(&[("a", "b.c")].into_iter().collect()).is_ok()),
            Err(errors) => prop_assert_eq!(&errors.0[0].field, "series"),
        }
    }
}
