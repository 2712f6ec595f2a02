name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: 1.95.0

jobs:
  checks:
    uses: ./.github/workflows/ci.yml

  version:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - name: Check that the tag names the version of the crate and of the chart
        run: |
          version=${GITHUB_REF_NAME#v}
          grep -Fqx "version = \"$version\"" Cargo.toml
          grep -Fqx "version: $version" deploy/chart/Chart.yaml
          grep -Fqx "appVersion: \"$version\"" deploy/chart/Chart.yaml

  binaries:
    needs: [version]
    strategy:
      matrix:
        include:
          # A binary needs a glibc at least as new as its builder's.
          - {runner: ubuntu-22.04, target: x86_64-unknown-linux-gnu}
          - {runner: ubuntu-22.04-arm, target: aarch64-unknown-linux-gnu}
          - {runner: macos-15, target: aarch64-apple-darwin}
          - {runner: macos-15, target: x86_64-apple-darwin}
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v5
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target "$TARGET"
      - run: cargo build --profile dist --locked --bin tidegauge --target "$TARGET"
      - run: tar -czf "tidegauge-${GITHUB_REF_NAME#v}-$TARGET.tar.gz" LICENSE -C "target/$TARGET/dist" tidegauge
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: tidegauge-*.tar.gz

  publish:
    needs: [checks, binaries]
    runs-on: ubuntu-24.04
    permissions:
      attestations: write
      contents: write
      id-token: write
      packages: write
    steps:
      - uses: actions/checkout@v5
      - name: Name the version, the image and the chart's registry
        run: |
          {
            echo "VERSION=${GITHUB_REF_NAME#v}"
            echo "IMAGE=ghcr.io/${GITHUB_REPOSITORY,,}"
            echo "CHARTS=ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/charts"
          } >>"$GITHUB_ENV"
      - uses: docker/setup-buildx-action@v3
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - id: image
        uses: docker/build-push-action@v6
        with:
          context: .
          file: deploy/Containerfile
          platforms: linux/amd64,linux/arm64
          tags: ${{ env.IMAGE }}:${{ env.VERSION }}
          push: true
      - uses: actions/attest-build-provenance@v3
        with:
          subject-name: ${{ env.IMAGE }}
          subject-digest: ${{ steps.image.outputs.digest }}
          push-to-registry: true

      - uses: actions/download-artifact@v5
        with:
          path: files
          merge-multiple: true
      - uses: azure/setup-helm@v4
      - name: Push the chart, pointing at that image
        run: |
          sed -i "s|^  repository: tidegauge$|  repository: $IMAGE|" deploy/chart/values.yaml
          helm package deploy/chart --destination files
          helm push "files/tidegauge-$VERSION.tgz" "oci://$CHARTS"
      - run: sha256sum tidegauge-* >SHA256SUMS
        working-directory: files
      - uses: actions/attest-build-provenance@v3
        with:
          subject-path: files/tidegauge-*
      - run: gh release create "$GITHUB_REF_NAME" --generate-notes files/*
        env:
          GH_TOKEN: ${{ github.token }}
