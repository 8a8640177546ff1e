# Checks and runs the docs that a merge request touches, and all of them in a scheduled pipeline.
.doctorial:
  image: python:3.12
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_PIPELINE_SOURCE == "schedule"
  variables:
    # What pip installs doctorial from: a path in this repository, or git+https://HOST/PATH@COMMIT.
    DOCTORIAL_SOURCE: ""
    # The profile in doctorial.yaml that merge requests run on.
    PROFILE: emulated
    GIT_DEPTH: "0" # --changed needs the merge base
  before_script:
    - python -m pip install "${DOCTORIAL_SOURCE:?Fill it in at the top of this file}"
    - BASE="${CI_MERGE_REQUEST_DIFF_BASE_SHA:-}"
  artifacts:
    when: always
    paths: [doctorial-reports/]
    reports:
      junit: doctorial-reports/*.xml

docs-check:
  extends: .doctorial
  script:
    - doctorial check ${BASE:+--changed "$BASE"} --junit doctorial-reports/check.xml

docs-run:
  extends: .doctorial
  script:
    - >-
      doctorial run ${BASE:+--changed "$BASE"} --cluster "$PROFILE" --yes
      --junit doctorial-reports/run.xml --archive doctorial-reports/logs
