//! Does for the installed Deployment what a kubelet and kube-proxy would, with the binary in place of the image.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tempfile::TempDir;
use tidegauge_lab::{ControlPlane, Process, scratch};

use super::deployment_path;

/// The Deployment's container, running with its own arguments, volumes and service account.
pub struct Container {
    pub process: Process,
    volumes: Volumes,
}

struct Volumes {
    namespace: String,
    pod: Value,
    root: TempDir,
}

impl Container {
    /// Starts it, and points the Service of the same name at this machine.
    pub async fn start(plane: &ControlPlane, namespace: &str, name: &str) -> Self {
        Self::start_with(plane, namespace, name, Path::new(env!("CARGO_BIN_EXE_tidegauge")), None).await
    }

    /// Containers share this machine's network, so a second one needs a `port` other than the Deployment's.
    pub async fn start_with(
        plane: &ControlPlane,
        namespace: &str,
        name: &str,
        binary: &Path,
        port: Option<u16>,
    ) -> Self {
        let pod = plane.get_json(&deployment_path(namespace, name)).await["spec"]["template"]["spec"].take();
        let volumes = Volumes { namespace: namespace.to_owned(), pod, root: scratch() };
        volumes.write(plane).await;

        let account = text(&volumes.pod["serviceAccountName"]);
        let mut command = Command::new(binary);
        command.env_clear();
        for argument in items(&volumes.pod["containers"][0]["args"]).map(text) {
            match port {
                Some(port) if argument.starts_with("--secure-port=") => command.arg(format!("--secure-port={port}")),
                _ => command.arg(volumes.relocate(argument)),
            };
        }
        command.arg("--kubeconfig").arg(plane.service_account_kubeconfig(namespace, account).await);
        command.arg("--bind-address=127.0.0.1");
        let process = Process::spawn(command, volumes.root.path().join("log"));

        let route = json!({"spec": {"type": "ExternalName", "externalName": "localhost"}});
        plane.patch(&format!("/api/v1/namespaces/{namespace}/services/{name}"), route).await;
        Self { process, volumes }
    }

    /// Brings the mounted ConfigMaps and Secrets up to date.
    pub async fn sync_volumes(&self, plane: &ControlPlane) {
        self.volumes.write(plane).await;
    }

    /// The paths that the kubelet would probe.
    pub fn probe_paths(&self) -> [&str; 3] {
        let container = &self.volumes.pod["containers"][0];
        ["startupProbe", "livenessProbe", "readinessProbe"].map(|probe| text(&container[probe]["httpGet"]["path"]))
    }
}

impl Volumes {
    fn mounts(&self) -> impl Iterator<Item = &Value> {
        items(&self.pod["containers"][0]["volumeMounts"])
    }

    /// Moves every mention of a mount path below our root, since there is no container to mount it in.
    fn relocate(&self, content: &str) -> String {
        let paths = self.mounts().map(|mount| text(&mount["mountPath"]));
        paths.fold(content.to_owned(), |moved, path| {
            moved.replace(path, &format!("{}{path}", self.root.path().display()))
        })
    }

    async fn write(&self, plane: &ControlPlane) {
        for mount in self.mounts() {
            let volume = items(&self.pod["volumes"]).find(|volume| volume["name"] == mount["name"]).unwrap();
            let secret = volume["secret"]["secretName"].as_str();
            let object = match secret {
                Some(name) => format!("secrets/{name}"),
                None => format!("configmaps/{}", text(&volume["configMap"]["name"])),
            };
            let object = plane.get_json(&format!("/api/v1/namespaces/{}/{object}", self.namespace)).await;
            let files = object["data"].as_object().unwrap().iter().map(|(name, content)| match secret {
                Some(_) => (name, BASE64_STANDARD.decode(text(content)).unwrap()),
                None => (name, self.relocate(text(content)).into_bytes()),
            });
            project(Path::new(&self.relocate(text(&mount["mountPath"]))), files);
        }
    }
}

/// The kubelet's layout: each file is a link through `..data`, which is swapped to a new directory in one step.
fn project<'a>(mount: &Path, files: impl Iterator<Item = (&'a String, Vec<u8>)>) {
    let generation = format!("..{}", fastrand::u64(..));
    fs::create_dir_all(mount.join(&generation)).unwrap();
    for (name, content) in files {
        fs::write(mount.join(&generation).join(name), content).unwrap();
        if !mount.join(name).is_symlink() {
            symlink(Path::new("..data").join(name), mount.join(name)).unwrap();
        }
    }
    symlink(generation, mount.join("..data_tmp")).unwrap();
    fs::rename(mount.join("..data_tmp"), mount.join("..data")).unwrap();
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().unwrap().iter()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}
