#!/usr/bin/env bash
# Installs what the slow Redis tests need into the tools directory $1: older Redis versions, Valkey, and the job
# libraries. Sidekiq and Laravel come from apt, which needs root or sudo.
set -euo pipefail

tools=$(cd "${1:?usage: tests/setup/redis.sh TOOLS_DIRECTORY}" && pwd)
home=$tools/redis
mkdir -p "$home" "$tools/bin"

# environment NAME PACKAGE...
environment() {
  "$(dirname "$0")/conda-install" "$home/$1" "${@:2}"
}

environment redis-6 redis-server=6.2.6
environment redis-7 redis-server=7.0.10
environment valkey valkey-server=9.1.0
ln -sf "$home/redis-6/bin/redis-server" "$tools/bin/redis-6-server"
ln -sf "$home/redis-7/bin/redis-server" "$tools/bin/redis-7-server"
ln -sf "$home/valkey/bin/valkey-server" "$tools/bin/valkey-server"

environment python python=3.12
"$home/python/bin/python" -m pip install --quiet --root-user-action ignore 'celery[redis]==5.7.0' rq==3.1.0
ln -sf "$home/python/bin/python" "$tools/bin/python-with-queues"

environment node nodejs=22
PATH=$home/node/bin:$PATH npm install --silent --no-audit --no-fund --ignore-scripts --prefix "$home/npm" \
  ioredis@6.2.0 bullmq4@npm:bullmq@4.18.3 bullmq5@npm:bullmq@5.81.6 bullmq6@npm:bullmq@6.9.0 bull@4.16.5
printf '#!/usr/bin/env bash\nNODE_PATH=%q exec %q "$@"\n' "$home/npm/node_modules" "$home/node/bin/node" \
  >"$tools/bin/node-with-queues"
chmod +x "$tools/bin/node-with-queues"

environment go go-nocgo=1.26.3
CGO_ENABLED=0 "$home/go/bin/go" build -C "$(dirname "$0")/../../sources/builtin/tests/sources/redis/drivers/asynq" \
  -buildvcs=false -trimpath -o "$tools/bin/asynq-jobs"

"$(dirname "$0")/apt-install" ruby-sidekiq php-cli php-redis php-illuminate-{queue,redis,events}
