#!/usr/bin/env bash
# Installs moto, an emulator of SQS, STS and IAM, into the tools directory $1.
set -euo pipefail

tools=$(cd "${1:?usage: tests/setup/moto.sh TOOLS_DIRECTORY}" && pwd)
home=$tools/moto
mkdir -p "$tools/bin"

"$(dirname "$0")/conda-install" "$home" python=3.12
# The extra `server` would bring what every other AWS service needs.
"$home/bin/python" -m pip install --quiet --no-compile --root-user-action ignore moto==5.2.7 flask flask-cors
ln -sf "$home/bin/moto_server" "$tools/bin/moto_server"
