//! How a trigger signs in to AWS.

use serde_json::{Value, json};

use super::objects::identity;
use super::trigger::Trigger;
use super::unfit::Unfit;
use crate::import::input::{at, text_at};

const ROLE_ANNOTATION: &str = "eks.amazonaws.com/role-arn";
const KEY_ID: [&str; 2] = ["awsAccessKeyID", "awsAccessKeyId"];

/// The keys under `auth.aws` but for the region, or `None` if the trigger has no credentials for AWS.
pub fn sign_in(trigger: &mut Trigger<'_>) -> Result<Option<Value>, Unfit> {
    let owner = trigger.text(&["identityOwner"])?;
    if let Some(identity) = trigger.take_pod_identity("aws") {
        let role = match text_at(identity.node, "roleArn") {
            Some(role) => Some(role),
            None if text_at(identity.node, "identityOwner") == Some("workload") => {
                let missing = format!("its workload's ServiceAccount has no annotation {ROLE_ANNOTATION}");
                Some(workload_role(trigger)?.ok_or(missing)?)
            }
            None => trigger.text(&["awsRoleArn"])?,
        };
        if text_at(identity.node, "externalID").is_some() {
            trigger.remarks.differs("externalID is not sent, since the role is assumed with a service account's token");
        }
        return web_identity(trigger, role).map(Some);
    }

    let has_eks_identity = trigger.take_pod_identity("aws-eks").is_some();
    if owner == Some("operator") {
        return web_identity(trigger, None).map(Some);
    }
    let role = if has_eks_identity { workload_role(trigger)? } else { trigger.text(&["awsRoleArn"])? };
    if role.is_some() {
        return web_identity(trigger, role).map(Some);
    }
    access_key(trigger)
}

fn access_key(trigger: &mut Trigger<'_>) -> Result<Option<Value>, Unfit> {
    trigger.prefer_authentication(&[KEY_ID[0], KEY_ID[1], "awsSecretAccessKey"]);
    let Some(id) = trigger.secret(&KEY_ID) else { return Ok(None) };
    let mut key = json!({"id": id, "secret": trigger.require_secret(&["awsSecretAccessKey"])?});
    if let Some(token) = trigger.secret(&["awsSessionToken"]) {
        key["sessionToken"] = token;
    }
    Ok(Some(json!({"accessKey": key})))
}

/// With no role, KEDA uses that of its own pod.
fn web_identity(trigger: &mut Trigger<'_>, role: Option<&str>) -> Result<Value, Unfit> {
    let Some(role) = role else {
        trigger.use_own_identity(format!(
            "give tidegauge's service account the AWS role of KEDA's operator, in the annotation {ROLE_ANNOTATION}; \
             with EKS Pod Identity, change webIdentity to podIdentity instead"
        ))?;
        return Ok(json!({"webIdentity": {}}));
    };
    trigger.use_own_identity(format!(
        "let the AWS role {role} trust tidegauge's service account, which needs the annotation {ROLE_ANNOTATION} to \
         get a token; tidegauge does not assume one role from another"
    ))?;
    Ok(json!({"webIdentity": {"roleArn": role}}))
}

fn workload_role<'a>(trigger: &Trigger<'a>) -> Result<Option<&'a str>, Unfit> {
    let pod = trigger.objects.pod_spec(trigger.scaled);
    let pod =
        pod.ok_or("it uses the AWS role of its workload, which is not in the input; add it and its ServiceAccount")?;
    let namespace = identity(trigger.scaled).0;
    let name = text_at(pod, "serviceAccountName").unwrap_or("default");
    let missing =
        format!("it uses the AWS role of the ServiceAccount {namespace}/{name}, which is not in the input; add it");
    let account = trigger.objects.get("ServiceAccount", namespace, name).ok_or(missing)?;
    let role = at(account, "metadata.annotations").and_then(|annotations| annotations.get(ROLE_ANNOTATION));
    Ok(role.map(|role| role.text()).transpose()?)
}
