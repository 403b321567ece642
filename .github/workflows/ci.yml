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
          key: hub-${{ runner.os }}-${{ hashFiles('src/tiercnn/vectors/transformer.py', 'src/tiercnn/teachers/onnx_encoder.py') }}
          restore-keys: hub-${{ runner.os }}-

      # On Linux, PyPI's build brings gigabytes of CUDA. pip prefers this one once it can find it.
      - name: Fetch the CPU build of PyTorch
        if: runner.os == 'Linux'
        run: |
          pip download --no-deps -c requirements-dev.lock --dest "$RUNNER_TEMP/wheels" \
            --index-url https://download.pytorch.org/whl/cpu torch
          echo "PIP_FIND_LINKS=$RUNNER_TEMP/wheels" >>"$GITHUB_ENV"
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
          left_out=(--ignore tests/integrations/test_ray.py)  # its clusters need Linux's namespaces
          if [[ "$RUNNER_OS" == Windows ]]; then
            # The first names POSIX signals as it is imported, and the others make named pipes.
            left_out+=(
              --ignore tests/cli/test_filter.py
              --deselect tests/readers/test_records.py::test_a_slow_writer_gets_each_record_at_once
              --deselect tests/teachers/test_teaching.py::test_classes_leave_a_pipe_to_be_read_once
            )
          fi
          tiercnn compile
          pytest "${left_out[@]}"
