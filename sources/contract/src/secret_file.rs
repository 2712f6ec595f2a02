//! Reading a secret's file without being caught by it. A read of a FIFO or of a dead mount may never end, and cannot
//! be cancelled, so it runs on a thread that can be left behind.

use std::borrow::Cow;
use std::collections::HashMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use tokio::runtime::{Handle, RuntimeFlavor};

use crate::text;

const MAX_FILE_BYTES: u64 = 1 << 20;
/// After this, the waiting thread hands its other tasks on.
const QUICK: Duration = Duration::from_millis(10);
const PATIENCE: Duration = Duration::from_secs(2);
/// A file whose read hangs is tried again after this, and then at twice the distance each time.
const FIRST_RETRY: Duration = Duration::from_secs(10);

static UNDER_WAY: LazyLock<Mutex<HashMap<PathBuf, Arc<FileRead>>>> = LazyLock::new(Mutex::default);

struct FileRead {
    started: Instant,
    retry_after: Duration,
    outcome: Mutex<Option<Result<String, String>>>,
    ended: Condvar,
}

pub fn read(path: &Path) -> Result<String, String> {
    let read = start_or_join(path)?;
    let mut outcome = read.wait_until(read.started + QUICK);
    if outcome.is_none() && read.started.elapsed() < PATIENCE {
        let wait = || read.wait_until(read.started + PATIENCE);
        outcome = match Handle::try_current().map(|runtime| runtime.runtime_flavor()) {
            Ok(RuntimeFlavor::MultiThread) => tokio::task::block_in_place(wait),
            _ => wait(),
        };
    }
    outcome.unwrap_or_else(|| Err("the read does not end; is it a pipe, or on a mount that hangs?".into()))
}

fn start_or_join(path: &Path) -> Result<Arc<FileRead>, String> {
    let mut under_way = UNDER_WAY.lock();
    let retry_after = match under_way.get(path) {
        Some(read) if read.started.elapsed() < read.retry_after => return Ok(read.clone()),
        Some(read) => 2 * read.retry_after,
        None => FIRST_RETRY,
    };
    let read = FileRead { started: Instant::now(), retry_after, outcome: Mutex::default(), ended: Condvar::new() };
    let read = Arc::new(read);
    let (own_read, own_path) = (read.clone(), path.to_owned());
    let thread = std::thread::Builder::new().name("secret".into());
    thread.spawn(move || own_read.run(&own_path)).map_err(|error| error.to_string())?;
    under_way.insert(path.into(), read.clone());
    Ok(read)
}

impl FileRead {
    fn run(&self, path: &Path) {
        let outcome = read_whole(path);
        // First, so that whoever has seen this outcome reads the file anew next time.
        UNDER_WAY.lock().remove(path);
        *self.outcome.lock() = Some(outcome);
        self.ended.notify_all();
    }

    fn wait_until(&self, deadline: Instant) -> Option<Result<String, String>> {
        let mut outcome = self.outcome.lock();
        self.ended.wait_while_until(&mut outcome, |outcome| outcome.is_none(), deadline);
        outcome.clone()
    }
}

fn read_whole(path: &Path) -> Result<String, String> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| error.to_string())?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err("it is larger than 1 MiB".into());
    }
    text::decode(&bytes).map(Cow::into_owned).map_err(|error| error.to_string())
}
