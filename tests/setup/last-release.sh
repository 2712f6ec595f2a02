#!/usr/bin/env bash
# last-release.sh TOOLS
# Builds the last release from this repository's history, for the test of an upgrade. Its chart stays beside it.
set -euo pipefail

commit=c2dc828
release=$1/last-release
[[ -f $release/$commit ]] && exit

rm -rf "$release"
mkdir -p "$release" "$1/bin"
git -C "$(dirname "$0")/../.." archive "$commit" | tar --extract --directory "$release"
# Its own target directory, or it would replace the binary under test.
cargo build --locked --manifest-path "$release/Cargo.toml" --target-dir "$release/target"
mv "$release/target/debug/tidegauge" "$1/bin/tidegauge-last-release"
rm -rf "$release/target"
touch "$release/$commit"
