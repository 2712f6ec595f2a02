//! A source's `auth` for Google, Azure and OAuth2.

use serde_json::{Value, json};

use super::trigger::{PodIdentity, Trigger};
use super::unfit::Unfit;
use crate::import::address::{Address, names_a_secret, secret_parameter};
use crate::import::input::{entries_at, text_at};

/// `None` if the trigger has no credentials for Google.
pub fn google(trigger: &mut Trigger<'_>) -> Result<Option<Value>, Unfit> {
    if trigger.take_pod_identity("gcp").is_some() {
        trigger.use_own_identity("give tidegauge's service account the Google roles of KEDA's operator")?;
        return Ok(Some(json!({"google": {}})));
    }
    match trigger.origin(&["GoogleApplicationCredentials", "credentials", "credentialsFromEnvFile"]) {
        Some(_) => {
            Err("it signs in to Google with a key file, which is not supported; use the pod identity gcp".into())
        }
        None => Ok(None),
    }
}

pub fn azure(trigger: &mut Trigger<'_>, identity: PodIdentity<'_>, scope: &str) -> Result<Value, Unfit> {
    let mut azure = json!({"scopes": [scope]});
    for (theirs, ours) in [("identityId", "clientId"), ("identityTenantId", "tenantId")] {
        if let Some(value) = text_at(identity.node, theirs) {
            azure[ours] = value.into();
        }
    }
    if text_at(identity.node, "identityAuthorityHost").is_some() {
        trigger
            .remarks
            .differs("identityAuthorityHost is not used, as in KEDA; set auth.azure.authorityUrl if you need it");
    }
    let client = text_at(identity.node, "identityId").unwrap_or("of KEDA's operator");
    trigger.use_own_identity(format!(
        "federate the Azure identity {client} with tidegauge's service account, and add azure.workload.identity/use: \
         \"true\" to the chart's podLabels"
    ))?;
    Ok(json!({"azure": azure}))
}

pub fn oauth2(trigger: &mut Trigger<'_>) -> Result<Value, Unfit> {
    Ok(json!({"oauth2": client_credentials(trigger, "oauthTokenURI", "clientID", "clientSecret")?}))
}

/// The keys under `oauth2`, from the settings of these names.
pub fn client_credentials(trigger: &mut Trigger<'_>, url: &str, id: &str, secret: &str) -> Result<Value, Unfit> {
    let address = Address::parse(trigger.require(url)?).map_err(|problem| format!("{url} {problem}"))?;
    trigger.check_host(address.url.host_str().unwrap_or_default());
    let mut oauth2 = json!({
        "tokenUrl": address.url.as_str(),
        "clientId": trigger.require_secret(&[id])?,
        "clientSecret": trigger.require_secret(&[secret])?,
    });
    let scopes = scopes(trigger)?;
    if !scopes.is_empty() {
        oauth2["scopes"] = scopes.into();
    }
    for (name, value) in parameters(trigger)? {
        if names_a_secret(&name) {
            return Err(format!("its request for a token {}", secret_parameter(&name)).into());
        }
        if oauth2["parameters"].get(&name).is_some() {
            return Err(format!("its request for a token has the parameter {name} twice").into());
        }
        oauth2["parameters"][name] = value.into();
    }
    Ok(oauth2)
}

fn scopes<'a>(trigger: &mut Trigger<'a>) -> Result<Vec<&'a str>, Unfit> {
    if let Some(oauth2) = trigger.oauth2
        && oauth2.get("scopes").is_some()
    {
        return oauth2.list("scopes")?.iter().map(|scope| Ok(scope.text()?)).collect();
    }
    let written = trigger.text(&["scopes", "scope"])?.unwrap_or_default();
    Ok(written.split([',', ' ']).filter(|scope| !scope.is_empty()).collect())
}

fn parameters(trigger: &mut Trigger<'_>) -> Result<Vec<(String, String)>, Unfit> {
    if let Some(oauth2) = trigger.oauth2
        && oauth2.get("tokenUrlParams").is_some()
    {
        let entries = entries_at(oauth2, "tokenUrlParams")?.iter();
        return entries.map(|entry| Ok((entry.key().into(), entry.text()?.into()))).collect();
    }
    let written = trigger.text(&["endpointParams"])?.unwrap_or_default();
    Ok(form_urlencoded::parse(written.as_bytes()).into_owned().collect())
}
