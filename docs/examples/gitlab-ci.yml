# Gates merge requests on the docs that they touch. On the default branch it runs what has changed, and everything in a
# scheduled pipeline, keeps those runs, and builds the site from them.
.doctorial:
  image: python:3.12
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  variables:
    # What pip installs Doctorial from: git+https://HOST/PATH@COMMIT, or the path of its own source.
    DOCTORIAL_SOURCE: ""
    # The profile in doctorial.yaml that pages run on.
    PROFILE: emulated
    # As many as `parallel` of docs-run.
    SHARDS: "2"
    GIT_DEPTH: "0" # --changed needs the merge base
    PIP_CACHE_DIR: $CI_PROJECT_DIR/.doctorial/pip
  cache:
    key: doctorial-$CI_JOB_NAME_SLUG
    paths: [.doctorial/pip, .doctorial/cache]
  before_script:
    - mkdir -p .doctorial/runs .doctorial/reports && echo '*' > .doctorial/.gitignore
    - BASE=$(cat .doctorial/base)
    - python -m pip install "$DOCTORIAL_SOURCE"
  artifacts:
    when: always
    paths: [.doctorial/runs, .doctorial/reports]
    reports:
      junit: .doctorial/reports/*.xml

docs-plan:
  extends: .doctorial
  needs: []
  cache:
    key: doctorial-evidence
    paths: [.doctorial/runs, .doctorial/green]
    policy: pull
  before_script: []
  script:
    # A bare name would install a stranger's package from an index, and the wrong path this repository's own.
    - |
      case "$DOCTORIAL_SOURCE" in
        *://* | *doctorial-*.whl* | *doctorial-*.tar.gz*) true ;;
        .* | */*) grep -qsx 'name = "doctorial"' "${DOCTORIAL_SOURCE%%\[*}/pyproject.toml" ;;
        *) false ;;
      esac || { echo "Set DOCTORIAL_SOURCE to Doctorial's git URL or to a copy of it."; exit 1; }
    # A push is compared with the last commit that was green, and not with the one before it, whose pipeline may have
    # been cancelled or skipped. After a red one there is none, and every page is selected.
    - |
      BASE="${CI_MERGE_REQUEST_DIFF_BASE_SHA:-}"
      if [ "$CI_PIPELINE_SOURCE" = push ] && green=$(cat .doctorial/green 2>/dev/null) &&
        git merge-base --is-ancestor "$green" HEAD; then
        BASE=$green
      fi
      mkdir -p .doctorial && echo "$BASE" > .doctorial/base
  artifacts:
    when: on_success
    paths: [.doctorial/base]
    reports: null

docs-check:
  extends: .doctorial
  needs: [docs-plan]
  script:
    - doctorial check ${BASE:+--changed "$BASE"} --junit .doctorial/reports/check.xml

docs-run:
  extends: .doctorial
  needs: [docs-plan]
  parallel: 2
  script:
    - |
      status=0 report=".doctorial/reports/run-$CI_NODE_INDEX"
      doctorial run ${BASE:+--changed "$BASE"} --cluster "$PROFILE" --yes \
        --shard "$CI_NODE_INDEX/$CI_NODE_TOTAL" --jobs auto \
        --archive .doctorial/runs --json "$report.json" --junit "$report.xml" || status=$?
      # Each page has a verdict, unless the command crashed or was itself refused. Then no report lists a page.
      if [ "$status" = 0 ] || grep -qs '"path":' "$report.json"; then
        echo "$status" > ".doctorial/reports/status-$CI_NODE_INDEX"
      fi
      exit "$status"

# Adds these runs, green or red, to those of earlier commits, and builds the site from them all. A merge request's runs
# never get here. Add `pages: true` to publish the site, which shows the runs' logs.
docs-site:
  extends: .doctorial
  needs: [docs-plan, docs-run]
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      when: always
  resource_group: doctorial-evidence
  cache:
    key: doctorial-evidence
    paths: [.doctorial/runs, .doctorial/green]
    when: always
  script:
    # If a shard did not end, a page that it would have failed still has its old mark. So the old site stays.
    - |
      statuses=$(find .doctorial/reports -name 'status-*' -exec cat {} +)
      count() { grep -cx "$1" <<< "$statuses" || true; }
      if [ -n "$BASE" ] && [ ! -e .doctorial/green ]; then statuses=; fi # the earlier runs may be lost
      rm -f .doctorial/green
      if [ "$(count '[012]')" != "$SHARDS" ]; then echo "Not every page has a verdict."; exit 1; fi
      if [ "$(count 0)" = "$SHARDS" ]; then echo "$CI_COMMIT_SHA" > .doctorial/green; fi
      if [ -z "$BASE" ]; then find .doctorial/runs -mindepth 1 -maxdepth 1 -mtime +30 -exec rm -r {} +; fi
    # For the profile's bucket, make GOOGLE_APPLICATION_CREDENTIALS a protected variable of the type File.
    - export DOCTORIAL_EVIDENCE="${GOOGLE_APPLICATION_CREDENTIALS:+$PROFILE}"
    - if [ -n "$DOCTORIAL_EVIDENCE" ]; then doctorial runs upload --cluster "$PROFILE"; fi
    - doctorial status
    - |
      if compgen -G 'mkdocs.y*ml'; then
        python -m pip install "mkdocs>=1.6,<2" mkdocs-material
        if [ -f docs/requirements.txt ]; then python -m pip install -r docs/requirements.txt; fi
        mkdocs build --no-strict --site-dir "$PWD/public"
      fi
  artifacts:
    when: on_success
    paths: [public]
    reports: null
