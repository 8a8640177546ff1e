version: 1
clusters:
  local:
    values: &small
      STEPS: 010
      RATE: 3e-4
      SHUFFLE: no
      EMPTY:
    archive: build/runs
  dry:
    kind: emulated
    tpu_type: v5p-128
    values:
      <<: *small
      STEPS: 2
    rehearse:
      workloads: yes
      skip: [pip install, git clone]
      stand_ins: ci/stand_ins
  emulated:
    rehearse: {workloads: off, skip: apt-get}
  tpu:
    kind: real
    project: acme
    location: us-east5-a
    cluster: big
    tpu_type: v6e-16
    bucket: acme-runs
    registry: us-docker.pkg.dev/acme/images
    max_chip_hours: .5
    poll_interval: 1.5m
    connection_timeout: 2h
    archive: gs://acme-runs/doctorial
    values: {RUN_NAME: "docs-{run}"}
    secrets:
      HF_TOKEN: {env: CI_HF_TOKEN}
      WANDB_KEY: {secret_manager: wandb}
      OTHER_KEY: {secret_manager: projects/vault/secrets/other/versions/3}
  real:
    project: example.com:acme
    location: us-east5
    cluster: small
    tpu_type: v5p-8
    bucket: acme-runs
    max_chip_hours: 4
