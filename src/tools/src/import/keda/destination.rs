//! Where the metrics will be defined, which decides how they get their secrets and which hosts they may reach.

use serde_json::{Value, json};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Destination {
    /// The central config, which reads files of Secrets in tidegauge's namespace.
    #[default]
    Config,
    /// MetricSources and Metrics, which read labelled Secrets of their own namespace.
    Objects,
}

/// A secret as a source names it, and the step that makes it readable.
pub struct Reference {
    pub value: Value,
    pub step: String,
}

impl Destination {
    /// For a key of a Secret that exists.
    pub fn existing_secret(self, namespace: &str, name: &str, key: &str) -> Reference {
        match self {
            Self::Config => Reference {
                value: json!({"file": format!("/run/secrets/{namespace}.{name}/{key}")}),
                step: format!(
                    "copy the Secret {namespace}/{name} to tidegauge's namespace as {namespace}.{name}, and list it in \
                     the chart's secrets"
                ),
            },
            Self::Objects => Reference {
                value: json!({"secretKeyRef": {"name": name, "key": key}}),
                step: format!("let tidegauge read the Secret {namespace}/{name}: {}", label_command(namespace, name)),
            },
        }
    }

    /// For `what`, which is in no Secret yet. Each ScaledObject gets one Secret for such values.
    pub fn new_secret(self, namespace: &str, scaled_object: &str, key: &str, what: &str) -> Reference {
        match self {
            Self::Config => Reference {
                value: self.existing_secret(namespace, scaled_object, key).value,
                step: format!(
                    "put {what} under the key {key} of a Secret {namespace}.{scaled_object} in tidegauge's namespace, \
                     and list it in the chart's secrets"
                ),
            },
            Self::Objects => {
                let name = format!("{scaled_object}.tidegauge");
                let label = label_command(namespace, &name);
                Reference {
                    value: self.existing_secret(namespace, &name, key).value,
                    step: format!("put {what} under the key {key} of a new Secret {namespace}/{name}, then: {label}"),
                }
            }
        }
    }

    /// The step that lets a source of `namespace` connect to `host`, if it needs one.
    pub fn admission(self, namespace: &str, host: &str) -> Option<String> {
        if self == Self::Config || is_in_namespace(host, namespace) {
            return None;
        }
        Some(format!("add {host} to teams.allow in the central config, for the namespace {namespace}"))
    }
}

fn label_command(namespace: &str, name: &str) -> String {
    format!("kubectl label secret {name} -n {namespace} tidegauge.io/readable=true")
}

/// Whether `host` is the name of one of the namespace's Services, or of a pod behind one.
fn is_in_namespace(host: &str, namespace: &str) -> bool {
    let labels: Vec<&str> = host.split('.').collect();
    match labels[..] {
        [_, own] | [_, own, "svc", ..] | [_, _, own, "svc", ..] => own == namespace,
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_host_beyond_the_namespace_needs_admission() {
        for host in ["db.shop", "db.shop.svc", "db.shop.svc.cluster.local", "db-0.db.shop.svc.cluster.local"] {
            assert_eq!(Destination::Objects.admission("shop", host), None, "{host}");
        }
        for host in ["db", "shop.blog", "shop.blog.svc", "db.shop.example.com", "10.0.0.1", "db.shops"] {
            assert!(Destination::Objects.admission("shop", host).is_some(), "{host}");
            assert_eq!(Destination::Config.admission("shop", host), None);
        }
    }
}
