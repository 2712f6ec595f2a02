//! The variables that a cloud gives to a pod. A test cannot set its own, so each runs again in a child process.

use tidegauge_lab::{run, scratch, write_file};
use tokio::process::Command;

use super::aws::{agent_reply, sts_reply};
use super::*;

/// Set in the child only. It holds the URL of the parent's stub.
const STUB: &str = "TIDEGAUGE_TEST_STUB";

async fn run_again(test: &str, variables: &[(&str, &str)]) {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", &format!("environment::{test}")]).env_clear().envs(variables.iter().copied());
    assert_says(run(&mut command, "").await.success(), "1 passed");
}

fn methods(stub_url: &str) -> [Value; 3] {
    [
        json!({"aws": {"region": "eu-west-1", "webIdentity": {"stsUrl": format!("{stub_url}/sts")}}}),
        json!({"aws": {"region": "eu-west-1", "podIdentity": {}}}),
        json!({"azure": {}}),
    ]
}

#[tokio::test]
async fn each_method_reads_its_own_variables() {
    if let Ok(url) = std::env::var(STUB) {
        for (auth, expected) in methods(&url).into_iter().zip(["ASIAWEB", "ASIAPOD", "Bearer entra"]) {
            assert_says(Backend::start(auth).await.authorization().await, expected);
        }
        return;
    }
    let stub = Stub::start().await;
    stub.set("/sts", sts_reply("ASIAWEB"));
    stub.set("/agent", agent_reply("ASIAPOD", 1));
    stub.set("/tenant-1/oauth2/v2.0/token", grant("entra"));
    let directory = scratch();
    let file = |token: &str| write_file(&directory, token, token).display().to_string();
    let variables: [(&str, &str); 9] = [
        (STUB, &stub.url()),
        ("AWS_ROLE_ARN", "role-1"),
        ("AWS_WEB_IDENTITY_TOKEN_FILE", &file("web-jwt")),
        ("AWS_CONTAINER_CREDENTIALS_FULL_URI", &format!("{}/agent", stub.url())),
        ("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", &file("pod-jwt")),
        ("AZURE_AUTHORITY_HOST", &stub.url()),
        ("AZURE_TENANT_ID", "tenant-1"),
        ("AZURE_CLIENT_ID", "client-1"),
        ("AZURE_FEDERATED_TOKEN_FILE", &file("azure-jwt")),
    ];
    run_again("each_method_reads_its_own_variables", &variables).await;

    let [sts, agent, azure] = stub.requests().try_into().unwrap();
    assert_eq!(form(&sts.body)["RoleArn"], "role-1");
    assert_eq!(form(&sts.body)["WebIdentityToken"], "web-jwt");
    assert_eq!(agent.header("authorization"), Some("pod-jwt"));
    assert_eq!(form(&azure.body)["client_id"], "client-1");
    assert_eq!(form(&azure.body)["client_assertion"], "azure-jwt");
}

#[tokio::test]
async fn a_missing_variable_is_named_and_no_other_method_is_tried() {
    if let Ok(url) = std::env::var(STUB) {
        let missing = ["AWS_ROLE_ARN", "AWS_CONTAINER_CREDENTIALS_FULL_URI", "AZURE_AUTHORITY_HOST"];
        for (auth, variable) in methods(&url).into_iter().zip(missing) {
            assert_says(Backend::start(auth).await.error().await, &format!("{variable} is not set"));
        }
        return;
    }
    let stub = Stub::start().await;
    let url = stub.url();
    let variables = [(STUB, url.as_str()), ("AWS_ACCESS_KEY_ID", "AKIAOTHER"), ("AWS_SECRET_ACCESS_KEY", "other")];
    run_again("a_missing_variable_is_named_and_no_other_method_is_tried", &variables).await;
    assert_eq!(stub.connections(), 0);
}

/// A proxy would see the token, and would dial for a confined source what its policy has never judged.
#[tokio::test]
async fn no_call_goes_through_the_proxy_of_the_process() {
    if let Ok(url) = std::env::var(STUB) {
        let backend = Backend::start(json!({"google": {"metadataUrl": url}})).await;
        assert_eq!(backend.authorization().await, "Bearer direct");
        return;
    }
    let (stub, proxy) = (token_server(grant("direct")).await, Stub::start().await);
    let (url, proxy_url) = (stub.url(), proxy.url());
    let mut variables = vec![(STUB, url.as_str())];
    variables.extend(["http_proxy", "HTTP_PROXY", "ALL_PROXY"].map(|name| (name, proxy_url.as_str())));
    run_again("no_call_goes_through_the_proxy_of_the_process", &variables).await;
    assert_eq!((stub.requests().len(), proxy.connections()), (1, 0));
}
