use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn read_with(bytes: &[u8], dialect: &Dialect) -> anyhow::Result<Trace> {
    Trace::from_csv("sale.csv", bytes, &["depth".into()], dialect)
}

fn read(text: &str) -> anyhow::Result<Trace> {
    read_with(text.as_bytes(), &Dialect::default())
}

fn rows(trace: &Trace) -> Vec<(f64, Cell)> {
    trace.times.iter().map(Duration::as_secs_f64).zip(trace.columns[0].cells.iter().copied()).collect()
}

const EXPECTED: [(f64, Cell); 3] = [(0.0, Cell::Value(450.0)), (15.0, Cell::NoData), (30.0, Cell::Value(1234.5))];

#[test]
fn reads_one_trace_however_it_was_saved() {
    for text in [
        "time,depth\n0,450\n15,\n30,1234.5",
        "\u{feff}Time , Depth \r\n0, 450\r\n\r\n15\r\n30, 1.2345e3\r\n,\r\n",
        "time,depth\r0,450\r15,NaN\r30,\"1,234.5\"\r",
        "sep=;\ntime;depth\n0;450\n15;\n30;1.234,5\n",
        "Sale of 2026, by time\nExported;today\n\ntime;depth;\n0,0;450;\n15,0;#N/A;\n30,0;1\u{202f}234,50;\n",
        "note\tdepth\tTime (ms)\ncalm, so far\t450\t0\n\t\t15000\n!\t1'234.5\t30000\n",
        "time,depth\n30,1234500m\n15,null\n0,450\n",
        "time,depth\n0:00:00,450 req/s\n0:00:00,450 req/s\ntime,depth\n0:00:15,\n0:00:30,1.2345K req/s\n",
        "time,depth\n1m,450\n1m15s,\n1m30s,1.2345 K\n",
        "time,depth\n1/2/2027 0:00:00,450\n1/2/2027 0:00:15,\n1/2/2027 0:00:30,1234.5\n",
    ] {
        let trace = read(text).unwrap_or_else(|error| panic!("{text:?}: {error}"));
        assert_eq!((rows(&trace), trace.start), (EXPECTED.to_vec(), None), "{text:?}");
    }
}

#[test]
fn reads_utf_16_and_windows_code_pages() {
    let text = "\u{feff}sep=,\r\n\"Time\",\"depth\"\r\n0,450\r\n15,\r\n30,1234.5";
    let utf_16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [&utf_16[..], b"Ao\xfbt\ntime;depth\n0;450\n15;\n30;1\xa0234,5"] {
        assert_eq!(rows(&read_with(bytes, &Dialect::default()).unwrap()), EXPECTED);
    }
}

#[test]
fn reads_dates_in_the_given_zone() {
    let shanghai = Dialect { time_zone: TimeZone::get("Asia/Shanghai").ok(), ..Dialect::default() };
    for (first, second) in [
        ("2027-11-30T05:00:00Z", "2027-11-30T13:00:15+08:00"),
        ("1827550800", "1827550815.0"),
        ("1827550800000", "1827550815000"),
        ("2027-11-30 13:00:00", "2027-11-30 13:00:15.000"),
        ("2027/11/30 05:00:00 UTC", "2027/11/30 05:00:15 UTC"),
        ("30.11.2027 13:00", "30.11.2027 13:00:15"),
        ("11/30/27 1:00:00 PM", "11/30/27 1:00:15 PM"),
    ] {
        let trace = read_with(format!("time,depth\n{first},1\n{second},2").as_bytes(), &shanghai).unwrap();
        assert_eq!((trace.start, trace.duration().as_secs()), ("2027-11-30T05:00:00Z".parse().ok(), 15), "{first}");
    }
    assert!(read("time,depth\n2027-11-30 13:00:00,1").unwrap().notes[0].contains("UTC"));
}

#[test]
fn reads_day_numbers_and_plain_dates() {
    for (text, start, hours) in [
        ("time,depth\n46450.333333333,1\n46450.375,2\n46451.833333333,34", "2027-03-04T08:00:00Z", 36),
        ("Time;depth\n46451,5;1\n46451,25;2", "2027-03-05T06:00:00Z", 6),
        ("date,depth\n46450,1\n46457,2", "2027-03-04T00:00:00Z", 168),
        ("date,depth\n2027-03-04,1\n2027-03-05,2", "2027-03-04T00:00:00Z", 24),
        ("time,depth\n04.03.2027,1\n04.03.2027 06:00,2", "2027-03-04T00:00:00Z", 6),
        ("time,depth\n3/12/27,1\n3/13/27,2", "2027-03-12T00:00:00Z", 24),
    ] {
        let trace = read(text).unwrap_or_else(|error| panic!("{text:?}: {error}"));
        assert_eq!((trace.start, trace.duration().as_secs()), (start.parse().ok(), hours * 3600), "{text:?}");
    }
    assert!(read("time,depth\n46450.25,1\n46450.5,2").unwrap().notes[0].contains("day numbers"));
    for (text, seconds) in [("time,depth\n46450,1\n46465,2", 15), ("time_s,depth\n46450,1\n46451,2", 1)] {
        assert_eq!(read(text).unwrap().duration().as_secs(), seconds, "{text:?}");
    }
}

