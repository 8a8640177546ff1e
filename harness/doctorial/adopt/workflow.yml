# Gates pull requests on the docs that they touch. On the default branch it runs what has changed, and everything once
# a week, keeps those runs, and builds the site from them. Make the check named `docs` a required one.
name: Docs

on:
  pull_request:
  merge_group:
  push:
    branches: ["**"] # `plan` lets only the default branch through, whatever its name
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:

permissions:
  contents: read

# A branch's runs take turns, since each goes on from the evidence that the last one left.
concurrency:
  group: docs-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

env:
  # What pip installs Doctorial from: git+https://HOST/PATH@COMMIT, or the path of its own source, as ./vendor/doctorial.
  # A path of "." is right only in Doctorial's own repository. In any other, `plan` stops the workflow.
  DOCTORIAL_SOURCE: @source@
  # The profile in doctorial.yaml that pages run on. It gets no secrets.
  PROFILE: @profile@
  # How many jobs share the pages.
  SHARDS: "2"
  # Only these runs become the site's evidence. A pull request's never do.
  IS_DEFAULT_BRANCH: >-
    ${{ github.event_name == 'schedule' || github.ref == format('refs/heads/{0}', github.event.repository.default_branch) }}

defaults:
  run:
    shell: bash
    working-directory: @folder@

