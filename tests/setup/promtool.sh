#!/usr/bin/env bash
# promtool.sh TOOLS
# Puts promtool, which conda-forge's Prometheus lacks, in TOOLS/bin: the one on PATH, or else Debian's.
set -euo pipefail

target=$1/bin/promtool
[[ -x $target ]] && exit
mkdir -p "$1/bin"

if found=$(type -P promtool); then
  ln -sf "$found" "$target"
  exit
fi
if ! type -P apt-get >/dev/null; then
  echo "Put promtool on PATH: it comes with every Prometheus release." >&2
  exit 1
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
# Package lists of our own need no root. Later releases of Debian and Ubuntu split promtool from the server.
mkdir -p lists/partial cache
apt=(-qq -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work/cache" -o "APT::Sandbox::User=$(id -un)")
apt-get "${apt[@]}" update
apt-get "${apt[@]}" download promtool 2>/dev/null || apt-get "${apt[@]}" download prometheus
dpkg-deb --extract ./*.deb unpacked
install unpacked/usr/bin/promtool "$target"
