#!/usr/bin/env bash
# nats.sh TOOLS
# Installs nats-server. conda-forge has none, so its version is the system release's: 2.9.10 on Debian 12.
set -euo pipefail

"$(dirname "$0")/debian-install" "${1:?usage: tests/setup/nats.sh TOOLS}" nats-server nats-server