jobs:
  plan:
    if: github.event_name != 'push' || github.ref_name == github.event.repository.default_branch
    runs-on: ubuntu-latest
    timeout-minutes: 10
    outputs:
      base: ${{ steps.plan.outputs.base }} # empty when every page is selected
      shards: ${{ steps.plan.outputs.shards }}
      is-default-branch: ${{ env.IS_DEFAULT_BRANCH }}
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0
          persist-credentials: false
      # A bare name would install a stranger's package from an index, and the wrong path this repository's own.
      - name: Check that DOCTORIAL_SOURCE is Doctorial
        run: |
          case "$DOCTORIAL_SOURCE" in
            *://* | *doctorial-*.whl* | *doctorial-*.tar.gz*) exit ;;
            .* | */*) if grep -qsx 'name = "doctorial"' "${DOCTORIAL_SOURCE%%\[*}/pyproject.toml"; then exit; fi ;;
          esac
          echo "::error::DOCTORIAL_SOURCE is '$DOCTORIAL_SOURCE', which is not Doctorial, so nothing was installed." \
            "Set DOCTORIAL_SOURCE, at the top of this workflow, to git+https://HOST/PATH@COMMIT or to a copy of Doctorial."
          exit 1
      - if: github.event_name == 'push'
        uses: actions/cache/restore@v5
        with:
          path: ${{ runner.temp }}/doctorial
          key: doctorial-evidence-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: doctorial-evidence-
      # A push is compared with the last commit that was green, and not with the one before it, whose run may have been
      # cancelled or skipped. After a red one there is none.
      - name: Choose the commit to compare with
        id: plan
        env:
          BASE: ${{ github.base_ref && format('origin/{0}', github.base_ref) || github.event.merge_group.base_sha }}
        run: |
          if green=$(cat "$RUNNER_TEMP/doctorial/green" 2>/dev/null) && git merge-base --is-ancestor "$green" HEAD; then
            BASE=$green
          fi
          printf '%s\n' "base=$BASE" "shards=[$(seq -s, "$SHARDS")]" >> "$GITHUB_OUTPUT"

  check:
    needs: plan
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      contents: read
      actions: read # these two are for the SARIF upload
      security-events: write
    env:
      BASE: ${{ needs.plan.outputs.base }}
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0 # --changed needs the merge base
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
          cache: pip
          cache-dependency-path: .github/workflows/*
      - name: Install doctorial
        run: python -m pip install "$DOCTORIAL_SOURCE"
      - name: Check the pages
        run: |
          doctorial check@paths@ ${BASE:+--changed "$BASE"} --annotations --summary "$GITHUB_STEP_SUMMARY" \
            --junit "$RUNNER_TEMP/reports/check.xml" --sarif "$RUNNER_TEMP/reports/check.sarif"
      - name: Keep the reports
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: doctorial-check
          path: ${{ runner.temp }}/reports
          overwrite: true
      # Code scanning is not on in every repository, and there the upload would fail the job.
      - name: Send the findings to code scanning
        if: ${{ !cancelled() && vars.DOCTORIAL_CODE_SCANNING == 'true' }}
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: ${{ runner.temp }}/reports/check.sarif
          category: doctorial

  # Runs the pages' commands, so it holds no credentials. `evidence` takes its runs to the profile's bucket.
  run:
    needs: plan
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        shard: ${{ fromJSON(needs.plan.outputs.shards) }}
    env:
      BASE: ${{ needs.plan.outputs.base }}
      SHARD: ${{ matrix.shard }}
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0 # --changed needs the merge base
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
          cache: pip
          cache-dependency-path: .github/workflows/*
      - name: Install doctorial
        run: python -m pip install "$DOCTORIAL_SOURCE"
      # Ubuntu refuses them by default. Without them pages still run, but are not contained.
      - name: Allow namespaces
        run: sudo -n sysctl -w kernel.apparmor_restrict_unprivileged_userns=0 || true
      - name: Keep compiled programs between runs
        uses: actions/cache@v5
        with:
          path: ${{ runner.temp }}/doctorial/cache
          key: doctorial-compiled-${{ matrix.shard }}-${{ github.run_id }}
          restore-keys: |
            doctorial-compiled-${{ matrix.shard }}-
            doctorial-compiled-
      - name: Run the pages
        env:
          DOCTORIAL_HOME: ${{ runner.temp }}/doctorial
        run: |
          status=0 report="$DOCTORIAL_HOME/reports/run-$SHARD"
          doctorial run@paths@ ${BASE:+--changed "$BASE"} --cluster "$PROFILE" --yes \
            --shard "$SHARD/$SHARDS" --jobs auto --archive "$DOCTORIAL_HOME/runs" \
            --annotations --summary "$GITHUB_STEP_SUMMARY" \
            --json "$report.json" --junit "$report.xml" --sarif "$report.sarif" || status=$?
          # Each page has a verdict, unless the command crashed or was itself refused. Then no report lists a page.
          if [ "$status" = 0 ] || { [ "$status" -le 2 ] && grep -qs '"path":' "$report.json"; }; then
            touch "$DOCTORIAL_HOME/reports/ended-$SHARD"
          fi
          exit "$status"
      - name: Keep the runs and reports
        if: always()
        uses: actions/upload-artifact@v7
        with:
          name: doctorial-runs-${{ matrix.shard }}
          path: |
            ${{ runner.temp }}/doctorial/runs
            ${{ runner.temp }}/doctorial/reports
          overwrite: true

  # The one check to require, however many shards there are. GitHub counts a skipped check as passed, so this one runs
  # after a failure too, and has another name on a push, which may be skipped.
  docs:
    name: ${{ github.event_name == 'push' && 'docs (push)' || 'docs' }}
    needs: [plan, check, run]
    if: always() && needs.plan.result != 'skipped'
    runs-on: ubuntu-latest
    timeout-minutes: 5
    steps:
      - name: Require the check and every shard to pass
        working-directory: .
        env:
          RESULTS: ${{ needs.check.result }} ${{ needs.run.result }}
        run: test "$RESULTS" = "success success"

  # Spends real money, so it is skipped until the repository has these three variables.
  real-cluster:
    needs: [plan, run]
    if: >-
      needs.plan.outputs.is-default-branch == 'true' && github.event_name != 'push'
      && vars.DOCTORIAL_WORKLOAD_IDENTITY_PROVIDER != ''
      && vars.DOCTORIAL_SERVICE_ACCOUNT != ''
      && vars.DOCTORIAL_REAL_PROFILE != ''
    runs-on: ubuntu-latest
    timeout-minutes: 240
    env:
      PROFILE: ${{ vars.DOCTORIAL_REAL_PROFILE }} # a `kind: real` profile in doctorial.yaml
    permissions:
      contents: read
      id-token: write # exchanged for short-lived Google Cloud credentials
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
          cache: pip
          cache-dependency-path: .github/workflows/*
      - name: Install doctorial and xpk
        run: |
          python -m pip install "$DOCTORIAL_SOURCE"
          pipx install xpk
      - name: Keep the state beside the checkout
        run: echo "DOCTORIAL_HOME=$RUNNER_TEMP/doctorial" >> "$GITHUB_ENV"
      - uses: google-github-actions/auth@v3
        with:
          workload_identity_provider: ${{ vars.DOCTORIAL_WORKLOAD_IDENTITY_PROVIDER }}
          service_account: ${{ vars.DOCTORIAL_SERVICE_ACCOUNT }}
      - uses: google-github-actions/setup-gcloud@v3
        with:
          install_components: gke-gcloud-auth-plugin,kubectl,alpha,beta
      - name: Check the tools, credentials, cluster and bucket
        run: doctorial doctor --cluster "$PROFILE"
      # Status 3 means that the pages passed and an upload failed. That is tried again below.
      - name: Run the pages on the real cluster
        run: |
          doctorial run@paths@ --cluster "$PROFILE" --yes --annotations --summary "$GITHUB_STEP_SUMMARY" \
            --junit "$DOCTORIAL_HOME/reports/real.xml" --sarif "$DOCTORIAL_HOME/reports/real.sarif" || test $? = 3
      # A job that is cancelled or out of time is killed before it can clean up, and its journal goes with the runner.
      - name: Remove what the run left
        if: always()
        run: doctorial clean --cluster "$PROFILE" --yes
      - name: Send the profile's bucket the runs that it lacks
        if: always()
        run: doctorial runs upload --cluster "$PROFILE"
      - name: Keep the runs and reports
        if: always()
        uses: actions/upload-artifact@v7
        with:
          name: doctorial-runs-real
          path: |
            ${{ runner.temp }}/doctorial/runs
            ${{ runner.temp }}/doctorial/reports
          overwrite: true

  # Adds these runs, green or red, to those of earlier commits, and builds the site from them all.
  evidence:
    needs: [plan, run, real-cluster]
    if: ${{ !cancelled() && needs.plan.result == 'success' && needs.plan.outputs.is-default-branch == 'true' }}
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: read
      id-token: write # for the buckets
    outputs:
      has-site: ${{ steps.site.outputs.built }}
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0 # for plugins that date the pages
          persist-credentials: false
      - id: earlier
        uses: actions/cache/restore@v5
        with:
          path: ${{ runner.temp }}/doctorial
          key: doctorial-evidence-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: doctorial-evidence-
      - uses: actions/download-artifact@v8
        with:
          pattern: doctorial-runs-*
          merge-multiple: true
          path: ${{ runner.temp }}/doctorial
      - name: Note how far the evidence reaches
        id: reach
        env:
          BASE: ${{ needs.plan.outputs.base }}
          EARLIER: ${{ steps.earlier.outputs.cache-matched-key }}
          RESULT: ${{ needs.run.result }}
        run: |
          mkdir -p "$RUNNER_TEMP/doctorial/"{runs,reports} && cd "$RUNNER_TEMP/doctorial"
          echo "DOCTORIAL_HOME=$PWD" >> "$GITHUB_ENV"
          ended=$(find reports -name 'ended-*' | wc -l)
          # The runs of a change are enough only on top of earlier ones, which the cache may have lost by now.
          if [[ "$ended" -eq "$SHARDS" && ( -z "$BASE" || -n "$EARLIER" ) ]]; then whole=true; else whole=false; fi
          echo "whole=$whole" >> "$GITHUB_OUTPUT"
          $whole || echo "::warning::Not every page has a verdict, so the site stays as it was."
          rm -rf green reports
          if $whole && [ "$RESULT" = success ]; then echo "$GITHUB_SHA" > green; fi
          # Every page has just run, so old runs can go from the cache.
          if $whole && [ -z "$BASE" ]; then find runs -mindepth 1 -maxdepth 1 -mtime +30 -exec rm -r {} +; fi
      - uses: actions/cache/save@v5
        with:
          path: ${{ runner.temp }}/doctorial
          key: doctorial-evidence-${{ github.run_id }}-${{ github.run_attempt }}
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
          cache: pip
          cache-dependency-path: .github/workflows/*
      - name: Install doctorial
        run: python -m pip install "$DOCTORIAL_SOURCE"
      - name: Install the site's tools
        run: |
          if compgen -G 'mkdocs.y*ml'; then
            python -m pip install "mkdocs>=1.6,<2" mkdocs-material
            if [ -f docs/requirements.txt ]; then python -m pip install -r docs/requirements.txt; fi
          fi
      - id: auth
        if: vars.DOCTORIAL_WORKLOAD_IDENTITY_PROVIDER != '' && vars.DOCTORIAL_SERVICE_ACCOUNT != ''
        uses: google-github-actions/auth@v3
        with:
          workload_identity_provider: ${{ vars.DOCTORIAL_WORKLOAD_IDENTITY_PROVIDER }}
          service_account: ${{ vars.DOCTORIAL_SERVICE_ACCOUNT }}
      - name: Archive the runs in each profile's bucket
        if: steps.auth.outcome == 'success'
        env:
          REAL_PROFILE: ${{ vars.DOCTORIAL_REAL_PROFILE }}
        run: |
          doctorial runs upload --cluster "$PROFILE"
          if [ -n "$REAL_PROFILE" ]; then doctorial runs upload --cluster "$REAL_PROFILE"; fi
      # If a shard did not end, a page that it would have failed still has its old mark. So the old site stays.
      - name: Build the site
        id: site
        if: steps.reach.outputs.whole == 'true'
        env:
          # The profiles whose buckets are read. Without credentials there are none, and the cache holds all.
          DOCTORIAL_EVIDENCE: >-
            ${{ steps.auth.outcome == 'success' && format('{0} {1}', env.PROFILE, vars.DOCTORIAL_REAL_PROFILE) || ' ' }}
        run: |
          doctorial status | sed 's/^/    /' >> "$GITHUB_STEP_SUMMARY"
          if compgen -G 'mkdocs.y*ml'; then
            # A strict build stops at a page that cannot be read, and the old site would go on saying Passed.
            mkdocs build --no-strict --site-dir "$RUNNER_TEMP/site"
            echo "built=true" >> "$GITHUB_OUTPUT"
          fi
      - if: steps.site.outputs.built == 'true'
        uses: actions/upload-pages-artifact@v5
        with:
          path: ${{ runner.temp }}/site

  # The site shows the runs' logs to all who can read it, so this is skipped until the repository asks for it.
  publish:
    needs: evidence
    if: >-
      !cancelled() && vars.DOCTORIAL_PAGES == 'true'
      && needs.evidence.result == 'success' && needs.evidence.outputs.has-site == 'true'
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - id: deploy
        uses: actions/deploy-pages@v5
