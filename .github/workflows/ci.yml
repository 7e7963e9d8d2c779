name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    # The scripts install Debian 12's QEMU, Bochs, LLVM and Open MPI.
    container: rust:1.95-bookworm
    timeout-minutes: 150
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 20
      - name: Let git and cargo read the checkout
        run: chown -R root .
      - run: rustup component add clippy rustfmt
      - run: .ci/run --all
        env:
          PVP_FILES: "" # PetaVision's own files are not in this repository.
      - uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.runner }}
          path: target/digests.txt
          if-no-files-found: error

  desktop:
    strategy:
      fail-fast: false
      matrix:
        runner: [macos-15, windows-2025]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
      - uses: ilammy/msvc-dev-cmd@v1
      - name: Keep Git's `link` from hiding the linker
        if: runner.os == 'Windows'
        run: rm /usr/bin/link.exe
      - run: rustup toolchain install stable --profile minimal --no-self-update && rustup default stable
      - run: ci/desktop.sh
      - uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.runner }}
          path: target/digests.txt
          if-no-files-found: error

  digests:
    needs: [check, desktop]
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/download-artifact@v7
      - name: Compare x86-64 with Arm
        run: |
          grep . ubuntu-24.04/digests.txt
          diff ubuntu-24.04/digests.txt ubuntu-24.04-arm/digests.txt
      - name: Compare Linux with macOS and Windows
        run: |
          grep -Fx "$(cat macos-15/digests.txt)" ubuntu-24.04/digests.txt
          grep -Fx "$(cat windows-2025/digests.txt)" ubuntu-24.04/digests.txt

  package-and-bench:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # Cargo cannot fetch from a shallow clone.
      - run: rustup toolchain install stable --profile minimal --no-self-update && rustup default stable
      - run: ci/package.sh
      - run: cargo bench --locked

  wheels:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # pip cannot fetch from a shallow clone.
      - run: rustup toolchain install stable --profile minimal --no-self-update && rustup default stable
      - run: ci/python.sh --manylinux
      - uses: actions/upload-artifact@v6
        with:
          name: wheels-${{ matrix.runner }}
          path: target/wheels/*.whl
          if-no-files-found: error
      - run: ci/python.sh --git

  arm-peers:
    runs-on: ubuntu-24.04-arm
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - run: rustup toolchain install stable --profile minimal --no-self-update && rustup default stable
      - run: benches/peers/compare.sh
      - name: Show the tables
        run: sed 's/^/    /' target/peers/tables.txt >>"$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v6
        with:
          name: arm-peers
          path: |
            target/peers/tables.txt
            target/peers/*.csv
          if-no-files-found: error

  actionlint:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: docker://rhysd/actionlint:1.7.7
