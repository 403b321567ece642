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
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

defaults:
  run:
    shell: bash

env:
  ORT_DISABLE_TELEMETRY: "1"

jobs:
  check:
    name: ${{ matrix.os }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, macos-15, windows-2025]
    steps:
      - name: Keep the line endings of fixtures and examples
        run: git config --global core.autocrlf false
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: requirements-dev.lock
      - name: Cache the hub's downloads
        uses: actions/cache@v5
        with:
          path: ~/.cache/huggingface/hub
          # These files pin the models' revisions.
          key: hub-${{ runner.os }}-${{ hashFiles('src/tiercnn/vectors/transformer.py') }}
          restore-keys: hub-${{ runner.os }}-

      - name: Allow the network namespaces in which Ray's tests run
        if: runner.os == 'Linux'
        run: |
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
          experiments/loopback-only true  # or those tests would skip
      - name: Run every check
        if: runner.os == 'Linux'
        env:
          TIERCNN_REQUIRE: chromium,hub # not data: the data sets are not in the repository
        run: .ci/run

      - name: Install
        if: runner.os != 'Linux'
        run: python -m pip install -c requirements-dev.lock -e ".[test]"
      - name: Run the tests
        if: runner.os != 'Linux'
        env:
          TIERCNN_REQUIRE: hub # these runners have neither the data sets nor a `chromium`
          OMP_NUM_THREADS: "1"
          OPENBLAS_NUM_THREADS: "1"
        run: |
          tiercnn compile
          pytest --ignore tests/integrations/test_ray.py  # its clusters need Linux's namespaces
