name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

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

  release:
    if: github.ref_type == 'tag'
    needs: [check, advisories]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    steps:
      - uses: actions/checkout@v5
      - name: Check that the tag names the version in Cargo.toml
        run: grep -Fqx "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - name: Name the image
        run: echo "IMAGE=ghcr.io/${GITHUB_REPOSITORY,,}" >>"$GITHUB_ENV"
      - uses: docker/setup-buildx-action@v3
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - name: Build and push the image
        run: >-
          docker buildx build --push --platform linux/amd64,linux/arm64
          --file deploy/Containerfile --tag "$IMAGE:${GITHUB_REF_NAME#v}" .
      - uses: azure/setup-helm@v4
      - name: Package the chart, pointing at that image
        run: |
          sed -i "s|^  repository: tidegauge$|  repository: $IMAGE|" deploy/chart/values.yaml
          helm package deploy/chart
      - name: Publish the release
        run: gh release create "$GITHUB_REF_NAME" --generate-notes "tidegauge-${GITHUB_REF_NAME#v}.tgz"
        env:
          GH_TOKEN: ${{ github.token }}
