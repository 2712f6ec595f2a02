#!/usr/bin/env bash
# Installs what builds and runs the image with no container engine. It comes from apt, which needs root or sudo.
set -euo pipefail
"$(dirname "$0")/apt-install" buildah runc dpkg-dev
