//! What a server needs from its process: threads, file descriptors and signals.

use std::num::NonZero;
use std::process::ExitCode;

use anyhow::Context;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::runtime::{Builder, Handle};
use tokio::signal::unix::{Signal, SignalKind, signal};

/// A pod with no CPU limit sees every core of its node, and each thread costs memory.
const MAX_WORKER_THREADS: usize = 4;
const WANTED_OPEN_FILES: u64 = 65_536;

/// Runs `main` on a runtime sized for a server.
pub fn block_on(main: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<ExitCode> {
    raise_open_files();
    let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
    let runtime = Builder::new_multi_thread()
        .worker_threads(cores.min(MAX_WORKER_THREADS))
        .enable_all()
        .build()
        .context("cannot start the async runtime")?;
    let outcome = runtime.block_on(main);
    // A hung name lookup or file read must not hold up the exit.
    runtime.shutdown_background();
    outcome.map(|()| ExitCode::SUCCESS)
}

/// One thread for the API's connections, for the rest of the process. The streams of an HTTP/2 connection share a
/// lock, so a second thread only adds wake-ups; and no backend's reply is parsed here.
pub fn api_thread() -> anyhow::Result<Handle> {
    let runtime = Builder::new_current_thread().enable_all().build().context("cannot start the API's runtime")?;
    let handle = runtime.handle().clone();
    let run = move || runtime.block_on(std::future::pending::<()>());
    std::thread::Builder::new().name("api".into()).spawn(run).context("cannot start the API's thread")?;
    Ok(handle)
}

/// The usual soft limit of 1,024 is less than our own connections and one to each pod need.
fn raise_open_files() {
    let limit = getrlimit(Resource::Nofile);
    let wanted = limit.maximum.map_or(WANTED_OPEN_FILES, |hard| hard.min(WANTED_OPEN_FILES));
    if limit.current.is_some_and(|soft| soft < wanted) {
        // Without it the accept loop sheds connections sooner, and says so.
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), ..limit });
    }
}

pub fn hangups() -> anyhow::Result<Signal> {
    signal(SignalKind::hangup()).context("cannot listen for SIGHUP")
}

pub enum Stop {
    /// SIGTERM, from Kubernetes or another supervisor.
    Terminate,
    /// Ctrl-C, from somebody who is waiting.
    Interrupt,
}

pub struct Stops {
    terminate: Signal,
    interrupt: Signal,
}

impl Stops {
    pub fn listen() -> anyhow::Result<Self> {
        Ok(Self {
            terminate: signal(SignalKind::terminate()).context("cannot listen for SIGTERM")?,
            interrupt: signal(SignalKind::interrupt()).context("cannot listen for SIGINT")?,
        })
    }

    pub async fn next(&mut self) -> Stop {
        tokio::select! {
            _ = self.terminate.recv() => Stop::Terminate,
            _ = self.interrupt.recv() => Stop::Interrupt,
        }
    }
}
