{# A Jinja template. `text` makes a value one YAML string, and `shell` makes it one shell word. #}
{% set registry = region ~ "-docker.pkg.dev" %}
{% set subnet = subnetwork if "/" in subnetwork else "projects/%s/regions/%s/subnetworks/%s" % (project, region, subnetwork) %}
{% set account = service_account or "ray-autoscaler-sa-v1@%s.iam.gserviceaccount.com" % project %}
{% macro read_secrets() %}
{% for variable, secret in secrets.items() %}
    {{ variable }}="$(gcloud secrets versions access latest --secret={{ secret }} --project={{ project }})" &&
    export {{ variable }} &&
{% endfor %}
{% endmacro %}
cluster_name: {{ name }}-{{ region }}
max_workers: {{ tpus.values() | sum(attribute="max_slices") }}  # Ray counts a slice as one worker
idle_timeout_minutes: {{ idle_minutes }}

provider:
  type: gcp
  project_id: {{ project | text }}
  region: {{ region }}
  availability_zone: {{ zone }}
  use_internal_ips: {{ (not external_ips) | text }}

auth_mode: token
auth:
  ssh_user: ubuntu

docker:
  image: {{ registry }}/{{ project }}/{{ image }}
  container_name: ray
  pull_before_run: true
  run_options:
    - --ulimit nofile=65536:65536
    - -e RAY_USAGE_STATS_ENABLED=0
    - -e TRAINER_REGION={{ region }}
    - -e TRAINER_PREFIX={{ prefix.rstrip("/") }}
    - -e TRAINER_TPU_TYPES={{ tpus | join(",") }}
{% for variable, value in env.items() %}
    - {{ ("-e " ~ (variable ~ "=" ~ value) | shell) | text }}
{% endfor %}
  worker_run_options:  # what a container needs to use the chips
    - --privileged
    - --ulimit memlock=-1:-1

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}  # so that no task runs here
    node_config:
      machineType: {{ head_machine_type | text }}
      disks:
        - boot: true
          autoDelete: true
          type: PERSISTENT
          initializeParams:
            diskSizeGb: {{ head_disk_gb }}
            diskType: {{ "zones/%s/diskTypes/%s" | format(zone, head_disk_type) | text }}
            sourceImage: {{ head_disk_image | text }}
      networkInterfaces:
        - subnetwork: {{ subnet | text }}
{% if external_ips %}
          accessConfigs: [{name: External NAT, type: ONE_TO_ONE_NAT}]
{% endif %}
      serviceAccounts:
        - email: {{ account | text }}
          scopes: ["https://www.googleapis.com/auth/cloud-platform"]
{% for type, tpu in tpus.items() %}
  tpu-{{ type }}:
    min_workers: {{ tpu.min_slices }}
    max_workers: {{ tpu.max_slices }}
    resources: {CPU: {{ tpu.cpus }}, TPU: {{ shape(type).chips_per_host }}}  # on each host
    node_config:
      acceleratorType: {{ type }}
      runtimeVersion: {{ (tpu.runtime_version or shape(type).runtime_version) | text }}
      schedulingConfig: {preemptible: {{ tpu.preemptible | text }}}
      networkConfig:
        subnetwork: {{ subnet | text }}
        enableExternalIps: {{ external_ips | text }}
      serviceAccount:
        email: {{ account | text }}
        scope: ["https://www.googleapis.com/auth/cloud-platform"]
{% endfor %}

# On each machine, before its container starts.
initialization_commands:
  - command -v docker || (curl -fsSL https://get.docker.com | sudo sh)
  - sudo usermod -aG docker "$USER"
  # Ray reuses an ssh login from before that line, which is not in the group.
  - sudo chmod 666 /var/run/docker.sock
  - gcloud auth configure-docker {{ registry }} --quiet

# In each container. Ray's defaults for these would install over the image's packages.
setup_commands: {{ setup_commands | text }}
head_setup_commands: []
worker_setup_commands: []

# Secrets go from Secret Manager into Ray's environment, and never to a file.
# The first autoscaler is asked for, because the second takes each machine for one Ray node, and a slice has several.
head_start_ray_commands:
  - ray stop
  - >-
{{ read_secrets() }}    RAY_enable_autoscaler_v2=0 ray start --head --port=6379 --disable-usage-stats
    --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - >-
{{ read_secrets() }}    ray start --address="$RAY_HEAD_IP:6379"
