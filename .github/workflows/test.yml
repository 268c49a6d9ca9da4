name: Test

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95.0 --profile minimal --component clippy && rustup default 1.95.0
      - run: cargo clippy --locked -- -D warnings
      - name: Unit tests and stories
        if: runner.os == 'Linux'
        run: cargo test --locked
      # The stories' harness reads /proc.
      - name: Unit tests
        if: runner.os == 'macOS'
        run: cargo test --locked --lib
      - name: Unit tests of the rules for Windows
        if: runner.os == 'Windows'
        run: cargo test --locked --lib windows_rules
      - run: cargo build --locked
      - run: .ci/smoke target/debug/supervise
      - run: target/debug/supervise demo
