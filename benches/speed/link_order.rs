//! Writes the linker script that keeps together the functions which the servers of `paced` run.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, ensure};
use tidegauge_lab::{ControlPlane, program, scratch, write_file};
use tokio::time::sleep;

use crate::backend;
use crate::load::Target;
use crate::scenarios::paced::{Backends, warm_up};

const OPENING: &str = "/* Written by `benches/speed/run --write-link-order`; see benches/speed/README.md. */\n";
/// A generic function with more copies would bring many along that never run, so it comes after the others.
const FEW_COPIES: usize = 3;
const UNTIL_READING_IS_OLD: Duration = Duration::from_millis(1100);

pub async fn write(binary: &Path, script: &Path, plane: &ControlPlane) -> anyhow::Result<()> {
    let mut copies = HashMap::<String, usize>::new();
    for line in output_of(Command::new("nm").arg(binary))?.lines() {
        *copies.entry(pattern(line.rsplit(' ').next().unwrap_or_default())).or_default() += 1;
    }
    copies.retain(|pattern, _| pattern.starts_with("_ZN") || pattern.starts_with("_R"));
    ensure!(!copies.is_empty(), "{} has no symbols; build it with `-C strip=none`", binary.display());

    let directory = scratch();
    let profile = directory.path().join("profile");
    let valgrind =
        format!("'{}' --quiet --tool=callgrind --demangle=no --compress-strings=no", program("valgrind").display());
    let command =
        format!("exec {valgrind} --callgrind-out-file='{}.%p' '{}' \"$@\"", profile.display(), binary.display());
    let traced = write_file(&directory, "traced", format!("#!/bin/sh\n{command}\n"));
    fs::set_permissions(&traced, fs::Permissions::from_mode(0o755))?;

    let backends = Backends::start().await?;
    let (mut of_reads, mut of_starts) = (Vec::new(), BTreeSet::new());
    for (_, server) in backends.servers(&traced) {
        let server = server.connected(plane).await;
        let (target, process) = (Target::of(&server, plane)?, server.process.id());
        warm_up(&target).await?;
        let connection = target.connect().await?;
        let read = async || {
            sleep(UNTIL_READING_IS_OLD).await;
            connection.read(&target.uri(&backend::name(0), "")).await
        };
        read().await?;
        of_starts.append(&mut functions_run(process, &profile, 1)?);
        for _ in 0..3 {
            read().await?;
        }
        of_reads.push(functions_run(process, &profile, 2)?);
    }

    let mut text = format!("{OPENING}SECTIONS {{\n.text.hot : {{\n");
    let mut placed = HashSet::new();
    for group in of_reads.into_iter().chain([of_starts]) {
        let mut patterns: Vec<String> = group.into_iter().filter(|pattern| copies.contains_key(pattern)).collect();
        patterns.retain(|pattern| placed.insert(pattern.clone()));
        patterns.sort_by_key(|pattern| copies[pattern] > FEW_COPIES);
        // A function that the compiler takes to be cold is in `.text.unlikely.NAME`.
        text.extend(patterns.iter().map(|pattern| format!("*(.text*.{pattern})\n")));
    }
    Ok(fs::write(script, text + "}\n} INSERT BEFORE .text;\n")?)
}

/// The patterns of those that have run since the dump before this one.
fn functions_run(process: u32, profile: &Path, dump: u32) -> anyhow::Result<BTreeSet<String>> {
    output_of(Command::new("callgrind_control").arg("--dump").arg(process.to_string()))?;
    let text =
        fs::read_to_string(format!("{}.{process}.{dump}", profile.display())).context("callgrind wrote no dump")?;
    // An apostrophe sets off the depth of a recursion.
    Ok(text.lines().filter_map(|line| line.strip_prefix("fn=")?.split('\'').next()).map(pattern).collect())
}

/// Without its hash, which changes from build to build.
fn pattern(symbol: &str) -> String {
    match symbol.rsplit_once("17h") {
        Some((path, _)) if symbol.starts_with("_ZN") => format!("{path}17h*"),
        _ => symbol.into(),
    }
}

fn output_of(command: &mut Command) -> anyhow::Result<String> {
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}
