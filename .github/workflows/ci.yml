name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 40
    # The tests' Slurm is known to work on Debian 12, as root.
    container:
      image: python:3.11-bookworm
      # The tests kill processes, which an init must reap, and data loaders use shared memory.
      options: --init --shm-size 1g
    env:
      PIP_NO_CACHE_DIR: "1" # torch comes with CUDA, and a second copy would cost 3 GB of disk
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # the package's version counts the commits
          persist-credentials: false
      - name: Let git read a checkout that another user owns
        run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - name: Resolve the host's name to loopback, where the tests' Slurm listens
        run: echo "127.0.0.1 localhost $(hostname)" > /etc/hosts
      - run: .ci/run
      - uses: actions/upload-artifact@v5
        with:
          name: manual
          path: site
