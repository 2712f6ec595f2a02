#!/usr/bin/env bash
# promtool.sh TOOLS
# conda-forge's Prometheus lacks promtool. Older Debian and Ubuntu releases ship it in the server's package.
exec "$(dirname "$0")/debian-install" "$1" promtool promtool prometheus
