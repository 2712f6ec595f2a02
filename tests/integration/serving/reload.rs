use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use tidegauge_lab::{KeyPair, Tidegauge, eventually, write_file};

use super::wire::{Dialer, certificates};
use super::{config, logged, numbers, tidegauge, wait_for_line};

const BAD_CONFIG: &str = "the new config is not valid";
const BAD_PAIR: &str = "the new key pair is not valid";

/// Updates a volume as the kubelet does: the visible names stay as they are, and one hidden symlink moves.
fn project(volume: &Path, generation: &str, config: &str, pair: &KeyPair) {
    fs::create_dir(volume.join(generation)).unwrap();
    write_file(volume.join(generation), "config.yaml", config);
    pair.write(volume.join(generation), "tls");
    let link = |target: &str, name: &str| {
        symlink(target, volume.join("..link")).unwrap();
        fs::rename(volume.join("..link"), volume.join(name)).unwrap();
    };
    let is_first = !volume.join("..data").exists();
    link(generation, "..data");
    for name in ["config.yaml", "tls.crt", "tls.key"].into_iter().filter(|_| is_first) {
        link(&format!("..data/{name}"), name);
    }
}

#[tokio::test]
async fn a_symlink_swap_changes_the_config_and_the_key_pair() {
    let backend = numbers().await;
    let server = tidegauge(&config(&backend, &[("depth", 1)])).standalone().await;
    let dialer = Dialer::trusting(&server.ca.certificate);
    for number in [2, 3] {
        let pair = server.ca.server(&Tidegauge::SERVING_NAMES);
        project(server.directory(), &format!("..{number}"), &config(&backend, &[("depth", number)]), &pair);
        server.wait_for_total("shop", "depth", number.into()).await;
        let expected = certificates(&pair.certificate).pop();
        eventually("the new certificate", async || dialer.served(server.port).await.ok() == expected).await;
    }
}

#[tokio::test]
async fn an_unchanged_metric_keeps_its_last_good_value() {
    let backend = numbers().await;
    let server = tidegauge(&config(&backend, &[("kept", 1), ("changed", 2), ("removed", 3)])).standalone().await;
    for (metric, number) in [("kept", 1.0), ("changed", 2.0), ("removed", 3.0)] {
        server.wait_for_total("shop", metric, number).await;
    }
    backend.stop().await;
    server.set_config(&config(&backend, &[("changed", 4), ("kept", 1)]));
    server.process.hang_up();
    wait_for_line(&server.process, "reloaded the config", 1).await;

    assert_eq!(server.external("shop", "kept", "").await.total(), Some(1.0));
    assert_eq!(server.external("shop", "changed", "").await.status, 503);
    assert_eq!(server.external("shop", "removed", "").await.status, 404);
}

#[tokio::test]
async fn a_bad_config_keeps_the_old_one_and_says_so_once() {
    let backend = numbers().await;
    let good = config(&backend, &[("depth", 1)]);
    let server = tidegauge(&good).standalone().await;
    let leaky = "sources:\n  jobs: {redis: {url: 'redis://:hunter2@127.0.0.1', pasword: hunter2}}\n";
    let cases = [
        (Some(leaky), "pasword"),
        (Some(&good[..good.len() - 9]), "config.yaml:"),
        (Some(""), "empty"),
        (None, "config.yaml"),
    ];
    for (index, (text, expected)) in cases.into_iter().enumerate() {
        match text {
            Some(text) => server.set_config(text),
            None => fs::remove_file(server.config_path()).unwrap(),
        }
        server.process.hang_up();
        let cause = wait_for_line(&server.process, BAD_CONFIG, index + 1).await;
        assert!(cause.contains(expected), "{cause}");
        assert_eq!(server.external("shop", "depth", "").await.total(), Some(1.0));
    }

    // Picking up a key pair takes two more polls, each of which sees the bad config again.
    server.ca.server(&Tidegauge::SERVING_NAMES).write(server.directory(), "tls");
    wait_for_line(&server.process, "serving a new certificate", 1).await;
    assert_eq!(logged(&server.process, BAD_CONFIG).len(), cases.len());
    assert!(!server.process.log().contains("hunter2"));
    let has_failed = async || {
        server.admin.get("/metrics").await.success().text.contains("tidegauge_last_reload_failed{what=\"config\"} 1")
    };
    assert!(has_failed().await);

    server.set_config(&config(&backend, &[("depth", 2)]));
    wait_for_line(&server.process, "reloaded the config", 1).await;
    assert_eq!(server.external("shop", "depth", "").await.total(), Some(2.0));
    assert!(!has_failed().await);
}

#[tokio::test]
async fn a_bad_key_pair_keeps_the_old_one() {
    let server = tidegauge("metrics: {}").standalone().await;
    let dialer = Dialer::trusting(&server.ca.certificate);
    let old = dialer.served(server.port).await.unwrap();
    let new = server.ca.server(&Tidegauge::SERVING_NAMES);
    let mut expired = rcgen::CertificateParams::default();
    expired.not_after = rcgen::date_time_ymd(2001, 1, 1);
    let expired = server.ca.sign(expired);

    let half_a_chain = format!("{}{}", new.certificate, &server.ca.certificate[..200]);
    for (name, text, expected) in [
        ("tls.crt", &*new.certificate, "does not belong"),
        ("tls.key", "", "no unencrypted PEM private key"),
        ("tls.key", &new.key[..100], "in the key: a PEM block is cut short"),
        ("tls.crt", &half_a_chain, "in the certificate: a PEM block is cut short"),
        ("tls.key", &expired.key, ""),
        ("tls.crt", &expired.certificate, "expired at 2001"),
    ] {
        let count = logged(&server.process, BAD_PAIR).len();
        write_file(server.directory(), name, text);
        server.process.hang_up();
        let cause = wait_for_line(&server.process, BAD_PAIR, count + 1).await;
        assert!(cause.contains(expected), "{cause}");
        assert_eq!(dialer.served(server.port).await.unwrap(), old);
    }

    // As Windows tools save it.
    let crlf = |pem: &str| format!("\u{feff}{}", pem.replace('\n', "\r\n"));
    KeyPair { certificate: crlf(&new.certificate), key: crlf(&new.key) }.write(server.directory(), "tls");
    wait_for_line(&server.process, "serving a new certificate", 1).await;
    assert_eq!([dialer.served(server.port).await.unwrap()], *certificates(&new.certificate));
}
