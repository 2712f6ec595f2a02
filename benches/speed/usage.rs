//! What processes use, from Linux's `/proc`.

use std::fs;

use anyhow::Context;

/// Seconds of CPU so far, in user and kernel mode, over all threads.
pub fn cpu_seconds(processes: &[u32]) -> anyhow::Result<f64> {
    let mut ticks = 0;
    for process in processes {
        let stat = read(*process, "stat")?;
        let (_, after_name) = stat.rsplit_once(')').context("no name in stat")?;
        for field in after_name.split_whitespace().skip(11).take(2) {
            ticks += field.parse::<u64>()?;
        }
    }
    Ok(ticks as f64 / rustix::param::clock_ticks_per_second() as f64)
}

/// In MiB.
#[derive(Default)]
pub struct Memory {
    pub resident: f64,
    /// The resident part that is not the program's own code.
    pub heap: f64,
    pub peak: f64,
}

pub fn memory(processes: &[u32]) -> anyhow::Result<Memory> {
    let mut memory = Memory::default();
    for process in processes {
        let status = read(*process, "status")?;
        let mebibytes = |key: &str| {
            let text = status.lines().find_map(|line| line.strip_prefix(key)?.strip_suffix("kB"));
            anyhow::Ok(text.with_context(|| format!("no {key} in status"))?.trim().parse::<f64>()? / 1024.0)
        };
        memory.resident += mebibytes("VmRSS:")?;
        memory.heap += mebibytes("RssAnon:")?;
        memory.peak += mebibytes("VmHWM:")?;
    }
    Ok(memory)
}

fn read(process: u32, file: &str) -> anyhow::Result<String> {
    fs::read_to_string(format!("/proc/{process}/{file}")).with_context(|| format!("process {process} is not running"))
}
