use std::cell::{Cell, RefCell};

use reqwest::Method;
use serde_json::json;
use tidegauge_lab::{
    Authority, Client, ControlPlane, Reply, Stub, Tidegauge, eventually, external_path, scratch, write_file,
};

use super::connections::crowd;
use super::replicas::{Replica, read, service, under_load};
use super::wire::{self, Dialer, certificates};
use super::{EXTERNAL_API, config, numbers, tidegauge, wait_for_line};

const ROUNDS: u32 = 20;
const STEADY: u32 = 4200;

/// The metric `round` changes with each config, and `steady` never does. Both send the token in the file `token`.
fn config_of(backend: &Stub, round: u32) -> String {
    config(backend, &[("round", round), ("steady", STEADY)])
        .replace("timeout:", "bearerToken: {file: token}, timeout:")
        .replace("maxAge:", "interval: 100ms, maxAge:")
}

#[tokio::test]
async fn no_request_fails_while_everything_is_swapped_and_a_replica_stops() {
    let (plane, backend, directory) = (ControlPlane::start().await, numbers().await, scratch());
    kube_apiserver_has_room_that_strangers_lack(&plane).await;

    let (old_ca, new_ca) = (Authority::new("old"), Authority::new("new"));
    let write = |round: u32, ca: &Authority| {
        write_file(&directory, "token", format!("token-{round}\n"));
        write_file(&directory, "config.yaml", config_of(&backend, round));
        let pair = ca.server(&Tidegauge::SERVING_NAMES);
        pair.write(&directory, "tls");
        certificates(&pair.certificate).pop()
    };
    write(0, &old_ca);
    let kubeconfig = plane.service_account_kubeconfig("tidegauge", "tidegauge").await;
    let flags = ["--tls-cert-file=tls.crt", "--tls-private-key-file=tls.key"];
    let replicas = [(); 2].map(|()| Replica::spawn(directory.path(), &kubeconfig, &flags));
    tokio::join!(replicas[0].ready(), replicas[1].ready());
    let port = service(&replicas).await;

    let bundle = RefCell::new(String::new());
    let publish = async |pem: String| {
        plane.register_api(EXTERNAL_API, "tidegauge", "tidegauge", port, Some(&pem)).await;
        bundle.replace(pem);
    };
    publish(old_ca.certificate.clone()).await;
    plane.wait_for_api(EXTERNAL_API).await;

    let (written, loaded) = (Cell::new(0), Cell::new(0));
    let request = async || {
        let oldest = loaded.get();
        let round = read(&plane, "round").await;
        assert!((f64::from(oldest)..=f64::from(written.get())).contains(&round), "round {round} after {oldest}");
        assert_eq!(read(&plane, "steady").await, f64::from(STEADY));
    };
    under_load(request, async {
        for round in 1..=ROUNDS {
            // The CA rolls the way the docs say: trust both, change the pair, drop the old one.
            match round {
                5 => publish(format!("{}{}", old_ca.certificate, new_ca.certificate)).await,
                15 => publish(new_ca.certificate.clone()).await,
                _ => {}
            }
            written.set(round);
            let certificate = write(round, if round < 10 { &old_ca } else { &new_ca });
            let dialer = Dialer::trusting(&bundle.borrow());
            if round % 7 != 0 {
                replicas.iter().for_each(|replica| replica.process.hang_up());
            }
            for replica in &replicas {
                wait_for_line(&replica.process, "reloaded the config", round as usize).await;
                // kube-apiserver keeps its connection, so these are the handshakes that meet each swap.
                eventually("the new pair", async || Some(dialer.served(replica.port).await.unwrap()) == certificate)
                    .await;
            }
            loaded.set(round);
            let token = format!("Bearer token-{round}");
            eventually("the new token, for the unchanged metric", async || {
                let seen = backend.requests();
                seen.iter()
                    .any(|seen| seen.path == format!("/{STEADY}") && seen.header("authorization") == Some(&token))
            })
            .await;
        }
        // The first replica is the one that has had all the traffic.
        replicas[0].process.terminate();
        assert!(replicas[0].process.exited().await.success());
    })
    .await;
}

/// This also installs the chart's RBAC. It is no test of its own, to save starting another control plane.
async fn kube_apiserver_has_room_that_strangers_lack(plane: &ControlPlane) {
    let backend = numbers().await;
    let server = tidegauge(&config(&backend, &[("depth", 1)])).connected(plane).await;
    let proxy = Dialer::new(&server.ca.certificate, rustls::DEFAULT_VERSIONS, Some(&plane.front_proxy_client));
    let mut kept = proxy.connect(server.port, "http/1.1").await.unwrap();
    assert_eq!(wire::get(&mut kept, "/livez", "").await.unwrap(), 200);
    let _crowd = crowd(server.port).await;
    assert_eq!(proxy.status(server.port, "/livez").await.unwrap(), 200);

    let groups: Vec<_> = (0..3000).map(|index| format!("{index:0>100}")).chain(["system:masters".into()]).collect();
    let path = external_path("shop", "depth", "");
    let lines: String = groups.iter().map(|group| format!("x-remote-group: {group}\r\n")).collect();
    assert_eq!(wire::get(&mut kept, &path, &format!("x-remote-user: many\r\n{lines}")).await.unwrap(), 200);

    let http2 = Client::tls(server.direct.url(), &server.ca.certificate, Some(&plane.front_proxy_client));
    let request = http2.request(Method::GET, &path).header("x-remote-user", "many");
    let request = groups.iter().fold(request, |request, group| request.header("x-remote-group", group));
    assert_eq!(Reply::of(request).await.success().json()["items"][0]["value"], json!("1"));
}