#[test]
fn settles_thousands_only_on_evidence() {
    let last = |trace: anyhow::Result<Trace>| rows(&trace.unwrap()).pop().unwrap().1;
    assert_eq!(last(read("time,depth\n0,450\n15,1.200")), Cell::Value(1.2));
    assert_eq!(last(read("time,depth\n0,450\n15,\"1,200\"")), Cell::Value(1200.0));
    assert_eq!(last(read("time;depth\n0;0,125\n15;1,200")), Cell::Value(1.2));
    let doubtful = "time;depth\n0;450\n15;1,234";
    assert!(read(doubtful).err().unwrap().to_string().starts_with("sale.csv:3: `1,234` in column `depth` could have"));
    let point = Dialect { decimal_mark: Some(DecimalMark::Point), ..Dialect::default() };
    assert_eq!(last(read_with(doubtful.as_bytes(), &point)), Cell::Value(1234.0));
}

#[test]
fn errors_name_the_line_and_the_cause() {
    for (text, expected) in [
        ("depth\n1", "sale.csv has no header"),
        ("time,depth\n", "sale.csv has no header"),
        ("time,depth\n0,1\n\n\n15,lots", "sale.csv:5: `lots` in column `depth` is not a number"),
        ("time,depth\n0,1\n15,1,200", "sale.csv:3: this row has more cells"),
        ("time;depth\n0;1.5\n15;2,5", "sale.csv:3: `2,5` in column `depth` is not a number"),
        ("time,depth\n0,950 ms\n15,1.2 s", "sale.csv:3: `1.2 s` in column `depth` has another unit"),
        ("time,depth\n0,1\n30,1\n15,1", "sale.csv:4: `15` in column `time` is earlier"),
        ("time,depth\n0,1\n15,1\n15,2", "sale.csv:4: `15` in column `time` is in two rows"),
        ("time,depth\n0,1\nTotal,1", "sale.csv:3: `Total` in column `time` is not a time"),
        ("time,depth\n0,1\n1827550800,1", "sale.csv:3: `1827550800` in column `time` is another kind"),
        ("time,depth\n1/2/27 23:59:50,1\n1/3/27 0:00:05,1", "sale.csv:2: `1/2/27 23:59:50` in column `time` could be"),
        (
            "time,depth\n46450,1\n46451,1",
            "sale.csv:2: `46450` in column `time` could be seconds or a spreadsheet's day",
        ),
        ("time,depth,depth{a=b}\n0,1,1", "sale.csv:1: two columns give `depth`"),
    ] {
        let error = read(text).err().map(|error| error.to_string()).unwrap_or_default();
        assert!(error.starts_with(expected), "{text:?}: {error}");
    }
}

#[test]
fn short_rows_under_a_wide_header_cannot_fill_the_memory() {
    let header: String = (0..1999).map(|pod| format!(",depth{{pod={pod}}}")).collect();
    let rows: String = (0..5100).map(|time| format!("\n{time}")).collect();
    assert!(read(&format!("time{header}{rows}")).err().unwrap().to_string().contains("more than 10000000 values"));
}

#[test]
fn headers_may_carry_labels() {
    let trace = read("time,\"depth{queue=\"\"a,b\"\", zone=1}\",other\n0,1,x").unwrap();
    assert_eq!(trace.columns[0].labels, Labels::from_iter([("queue", "a,b"), ("zone", "1")]));
    assert_eq!(trace.unused, ["other"]);
}

#[test]
fn counters_rise_between_rows_and_gauges_hold() {
    let mut trace = read("time,depth\n0,100\n10,200\n20,50\n30,error").unwrap();
    trace.columns[0].undo_resets();
    let at = |seconds| Duration::from_secs(seconds);
    assert_eq!(trace.gauge_at(&trace.columns[0], at(5)), Cell::Value(100.0));
    let counted = [5, 12, 25, 30].map(|seconds| trace.counter_at(&trace.columns[0], at(seconds), 0.0));
    assert_eq!(counted, [Cell::Value(150.0), Cell::Value(210.0), Cell::Value(250.0), Cell::Outage]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_formatted_number_reads_back(whole in 1u32..1000, group in 0u32..1000, cents in 0u32..100, style in 0..4usize) {
        let (grouping, decimal) = [(",", "."), (".", ","), (" ", ","), ("", ".")][style];
        let trace = read(&format!("time\tdepth\n0\t{whole}{grouping}{group:03}{decimal}{cents:02}")).unwrap();
        let expected = format!("{whole}{group:03}.{cents:02}").parse().unwrap();
        prop_assert_eq!(trace.columns[0].cells[0], Cell::Value(expected));
    }

    #[test]
    fn any_rows_give_rising_times_or_an_error(body in "([0-9]{1,5}[-/.:,;eT \"é]?){1,8}(\n([0-9]{1,20}[-/.:, ]?){1,6}){0,3}") {
        if let Ok(trace) = read(&format!("time,depth\n{body}")) {
            prop_assert!(trace.times.is_sorted_by(|earlier, later| earlier < later));
            prop_assert_eq!(trace.times.len(), trace.columns[0].cells.len());
        }
    }
}
