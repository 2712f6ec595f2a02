use std::time::Duration;

use futures::future::join_all;
use reqwest::Method;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tidegauge_lab::{Client, Reply, external_path};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::sleep;

use super::wire::{self, Dialer, HTTP2_PREFACE};
use super::{capped, config, logged, numbers};

const MAX_CONNECTIONS: usize = 1024;

/// Opens more connections than a port takes, and sends nothing on them.
pub async fn crowd(port: u16) -> Vec<TcpStream> {
    allow_many_files();
    let mut crowd = Vec::new();
    for _ in 0..MAX_CONNECTIONS + 100 {
        crowd.push(wire::tcp(port).await);
    }
    crowd
}

fn allow_many_files() {
    let limit = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: limit.current.max(Some(8192)), ..limit }).unwrap();
}

fn port_of(client: &Client) -> u16 {
    client.url().rsplit(':').next().unwrap().parse().unwrap()
}

/// Sends `start`, then one byte now and then, until the server hangs up.
async fn trickle(stream: impl AsyncRead + AsyncWrite, start: &[u8]) {
    let (reader, mut writer) = tokio::io::split(stream);
    let drip = async {
        writer.write_all(start).await.unwrap();
        while writer.write_all(b"a").await.is_ok() {
            sleep(Duration::from_millis(500)).await;
        }
    };
    tokio::select! {
        _ = wire::closed(reader) => {}
        () = drip => {}
    }
}

#[tokio::test]
async fn slow_handshakes_and_slow_headers_are_cut_off_but_a_pause_between_requests_is_not() {
    let backend = numbers().await;
    let server = capped(&config(&backend, &[("depth", 1)])).await;
    let dialer = Dialer::trusting(&server.ca.certificate);
    let connect = async |protocol| dialer.connect(server.port, protocol).await.unwrap();
    let used = async || {
        let mut stream = connect("http/1.1").await;
        assert_eq!(wire::get(&mut stream, "/livez", "").await.unwrap(), 200);
        stream
    };
    let mut paused = used().await;

    let long_tls_record = b"\x16\x03\x01\x30\x00\x01\x00\x2f\xfc";
    let open_header = b"GET /livez HTTP/1.1\r\nslow: ";
    let long_headers_frame = [HTTP2_PREFACE, b"\0\x30\0\x01\x05\0\0\0\x01"].concat();
    tokio::join!(
        async { wire::closed(wire::tcp(server.port).await).await },
        async { trickle(wire::tcp(server.port).await, long_tls_record).await },
        async { wire::closed(connect("h2").await).await },
        async { trickle(connect("http/1.1").await, open_header).await },
        async { trickle(used().await, open_header).await },
        async { trickle(connect("h2").await, &long_headers_frame).await },
        async { trickle(wire::tcp(port_of(&server.admin)).await, open_header).await },
        server.wait_for_total("shop", "depth", 1.0),
    );
    assert_eq!(wire::get(&mut paused, "/livez", "").await.unwrap(), 200);
}

#[tokio::test]
async fn headers_have_a_limit_on_both_protocols() {
    let server = capped("metrics: {}").await;
    let dialer = Dialer::trusting(&server.ca.certificate);
    for (count, length, is_allowed) in [(300, 150, true), (1, 70_000, false), (2000, 1, false)] {
        let mut request = server.direct.request(Method::GET, "/livez");
        let mut lines = String::new();
        for index in 0..count {
            let value = index.to_string() + &"x".repeat(length);
            lines += &format!("x-group: {value}\r\n");
            request = request.header("x-group", value);
        }
        let http1 = wire::get(&mut dialer.connect(server.port, "http/1.1").await.unwrap(), "/livez", &lines).await;
        // A server that stops reading may reset the connection before its refusal is read.
        for status in [http1.unwrap_or(0), Reply::of(request).await.status] {
            assert!(if is_allowed { status == 200 } else { matches!(status, 0 | 431) }, "{count} x {length}: {status}");
        }
    }
    server.ready().await;
}

#[tokio::test]
async fn at_the_connection_limit_the_oldest_make_room_for_newcomers() {
    let backend = numbers().await;
    let server = capped(&config(&backend, &[("depth", 1)])).await;
    let dialer = Dialer::trusting(&server.ca.certificate);
    let mut oldest = dialer.connect(server.port, "http/1.1").await.unwrap();
    assert_eq!(wire::get(&mut oldest, "/livez", "").await.unwrap(), 200);

    // Each has made a request, so no timeout frees its seat meanwhile, and then fills its header buffer.
    allow_many_files();
    let unfinished = format!("GET /livez HTTP/1.1\r\nlong: {}", "x".repeat(60_000));
    let mut crowd = Vec::new();
    while logged(&server.process, "too many connections").is_empty() {
        assert!(crowd.len() < 3 * MAX_CONNECTIONS, "connections have no limit");
        crowd.extend(
            join_all((0..32).map(async |_| {
                let mut stream = dialer.connect(server.port, "http/1.1").await.unwrap();
                assert_eq!(wire::get(&mut stream, "/livez", "").await.unwrap(), 200);
                stream
            }))
            .await,
        );
    }
    assert!(crowd.len() >= MAX_CONNECTIONS - 1);
    for stream in &mut crowd {
        stream.write_all(unfinished.as_bytes()).await.ok();
    }

    assert_eq!(dialer.status(server.port, &external_path("shop", "depth", "")).await.unwrap(), 200);
    assert!(wire::get(&mut oldest, "/livez", "").await.is_err());
    drop(crowd);

    let _crowd = self::crowd(port_of(&server.admin)).await;
    server.admin.get("/metrics").await.success();
}
