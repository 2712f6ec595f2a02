//! A trigger's settings, from its metadata, its authentication and its workload's environment.

use std::str::FromStr;

use serde_json::Value;
use tidegauge_source::text::one_line;

use super::destination::{Destination, Reference};
use super::objects::{Objects, Origin, identity, is_object_name};
use super::secrets::is_plain;
use super::unfit::Unfit;
use crate::import::input::{at, entries_at, text_at};
use crate::import::notes::Remarks;
use crate::manifest::Node;

/// Where KEDA looks for the Secrets of a ClusterTriggerAuthentication, unless it was installed elsewhere.
const KEDA_NAMESPACE: &str = "keda";
const TO_CONFIG: &str = "import it without --objects, for the central config";

struct Setting<'a> {
    name: &'a str,
    origin: Origin<'a>,
    place: Place,
    is_read: bool,
}

/// Which part of a trigger names a setting.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Metadata,
    Environment,
    Authentication,
}

/// The identity that a cloud gives to a pod.
#[derive(Clone, Copy)]
pub struct PodIdentity<'a> {
    pub provider: &'a str,
    pub node: &'a Node,
}

pub struct Trigger<'a> {
    pub scaled: &'a Node,
    pub node: &'a Node,
    pub objects: &'a Objects<'a>,
    /// Its name among the object's triggers.
    label: String,
    destination: Destination,
    settings: Vec<Setting<'a>>,
    /// Until a sign-in takes it.
    pod_identity: Option<PodIdentity<'a>>,
    /// The `oauth2` of its authentication, whose list and map do not fit in a setting.
    pub oauth2: Option<&'a Node>,
    pub remarks: Remarks,
    /// The Secrets to make and the rights to grant, which matter only if the trigger converts.
    pub steps: Vec<String>,
}

impl<'a> Trigger<'a> {
    pub fn new(
        scaled: &'a Node,
        node: &'a Node,
        objects: &'a Objects<'a>,
        label: &str,
        destination: Destination,
    ) -> Self {
        Self {
            scaled,
            node,
            objects,
            label: label.into(),
            destination,
            settings: Vec::new(),
            pod_identity: None,
            oauth2: None,
            remarks: Remarks::default(),
            steps: Vec::new(),
        }
    }

