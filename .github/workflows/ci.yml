name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
      - uses: mamba-org/setup-micromamba@v2
      - run: rustup toolchain install 1.95.0 --profile minimal --component clippy,rustfmt
      - run: .ci/run
        env:
          RUSTUP_TOOLCHAIN: 1.95.0

  advisories:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: EmbarkStudios/cargo-deny-action@v2
        with:
          command: check advisories

  getting-started:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - uses: azure/setup-helm@v4
      - uses: helm/kind-action@v1
        with:
          cluster_name: kind
      - name: Run the page's commands, but for the watch, which never ends
        run: sed -n 's/^\$ //p' docs/getting-started.md | grep -v -e --watch | bash -eux
      - name: See the worker scale up and down
        run: |
          for replicas in 10 1; do
            kubectl wait --namespace shop deployment/worker --timeout=5m --for="jsonpath={.spec.replicas}=$replicas"
          done
      - if: failure()
        run: |
          kubectl describe hpa --namespace shop
          kubectl logs --namespace tidegauge deployment/tidegauge
