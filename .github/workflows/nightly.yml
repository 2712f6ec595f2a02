name: Nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: 1.95.0

jobs:
  slow:
    runs-on: ubuntu-24.04
    container:
      # The setup scripts name Debian's packages.
      image: rust:1.95.0-bookworm
      # For buildah and runc.
      options: --privileged
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v5
        with:
          # The test of an upgrade builds the last release.
          fetch-depth: 0
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: mamba-org/setup-micromamba@v2
      - run: tests/run --slow --no-fail-fast

  schedules:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - run: rustup toolchain install 1.95.0 --profile minimal
      - run: cargo test --release --locked -p tidegauge-engine schedules
        env:
          SEEDS: 0..10000
