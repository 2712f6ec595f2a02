//! Small calls to Redis, which start on the API's thread.

use std::process::Command;

use tidegauge_lab::{Redis, Tidegauge, eventually};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

use super::capped;

/// The metric `size` is the length of the key that the selector names.
async fn serve(settings: &str) -> Tidegauge {
    let metric = "size: {source: jobs, interval: 100ms, redis: {length: <<key>>}}";
    capped(&format!("sources:\n  jobs: {{redis: {{{settings}, timeout: 2m}}}}\nmetrics:\n  {metric}\n")).await
}

async fn size_becomes(server: &Tidegauge, size: f64) {
    eventually("the new size", async || server.external("shop", "size", "key=mail").await.total() == Some(size)).await;
}

#[tokio::test]
async fn a_length_takes_one_command_and_still_follows_a_change_of_type() {
    let redis = Redis::start().await;
    let server = serve(&format!("url: '{}'", redis.url())).await;
    for size in 1..=3 {
        redis.run(&["RPUSH", "mail", "job"]).await;
        size_becomes(&server, size.into()).await;
    }
    assert!(redis.query::<String>(&["INFO", "commandstats"]).await.contains("cmdstat_type:calls=1,"));

    let misspelt = server.external("shop", "size", "key=mial").await.success();
    assert!(misspelt.warnings().contains("no key mial has been seen"), "{}", misspelt.warnings());

    redis.run(&["SADD", "next", "a", "b", "c", "d", "e"]).await;
    redis.run(&["RENAME", "next", "mail"]).await;
    size_becomes(&server, 5.0).await;

    redis.run(&["DEL", "mail"]).await;
    size_becomes(&server, 0.0).await;
    assert_eq!(server.external("shop", "size", "key=mail").await.warnings(), "");
}

/// The clock ticks of CPU time that the API's thread has taken, and those of the whole process.
#[cfg(target_os = "linux")]
fn cpu_ticks(server: &Tidegauge) -> (u64, u64) {
    let ticks =
        |stat: &str| stat.rsplit(')').next().unwrap().split(' ').skip(12).take(2).flat_map(str::parse::<u64>).sum();
    let process = format!("/proc/{}", server.process.id());
    let threads = std::fs::read_dir(format!("{process}/task")).unwrap().flatten();
    let mut stats = threads.flat_map(|thread| std::fs::read_to_string(thread.path().join("stat")));
    let api = stats.find(|stat| stat.contains("(api)")).unwrap();
    (ticks(&api), ticks(&std::fs::read_to_string(format!("{process}/stat")).unwrap()))
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_large_reply_is_not_parsed_on_the_thread_of_the_api() {
    const VALUES: usize = 500_000;
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let server = serve(&format!("url: 'redis://{}'", listener.local_addr().unwrap())).await;
    let (api_before, all_before) = cpu_ticks(&server);
    let no_redis = async {
        let (mut stream, _) = listener.accept().await.unwrap();
        assert!(stream.read(&mut [0; 4096]).await.unwrap() > 0);
        stream.write_all(format!("*{VALUES}\r\n{}", ":1\r\n".repeat(VALUES)).as_bytes()).await.unwrap();
    };
    let (reply, ()) = tokio::join!(server.external("shop", "size", "key=mail"), no_redis);
    assert!(reply.text.contains("the reply has an unexpected form"), "{}", reply.text);
    let (api, all) = cpu_ticks(&server);
    assert!(2 * (api - api_before) < all - all_before, "{} of {} ticks", api - api_before, all - all_before);
}

#[tokio::test]
async fn a_password_file_that_hangs_holds_up_no_probe() {
    let directory = tempfile::tempdir().unwrap();
    let pipe = directory.path().join("password");
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let redis = Redis::start_with(&["--requirepass", "sesame"]).await;
    redis.run(&["RPUSH", "mail", "job"]).await;
    let server = serve(&format!("url: '{}', password: {{file: '{}'}}", redis.url(), pipe.display())).await;

    let write_after_a_probe = async {
        // It opens only once the server is reading.
        let mut file = tokio::fs::OpenOptions::new().write(true).open(&pipe).await.unwrap();
        server.direct.get("/livez").await.success();
        file.write_all(b"sesame").await.unwrap();
        file.flush().await.unwrap();
    };
    let (reply, ()) = tokio::join!(server.external("shop", "size", "key=mail"), write_after_a_probe);
    assert_eq!(reply.success().total(), Some(1.0));
}
