//! A program running in the background.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rustix::process::{Pid, Signal, kill_process};

use crate::{Outcome, eventually};

const LINES_SHOWN_ON_PANIC: usize = 25;

/// A background program whose output goes to a log file. Dropping it kills the program.
pub struct Process {
    name: String,
    log_file: PathBuf,
    state: Mutex<State>,
}

struct State {
    command: Command,
    run: Run,
}

struct Run {
    child: Child,
    /// Kills the child when our end of its pipe closes: no destructor runs if the test process itself is killed.
    watchdog: Child,
}

impl Run {
    fn start(command: &mut Command, log_file: &Path) -> Self {
        let log = File::create(log_file).expect("a log file");
        command.stdin(Stdio::null()).stdout(log.try_clone().expect("a second handle on the log")).stderr(log);
        let child = command.spawn().unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
        let watchdog = Command::new("sh")
            .args(["-c", r#"read -r _; kill -KILL "$0""#, &child.id().to_string()])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .expect("a shell");
        Self { child, watchdog }
    }

    fn exit_status(&mut self) -> Option<ExitStatus> {
        let status = self.child.try_wait().expect("the state of our own child")?;
        // The id is free for reuse now, so the watchdog must never fire.
        self.end();
        Some(status)
    }

    fn end(&mut self) {
        for process in [&mut self.watchdog, &mut self.child] {
            process.kill().and_then(|()| process.wait()).ok();
        }
    }
}

impl Process {
    /// Starts `command`, with both of its outputs going to `log_file`.
    pub fn spawn(mut command: Command, log_file: impl Into<PathBuf>) -> Self {
        let log_file = log_file.into();
        let name = Path::new(command.get_program()).file_name().unwrap_or_default().to_string_lossy().into_owned();
        let run = Run::start(&mut command, &log_file);
        Self { name, log_file, state: Mutex::new(State { command, run }) }
    }

    pub fn id(&self) -> u32 {
        self.state().run.child.id()
    }

    /// All output since the last start.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log_file).unwrap_or_default()).into_owned()
    }

    /// `None` while the program runs.
    pub fn exit_status(&self) -> Option<ExitStatus> {
        self.state().run.exit_status()
    }

    /// SIGSTOP: connections stay open and nothing answers.
    pub fn freeze(&self) {
        self.signal(Signal::STOP);
    }

    /// SIGCONT.
    pub fn thaw(&self) {
        self.signal(Signal::CONT);
    }

    /// SIGHUP.
    pub fn hang_up(&self) {
        self.signal(Signal::HUP);
    }

    /// SIGTERM. Returns at once; see [`Process::exited`].
    pub fn terminate(&self) {
        self.signal(Signal::TERM);
    }

    /// SIGKILL. The program is gone on return.
    pub fn kill(&self) {
        self.state().run.end();
    }

    /// Caps the heap and other private memory of the running program: past it, an allocation fails.
    #[cfg(target_os = "linux")]
    pub fn limit_memory(&self, bytes: u64) {
        use rustix::process::{Resource, Rlimit, prlimit};
        let limit = Rlimit { current: Some(bytes), maximum: Some(bytes) };
        prlimit(Some(Pid::from_child(&self.state().run.child)), Resource::Data, limit)
            .expect("a limit on our own child");
    }

    /// Kills the program if it runs, and starts the same command again with an empty log.
    pub fn restart(&self) {
        let state = &mut *self.state();
        state.run.end();
        state.run = Run::start(&mut state.command, &self.log_file);
    }

    /// Waits for the program to end.
    pub async fn exited(&self) -> ExitStatus {
        eventually(&format!("{} to exit", self.name), async || self.exit_status()).await
    }

    /// [`eventually`], but gives up at once if the program ends.
    pub async fn wait_for<O: Outcome>(&self, what: &str, mut check: impl AsyncFnMut() -> O) -> O::Value {
        eventually(&format!("{}: {what}", self.name), async || {
            let ended = self.exit_status();
            let outcome = check().await.settle();
            if let (Err(_), Some(status)) = (&outcome, ended) {
                panic!("{} ended ({status}) while the test waited for {what}", self.name);
            }
            outcome
        })
        .await
    }

    /// Waits until the log holds `text`.
    pub async fn wait_for_log(&self, text: &str) {
        self.wait_for(&format!("{text:?} in the log"), async || self.log().contains(text)).await;
    }

    fn signal(&self, signal: Signal) {
        let run = &mut self.state().run;
        assert_eq!(run.exit_status(), None, "{} has already ended", self.name);
        kill_process(Pid::from_child(&run.child), signal).expect("a signal to our own child");
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let log = self.log();
            eprintln!("---- end of the log of {} ----", self.name);
            for line in log.lines().skip(log.lines().count().saturating_sub(LINES_SHOWN_ON_PANIC)) {
                eprintln!("{line:.400}");
            }
        }
    }
}
