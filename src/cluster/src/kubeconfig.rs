//! Finding the cluster, and logging in to it.

use std::io::IsTerminal;
use std::path::Path;

use anyhow::{Context, anyhow, ensure};
use kube::config::{ExecInteractiveMode, KubeConfigOptions, Kubeconfig, KubeconfigError};
use kube::{Client, Config};
use tidegauge_source::Secret;

use crate::error::describe;

/// Finds the cluster as kubectl does: the given file, else `KUBECONFIG`, else `~/.kube/config`, else the pod's own.
pub async fn kubectl_config(kubeconfig: Option<&Path>) -> anyhow::Result<Config> {
    let found = match kubeconfig {
        Some(path) => Kubeconfig::read_from(path),
        None => Kubeconfig::read(),
    };
    match found {
        Err(error @ (KubeconfigError::FindPath | KubeconfigError::ReadConfig(..))) if kubeconfig.is_none() => {
            Config::incluster().map_err(|_| explain(error)).context("no cluster found; pass --kubeconfig")
        }
        found => {
            let options = KubeConfigOptions::default();
            let mut config =
                Config::from_custom_kubeconfig(found.map_err(explain)?, &options).await.map_err(explain)?;
            trim_token(&mut config)?;
            if !std::io::stdin().is_terminal() {
                silence_login_plugin(&mut config);
            }
            Ok(config)
        }
    }
}

/// The given file, else the pod's own cluster. A server must not act with whatever rights its user's home holds.
pub async fn server_config(kubeconfig: Option<&Path>) -> anyhow::Result<Config> {
    match kubeconfig {
        Some(_) => {
            let mut config = kubectl_config(kubeconfig).await?;
            silence_login_plugin(&mut config);
            Ok(config)
        }
        None => Config::incluster()
            .map_err(|error| anyhow!("not in a cluster ({error}); pass --kubeconfig, or --standalone to run without")),
    }
}

/// Does no I/O. The client neither retries nor times out a read, so each caller sets its own deadline.
pub fn client(mut config: Config) -> anyhow::Result<Client> {
    config.default_retry = false;
    Client::try_from(config).map_err(|error| anyhow!("cannot set up the Kubernetes client: {}", describe(&error)))
}

/// The bearer token that `config` logs in with, if it is of that kind.
pub fn own_token(config: &Config) -> Option<Secret> {
    if let Some(path) = &config.auth_info.token_file {
        return Some(Secret::File(path.into()));
    }
    inline_token(config).map(Secret::Inline)
}

fn inline_token(config: &Config) -> Option<String> {
    // kube shows it only to a serializer.
    Some(serde_json::to_value(&config.auth_info).ok()?.get("token")?.as_str()?.to_owned())
}

/// kube panics on a token that cannot be a header, such as one whose YAML block ends in a line feed.
fn trim_token(config: &mut Config) -> anyhow::Result<()> {
    let Some(token) = inline_token(config) else { return Ok(()) };
    let token = token.trim();
    ensure!(
        !token.contains(char::is_control),
        "the kubeconfig's token has a line break or another control character in it; write it on one line"
    );
    config.auth_info.token = Some(token.into());
    Ok(())
}

/// An interactive plugin writes straight to our standard error. That is for a person at a terminal, and not for a log.
fn silence_login_plugin(config: &mut Config) {
    if let Some(plugin) = &mut config.auth_info.exec {
        plugin.interactive_mode = Some(ExecInteractiveMode::Never);
    }
}

fn explain(error: KubeconfigError) -> anyhow::Error {
    match error {
        // The parser's own message quotes the lines around the fault, and those may hold a token.
        KubeconfigError::Parse(error) => match error.location() {
            Some(location) => anyhow!("the kubeconfig is not valid at line {}", location.line()),
            None => anyhow!("the kubeconfig is not valid"),
        },
        error => anyhow!("cannot use the kubeconfig: {error}"),
    }
}
