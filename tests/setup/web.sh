#!/usr/bin/env bash
# web.sh TOOLS
# Installs the backends of the slow prometheus and http tests: RabbitMQ and VictoriaMetrics.
set -euo pipefail

tools=${1:?usage: tests/setup/web.sh TOOLS}
mkdir -p "$tools/bin"

# In an environment of its own, so that Erlang's dependencies cannot move the other programs' versions.
"$(dirname "$0")/conda-install" "$tools/rabbitmq" rabbitmq-server=4.2.5
ln -sf ../rabbitmq/lib/rabbitmq/sbin/rabbitmq-server "$tools/bin/rabbitmq-server"

# conda-forge has no VictoriaMetrics, so its version is the system release's: 1.79.5 on Debian 12.
"$(dirname "$0")/debian-install" "$tools" victoria-metrics victoria-metrics
