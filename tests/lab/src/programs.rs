//! Finds the programs that `tests/run` installs, and runs one to its end.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use crate::PATIENCE;

/// The root of the repository.
pub fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("the lab is two levels below the root")
}

/// Looks for a program in `$TIDEGAUGE_TOOLS/bin`, then in `target/tools/bin`, then on `PATH`.
pub fn program(name: &str) -> PathBuf {
    let tools = env::var_os("TIDEGAUGE_TOOLS").map(PathBuf::from).into_iter().chain([checkout().join("target/tools")]);
    let search_path = env::var_os("PATH").unwrap_or_default();
    tools
        .map(|directory| directory.join("bin"))
        .chain(env::split_paths(&search_path))
        .map(|directory| directory.join(name))
        .find(|candidate| candidate.is_file())
        .unwrap_or_else(|| panic!("{name} is not installed: run the tests with tests/run, which installs it"))
}

/// What a finished program left.
#[derive(Debug, Clone)]
pub struct Output {
    /// The exit status; `None` if a signal ended the program.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// Standard output, after checking that the program succeeded.
    #[track_caller]
    pub fn success(self) -> String {
        assert_eq!(self.code, Some(0), "the program failed:\n{}{}", self.stdout, self.stderr);
        self.stdout
    }
}

/// Runs a command to its end, with `input` on its standard input.
pub async fn run(command: &mut Command, input: &str) -> Output {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    let mut child = command.spawn().unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
    let mut stdin = child.stdin.take().expect("standard input is piped");
    // A program may exit without reading its input; its exit status tells the rest.
    let feed = async move { stdin.write_all(input.as_bytes()).await.ok() };
    let (_, output) = tokio::join!(feed, tokio::time::timeout(PATIENCE, child.wait_with_output()));
    let output = output.unwrap_or_else(|_| panic!("{command:?} did not finish")).expect("the program's output");
    Output {
        code: output.status.code(),
        stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
        stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
    }
}
