"""A cluster config as a reader would write it, with Ray's own start commands for workers."""

import yaml

REGISTRY = "us-east5-docker.pkg.dev"
IMAGE = f"{REGISTRY}/demo-project/images/node:1"
DOCKERFILE = """\
FROM python:3.11-slim
RUN apt-get install -y google-cloud-cli openssh-client rsync && pip install 'ray[default]' google-api-python-client
WORKDIR /app
COPY baked.txt .
"""
INSTALLED = ["ray[default]", "google-api-python-client"]  # on the reader's machine
FRONT_MATTER = f"---\ntutorial:\n  installed: {INSTALLED}\n---\n"
PREPARE = f"""
gcloud config set project $PROJECT_ID
gcloud config set compute/zone $ZONE
gcloud artifacts repositories create images --repository-format docker --location us-east5
gcloud auth configure-docker {REGISTRY} --quiet
docker build -t {IMAGE} . && docker push {IMAGE}
printf sesame | gcloud secrets create word --data-file=-
"""
START_HEAD = "ray start --head --port=6379 --dashboard-host=0.0.0.0 --autoscaling-config=~/ray_bootstrap_config.yaml"
INSTALL_DOCKER = "command -v docker || sudo apt-get install -y docker.io"
BOOT_DISK = {"boot": True, "initializeParams": {"sourceImage": "projects/ubuntu-os-cloud/global/images/family/ubuntu"}}


def tpu(name, **more):
    node = {"acceleratorType": name, "runtimeVersion": "v2-alpha-tpuv5", "schedulingConfig": {"preemptible": True}}
    return {"min_workers": 0, "max_workers": 1, "resources": {"CPU": 120, "TPU": 4}, "node_config": node | more}


def config(**changes):
    head = {"resources": {"CPU": 0}, "node_config": {"machineType": "n2-standard-8", "disks": [BOOT_DISK]}}
    return {
        "cluster_name": "demo",
        "max_workers": 2,
        "idle_timeout_minutes": 0.1,
        "provider": {
            "type": "gcp",
            "project_id": "demo-project",
            "region": "us-east5",
            "availability_zone": "us-east5-a",
        },
        "docker": {
            "image": IMAGE,
            "container_name": "ray",
            "run_options": ["-e GREETING='good day'"],
            "worker_run_options": ["--privileged"],
        },
        "initialization_commands": [INSTALL_DOCKER, f"gcloud auth configure-docker {REGISTRY} --quiet"],
        "setup_commands": ['echo "export WORD=$(gcloud secrets versions access latest --secret word)" >> ~/.bashrc'],
        "head_setup_commands": [],
        # The second autoscaler takes each machine for one Ray node, and so deletes a slice of two hosts.
        "head_start_ray_commands": ["ray stop", f"RAY_enable_autoscaler_v2=0 {START_HEAD}"],
        "head_node_type": "head",
        "available_node_types": {"head": head, "slice": tpu("v5p-16")},
    } | changes


def prepare(reader, settings=None, dockerfile=DOCKERFILE):
    files = {"Dockerfile": dockerfile, "baked.txt": "from the image\n"}
    reader.write(files | {"cluster.yaml": yaml.safe_dump(settings or config())})
    reader.ok(PREPARE)
