#!/usr/bin/env bash
# grpc.sh TOOLS
# Installs what the slow grpc tests need: Python with grpcio and its type stubs, and grpcurl.
set -euo pipefail

mkdir -p "${1:?usage: tests/setup/grpc.sh TOOLS}/bin"
tools=$(cd "$1" && pwd)
home=$tools/grpc

"$(dirname "$0")/conda-install" "$home" python=3.12 grpcurl=1.9.3
"$home/bin/python" -m pip install --quiet --root-user-action ignore grpcio==1.86.0 grpcio-tools==1.86.0 \
  types-grpcio==1.85.0.20261028 types-protobuf==7.37.0.20261223
ln -sf "$home/bin/python" "$tools/bin/python-with-grpc"
ln -sf "$home/bin/grpcurl" "$tools/bin/grpcurl"
