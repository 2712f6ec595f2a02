//! From the last release's chart and binary to today's, as `docs/upgrading.md` says.

use std::path::Path;

use serde_json::json;
use tidegauge_lab::{ControlPlane, Redis, external_path, free_port, is_ready, program, run, service};

use super::API_SERVICE;
use super::kubelet::Container;
use crate::serving::replicas::{read, under_load};

const NAME: &str = "tidegauge";
const TLS_SECRET: &str = "/api/v1/namespaces/tidegauge/secrets/tidegauge-tls";

#[tokio::test]
#[ignore = "needs tests/setup/last-release.sh"]
async fn no_read_fails_in_an_upgrade_from_the_last_release() {
    let old_binary = program("tidegauge-last-release");
    let old_chart = old_binary.ancestors().nth(2).unwrap().join("last-release/deploy/chart");
    let plane = ControlPlane::start().await;
    let redis = Redis::start().await;
    redis.run(&["RPUSH", "jobs", "a", "b", "c"]).await;
    let (old_port, new_port) = (free_port(), free_port());
    let values = json!({
        "config": {
            "sources": {"queue": {"redis": {"url": redis.url(), "timeout": "30s"}}},
            "metrics": {
                "jobs": {"source": "queue", "redis": {"length": "jobs"}},
                "twice": {"formula": "2 * jobs"},
            },
        },
        "port": service([old_port, new_port]).await,
        "adminAddress": "off",
        "apis": {"custom": true},
        "rbac": {"watch": ["pods"]},
    });
    let mut install = plane.command("helm");
    install.args(["install", NAME, "--namespace", NAME, "--create-namespace", "--values=-"]).arg(old_chart);
    run(&mut install, &values.to_string()).await.success();
    let old = Container::start_with(&plane, NAME, NAME, &old_binary, Some(old_port)).await;
    old.process.wait_for("a first read", async || plane.admin.get(&external_path("shop", "jobs", "")).await.ok()).await;
    let pair = plane.get_json(TLS_SECRET).await["data"].take();
    let bundle = plane.get_json(API_SERVICE).await["spec"]["caBundle"].take();
    assert!(pair["tls.crt"].is_string() && bundle.is_string());

    let request = async || assert_eq!([read(&plane, "jobs").await, read(&plane, "twice").await], [3.0, 6.0]);
    // Out here, to outlive the last request.
    let mut new = None;
    under_load(request, async {
        plane.helm(&["upgrade", NAME, "deploy/chart", "--namespace", NAME, "--reuse-values"]).await.success();
        old.sync_volumes(&plane).await;
        let new_binary = Path::new(env!("CARGO_BIN_EXE_tidegauge"));
        let new = new.insert(Container::start_with(&plane, NAME, NAME, new_binary, Some(new_port)).await);
        new.process.wait_for("readiness", async || is_ready(new_port).await).await;
        old.process.terminate();
        assert!(old.process.exited().await.success());
        // Only the new one can answer this.
        request().await;

        let account = format!("--as=system:serviceaccount:{NAME}:{NAME}");
        for right in [["watch", "horizontalpodautoscalers"], ["create", "events"]] {
            let mut kubectl = plane.command("kubectl");
            kubectl.args(["auth", "can-i", "--all-namespaces", &account]).args(right);
            assert_eq!(run(&mut kubectl, "").await.stdout.trim(), "yes", "{right:?}");
        }
    })
    .await;
    assert_eq!(plane.get_json(TLS_SECRET).await["data"], pair);
    assert_eq!(plane.get_json(API_SERVICE).await["spec"]["caBundle"], bundle);
}