    /// Its `type`.
    pub fn kind(&self) -> &'a str {
        text_at(self.node, "type").unwrap_or_default()
    }

    pub fn load(&mut self) -> Result<(), Unfit> {
        let Self { node, objects, .. } = *self;
        node.with_keys(&["type", "name", "metadata", "authenticationRef", "metricType", "useCachedMetrics"])?;
        let mut from_environment = Vec::new();
        for entry in entries_at(node, "metadata")? {
            let Some(value) = node.get("metadata").and_then(|metadata| metadata.get(entry.key())) else { continue };
            match (entry.key().strip_suffix("FromEnv"), value.text()?.trim()) {
                (_, "") => {}
                (Some(name), variable) => from_environment.push((name, objects.variable(self.scaled, None, variable))),
                (None, value) => self.add(entry.key(), Origin::Inline(value), Place::Metadata),
            }
        }
        from_environment.into_iter().for_each(|(name, origin)| self.add(name, origin, Place::Environment));
        if let Some(reference) = node.get("authenticationRef") {
            self.load_authentication(reference)?;
        }
        // The name goes into a path, or into a command that the user will paste.
        for Setting { name: setting, origin, .. } in &self.settings {
            if let Origin::Secret { name, .. } = origin
                && !is_object_name(name)
            {
                return Err(format!("the Secret of {setting} has a name that no Secret can have").into());
            }
        }
        Ok(())
    }

    fn add(&mut self, name: &'a str, origin: Origin<'a>, place: Place) {
        self.settings.push(Setting { name, origin, place, is_read: false });
    }

    fn add_from_authentication(&mut self, name: &'a str, origin: Origin<'a>) {
        self.add(name, origin, Place::Authentication);
    }

    fn load_authentication(&mut self, reference: &Node) -> Result<(), Unfit> {
        let objects = self.objects;
        let kind = text_at(reference, "kind").unwrap_or("TriggerAuthentication");
        let name = reference.require("name")?.text()?;
        let is_cluster_wide = kind.starts_with("Cluster");
        if is_cluster_wide && self.destination == Destination::Objects {
            return Err(format!(
                "a team's object cannot use the {kind} {name}; give it a TriggerAuthentication, or {TO_CONFIG}"
            )
            .into());
        }
        let namespace = if is_cluster_wide { KEDA_NAMESPACE } else { identity(self.scaled).0 };
        let missing = || format!("the {kind} {namespace}/{name} is not in the input; add it");
        let spec = objects.get(kind, namespace, name).ok_or_else(missing)?.require("spec")?;
        for store in spec.entries()?.iter().filter(|store| spec.get(store.key()).is_some()) {
            let entries = match store.key() {
                "secretTargetRef" | "configMapTargetRef" | "env" | "boundServiceAccountToken" => {
                    spec.list(store.key())?
                }
                "podIdentity" if text_at(store, "provider") == Some("none") => continue,
                "podIdentity" => {
                    self.pod_identity = Some(PodIdentity { provider: store.require("provider")?.text()?, node: store });
                    continue;
                }
                "oauth2" => {
                    self.load_oauth2(store, namespace)?;
                    continue;
                }
                _ if store.get("secrets").is_some() => store.list("secrets")?,
                other => return Err(format!("its {kind} {name} signs in with {other}, which has no equivalent").into()),
            };
            for entry in entries {
                let text = |key: &str| entry.require(key)?.text();
                let origin = match store.key() {
                    "secretTargetRef" => Origin::Secret { namespace, name: text("name")?, key: text("key")? },
                    "configMapTargetRef" => objects.in_config_map(namespace, text("name")?, text("key")?),
                    "env" => objects.variable(self.scaled, text_at(entry, "containerName"), text("name")?),
                    other => Origin::Elsewhere(other),
                };
                self.add_from_authentication(text("parameter")?, origin);
            }
        }
        Ok(())
    }

    fn load_oauth2(&mut self, oauth2: &'a Node, namespace: &'a str) -> Result<(), Unfit> {
        self.oauth2 = Some(oauth2);
        self.add_from_authentication("oauthTokenURI", Origin::Inline(oauth2.require("tokenUrl")?.text()?));
        self.add_from_authentication("clientID", Origin::Inline(oauth2.require("clientId")?.text()?));
        if let Some(secret) = at(oauth2, "clientSecret.valueFrom.secretKeyRef") {
            let name = secret.require("name")?.text()?;
            let key = secret.require("key")?.text()?;
            self.add_from_authentication("clientSecret", Origin::Secret { namespace, name, key });
        }
        Ok(())
    }

    /// For the settings that KEDA looks up in the authentication before the metadata and the environment.
    pub fn prefer_authentication(&mut self, names: &[&str]) {
        self.settings.sort_by_key(|setting| !(setting.place == Place::Authentication && names.contains(&setting.name)));
    }

    /// For the settings that KEDA looks up in the environment last.
    pub fn postpone_environment(&mut self, names: &[&str]) {
        self.settings.sort_by_key(|setting| setting.place == Place::Environment && names.contains(&setting.name));
    }

    /// Drops settings that make no difference to the number.
    pub fn discard(&mut self, names: &[&str]) {
        self.settings.retain(|setting| !names.contains(&setting.name));
    }

    pub fn has(&self, name: &str) -> bool {
        self.settings.iter().any(|setting| setting.name == name)
    }

    pub fn take_pod_identity(&mut self, provider: &str) -> Option<PodIdentity<'a>> {
        self.pod_identity.take_if(|identity| identity.provider == provider)
    }

    /// For a sign-in with tidegauge's own service account, which `grant` gives the right to.
    pub fn use_own_identity(&mut self, grant: impl Into<String>) -> Result<(), Unfit> {
        if self.destination == Destination::Objects {
            return Err(format!("a team's object cannot sign in with a pod identity or a role; {TO_CONFIG}").into());
        }
        self.steps.push(grant.into());
        Ok(())
    }

    /// The first setting with one of these names.
    pub fn origin(&mut self, names: &[&str]) -> Option<Origin<'a>> {
        let setting = self.settings.iter_mut().find(|setting| names.contains(&setting.name))?;
        setting.is_read = true;
        Some(setting.origin)
    }

    pub fn origin_in_authentication(&mut self, name: &str) -> Option<Origin<'a>> {
        let setting =
            self.settings.iter_mut().find(|setting| setting.place == Place::Authentication && setting.name == name)?;
        setting.is_read = true;
        Some(setting.origin)
    }

    /// A setting that has to stand in the config itself.
    pub fn text(&mut self, names: &[&str]) -> Result<Option<&'a str>, Unfit> {
        let Some(origin) = self.origin(names) else { return Ok(None) };
        let (setting, objects) = (names.join(" or "), self.objects);
        let place = match origin {
            Origin::Inline(text) => return Ok(Some(text)),
            Origin::Secret { namespace, name, key } => match objects.reveal(origin) {
                Some(value) if is_plain(names[0], value) => {
                    self.remarks.differs(format!("{setting} is copied from the Secret {name}, and will not follow it"));
                    return Ok(Some(value));
                }
                Some(_) => format!("the Secret {name}, and may be a credential, so it is not copied"),
                None if objects.get("Secret", namespace, name).is_some() => {
                    let problem = format!("has no key {key}, or a value under `data` that is not base64");
                    return Err(format!("{setting} comes from the Secret {name}, which {problem}").into());
                }
                None => {
                    let fix = format!("add `kubectl get secret {name} -n {namespace} -o yaml` to the input");
                    return Err(format!("{setting} comes from the Secret {name}; {fix}").into());
                }
            },
            Origin::Variable(name) => format!("the variable {name}, which the input does not define"),
            Origin::Elsewhere(place) => place.into(),
        };
        Err(format!("{setting} comes from {place}; move it to the trigger's metadata and import again").into())
    }

    pub fn require(&mut self, name: &str) -> Result<&'a str, Unfit> {
        self.text(&[name])?.ok_or_else(|| format!("it has no {name}").into())
    }

    /// A query, a key or a path, in which we would take `<<` for the start of a placeholder.
    pub fn literal(&mut self, name: &str) -> Result<&'a str, Unfit> {
        let text = self.require(name)?;
        if text.contains("<<") {
            Err(format!("{name} has <<, which would start a placeholder").into())
        } else {
            Ok(text)
        }
    }

    /// Reads `a=1,b=2`.
    pub fn pairs(&mut self, name: &str) -> Result<Vec<(&'a str, &'a str)>, Unfit> {
        let pair = |text: &'a str| {
            let (key, value) = text.split_once('=').ok_or_else(|| format!("{name} is not a list of NAME=VALUE"))?;
            Ok((key.trim(), value.trim()))
        };
        self.text(&[name])?.into_iter().flat_map(|text| text.split(',')).map(pair).collect()
    }

    pub fn number<T: FromStr>(&mut self, name: &str) -> Result<Option<T>, Unfit> {
        let parse = |text: &str| {
            text.parse().map_err(|_| format!("{name} is not a fitting number: {}", one_line(text, 40)).into())
        };
        self.text(&[name])?.map(parse).transpose()
    }

    pub fn flag(&mut self, name: &str) -> Result<Option<bool>, Unfit> {
        match self.text(&[name])?.map(str::to_lowercase).as_deref() {
            None => Ok(None),
            Some("true" | "t" | "1") => Ok(Some(true)),
            Some("false" | "f" | "0") => Ok(Some(false)),
            Some(_) => Err(format!("{name} is neither true nor false").into()),
        }
    }

    /// A reference to a setting, wherever its value is now.
    pub fn secret(&mut self, names: &[&str]) -> Option<Value> {
        let origin = self.origin(names)?;
        Some(self.reference(names.first()?, origin))
    }

    pub fn require_secret(&mut self, names: &[&str]) -> Result<Value, Unfit> {
        self.secret(names).ok_or_else(|| format!("it has no {}", names.join(" or ")).into())
    }

    pub fn reference(&mut self, setting: &str, origin: Origin<'_>) -> Value {
        match origin {
            Origin::Secret { namespace, name, key } => {
                self.use_reference(self.destination.existing_secret(namespace, name, key))
            }
            Origin::Variable(name) => self.new_secret(name, &format!("the value of the variable {name}")),
            Origin::Inline(_) => self.secret_to_move(setting, setting),
            Origin::Elsewhere(place) => self.secret_to_move(setting, &format!("{setting} (from {place})")),
        }
    }

    /// A reference to a value that is in no Secret yet.
    pub fn secret_to_move(&mut self, key: &str, what: &str) -> Value {
        self.new_secret(&format!("{}-{key}", self.label), &format!("the {} trigger's {what}", self.label))
    }

    fn new_secret(&mut self, key: &str, what: &str) -> Value {
        let (namespace, name) = identity(self.scaled);
        self.use_reference(self.destination.new_secret(namespace, name, key, what))
    }

    fn use_reference(&mut self, reference: Reference) -> Value {
        self.steps.push(reference.step);
        reference.value
    }

    /// Reads `tls: enable`.
    pub fn enables_tls(&mut self) -> bool {
        match self.text(&["tls"]) {
            Ok(value) => value == Some("enable"),
            Err(_) => {
                self.remarks.differs("the value of tls is not known, and is taken to be enable");
                true
            }
        }
    }

    /// The `timeout` of a source. To KEDA, a bare number is milliseconds.
    pub fn timeout(&mut self, settings: &mut Value) -> Result<(), Unfit> {
        if let Some(timeout) = self.text(&["timeout"])? {
            let is_milliseconds = timeout.parse::<u64>().is_ok();
            settings["timeout"] = format!("{timeout}{}", if is_milliseconds { "ms" } else { "" }).into();
        }
        Ok(())
    }

    /// The `tls` of a source, for a connection that uses it.
    pub fn tls(&mut self, settings: &mut Value, has_identity: bool) -> Result<(), Unfit> {
        let identity: &[&[&str]] = if has_identity { &[&["cert", "Cert"], &["key"]] } else { &[] };
        for names in [&["ca"][..]].iter().chain(identity) {
            if let Some(secret) = self.secret(names) {
                settings["tls"][names[0]] = secret;
            }
        }
        if self.flag("unsafeSsl")? == Some(true) {
            // With it KEDA makes no use of a CA.
            settings["tls"].as_object_mut().map(|tls| tls.shift_remove("ca"));
            settings["tls"]["insecureSkipVerify"] = true.into();
        }
        match self.origin(&["keyPassword"]) {
            Some(_) => Err("its TLS key is encrypted; store it decrypted, and remove keyPassword".into()),
            None => Ok(()),
        }
    }

    /// KEDA resolves a bare name in its own namespace.
    pub fn check_host(&mut self, host: &str) {
        if !host.contains(['.', ':']) && host != "localhost" {
            self.remarks.differs(format!("the host {host} has no namespace, and will be looked up in tidegauge's"));
        }
        self.steps.extend(self.destination.admission(identity(self.scaled).0, host));
    }

    /// For a host that the input does not show. `what` says where to find it.
    pub fn check_unknown_host(&mut self, what: &str) {
        if self.destination == Destination::Objects {
            let (namespace, name) = identity(self.scaled);
            self.steps.push(format!(
                "add {what} of {namespace}/{name} to teams.allow in the central config, unless it is in that namespace"
            ));
        }
    }

    /// Names each setting that nothing has read.
    pub fn remark_on_unread(&mut self) {
        if let Some(PodIdentity { provider, .. }) = self.pod_identity {
            self.remarks
                .leave_out(format!("the pod identity {provider}, with which KEDA does not sign in here either"));
        }
        for Setting { name, origin, .. } in self.settings.iter().filter(|setting| !setting.is_read) {
            match (name.starts_with("activation"), origin) {
                (true, Origin::Inline("0")) => {}
                (true, _) => self.remarks.differs(format!("{name} is not used, since an HPA has no such threshold")),
                // Older versions of KEDA made the external metric's name from it.
                _ if *name == "metricName" => self.remarks.differs("metricName is not used; the metric has a new name"),
                _ => self.remarks.leave_out(format!("the setting {name} is unknown or has no effect here")),
            }
        }
    }
}
