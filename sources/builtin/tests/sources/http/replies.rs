//! Replies in all their forms.

use serde_json::json;
use tidegauge_lab::Canned;
use tidegauge_source::ErrorKind;

use super::{depth, serving, seven};
use crate::conformance::{assert_says, values};
use crate::gzip;

fn html(body: &'static str) -> Canned {
    Canned::bytes(body).header("content-type", "text/html; charset=utf-8")
}

#[tokio::test]
async fn data_is_read_even_if_it_is_called_html() {
    let (stub, source) = serving(html(r#"{"depth": 7}"#)).await;
    assert_eq!(source.values(&depth()).await, [7.0]);
    stub.set("*", html("depth 7\n"));
    assert_eq!(source.values(&json!({"series": "depth"})).await, [7.0]);
}

#[tokio::test]
async fn every_encoding_reads_as_the_clean_one() {
    let (stub, source) = serving(seven()).await;
    let formats =
        [("{\r\n\t\"depth\": 7}\r\n", depth()), ("# TYPE depth gauge\r\ndepth 7\r\n", json!({"series": "depth"}))];
    for (text, keys) in formats {
        let marked = format!("\u{feff}{text}");
        for reply in [
            Canned::bytes(marked.clone()),
            Canned::bytes(marked.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()),
            Canned::bytes(text.encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>()),
            Canned::bytes(gzip(text)).header("content-encoding", "gzip"),
        ] {
            stub.set("*", reply);
            assert_eq!(source.values(&keys).await, [7.0]);
        }
    }
    assert_eq!(stub.requests()[0].header("accept-encoding"), Some("gzip"));
}

#[tokio::test]
async fn a_miss_names_the_deepest_step_and_its_keys() {
    let (_stub, source) = serving(Canned::json(json!({"data": {"result": [{"value": [1, "42"]}]}}))).await;
    assert_eq!(source.values(&json!({"value": "$.data.result[0].value[1]"})).await, [42.0]);
    let reading = source.read(&json!({"value": "$.data.result[0].values[1]"})).await.unwrap();
    assert_eq!(reading.samples, []);
    assert_eq!(reading.warnings, ["$.data.result[0].values[1] matches nothing: $.data.result[0] has the keys value"]);
}

#[tokio::test]
async fn a_miss_does_not_list_other_tenants() {
    let (_stub, source) = serving(Canned::json(json!({"bank": {"depth": 1}, "shop": {"size": 2}}))).await;
    let why = async |namespace| {
        let keys = json!({"value": "$.<<namespace>>.depth"});
        source.read_with(&keys, &[("namespace", namespace)]).await.unwrap().warnings.remove(0)
    };
    assert_eq!(why("mall").await, "$['mall'].depth matches nothing: $ is an object");
    assert_says(why("shop").await, "$.shop has the keys size");
}

#[tokio::test]
async fn series_keep_their_labels() {
    let page = "depth{pool=\"a\"} 5\ndepth{pool=\"b\"} 70\ndepth{pool=\"idle\"} 900\n";
    let (_stub, source) = serving(Canned::text(page)).await;
    let reading = source.read(&json!({"series": "depth{pool!=\"idle\"}"})).await.unwrap();
    assert_eq!(reading.samples[1].labels.get("pool"), Some("b"));
    assert_eq!(values(reading), [5.0, 70.0]);
    let one = source.read_with(&json!({"series": "depth{pool=\"<<pool>>\"}"}), &[("pool", "a")]).await;
    assert_eq!(values(one.unwrap()), [5.0]);
}

#[tokio::test]
async fn a_login_page_is_reported_as_that() {
    let page = "\n<!DOCTYPE html><html><head><TITLE>Please sign in</TITLE></head><form><input type=password>";
    let (stub, source) = serving(html(page)).await;
    stub.set("/stats", Canned::bytes("").status(302).header("location", "/login"));
    for keys in [depth(), json!({"series": "depth"})] {
        assert_says(source.error(&keys).await, "an HTML login page titled \"Please sign in\"");
    }
}

#[tokio::test]
async fn a_bad_reply_is_named_in_words_that_do_not_change() {
    let (stub, source) = serving(seven()).await;
    let mut cut = gzip(r#"{"depth": 7}"#);
    cut.truncate(cut.len() - 4);
    let spring = json!({"timestamp": "12:00:01", "status": 500, "error": "Internal Server Error", "path": "/stats"});
    for (reply, kind, ending) in [
        (Canned::bytes("").status(204), ErrorKind::BadReply, "the reply is empty"),
        (Canned::bytes("{\"depth\": 7"), ErrorKind::Partial, "cut short"),
        (Canned::bytes("{\"depth\": None}"), ErrorKind::BadReply, "not JSON: expected value"),
        (Canned::bytes("{\"depth\": 7}{\"depth\": 8}"), ErrorKind::BadReply, "trailing characters"),
        (Canned::bytes(&b"{\"caf\xe9\": 7}"[..]), ErrorKind::BadReply, "not UTF-8 text"),
        (Canned::bytes("<html>7</html>"), ErrorKind::BadReply, "not JSON: expected value"),
        (Canned::text("# HELP depth\ndepth 7\n"), ErrorKind::BadReply, "`series` in an http source"),
        (Canned::bytes("[".repeat(100_000)), ErrorKind::TooLarge, "deeper than 127 levels"),
        (Canned::bytes(format!("[{}0]", "0,".repeat(1_000_000))), ErrorKind::TooLarge, "JSON values; ask for less"),
        (seven().status(206), ErrorKind::Partial, "only a part"),
        (seven().status(304), ErrorKind::Rejected, "HTTP 304 Not Modified"),
        (Canned::json(spring).status(500), ErrorKind::Rejected, "/stats: HTTP 500 Internal Server Error"),
        (html("<html><title>Oops</title>").status(502), ErrorKind::Rejected, "an HTML page titled \"Oops\""),
    ] {
        stub.set("*", reply);
        let error = source.read(&depth()).await.unwrap_err();
        assert!(error.kind() == kind && error.to_string().ends_with(ending), "{error:?} should end in {ending:?}");
    }
    stub.set("*", Canned::bytes(cut).header("content-encoding", "gzip"));
    source.read(&depth()).await.unwrap_err();
}
