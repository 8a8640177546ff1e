# The tests that are too slow for every change.
name: Acceptance

on:
  schedule:
    - cron: "43 3 * * 6"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  acceptance:
    runs-on: ubuntu-latest
    timeout-minutes: 300
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - name: Install micromamba, without which `real_programs` and `large_project` are skipped
        uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - name: Allow namespaces, without which the tests of containment are skipped
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - name: Run the slow tests
        run: pip install nox && nox -s acceptance
