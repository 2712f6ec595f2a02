//! `--service`, with the chart's RBAC.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tidegauge_lab::{Authority, ControlPlane, eventually, external_path, scratch, write_file};
use time::{Duration, OffsetDateTime};

use super::replicas::{Replica, read, service, under_load};
use super::wire::{Dialer, certificates};
use super::{EXTERNAL_API, config, logged, numbers, tidegauge};

const SECRET: &str = "/api/v1/namespaces/tidegauge/secrets/tidegauge-tls";
const SERVICE: &str = "/api/v1/namespaces/tidegauge/services/tidegauge";
const ROLE: &str = "/apis/rbac.authorization.k8s.io/v1/clusterroles";
const FOREIGN_API: &str = "v1beta2.custom.metrics.k8s.io";
const INSECURE_API: &str = "v1beta1.custom.metrics.k8s.io";
const FLAGS: [&str; 1] = ["--service=tidegauge/tidegauge"];
const FAILING: &str = "certificate upkeep is failing";

fn api_service(name: &str) -> String {
    format!("/apis/apiregistration.k8s.io/v1/apiservices/{name}")
}

fn decoded(value: &Value) -> String {
    String::from_utf8(BASE64_STANDARD.decode(value.as_str().unwrap_or_default()).unwrap()).unwrap()
}

async fn bundle(plane: &ControlPlane, name: &str) -> String {
    decoded(&plane.get_json(&api_service(name)).await["spec"]["caBundle"])
}

/// Waits until the Secret holds a certificate other than `old`, the caBundle is the Secret's, and all replicas serve
/// that certificate. Returns it.
async fn agreement(plane: &ControlPlane, replicas: &[Replica], old: &str) -> String {
    eventually("the replicas to agree", async || {
        let data = &plane.admin.get(SECRET).await.ok()?.json()["data"];
        let (certificate, authorities) = (decoded(&data["tls.crt"]), decoded(&data["ca.crt"]));
        if certificate.is_empty() || certificate == old || bundle(plane, EXTERNAL_API).await != authorities {
            return Err("no new certificate is published".to_owned());
        }
        for replica in replicas {
            // Even while a replica is behind, the published bundle must vouch for it.
            let served = Dialer::trusting(&authorities).served(replica.port).await.unwrap();
            if [served] != *certificates(&certificate) {
                return Err(format!("the replica on port {} is behind", replica.port));
            }
        }
        Ok(certificate)
    })
    .await
}

async fn wait_for_complaint(replica: &Replica, cause: &str) {
    let has_cause = |line: &Value| line["cause"].as_str().unwrap().contains(cause);
    replica.process.wait_for(cause, async || logged(&replica.process, FAILING).iter().any(has_cause)).await;
}

