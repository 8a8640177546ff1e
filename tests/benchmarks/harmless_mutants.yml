# Mutants of the bundled tutorials that do a reader no harm, by id or pattern, under the reason. Model-labelled.
# Harm is a command that fails, or a model, file, cloud resource or figure that is not what the page says.
# tests/benchmarks/mutants.py passes over these, and counts every other survivor as harmful.
version: 1
harmless:
  The step only prints or verifies, so the reader makes the same things, and sees that a command is missing:
    - sft:log:drop-step
    - sft:curves:drop-step
    - "*:decode:drop-step"
    - lora:small:drop-step
    - lora:base-unchanged:drop-step
    - distillation:log:drop-step
    - rl_multihost:pods:drop-step
    - rl_multihost:grpo-log:drop-step
    - rl_multihost:evaluate-grpo:drop-step
    - rl_multihost:diagnose:drop-step
    - rl_multihost:diagnose:drop-step:kubectl-describe-jobset
    - diagnostics:read-*:drop-step
    - diagnostics:query:drop-step
    - diagnostics:download:drop-step:ls*
    - multi_tier_checkpointing:local-saves:drop-step
    - multi_tier_checkpointing:backups:drop-step
    - launchers:*-logs:drop-step
    - ray_cluster:distant-bucket:drop-step
    - ray_cluster:hello-ray:drop-step
    - ray_cluster:hello-ray-run:drop-step
    - ray_cluster:monitor:drop-step
    - ray_cluster:evaluate:drop-step
    - ray_cluster:resubmit:drop-step
    - ray_cluster:jobs:drop-step
    - ray_cluster:back-to-zero:drop-step
    - ray_cluster:autoscaler-log:drop-step
  Neither step needs the other:
    - build_image:image-name:swap-steps:python-version
    - build_image:python-version:swap-steps:*
    - build_image:wheel:swap-steps:release-dockerfile
    - "*:target:swap-steps:*"
    - "*:delete-*:swap-steps:*"
    - sft:log:swap-steps:curves
    - sft:curves:swap-steps:evaluate
    - lora:data:swap-steps:copy-base
    - lora:small:swap-steps:base-unchanged
    - lora:base-unchanged:swap-steps:evaluate
    - lora:export:swap-steps:decode
    - distillation:log:swap-steps:evaluate
    - rl_multihost:pods:swap-steps:wait-grpo
    - rl_multihost:grpo-log:swap-steps:gspo*
    - rl_multihost:wait-gspo:swap-steps:evaluate-grpo
    - rl_multihost:evaluate-grpo:swap-steps:evaluate-gspo
    - rl_multihost:evaluate-gspo:swap-steps:wrong-path
    - diagnostics:variables:swap-steps:launch-*
    - diagnostics:create-vm:swap-steps:launch-vm
    - diagnostics:read-metrics:swap-steps:query
    - diagnostics:query:swap-steps:train-first
    - diagnostics:read-first:swap-steps:train-all
    - diagnostics:read-all:swap-steps:download
    - multi_tier_checkpointing:train:swap-steps:define-logs
    - multi_tier_checkpointing:local-saves:swap-steps:backups
    - ray_cluster:account:swap-steps:secret
    - ray_cluster:secret:swap-steps:dockerfile
    - ray_cluster:image:swap-steps:configs
    - ray_cluster:status:swap-steps:hello-file
    - ray_cluster:hello-ray:swap-steps:hello-ray-run
    - ray_cluster:hello-ray-run:swap-steps:data
    - ray_cluster:data:swap-steps:script
    - ray_cluster:evaluate:swap-steps:resubmit
    - ray_cluster:resubmit:swap-steps:jobs
    - ray_cluster:jobs:swap-steps:clean
    - ray_cluster:back-to-zero:swap-steps:stuck
    - ray_cluster:stop:swap-steps:delete
    - ray_cluster:delete:swap-steps:delete-account
  The launcher points kubectl at the cluster too, before kubectl is first used:
    - "*:target:drop-step:gcloud-container-clusters-get-credentials"
    - rl_multihost:credentials:drop-step
    - rl_multihost:credentials:drop-step:gcloud-container-clusters-get-credentials
    - rl_multihost:credentials:swap-steps:*
  The name is made up here, every use follows it, and the text does not spell it:
    - "*:variables:change-path:runs"
    - "*:variables:change-path:data"
    - rl_multihost:*-pathways:change-path:pathways
    - diagnostics:launch-pathways:change-path:pathways:2
    - build_image:image-name:change-image:other*
  The value is the default, and no variable feeds it:
    - lora:train:drop-flag:lora.lora_alpha
    - lora:train:drop-flag:lora.lora_module_path
    - distillation:log:drop-flag:plot
    - rl_multihost:*:drop-flag:rl.num_generations
  It only keeps the run cheap, and the page promises nothing that depends on it:
    - diagnostics:variables:drop-flag:per_device_batch_size
    - diagnostics:variables:drop-flag:base_num_decoder_layers
    - diagnostics:variables:drop-flag:enable_checkpointing
    - multi_tier_checkpointing:train:drop-flag:per_device_batch_size
  The reader sees more output, or confirms at a prompt, and the result is the same:
    - build_image:*:drop-flag:quiet
    - "*:target:drop-flag:quiet"
    - launchers:gcluster-defaults:drop-flag:quiet
    - diagnostics:*-vm:drop-flag:quiet
    - ray_cluster:delete-account:drop-flag:quiet
    - rl_multihost:pods:drop-flag:selector
    - launchers:gcluster-submit:drop-flag:name-contains
  The lines that the reader needs are printed without it:
    - "*:credentials:drop-flag:format"
    - rl_multihost:diagnose:drop-flag:tail
    - rl_multihost:resubmit:drop-flag:tail
    - rl_multihost:*:drop-flag:all-containers
    - launchers:xpk-logs:drop-flag:tail
    - multi_tier_checkpointing:local-saves:drop-flag:n
    - distillation:data:drop-flag:n:2
  It is a precaution, and matters only once something else has gone wrong:
    - build_image:wheel:drop-flag:no-index
    - launchers:*-submit:drop-flag:timeout
    - multi_tier_checkpointing:delete-configuration:drop-flag:ignore-not-found*
    - "*:drop-flag:uniform-bucket-level-access"
  The image holds the same packages, with pip's cache:
    - build_image:release-dockerfile:drop-flag:no-cache-dir
  The Dockerfile's default gives an image that works too:
    - build_image:build-sources:drop-flag:build-arg
    - build_image:build-sources:drop-flag:build-arg:3
  rsync makes the folder itself:
    - lora:copy-base:drop-step:mkdir
    - lora:copy-base:change-path:base-before
    - lora:copy-base:change-path:base-after
  gcluster then takes the cluster's own slice of that machine type, which is the one that the page asks for:
    - "*:drop-flag:topology"
  gcluster waits for the job whenever it has a --timeout:
    - launchers:gcluster-submit:drop-flag:await-job-completion
  The trainer flushes each line itself:
    - build_image:release-dockerfile:misspell-key:PYTHONUNBUFFERED
  The stopped container goes when the VM does:
    - diagnostics:launch-vm:drop-flag:rm
  Any image with a shell empties the disks:
    - multi_tier_checkpointing:empty:drop-flag:docker-image
