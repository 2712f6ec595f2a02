//! The first run of a kubeconfig's login plugin.
//!
//! kube would hand the plugin our standard error, where a failing one can print its token, and panics on a token that
//! cannot be a header. So this run is ours, and kube only renews a credential that expires.

use std::io::{self, Read, Write};
use std::process::{Command, Output, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use jiff::Timestamp;
use kube::config::ExecConfig;
use serde::Deserialize;
use serde_json::json;

/// A plugin that has printed something and still runs after this long is taken to wait for its user.
const PROMPT_PAUSE: Duration = Duration::from_secs(2);
const ADVICE: &str = "run it by hand to see its output";

#[derive(Deserialize)]
struct ExecCredential {
    status: Credential,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Credential {
    /// Absent if the plugin gives a certificate.
    pub token: Option<String>,
    pub expiration_timestamp: Option<Timestamp>,
}

enum Progress {
    Printed(Vec<u8>),
    Ended(io::Result<Output>),
}

/// `terminal` is where its prompts go, if somebody is there to answer them.
pub fn run(plugin: &ExecConfig, terminal: Option<&mut dyn Write>) -> anyhow::Result<Credential> {
    let program = plugin.command.as_deref().context("the kubeconfig's login plugin has no command")?;
    let output = output_of(command(program, plugin, terminal.is_some()), terminal.unwrap_or(&mut io::sink()))
        .map_err(|error| anyhow!("cannot run the kubeconfig's login plugin {program}: {error}"))?;
    ensure!(output.status.success(), "the kubeconfig's login plugin {program} failed ({}); {ADVICE}", output.status);
    // The parser's own message would quote the output.
    let credential: ExecCredential = serde_saphyr::from_slice(&output.stdout)
        .map_err(|_| anyhow!("the kubeconfig's login plugin printed no valid credential; {ADVICE}"))?;
    Ok(credential.status)
}

fn command(program: &str, plugin: &ExecConfig, is_interactive: bool) -> Command {
    let mut command = Command::new(program);
    command.args(plugin.args.iter().flatten());
    for variable in plugin.env.iter().flatten() {
        if let (Some(name), Some(value)) = (variable.get("name"), variable.get("value")) {
            command.env(name, value);
        }
    }
    let mut spec = json!({"interactive": is_interactive});
    if plugin.provide_cluster_info {
        spec["cluster"] = json!(plugin.cluster);
    }
    let request = json!({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec});
    command.env("KUBERNETES_EXEC_INFO", request.to_string());
    command.stdin(if is_interactive { Stdio::inherit() } else { Stdio::null() });
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

/// Passes on only what the plugin prints before it waits. Its last words are dropped.
fn output_of(mut command: Command, terminal: &mut dyn Write) -> io::Result<Output> {
    let mut child = command.spawn()?;
    let (sender, progress) = mpsc::channel();
    if let Some(stderr) = child.stderr.take() {
        let sender = sender.clone();
        thread::spawn(move || report_printing(stderr, &sender));
    }
    thread::spawn(move || sender.send(Progress::Ended(child.wait_with_output())).ok());
    let mut held_back = Vec::new();
    loop {
        match progress.recv_timeout(PROMPT_PAUSE) {
            Ok(Progress::Printed(bytes)) => held_back.extend(bytes),
            Ok(Progress::Ended(output)) => return output,
            Err(RecvTimeoutError::Timeout) => terminal.write_all(&std::mem::take(&mut held_back))?,
            Err(RecvTimeoutError::Disconnected) => return Err(io::ErrorKind::BrokenPipe.into()),
        }
    }
}

fn report_printing(mut stderr: impl Read, sender: &Sender<Progress>) {
    let mut buffer = [0; 4096];
    while let Ok(length @ 1..) = stderr.read(&mut buffer) {
        let _ = sender.send(Progress::Printed(buffer[..length].to_vec()));
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::net::UnixStream;

    use super::*;

    #[test]
    fn a_prompt_is_shown_and_last_words_are_not() {
        // What reaches this terminal comes back as the plugin's input, so the plugin goes on once it has prompted.
        struct Answering(Vec<u8>, UnixStream);
        impl Write for Answering {
            fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
                self.0.extend(bytes);
                self.1.write(bytes)
            }
            fn flush(&mut self) -> io::Result<()> {
                Ok(())
            }
        }

        let script = "echo 'Your code?' >&2; read -r code; echo hunter2 >&2; exit 3";
        let plugin = serde_json::from_value(json!({"command": "sh", "args": ["-c", script]})).unwrap();
        let (keyboard, input) = UnixStream::pair().unwrap();
        let mut command = command("sh", &plugin, true);
        command.stdin(std::os::fd::OwnedFd::from(input));
        let mut terminal = Answering(Vec::new(), keyboard);
        assert_eq!(output_of(command, &mut terminal).unwrap().status.code(), Some(3));
        assert_eq!(String::from_utf8(terminal.0).unwrap(), "Your code?\n");
    }
}
