//! `deploy/Containerfile`, built by buildah and run by runc as the chart's Deployment says.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Value, json};
use tidegauge_lab::{ControlPlane, Process, Redis, checkout, free_port, run, scratch};
use tokio::process::Command;

use super::{deployment_path, shipped};

const NAME: &str = "tidegauge";
const SERVICE_ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

struct Image {
    root: PathBuf,
    /// Its `User`, `Entrypoint` and `Env`.
    config: Value,
}

impl Image {
    async fn build(storage: &Path) -> Self {
        let mut script = Command::new(checkout().join("tests/integration/chart/build-image"));
        // It takes longer than the lab waits for a program.
        let status = script.arg(storage).status().await.unwrap();
        assert!(status.success());

        let buildah = async |args: &[&str]| {
            let mut buildah = Command::new("buildah");
            run(buildah.args(["--storage-driver=vfs", "--root"]).arg(storage).args(args), "").await.success()
        };
        let mut facts: Value = serde_json::from_str(&buildah(&["inspect", "--type=image", NAME]).await).unwrap();
        let container = buildah(&["from", "--pull-never", NAME]).await;
        let root = buildah(&["mount", container.trim()]).await.trim().into();
        Self { root, config: facts["OCIv1"]["config"].take() }
    }
}

fn bind(destination: &str, source: &Path, files: &[(&str, &str)]) -> Value {
    fs::create_dir(source).unwrap();
    for (name, content) in files {
        fs::write(source.join(name), content).unwrap();
    }
    json!({"destination": destination, "type": "bind", "source": source, "options": ["bind", "ro"]})
}

/// What a kubelet would ask of runc for the chart's pod. It shares this machine's network, to reach loopback.
async fn runtime_spec(plane: &ControlPlane, image: &Image, bundle: &Path) -> Value {
    let deployment = plane.get_json(&deployment_path(NAME, NAME)).await;
    let container = &deployment["spec"]["template"]["spec"]["containers"][0];
    let list = |value: &Value| value.as_array().unwrap().clone();

    let (uid, gid) = image.config["User"].as_str().unwrap().split_once(':').unwrap();
    let (uid, gid) = (uid.parse::<u32>().unwrap(), gid.parse::<u32>().unwrap());
    assert_ne!(uid, 0, "the chart says runAsNonRoot");
    let (host, port) = plane.admin.url().trim_start_matches("https://").split_once(':').unwrap();
    let mut env = list(&image.config["Env"]);
    env.extend([format!("KUBERNETES_SERVICE_HOST={host}").into(), format!("KUBERNETES_SERVICE_PORT={port}").into()]);

    let token = plane.token(NAME, NAME).await;
    let account = [("token", token.as_str()), ("ca.crt", &plane.ca.certificate), ("namespace", NAME)];
    let config_map = plane.get_json(&format!("/api/v1/namespaces/{NAME}/configmaps/{NAME}")).await;
    let config = [("config.yaml", config_map["data"]["config.yaml"].as_str().unwrap())];
    let [config_mount] = list(&container["volumeMounts"]).try_into().unwrap();
    let args = [list(&image.config["Entrypoint"]), list(&container["args"])].concat();
    json!({
        "ociVersion": "1.0.2",
        "root": {"path": image.root, "readonly": container["securityContext"]["readOnlyRootFilesystem"]},
        "process": {
            "user": {"uid": uid, "gid": gid},
            "args": args,
            "env": env,
            "cwd": "/",
            "capabilities": {},
            "noNewPrivileges": true,
        },
        "mounts": [
            {"destination": "/proc", "type": "proc", "source": "proc"},
            {"destination": "/dev", "type": "tmpfs", "source": "tmpfs"},
            bind(SERVICE_ACCOUNT, &bundle.join("account"), &account),
            bind(config_mount["mountPath"].as_str().unwrap(), &bundle.join("config"), &config),
        ],
        "linux": {"namespaces": [{"type": "pid"}, {"type": "ipc"}, {"type": "mount"}]},
    })
}

/// Killing runc would leave its container running.
struct Runc {
    state: PathBuf,
    id: String,
}

impl Runc {
    fn command(&self, args: &[&str]) -> std::process::Command {
        let mut runc = std::process::Command::new("runc");
        runc.arg("--root").arg(&self.state).args(args).arg(&self.id);
        runc
    }
}

impl Drop for Runc {
    fn drop(&mut self) {
        self.command(&["delete", "--force"]).status().ok();
    }
}

#[tokio::test]
#[ignore = "needs root, buildah and runc, and builds tidegauge as for a release"]
async fn an_hpa_scales_through_the_image() {
    let (storage, bundle) = (scratch(), scratch());
    let image = Image::build(storage.path()).await;
    let plane = ControlPlane::builder().hpa(Duration::from_secs(1)).start().await;
    let redis = Redis::start().await;
    let values = json!({
        "config": shipped("examples/getting-started/config.yaml").replace("redis://redis.shop:6379", &redis.url()),
        "port": free_port(),
        "adminAddress": "off",
        "extraArgs": ["--bind-address=127.0.0.1", "--shutdown-delay-duration=1s"],
    });
    let install = ["install", NAME, "deploy/chart", "--namespace", NAME, "--create-namespace", "--values=-"];
    run(plane.command("helm").args(install), &values.to_string()).await.success();
    let route = json!({"spec": {"type": "ExternalName", "externalName": "localhost"}});
    plane.patch(&format!("/api/v1/namespaces/{NAME}/services/{NAME}"), route).await;

    let spec = runtime_spec(&plane, &image, bundle.path()).await;
    fs::write(bundle.path().join("config.json"), spec.to_string()).unwrap();
    let runc = Runc { state: bundle.path().join("state"), id: format!("{NAME}-{}", std::process::id()) };
    let mut command = runc.command(&["run"]);
    command.current_dir(&bundle);
    let container = Process::spawn(command, bundle.path().join("log"));

    plane.apply_yaml(&shipped("examples/getting-started/shop.yaml")).await;
    redis.run(&[vec!["RPUSH", "jobs"], vec!["job"; 80]].concat()).await;
    container.wait_for("four workers", async || plane.replicas("shop", "worker").await == 4).await;

    // As process 1, it gets no default action for SIGTERM.
    container.terminate();
    assert!(container.exited().await.success(), "{}", container.log());
}
