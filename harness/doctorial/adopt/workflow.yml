# Checks and runs the docs that a pull request touches, and all of them once a week.
name: Docs

on:
  pull_request:
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: docs-${{ github.event_name }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

env:
  # What pip installs doctorial from: a path in this repository, or git+https://HOST/PATH@COMMIT.
  DOCTORIAL_SOURCE: @source@
  # The profile in doctorial.yaml that pull requests run on. It gets no secrets.
  PROFILE: @profile@
  # Empty outside a pull request, and then every page is selected.
  BASE_BRANCH: ${{ github.base_ref }}

defaults:
  run:
    shell: bash
    working-directory: @folder@

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      contents: read
      security-events: write # for the SARIF upload
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # --changed needs the merge base
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install doctorial
        run: python -m pip install "${DOCTORIAL_SOURCE:?Fill it in at the top of this workflow}"
      - name: Check the pages
        run: |
          doctorial check@paths@ ${BASE_BRANCH:+--changed "origin/$BASE_BRANCH"} \
            --annotations --summary "$GITHUB_STEP_SUMMARY" \
            --junit "$RUNNER_TEMP/doctorial/check.xml" --sarif "$RUNNER_TEMP/doctorial/check.sarif"
      - name: Keep the reports
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: doctorial-check
          path: ${{ runner.temp }}/doctorial
      # Code scanning is not on in every repository, and there the upload would fail the job.
      - name: Send the findings to code scanning
        if: ${{ !cancelled() && vars.DOCTORIAL_CODE_SCANNING == 'true' }}
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: ${{ runner.temp }}/doctorial/check.sarif
          category: doctorial

  run:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # --changed needs the merge base
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install doctorial
        run: python -m pip install "${DOCTORIAL_SOURCE:?Fill it in at the top of this workflow}"
      - name: Run the pages on the emulated cluster
        run: |
          doctorial run@paths@ ${BASE_BRANCH:+--changed "origin/$BASE_BRANCH"} --cluster "$PROFILE" --yes \
            --annotations --summary "$GITHUB_STEP_SUMMARY" --archive "$RUNNER_TEMP/doctorial/logs" \
            --junit "$RUNNER_TEMP/doctorial/run.xml" --sarif "$RUNNER_TEMP/doctorial/run.sarif"
      - name: Keep the reports and logs
        if: always()
        uses: actions/upload-artifact@v4
        with:
          name: doctorial-run
          path: ${{ runner.temp }}/doctorial

  # Spends real money, so it is skipped until the repository has these three variables.
  real-cluster:
    if: >-
      (github.event_name == 'schedule' || github.event_name == 'workflow_dispatch')
      && vars.DOCTORIAL_WORKLOAD_IDENTITY_PROVIDER != ''
      && vars.DOCTORIAL_SERVICE_ACCOUNT != ''
      && vars.DOCTORIAL_REAL_PROFILE != ''
    needs: run
    runs-on: ubuntu-latest
    timeout-minutes: 240
    env:
      PROFILE: ${{ vars.DOCTORIAL_REAL_PROFILE }} # a `kind: real` profile in doctorial.yaml
    permissions:
      contents: read
      id-token: write # exchanged for short-lived Google Cloud credentials
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install doctorial and xpk
        run: |
          python -m pip install "${DOCTORIAL_SOURCE:?Fill it in at the top of this workflow}"
          pipx install xpk
      - uses: google-github-actions/auth@v3
        with:
          workload_identity_provider: ${{ vars.DOCTORIAL_WORKLOAD_IDENTITY_PROVIDER }}
          service_account: ${{ vars.DOCTORIAL_SERVICE_ACCOUNT }}
      - uses: google-github-actions/setup-gcloud@v3
        with:
          install_components: gke-gcloud-auth-plugin,kubectl
      - name: Check the tools, credentials, cluster and bucket
        run: doctorial doctor --cluster "$PROFILE"
      - name: Run the pages on the real cluster
        run: |
          doctorial run@paths@ --cluster "$PROFILE" --yes \
            --annotations --summary "$GITHUB_STEP_SUMMARY" --archive "$RUNNER_TEMP/doctorial/logs" \
            --junit "$RUNNER_TEMP/doctorial/run.xml" --sarif "$RUNNER_TEMP/doctorial/run.sarif"
      # A job that is cancelled or out of time is killed before it can clean up, and its journal goes with the runner.
      - name: Remove what the run left
        if: always()
        run: doctorial clean --cluster "$PROFILE" --yes
      - name: Keep the reports and logs
        if: always()
        uses: actions/upload-artifact@v4
        with:
          name: doctorial-real-cluster
          path: ${{ runner.temp }}/doctorial
