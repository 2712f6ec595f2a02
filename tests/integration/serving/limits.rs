//! Input past each limit, sent to a server under a cap on memory. The metric `steady` must go on throughout.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use futures::{StreamExt, stream};
use tidegauge_lab::{Canned, Reply, Stub, Tidegauge};

use super::replicas::under_load;
use super::{capped, config, numbers, wait_for_line};

const MAX_SAMPLES: usize = 200_000;
const MAX_QUERIES_PER_METRIC: usize = 5_000;
const MAX_SELECTOR_BYTES: usize = 8192;

async fn serve(backend: &Stub, more_metrics: &str) -> Tidegauge {
    capped(&(config(backend, &[("steady", 1)]) + more_metrics)).await
}

async fn while_steady(server: &Tidegauge, abuse: impl Future<Output = ()>) {
    under_load(async || assert_eq!(server.external("shop", "steady", "").await.success().total(), Some(1.0)), abuse)
        .await;
}

#[track_caller]
fn assert_refused(reply: &Reply, status: u16, cause: &str) {
    assert!(reply.status == status && reply.text.contains(cause), "{}: {:.500}", reply.status, reply.text);
}

#[tokio::test]
async fn a_config_that_is_too_large_or_too_deep_is_refused() {
    let backend = numbers().await;
    let server = serve(&backend, "").await;
    let deep_formula = format!("metrics:\n  deep: {{formula: '{}1{}'}}\n", "(".repeat(1000), ")".repeat(1000));
    let aliases = (1..40).map(|level| format!("a{level}: &a{level} [*a{0}, *a{0}]\n", level - 1));
    let cases = [
        (format!("metrics: {}{}", "[".repeat(200), "]".repeat(200)), "64 levels"),
        (format!("metrics: {}{}", "[".repeat(100_000), "]".repeat(100_000)), "limit"),
        (format!("a0: &a0 [x]\n{}", aliases.collect::<String>()), "alias"),
        (deep_formula, "deep"),
    ];
    while_steady(&server, async {
        let refusal = async |count| {
            server.process.hang_up();
            wait_for_line(&server.process, "keeping the old one", count).await
        };
        // A sparse file, far larger than the cap.
        let huge = server.directory().join("huge");
        std::fs::File::create(&huge).unwrap().set_len(4 << 30).unwrap();
        std::fs::rename(huge, server.config_path()).unwrap();
        let cause = refusal(1).await;
        assert!(cause.contains("MiB"), "{cause}");

        for (index, (text, expected)) in cases.iter().enumerate() {
            server.set_config(text);
            let cause = refusal(index + 2).await;
            assert!(cause.contains(expected), "{cause}");
        }
    })
    .await;
}

#[tokio::test]
async fn a_reply_that_unpacks_too_large_is_refused() {
    let backend = numbers().await;
    // Flushed deflate blocks of one repeated byte can be repeated, which makes 1 GiB without compressing 1 GiB.
    let (mut encoder, mebibyte) = (GzEncoder::new(Vec::new(), Compression::fast()), vec![b' '; 1 << 20]);
    let mut pack = || {
        encoder.write_all(&mebibyte).and_then(|()| encoder.flush()).unwrap();
        std::mem::take(encoder.get_mut())
    };
    let bomb = [pack(), pack().repeat(1023)].concat();
    backend.set("/bomb", Canned::bytes(bomb).header("content-encoding", "gzip"));
    let server =
        serve(&backend, "  bomb: {source: numbers, interval: 1h, maxAge: 1h, http: {path: /bomb, value: $.n}}\n").await;

    while_steady(&server, async {
        assert_refused(&server.external("shop", "bomb", "").await, 503, "larger than 64 MiB")
    })
    .await;
}

#[tokio::test]
async fn a_reply_with_too_many_samples_is_refused() {
    let backend = numbers().await;
    backend
        .set("/many", Canned::text((0..=MAX_SAMPLES).map(|n| format!("depth{{n=\"{n}\"}} 1\n")).collect::<String>()));
    let server =
        serve(&backend, "  many: {source: numbers, interval: 1h, maxAge: 1h, http: {path: /many, series: depth}}\n")
            .await;

    while_steady(&server, async {
        assert_refused(&server.external("shop", "many", "n=1").await, 503, "more than 200000 samples");
    })
    .await;
}

#[tokio::test]
async fn a_selector_that_is_too_long_is_refused() {
    let backend = numbers().await;
    let server = serve(&backend, "").await;
    let padded = |length: usize| format!("{}!a", " ".repeat(length - 2));
    assert_eq!(server.external("shop", "steady", &padded(MAX_SELECTOR_BYTES)).await.total(), Some(1.0));
    assert_refused(&server.external("shop", "steady", &padded(MAX_SELECTOR_BYTES + 1)).await, 400, "8192");
}

#[tokio::test]
async fn distinct_queries_past_the_limit_are_refused_while_known_ones_go_on() {
    let backend = numbers().await;
    let server =
        serve(&backend, "  any: {source: numbers, interval: 1h, maxAge: 1h, http: {path: /<<n>>, value: $.n}}\n").await;
    let read = async |number: usize| server.external("shop", "any", &format!("n={number}")).await;

    while_steady(&server, async {
        stream::iter(0..MAX_QUERIES_PER_METRIC)
            .for_each_concurrent(16, async |number| {
                assert_eq!(read(number).await.success().total(), Some(number as f64))
            })
            .await;
        assert_refused(&read(MAX_QUERIES_PER_METRIC).await, 429, "5000");
        assert_eq!(read(7).await.total(), Some(7.0));
    })
    .await;
}
