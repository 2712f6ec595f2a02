//! Who gets in, as a real kube-apiserver decides it.

use std::time::Duration;

use reqwest::Method;
use serde_json::json;
use tidegauge_lab::{Authority, Client, ControlPlane, KeyPair, Reply, Tidegauge, eventually};

use super::{CUSTOM, EXTERNAL, assert_refused, backend, settled, tidegauge};

const JOBS: &str = "/apis/external.metrics.k8s.io/v1beta1/namespaces/shop/jobs";
const TRUST: &str = "/api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication";
const MASTER: [(&str, &str); 2] = [("x-remote-user", "root"), ("x-remote-group", "system:masters")];
const ANN: [(&str, &str); 1] = [("x-remote-user", "ann")];
/// Longer than a verdict is fresh.
const VERDICT_AGED: Duration = Duration::from_secs(11);

const ROLES: &str = "
apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: ServiceAccount, metadata: {namespace: shop, name: reader}}
  - {apiVersion: v1, kind: ServiceAccount, metadata: {namespace: shop, name: idle}}
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {namespace: shop, name: reader}
    rules:
      - {apiGroups: [external.metrics.k8s.io], resources: [jobs], verbs: [list]}
      - {apiGroups: [custom.metrics.k8s.io], resources: [pods/rps], resourceNames: [web-1], verbs: [get]}
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata: {namespace: shop, name: reader}
    roleRef: {kind: Role, name: reader}
    subjects:
      - {kind: User, name: ann}
      - {kind: Group, name: readers}
      - {kind: ServiceAccount, name: reader}
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata: {namespace: shop, name: leaver}
    roleRef: {kind: Role, name: reader}
    subjects: [{kind: User, name: leaver}]
";

type Headers<'a> = &'a [(&'a str, &'a str)];

struct Scene {
    server: Tidegauge,
    plane: ControlPlane,
    /// Holds the front proxy's certificate, and keeps one connection open throughout.
    proxy: Client,
    reader_token: String,
}

async fn send(client: &Client, path: &str, headers: Headers<'_>) -> Reply {
    let request = client.request(Method::GET, path);
    Reply::of(headers.iter().fold(request, |request, (name, value)| request.header(*name, *value))).await
}

async fn ask(client: &Client, path: &str, headers: Headers<'_>) -> Reply {
    settled(async || send(client, path, headers).await).await
}

async fn wait_for_status(status: u16, client: &Client, headers: Headers<'_>) {
    let what = format!("HTTP {status} for {headers:?}");
    eventually(&what, async || send(client, JOBS, headers).await.status == status).await;
}

fn holding(server: &Tidegauge, pair: &KeyPair) -> Client {
    Client::tls(server.direct.url(), &server.ca.certificate, Some(pair))
}

#[tokio::test]
async fn only_those_whom_the_cluster_allows_get_in() {
    let ((_backend, config), plane) = tokio::join!(backend(), ControlPlane::start());
    plane.create_namespace("shop").await;
    plane.apply_yaml(ROLES).await;
    let server = tidegauge(&config).registered(&plane).await;
    let proxy = holding(&server, &plane.front_proxy_client);
    let reader_token = format!("Bearer {}", plane.token("shop", "reader").await);
    let scene = Scene { server, plane, proxy, reader_token };

    scene.each_way_in_is_open().await;
    scene.every_other_way_is_shut().await;
    scene.rights_are_as_narrow_as_the_role().await;
    scene.rotated_authorities_count_on_open_connections().await;
    scene.a_frozen_api_server_locks_out_only_newcomers().await;
    assert!(!scene.server.process.log().contains(scene.reader_token.trim_start_matches("Bearer ")));
}

