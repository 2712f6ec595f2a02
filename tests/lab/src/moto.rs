//! moto, an emulator of SQS, STS and IAM that can check signatures and rights.

use std::process::Command;

use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{Client, Process, Reply, free_port, program, scratch};

/// A server on 127.0.0.1. It obeys anybody until [`Moto::check_signatures`], so set everything up before that.
pub struct Moto {
    pub process: Process,
    pub port: u16,
    client: Client,
    _directory: TempDir,
}

/// An access key of an IAM user.
pub struct AwsKey {
    pub id: String,
    pub secret: String,
}

impl Moto {
    pub const REGION: &str = "eu-west-1";

    pub async fn start() -> Self {
        let directory = scratch();
        let port = free_port();
        let mut command = Command::new(program("moto_server"));
        command.args(["-H", "127.0.0.1", "-p", &port.to_string()]);
        // It must not find the machine's own AWS credentials.
        command.env_clear().env("HOME", directory.path()).env("AWS_EC2_METADATA_DISABLED", "true");
        let process = Process::spawn(command, directory.path().join("moto.log"));
        process.wait_for_log("Running on").await;
        Self { process, port, client: Client::plain(&format!("http://127.0.0.1:{port}")), _directory: directory }
    }

    pub fn url(&self) -> &str {
        self.client.url()
    }

    /// Calls an action of SQS, such as `CreateQueue`.
    pub async fn sqs(&self, action: &str, input: Value) -> Value {
        let request = self.request("sqs").header("x-amz-target", format!("AmazonSQS.{action}"));
        let request = request.header("content-type", "application/x-amz-json-1.0").body(input.to_string());
        Reply::of(request).await.success().json()
    }

    /// Creates a user who has only `policy`.
    pub async fn user(&self, name: &str, policy: &Value) -> AwsKey {
        let user = ("UserName", name);
        self.iam("CreateUser", &[user]).await;
        self.iam("PutUserPolicy", &[user, ("PolicyName", name), ("PolicyDocument", &policy.to_string())]).await;
        let reply = self.iam("CreateAccessKey", &[user]).await;
        AwsKey { id: element(&reply, "AccessKeyId"), secret: element(&reply, "SecretAccessKey") }
    }

    /// Creates a role that has only `policy`, and returns its ARN.
    pub async fn role(&self, name: &str, policy: &Value) -> String {
        let statement = json!({"Effect": "Allow", "Principal": "*", "Action": "sts:AssumeRoleWithWebIdentity"});
        let trust = json!({"Version": "2012-10-17", "Statement": [statement]}).to_string();
        let role = ("RoleName", name);
        let reply = self.iam("CreateRole", &[role, ("AssumeRolePolicyDocument", &trust)]).await;
        self.iam("PutRolePolicy", &[role, ("PolicyName", name), ("PolicyDocument", &policy.to_string())]).await;
        element(&reply, "Arn")
    }

    /// From now on every call needs a signature and a right. Unlike AWS, moto then refuses unsigned calls to STS too.
    pub async fn check_signatures(&self) {
        let request = self.client.request(Method::POST, "/moto-api/reset-auth").header("content-type", "text/plain");
        Reply::of(request.body("0")).await.success();
    }

    async fn iam(&self, action: &str, fields: &[(&str, &str)]) -> String {
        let form = [&[("Action", action), ("Version", "2010-05-08")], fields].concat();
        Reply::of(self.request("iam").form(&form)).await.success().text
    }

    /// moto takes the service and the region from the signature's scope.
    fn request(&self, service: &str) -> RequestBuilder {
        let scope = format!("lab/20270101/{}/{service}/aws4_request", Self::REGION);
        let authorization = format!("AWS4-HMAC-SHA256 Credential={scope}, SignedHeaders=host, Signature=0");
        self.client.request(Method::POST, "/").header("authorization", authorization)
    }
}

fn element(xml: &str, name: &str) -> String {
    let (_, rest) = xml.split_once(&format!("<{name}>")).unwrap_or_else(|| panic!("no {name} in {xml}"));
    rest.split('<').next().unwrap_or_default().to_owned()
}
