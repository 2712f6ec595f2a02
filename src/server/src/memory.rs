//! From the container's memory limit to the budget for replies, parsing, readings and answers.

use std::path::Path;
use std::str::FromStr;

use tidegauge_source::budget::Budget;
use tidegauge_source::parse_number;

/// A smaller one is most likely a slip, such as `512m` for `512Mi`.
const LOWEST_LIMIT: usize = 16 << 20;
/// Version 1 of cgroups writes "no limit" as a number far above this.
const HIGHEST_LIMIT: u64 = 1 << 60;

/// In bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MemoryLimit(usize);

impl FromStr for MemoryLimit {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match parse_number(text) {
            Some(bytes) if bytes.is_finite() && bytes >= LOWEST_LIMIT as f64 => Ok(Self(bytes as usize)),
            _ => Err("write a Kubernetes quantity of at least 16Mi, such as 512Mi or 2Gi"),
        }
    }
}

/// The budget is half of the limit. The rest is for the program, the config, the watches, connections, and what the
/// allocator has not given back yet.
pub fn limit_memory(given: Option<MemoryLimit>) {
    if let Some(MemoryLimit(bytes)) = given.or_else(|| of_cgroups(Path::new("/"))) {
        Budget::of_process().set_limit(bytes / 2);
    }
}

/// The lowest limit on this process's cgroup and those above it.
fn of_cgroups(root: &Path) -> Option<MemoryLimit> {
    let mut limits = Vec::new();
    for line in std::fs::read_to_string(root.join("proc/self/cgroup")).ok()?.lines() {
        let (mount, file, own) = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "", own] => ("sys/fs/cgroup", "memory.max", own),
            [_, "memory", own] => ("sys/fs/cgroup/memory", "memory.limit_in_bytes", own),
            _ => continue,
        };
        // A container may see its own cgroup at the top of the mount, whatever path it is told.
        for group in Path::new(own.trim_start_matches('/')).ancestors() {
            let text = std::fs::read_to_string(root.join(mount).join(group).join(file)).unwrap_or_default();
            limits.extend(text.trim().parse::<u64>().ok());
        }
    }
    let lowest = limits.into_iter().min().filter(|bytes| *bytes < HIGHEST_LIMIT)?;
    usize::try_from(lowest).ok().map(MemoryLimit)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limit_with(own: &str, files: &[(&str, &str)]) -> Option<usize> {
        let root = tempfile::tempdir().unwrap();
        let files = files.iter().map(|(path, text)| (format!("sys/fs/cgroup/{path}"), *text));
        for (path, text) in files.chain([("proc/self/cgroup".into(), own)]) {
            let path = root.path().join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        of_cgroups(root.path()).map(|limit| limit.0)
    }

    #[test]
    fn the_limit_is_found_in_either_version_of_cgroups() {
        assert_eq!(limit_with("0::/\n", &[("memory.max", "536870912\n")]), Some(512 << 20));
        assert_eq!(limit_with("0::/\n", &[("memory.max", "max\n")]), None);
        let nested = [("pod/app/memory.max", "max\n"), ("pod/memory.max", "1000\n")];
        assert_eq!(limit_with("0::/pod/app\n", &nested), Some(1000));
        let first_version = "5:cpu,cpuacct:/pod/app\n4:memory:/pod/app\n";
        assert_eq!(limit_with(first_version, &[("memory/memory.limit_in_bytes", "1000\n")]), Some(1000));
        assert_eq!(limit_with(first_version, &[("memory/memory.limit_in_bytes", "9223372036854771712\n")]), None);
    }

    #[test]
    fn the_flag_takes_a_quantity() {
        assert_eq!("512Mi".parse(), Ok(MemoryLimit(512 << 20)));
        for slip in ["512m", "512", "512MB", "NaN", "-1Gi"] {
            assert!(slip.parse::<MemoryLimit>().is_err(), "{slip}");
        }
    }
}
