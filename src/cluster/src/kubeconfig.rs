//! Finding the cluster, and logging in to it.

use std::io::{self, IsTerminal, Write};
use std::path::Path;

use anyhow::{Context, anyhow, ensure};
use jiff::{SignedDuration, Timestamp};
use kube::config::{ExecConfig, ExecInteractiveMode, KubeConfigOptions, Kubeconfig, KubeconfigError};
use kube::{Client, Config};
use tidegauge_source::Secret;

use crate::error::describe;
use crate::login_plugin::{self, Credential};

/// No command needs a token for longer.
const LONGEST_COMMAND: SignedDuration = SignedDuration::from_mins(5);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Caller {
    Command,
    Server,
}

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
        found => log_in(found.map_err(explain)?, Caller::Command).await,
    }
}

/// The given file, else the pod's own cluster. A server must not act with whatever rights its user's home holds.
pub async fn server_config(kubeconfig: Option<&Path>) -> anyhow::Result<Config> {
    match kubeconfig {
        Some(path) => log_in(Kubeconfig::read_from(path).map_err(explain)?, Caller::Server).await,
        None => Config::incluster()
            .map_err(|error| anyhow!("not in a cluster ({error}); pass --kubeconfig, or --standalone to run without")),
    }
}

/// Does no I/O. The client neither retries nor times out a read, so each caller sets its own deadline.
pub fn client(mut config: Config) -> anyhow::Result<Client> {
    config.default_retry = false;
    Client::try_from(config).map_err(|error| anyhow!("cannot set up the Kubernetes client: {}", describe(&error)))
}

/// The bearer token that `config` logs in with, if it is of that kind. A login plugin's is for kube-apiserver alone.
pub fn own_token(config: &Config) -> Option<Secret> {
    if let Some(path) = &config.auth_info.token_file {
        return Some(Secret::File(path.into()));
    }
    if config.auth_info.exec.is_some() {
        return None;
    }
    inline_token(config).map(Secret::Inline)
}

fn inline_token(config: &Config) -> Option<String> {
    // kube shows it only to a serializer.
    Some(serde_json::to_value(&config.auth_info).ok()?.get("token")?.as_str()?.to_owned())
}

/// kube panics on a token that cannot be a header, such as one that ends in a line feed. So each is checked here.
async fn log_in(kubeconfig: Kubeconfig, caller: Caller) -> anyhow::Result<Config> {
    let options = KubeConfigOptions::default();
    let mut config = Config::from_custom_kubeconfig(kubeconfig, &options).await.map_err(explain)?;
    let inline = inline_token(&config);
    let login = &mut config.auth_info;
    if let Some(provider) = &mut login.auth_provider {
        for (_, token) in provider.config.iter_mut().filter(|(key, _)| key.ends_with("-token")) {
            *token = trimmed(token, "the kubeconfig's token")?;
        }
    } else if let Some(token) = inline {
        login.token = Some(trimmed(&token, "the kubeconfig's token")?.into());
    } else if let Some(path) = &login.token_file {
        // kube reads the file again every minute, so it cannot be given a trimmed copy.
        let has_line_break = std::fs::read_to_string(path).is_ok_and(|token| token.contains(char::is_control));
        ensure!(!has_line_break, "the kubeconfig's tokenFile {path} has a line break; save it without a final one");
    } else if let Some(plugin) = &mut login.exec {
        login.token = token_of_plugin(plugin, caller)?.map(Into::into);
    }
    Ok(config)
}

/// A token that lasts for as long as the caller runs. Without one, kube runs the plugin whenever it needs to.
fn token_of_plugin(plugin: &mut ExecConfig, caller: Caller) -> anyhow::Result<Option<String>> {
    let has_user = caller == Caller::Command && io::stdin().is_terminal();
    let mut stderr = io::stderr();
    let terminal: Option<&mut dyn Write> = match plugin.interactive_mode {
        Some(ExecInteractiveMode::IfAvailable | ExecInteractiveMode::Always) | None if has_user => Some(&mut stderr),
        _ => None,
    };
    let Credential { token, expiration_timestamp } = login_plugin::run(plugin, terminal)?;
    // An interactive run of kube's writes straight to our standard error.
    if !has_user || plugin.interactive_mode != Some(ExecInteractiveMode::Always) {
        plugin.interactive_mode = Some(ExecInteractiveMode::Never);
    }
    let lasts = match expiration_timestamp {
        Some(end) => caller == Caller::Command && end.duration_since(Timestamp::now()) > LONGEST_COMMAND,
        None => true,
    };
    match token {
        Some(token) if lasts => Ok(Some(trimmed(&token, "the token of the kubeconfig's login plugin")?)),
        _ => Ok(None),
    }
}

fn trimmed(token: &str, what: &str) -> anyhow::Result<String> {
    let token = token.trim();
    ensure!(
        !token.contains(char::is_control),
        "{what} has a line break or another control character in it; write it on one line"
    );
    Ok(token.into())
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
