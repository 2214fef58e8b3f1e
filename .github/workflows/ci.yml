name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.12", "3.13", "3.14"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      # As root, so that the tests in network namespaces and under Slurm run too.
      - run: sudo --preserve-env env "PATH=$PATH" .ci/run

  conda-forge:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: .ci/pythons

  compose:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      # In a clone whose files only their owner can read, which the containers' users are not.
      - run: umask 077 && git clone . "$RUNNER_TEMP/private" && "$RUNNER_TEMP/private/docker/smoke-test.sh"

  wheels:
    if: github.ref_type == 'tag' || github.event_name == 'workflow_dispatch'
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: pipx run cibuildwheel --archs native
      - uses: actions/upload-artifact@v4
        with:
          name: wheels-${{ runner.arch }}
          path: wheelhouse/*.whl
