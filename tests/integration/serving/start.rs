use std::path::Path;
use std::process::Command;

use rustls::version::{TLS12, TLS13};
use tidegauge_lab::{Authority, Client, KeyPair, Process, Reply, Tidegauge, external_path, run, scratch, write_file};

use super::wire::Dialer;
use super::{BINARY, config, logged, numbers, tidegauge, wait_for_line};

fn serve(directory: &Path, flags: &str) -> Command {
    let mut command = Command::new(BINARY);
    command.current_dir(directory).env_remove("KUBERNETES_SERVICE_HOST").env_remove("RUST_LOG");
    command.args(["serve", "--bind-address=127.0.0.1"]).args(flags.split_whitespace());
    command
}

#[tokio::test]
async fn standalone_needs_only_a_config_and_logs_the_ports_it_got() {
    let (backend, directory) = (numbers().await, scratch());
    write_file(&directory, "config.yaml", config(&backend, &[("depth", 7)]));
    let flags = "--config=config.yaml --standalone --secure-port=0 --admin-address=127.0.0.1:0";
    let process = Process::spawn(serve(directory.path(), flags), directory.path().join("log"));
    wait_for_line(&process, "serving", 1).await;
    let line = &logged(&process, "serving")[0];

    tidegauge_lab::install_crypto();
    let url = format!("https://{}{}", line["address"].as_str().unwrap(), external_path("shop", "depth", ""));
    let curl = || reqwest::Client::builder().no_proxy().tls_danger_accept_invalid_certs(true);
    for (client, version) in [(curl(), reqwest::Version::HTTP_2), (curl().http1_only(), reqwest::Version::HTTP_11)] {
        let client = client.build().unwrap();
        assert_eq!(client.get(&url).send().await.unwrap().version(), version);
        assert_eq!(Reply::of(client.get(&url)).await.total(), Some(7.0));
    }
    Client::plain(&format!("http://{}", line["admin_address"].as_str().unwrap())).get("/metrics").await.success();
}

#[tokio::test]
async fn a_start_that_cannot_work_names_the_cause() {
    let (backend, directory) = (numbers().await, scratch());
    write_file(&directory, "config.yaml", config(&backend, &[("depth", 7)]));
    write_file(&directory, "bad.yaml", "metrics:\n  depth: {source: nowhere}\n");
    write_file(&directory, "kubeconfig", "users:\n- name: a\n  user: {token: hunter2\nclusters: [\n");
    let ca = Authority::new("ca");
    ca.server(&["localhost"]).write(&directory, "one");
    ca.server(&["localhost"]).write(&directory, "other");

    let usual = "--config=config.yaml --secure-port=0 --admin-address=off";
    let pair =
        |certificate, key| format!("{usual} --standalone --tls-cert-file={certificate} --tls-private-key-file={key}");
    let taken = backend.address.port();
    for (flags, code, cause) in [
        ("--config=bad.yaml --standalone --secure-port=0 --admin-address=off".into(), 1, "bad.yaml:2:"),
        ("--config=none.yaml --standalone --secure-port=0 --admin-address=off".into(), 1, "none.yaml"),
        (format!("--config=config.yaml --standalone --secure-port={taken}"), 1, "--secure-port: cannot listen on"),
        ("--config=config.yaml --standalone --secure-port=0 --admin-address=:0".into(), 2, "loopback"),
        (pair("one.crt", "other.key"), 1, "the key does not belong to the certificate"),
        (pair("one.key", "one.crt"), 1, "no PEM certificate found"),
        (pair("one.crt", "none.key"), 1, "cannot read none.key"),
        (format!("{usual} --service=a/b"), 1, "pass --kubeconfig, or --standalone"),
        (format!("{usual} --service=a/b --kubeconfig=kubeconfig"), 1, "the kubeconfig is not valid"),
    ] {
        let output = run(&mut serve(directory.path(), &flags).into(), "").await;
        assert_eq!(output.code, Some(code), "{flags}: {}", output.stderr);
        assert!(output.stderr.contains(cause) && !output.stderr.contains("hunter2"), "{flags}: {}", output.stderr);
    }
}

#[tokio::test]
async fn a_client_may_show_any_certificate_whose_key_it_holds() {
    let Tidegauge { process, port, ca, .. } = &tidegauge("metrics: {}").standalone().await;
    let unknown = Authority::new("unknown");
    let own = unknown.client("somebody", None);
    let copied = KeyPair { key: unknown.client("other", None).key, ..own.clone() };
    for version in [&TLS12, &TLS13] {
        let status = async |pair| Dialer::new(&ca.certificate, &[version], pair).status(*port, "/livez").await.ok();
        assert_eq!([status(None).await, status(Some(&own)).await], [Some(200); 2]);
        assert_eq!(status(Some(&copied)).await, None);
    }
    assert!(wait_for_line(process, "handshake failed", 1).await.contains("BadSignature"));
}
