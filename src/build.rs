//! Has the linker keep the code that a server runs together, in the `dist` build on Linux.

use std::env;
use std::path::Path;

const SCRIPT: &str = "deploy/link-order.ld";

fn main() {
    println!("cargo::rerun-if-changed={SCRIPT}");
    let variable = |name| env::var(name).unwrap_or_default();
    // Cargo names a custom profile only in this path: PROFILE/build/PACKAGE/out.
    let is_dist = Path::new(&variable("OUT_DIR")).ancestors().nth(3).is_some_and(|profile| profile.ends_with("dist"));
    if is_dist && variable("CARGO_CFG_TARGET_OS") == "linux" {
        println!("cargo::rustc-link-arg-bins=-T{}/{SCRIPT}", variable("CARGO_MANIFEST_DIR"));
    }
}
