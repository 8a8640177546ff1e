"""Someone at a shell on the emulated cluster."""

import os
import subprocess
import time

from doctorial.clusters.emulated import EmulatedCluster
from doctorial.secrets import Secrets

VALUES = EmulatedCluster().values
AT = "--project {PROJECT_ID} --zone {ZONE} --cluster {GKE_CLUSTER}".format_map(VALUES)
SLICE = f"{AT} --tpu-type {VALUES['TPU_TYPE']}"
SHORTHANDS = {"AT": AT, "SLICE": SLICE, "ON_BASE": f"{SLICE} --docker-image {VALUES['BASE_IMAGE']}"}


class Reader:
    def __init__(self, project, scratch):
        project.mkdir(parents=True, exist_ok=True)
        self.project, self.scratch = project, scratch
        self.open()

    def open(self):
        clean = {"PATH": os.environ["PATH"], "HOME": str(self.project.parent), "LANG": "C.UTF-8"}
        self.session = EmulatedCluster().open(self.project, self.scratch, clean, Secrets())
        self.environment = {**self.session.environment, **VALUES, **SHORTHANDS}

    def write(self, files):
        for name, content in files.items():
            path = self.session.folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())

    def run(self, script, typed=""):
        command = ["bash", "-e", "-o", "pipefail", "-c", script]
        place = {"cwd": self.session.folder, "env": self.environment}
        return subprocess.run(command, **place, input=typed, capture_output=True, text=True, timeout=300)

    def ok(self, script, typed=""):
        result = self.run(script, typed)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def fails(self, script, status=1, typed=""):
        result = self.run(script, typed)
        assert result.returncode == status, result.stdout + result.stderr
        return result.stdout + result.stderr

    def submit(self, command, flags="$ON_BASE", name="job", verb="create"):
        self.environment["COMMAND"] = command
        self.ok(f'xpk workload {verb} --workload {name} {flags} --command "$COMMAND"')

    def ended(self):
        """The latest workload, once it has stopped running."""
        until(lambda: self.session.workloads()[-1].state != "running")
        return self.session.workloads()[-1]

    def outputs(self, command, flags="$ON_BASE", verb="create"):
        """The lines that each host prints, for a workload that must succeed."""
        self.submit(command, flags, f"job-{len(self.session.workloads())}", verb)
        workload = self.ended()
        logs = [log.read_text() for log in workload.logs.values()]
        assert workload.state == "succeeded", (workload, logs)
        return [log.splitlines()[1:-2] for log in logs]

    def ledger(self, fidelity):
        return [entry.subject for entry in self.session.ledger() if entry.fidelity == fidelity]


def until(holds):
    deadline = time.monotonic() + 240
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.02)


CHECKPOINTING = """\
apiVersion: checkpointing.gke.io/v1
kind: CheckpointConfiguration
metadata:
  name: tiers
spec:
  cloudStorageBucketName: demo-bucket
  inMemoryVolumeSize: 1Gi
  nodeSelector:
    node.kubernetes.io/instance-type: ct5p-hightpu-4t
  tolerations:
  - {key: google.com/tpu, operator: Exists, effect: NoSchedule}
"""
WITH_RAM_DISK = "$ON_BASE --mtc-enabled --ramdisk-directory /local"


def node(index):
    return f"$(kubectl get nodes -l cloud.google.com/gke-tpu-topology -o jsonpath='{{.items[{index}].metadata.name}}')"


def pod(index):
    return f"pod -l batch.kubernetes.io/job-completion-index={index} --field-selector status.phase=Running"