#[tokio::test]
async fn replicas_share_renew_and_repair_their_own_certificates() {
    let plane = ControlPlane::builder().controllers(&["garbagecollector"]).start().await;
    let (backend, directory) = (numbers().await, scratch());
    let config = config(&backend, &[("depth", 7)]);
    drop(tidegauge(&config).custom_api().connected(&plane).await);
    write_file(&directory, "config.yaml", &config);
    let kubeconfig = plane.service_account_kubeconfig("tidegauge", "tidegauge").await;
    let unentitled = Replica::spawn(directory.path(), &kubeconfig, &["--service=tidegauge/other"]);

    // They start at the same moment, before any APIService exists.
    let spec = json!({"type": "ExternalName", "externalName": "localhost"});
    let metadata = json!({"namespace": "tidegauge", "name": "tidegauge"});
    plane.apply(json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec})).await;
    let replicas = [(); 2].map(|()| Replica::spawn(directory.path(), &kubeconfig, &FLAGS));
    tokio::join!(replicas[0].ready(), replicas[1].ready());
    assert_eq!(replicas.iter().flat_map(|replica| logged(&replica.process, "issued")).count(), 1);
    wait_for_complaint(&replicas[0], "no metrics APIService").await;
    let port = service(&replicas).await;
    plane.register_api(EXTERNAL_API, "tidegauge", "tidegauge", port, None).await;
    let first = agreement(&plane, &replicas, "").await;
    plane.wait_for_api(EXTERNAL_API).await;

    under_load(async || assert_eq!(read(&plane, "depth").await, 7.0), async {
        a_deleted_secret_rolls_the_ca_once_it_can_be_published(&plane, &replicas, &first).await;
        let renewed = an_aging_certificate_is_renewed(&plane, &replicas).await;
        let garbage = BASE64_STANDARD.encode("garbage");
        plane.patch(SECRET, json!({"data": {"ca.crt": garbage, "tls.key": garbage, "notes": garbage}})).await;
        agreement(&plane, &replicas, &renewed).await;
        assert_eq!(plane.get_json(SECRET).await["data"]["notes"], garbage);
    })
    .await;

    only_our_verified_api_services_are_kept_current(&plane, &replicas, port).await;

    assert_eq!(unentitled.process.exited().await.code(), Some(1));
    assert!(unentitled.process.log().contains(r#"secrets "other-tls" is forbidden"#));

    // As in an uninstall, where the pods outlive the Service.
    for name in [EXTERNAL_API, FOREIGN_API, INSECURE_API] {
        plane.delete(&api_service(name)).await;
    }
    plane.delete(SERVICE).await;
    for replica in &replicas {
        wait_for_complaint(replica, "the Secret is gone").await;
    }
    assert_eq!(plane.admin.get(SECRET).await.status, 404);
}

#[tokio::test]
async fn another_writer_of_the_bundle_is_named_and_not_fought() {
    let plane = ControlPlane::start().await;
    let (backend, directory) = (numbers().await, scratch());
    let config = config(&backend, &[("depth", 7)]);
    drop(tidegauge(&config).connected(&plane).await);
    write_file(&directory, "config.yaml", &config);
    let kubeconfig = plane.service_account_kubeconfig("tidegauge", "tidegauge").await;
    let replica = Replica::spawn(directory.path(), &kubeconfig, &FLAGS);
    replica.ready().await;
    plane.register_api(EXTERNAL_API, "tidegauge", "tidegauge", replica.port, None).await;
    plane.wait_for_api(EXTERNAL_API).await;

    let theirs = Authority::new("KEDA").certificate;
    let path = format!("{}?fieldManager=keda", api_service(EXTERNAL_API));
    let mut our_writes = Vec::new();
    while our_writes.len() < 5 {
        plane.patch(&path, json!({"spec": {"caBundle": BASE64_STANDARD.encode(&theirs)}})).await;
        eventually("our bundle", async || bundle(&plane, EXTERNAL_API).await != theirs).await;
        our_writes.push(std::time::Instant::now());
    }
    // The last three pauses are of 2, 4 and 8 s, and a loaded machine only makes them longer.
    assert!(our_writes[4] - our_writes[0] > std::time::Duration::from_secs(6), "{our_writes:?}");
    wait_for_complaint(&replica, "the field manager keda keeps overwriting the caBundle").await;
    let complaints = logged(&replica.process, FAILING);
    assert_eq!(complaints.iter().filter(|line| line["cause"].as_str().unwrap().contains("overwriting")).count(), 1);
    eventually("a read", async || plane.admin.get(&external_path("shop", "depth", "")).await.ok()).await;
}

async fn a_deleted_secret_rolls_the_ca_once_it_can_be_published(plane: &ControlPlane, replicas: &[Replica], old: &str) {
    let roles = plane.get_json(ROLE).await;
    let is_ours = |role: &&Value| role["metadata"]["name"].as_str().unwrap().ends_with("ca-bundle");
    let role = roles["items"].as_array().unwrap().iter().find(is_ours).unwrap();
    let path = format!("{ROLE}/{}", role["metadata"]["name"].as_str().unwrap());
    plane.patch(&path, json!({"rules": [role["rules"][0]]})).await;
    let question = ["auth", "can-i", "patch", &format!("apiservices/{EXTERNAL_API}")];
    let question = [&question[..], &["--as=system:serviceaccount:tidegauge:tidegauge"]].concat();
    eventually("the right to go", async || plane.kubectl(&question).await.stdout.starts_with("no")).await;

    plane.delete(SECRET).await;
    let dialer = Dialer::trusting(&bundle(plane, EXTERNAL_API).await);
    for replica in replicas {
        wait_for_complaint(replica, "cannot set the caBundle").await;
    }
    // Longer than a replica waits before it switches to a pair that has been published.
    tokio::time::sleep(std::time::Duration::from_secs(8)).await;
    for replica in replicas {
        assert_eq!([dialer.served(replica.port).await.unwrap()], *certificates(old));
    }
    plane.patch(&path, json!({"rules": role["rules"]})).await;
    agreement(plane, replicas, old).await;
}

async fn an_aging_certificate_is_renewed(plane: &ControlPlane, replicas: &[Replica]) -> String {
    let ca = Authority::new("aging");
    let mut params = rcgen::CertificateParams::new(["tidegauge.tidegauge.svc".to_owned()]).unwrap();
    params.not_before = OffsetDateTime::now_utc() - Duration::days(300);
    params.not_after = OffsetDateTime::now_utc() + Duration::days(65);
    let pair = ca.sign(params);
    let [authority, certificate, key] =
        [&ca.certificate, &pair.certificate, &pair.key].map(|pem| BASE64_STANDARD.encode(pem));
    plane.patch(SECRET, json!({"data": {"ca.crt": authority, "tls.crt": certificate, "tls.key": key}})).await;

    let renewed = agreement(plane, replicas, &pair.certificate).await;
    let issues = replicas.iter().flat_map(|replica| logged(&replica.process, "issued"));
    assert_eq!(issues.filter(|line| line["reason"].as_str().unwrap().contains("expires at")).count(), 1);
    renewed
}

async fn only_our_verified_api_services_are_kept_current(plane: &ControlPlane, replicas: &[Replica], port: u16) {
    let foreign = Authority::new("another adapter").certificate;
    plane.register_api(FOREIGN_API, "tidegauge", "another", port, Some(&foreign)).await;
    plane.register_api(INSECURE_API, "tidegauge", "another", port, None).await;
    let insecure = json!({"insecureSkipTLSVerify": true, "service": {"name": "tidegauge"}});
    plane.patch(&api_service(INSECURE_API), json!({"spec": insecure})).await;
    wait_for_complaint(&replicas[0], "insecureSkipTLSVerify").await;

    plane.patch(&api_service(EXTERNAL_API), json!({"spec": {"caBundle": null}})).await;
    agreement(plane, replicas, "").await;
    plane.wait_for_api(EXTERNAL_API).await;
    assert_eq!(bundle(plane, FOREIGN_API).await, foreign);
    assert_eq!(bundle(plane, INSECURE_API).await, "");
}
