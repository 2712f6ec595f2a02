#!/usr/bin/env bash
# Installs the browser that the status page is tested in. It comes from apt, which needs root or sudo.
set -euo pipefail

has_browser() {
  type -P chromium >/dev/null && type -P chromedriver >/dev/null
}

has_browser && exit
as_root=(env DEBIAN_FRONTEND=noninteractive)
((EUID == 0)) || as_root=(sudo "${as_root[@]}")
{
  "${as_root[@]}" apt-get update -qq &&
    "${as_root[@]}" apt-get install -qq --no-install-recommends chromium chromium-driver fonts-dejavu-core
} >/dev/null 2>&1 || true
if ! has_browser; then
  echo "Put chromium and chromedriver on PATH (on Debian: apt-get install chromium chromium-driver)." >&2
  exit 1
fi