impl Scene {
    async fn each_way_in_is_open(&self) {
        let Self { server, plane, proxy, reader_token } = self;
        let token = [("authorization", &**reader_token)];
        let through_api_server = Client::tls(plane.admin.url(), &plane.ca.certificate, None);
        let mut many_groups = vec![("x-remote-group", "a-group-from-a-large-directory-service"); 2000];
        many_groups.extend([("x-remote-user", "bob"), ("x-remote-group", "readers")]);
        let ways: [(&Client, Headers<'_>); 7] = [
            (&through_api_server, &token),
            (proxy, &ANN),
            (proxy, &many_groups),
            (&holding(server, &plane.ca.client("ann", None)), &[]),
            (&holding(server, &plane.ca.client("cy", Some("readers"))), &[]),
            (&server.direct, &token),
            // A certificate that is good for nothing does not spoil a token.
            (&holding(server, &Authority::new("elsewhere").client("ann", None)), &token),
        ];
        for (client, headers) in ways {
            assert_eq!(ask(client, JOBS, headers).await.success().total(), Some(40.0));
        }
        for path in [EXTERNAL, "/openapi/v2", "/openapi/v3"] {
            ask(proxy, path, &[("x-remote-user", "system:aggregator")]).await.success();
        }
        for path in ["/livez", "/readyz", "/healthz"] {
            server.direct.get(path).await.success();
        }
        ask(proxy, "/metrics", &MASTER).await.success();
    }

    async fn every_other_way_is_shut(&self) {
        let Self { server, plane, proxy, .. } = self;
        let idle = format!("Bearer {}", plane.token("shop", "idle").await);
        let with = |authority: &Authority, name| holding(server, &authority.client(name, Some("a-group")));
        let ways: [(&Client, Headers<'_>, u16, &str); 9] = [
            (&server.direct, &[], 403, "system:anonymous"),
            (&server.direct, &MASTER, 403, "system:anonymous"),
            (&with(&plane.ca, "front-proxy-client"), &MASTER, 403, "User \"front-proxy-client\""),
            (&with(&plane.front_proxy_ca, "ann"), &MASTER, 401, "requestheader-allowed-names"),
            (&with(&Authority::new("elsewhere"), "front-proxy-client"), &MASTER, 401, "not signed by a CA"),
            (proxy, &[("x-remote-group", "system:masters")], 401, "named no user"),
            (proxy, &[("x-remote-user", "no-role")], 403, "cannot list resource \"jobs\""),
            (&server.direct, &[("authorization", "Bearer made-up")], 401, "bearer token"),
            (&server.direct, &[("authorization", &idle)], 403, "system:serviceaccount:shop:idle"),
        ];
        for (client, headers, code, cause) in ways {
            assert_refused(&ask(client, JOBS, headers).await, code, cause);
        }
        for path in ["/apis", EXTERNAL, "/openapi/v2", "/metrics"] {
            assert_refused(&ask(&server.direct, path, &[]).await, 403, path);
        }
    }

    async fn rights_are_as_narrow_as_the_role(&self) {
        ask(&self.proxy, &format!("{CUSTOM}/namespaces/shop/pods/web-1/rps"), &ANN).await.success();
        let beyond = [
            format!("{EXTERNAL}/namespaces/shop/queuedepth"),
            format!("{EXTERNAL}/namespaces/bank/jobs"),
            format!("{CUSTOM}/namespaces/shop/pods/web-2/rps"),
            format!("{CUSTOM}/namespaces/shop/pods/*/rps"),
            format!("{CUSTOM}/namespaces/shop/metrics/spend"),
            format!("{CUSTOM}/nodes/one/load"),
            "/metrics".into(),
        ];
        for path in beyond {
            assert_refused(&ask(&self.proxy, &path, &ANN).await, 403, "User \"ann\" cannot");
        }
    }

    async fn rotated_authorities_count_on_open_connections(&self) {
        let Self { server, plane, .. } = self;
        let (proxy_ca, client_ca) = (Authority::new("next-proxy-ca"), Authority::new("next-client-ca"));
        let new_proxy = holding(server, &proxy_ca.client("front-proxy-client", None));
        let new_client = holding(server, &client_ca.client("ann", None));
        let publish = async |more_proxy: &str, more_client: &str| {
            let data = json!({
                "requestheader-client-ca-file": format!("{}{more_proxy}", plane.front_proxy_ca.certificate),
                "client-ca-file": format!("{}{more_client}", plane.ca.certificate),
            });
            plane.patch(TRUST, json!({"data": data})).await;
        };
        let expect = async |status| {
            wait_for_status(status, &new_proxy, &ANN).await;
            wait_for_status(status, &new_client, &[]).await;
            assert_eq!(send(&self.proxy, JOBS, &MASTER).await.status, 200);
        };
        expect(401).await;
        publish(&proxy_ca.certificate, &client_ca.certificate).await;
        expect(200).await;
        publish("", "").await;
        expect(401).await;
    }

    async fn a_frozen_api_server_locks_out_only_newcomers(&self) {
        let Self { server, plane, proxy, reader_token } = self;
        let token = [("authorization", &**reader_token)];
        let leaver = holding(server, &plane.ca.client("leaver", None));
        let newcomer = [("x-remote-user", "newcomer"), ("x-remote-group", "readers")];
        let new_token = format!("Bearer {}", plane.token("shop", "reader").await);
        for (client, headers) in [(proxy, &ANN[..]), (&leaver, &[]), (&server.direct, &token)] {
            ask(client, JOBS, headers).await.success();
        }
        plane.delete("/apis/rbac.authorization.k8s.io/v1/namespaces/shop/rolebindings/leaver").await;

        plane.api_server.freeze();
        let new_token = [("authorization", &*new_token)];
        let (by_header, by_token, ()) = tokio::join!(
            send(proxy, JOBS, &newcomer),
            send(&server.direct, JOBS, &new_token),
            tokio::time::sleep(VERDICT_AGED),
        );
        assert_refused(&by_header, 500, "kube-apiserver gave no verdict");
        assert_refused(&by_token, 500, "kube-apiserver gave no verdict");
        assert_eq!(send(proxy, JOBS, &ANN).await.total(), Some(40.0));
        assert_eq!(send(&server.direct, JOBS, &token).await.total(), Some(40.0));
        send(proxy, EXTERNAL, &MASTER).await.success();
        server.direct.get("/readyz").await.success();

        plane.api_server.thaw();
        wait_for_status(200, proxy, &newcomer).await;
        wait_for_status(403, &leaver, &[]).await;
    }
}
