#!/usr/bin/env bash
# sql.sh TOOLS
# Installs what the postgres and mysql tests need: PostgreSQL, PgBouncer, MySQL, MariaDB and the job libraries.
set -euo pipefail

mkdir -p "${1:?usage: tests/setup/sql.sh TOOLS}"/{bin,sql}
tools=$(cd "$1" && pwd)
home=$tools/sql
setup=$(cd "$(dirname "$0")" && pwd)

# environment NAME PACKAGE...
environment() {
  "$setup/conda-install" "$home/$1" "${@:2}"
}

# launcher NAME VARIABLE=VALUE PROGRAM [ARGUMENT...]
launcher() {
  printf '#!/usr/bin/env bash\nexec env %s"$@"\n' "$(printf '%q ' "${@:2}")" >"$tools/bin/$1"
  chmod +x "$tools/bin/$1"
}

# unpack PACKAGE...
# Installing them would start services, and remove a MySQL that the machine has. The libraries it lacks come along.
unpack() {
  local work=$home/apt
  rm -rf "$work"
  mkdir -p "$work"/{lists,cache/archives}/partial
  local apt=(-qq -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work/cache" -o "APT::Sandbox::User=$(id -un)")
  apt-get "${apt[@]}" update
  apt-get "${apt[@]}" -o Debug::NoLocking=1 install --download-only --reinstall --no-install-recommends "$@" >/dev/null
  for package in "$work"/cache/archives/*.deb; do
    dpkg-deb --extract "$package" "$work/unpacked"
  done
  mv "$work/unpacked" "$home/debian"
  rm -rf "$work"
}

environment postgres postgresql=18.6
ln -sf ../sql/postgres/bin/{initdb,pg_ctl,postgres,psql} "$tools/bin"

environment mysql mysql-server=8.4.2 mysql-client=8.4.2
ln -sf ../sql/mysql/bin/{mysql,mysqld} "$tools/bin"

# conda-forge has neither, so their versions are the system release's: 1.18 and 10.11 on Debian 12.
[[ -d $home/debian ]] || unpack pgbouncer mariadb-server-core mariadb-client-core
system=$home/debian/usr
libraries=LD_LIBRARY_PATH=$system/lib/$(uname -m)-linux-gnu
launcher pgbouncer "$libraries" "$system/sbin/pgbouncer"
launcher mariadbd "$libraries" "$system/sbin/mariadbd" --no-defaults "--basedir=$system"
launcher mariadb-install-db "$libraries" "$system/bin/mariadb-install-db" --no-defaults "--basedir=$system"

environment languages python=3.12 nodejs=22 go-nocgo=1.26
PATH=$home/languages/bin:$PATH

python -m pip install --quiet --root-user-action ignore oban==0.7.0
ln -sf ../sql/languages/bin/python "$tools/bin/python-with-oban"

npm install --silent --no-audit --no-fund --ignore-scripts --prefix "$home/npm" \
  pg-boss10@npm:pg-boss@10.4.2 pg-boss12@npm:pg-boss@12.40.0 graphile-worker@0.18.0
launcher node-with-sql-queues "NODE_PATH=$home/npm/node_modules" "$home/languages/bin/node"

cd "$setup/../../sources/postgres/tests/postgres/drivers/river"
env -u GOROOT CGO_ENABLED=0 GOTOOLCHAIN=local go build -buildvcs=false -o "$tools/bin/river-jobs" .
