//! Teams' objects in files, directories with a bad file, and what the chart installs for teams.

use serde_json::Value;
use tidegauge_lab::{
    Authority, Client, Output, Process, checkout, external_path, free_port, program, run, scratch, write_file,
};
use tokio::process::Command;

use super::BINARY;

async fn tidegauge(args: &[&str]) -> Output {
    run(Command::new(BINARY).current_dir(checkout()).args(args).env("KUBECONFIG", "/nonexistent"), "").await
}

#[tokio::test]
async fn check_takes_a_teams_manifests_and_fits_its_hpas_to_them() {
    let example = "examples/teams/shop.yaml";
    let report = tidegauge(&["check", "--config", example, example]).await.success();
    assert!(report.contains("ok, metrics: 1") && report.contains("ok, HPAs: 1"), "{report}");

    let text = std::fs::read_to_string(checkout().join(example)).unwrap();
    let directory = scratch();
    for (old, new, words) in [
        ("length:", "lenght:", "shop.yaml:25:11: unknown key lenght; fix: did you mean length?"),
        ("{name: mailer, namespace: shop}", "{name: mailer, namespace: bank}", "shop.yaml:37:"),
    ] {
        let path = write_file(&directory, "shop.yaml", text.replace(old, new));
        let path = path.to_str().unwrap();
        let refusal = tidegauge(&["check", "--config", path, path]).await;
        assert!(refusal.code == Some(1) && refusal.stderr.contains(words), "{}", refusal.stderr);
    }
}

#[tokio::test]
async fn skip_file_serves_the_other_files_at_the_start_and_on_a_reload() {
    let directory = scratch();
    let write = |name: &str, text: &str| write_file(&directory, name, text);
    write("a.yaml", "metrics: {a: {formula: 1, intreval: 1s}}");
    write("b.yaml", "metrics: {b: {formula: 2}}");
    let (ca, port) = (Authority::new("ca"), free_port());
    ca.server(&["127.0.0.1"]).write(&directory, "tls");
    let mut serve = std::process::Command::new(BINARY);
    serve.current_dir(&directory).args(["serve", "--config=.", "--on-invalid=skip-file", "--standalone"]);
    serve.args(["--tls-cert-file=tls.crt", "--tls-private-key-file=tls.key", "--admin-address=off"]);
    serve.arg(format!("--secure-port={port}"));
    let server = Process::spawn(serve, directory.path().join("log"));
    let client = Client::tls(&format!("https://127.0.0.1:{port}"), &ca.certificate, None);
    let read = async |metric| client.get(&external_path("shop", metric, "")).await;
    let wait_for =
        async |metric, total| server.wait_for(metric, async || read(metric).await.total() == Some(total)).await;
    let has_failed = async || client.get("/metrics").await.text.contains("last_reload_failed{what=\"config\"} 1");

    wait_for("b", 2.0).await;
    assert_eq!(read("a").await.status, 404);
    assert!(server.log().contains("a.yaml:1:27: unknown key intreval") && has_failed().await);
    write("b.yaml", "metrics: {b: {formula: 3}}");
    wait_for("b", 3.0).await;
    write("a.yaml", "metrics: {a: {formula: 1}}\nteams: {}");
    wait_for("a", 1.0).await;
    server.wait_for("a good reload", async || !has_failed().await).await;

    // The file with `teams` is never left out.
    for (text, cause) in [("teams: {alow: []}", "unknown key alow"), ("", "a.yaml is now empty")] {
        write("a.yaml", text);
        server.wait_for_log(cause).await;
        assert_eq!(read("a").await.total(), Some(1.0));
    }
}

#[cfg(all(feature = "grpc", feature = "kafka", feature = "mysql", feature = "nats"))]
#[cfg(all(feature = "postgres", feature = "rabbitmq", feature = "sqs"))]
#[tokio::test]
async fn the_chart_has_the_definitions_of_the_binary() {
    let shipped = std::fs::read_to_string(checkout().join("deploy/chart/files/crds.yaml")).unwrap();
    assert!(tidegauge(&["crds"]).await.success() == shipped, "run: cargo run -- crds >deploy/chart/files/crds.yaml");
}

/// The number of definitions, and the namespace of each of the server's bindings for teams.
async fn rendered(values: &str) -> (usize, Vec<String>) {
    let mut helm = Command::new(program("helm"));
    helm.current_dir(checkout()).env("KUBECONFIG", "/dev/null");
    helm.args(["template", "gauge", "deploy/chart", "--namespace=scaling", "--set-json", values]);
    let objects: Vec<Value> = serde_saphyr::from_multiple(&run(&mut helm, "").await.success()).unwrap();
    let definitions = objects.iter().filter(|object| object["kind"] == "CustomResourceDefinition").count();
    let bindings = objects.iter().filter(|object| object["roleRef"]["name"] == "scaling:gauge:teams");
    (definitions, bindings.map(|binding| binding["metadata"]["namespace"].as_str().unwrap_or("*").into()).collect())
}

#[tokio::test]
async fn the_chart_grants_for_teams_only_what_the_config_needs() {
    let cases: [(&str, usize, &[&str]); 6] = [
        ("replicas=2", 0, &[]),
        (r#"config={"teams": {}}"#, 2, &["*"]),
        (r#"config="teams:""#, 2, &["*"]),
        (r#"config="teams: {namespaces: [shop, bank]}""#, 2, &["shop", "bank"]),
        (r#"existingConfigMap="ours",rbac.teams=true,rbac.teamNamespaces=["shop"]"#, 2, &["shop"]),
        ("rbac.teams=true,crds=false", 0, &["*"]),
    ];
    for (values, definitions, namespaces) in cases {
        let (found_definitions, found_namespaces) = rendered(values).await;
        assert!(found_definitions == definitions && found_namespaces == namespaces, "{values}: {found_namespaces:?}");
    }
}
