"""Starts a pod's process: in a copy of its image, with the variables that a pod on a TPU node gets."""

import re
import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path

from doctorial import processes
from doctorial.emulator.apis.metadata import Identity
from doctorial.emulator.checkpointing.driver import Driver
from doctorial.emulator.diagnostics import injected_variables
from doctorial.emulator.gke.model import PATHWAYS_HEAD, JobSet, Pod, Spec
from doctorial.emulator.gke.objects import pod_labels
from doctorial.emulator.images.files import inside
from doctorial.emulator.logging.containers import Container
from doctorial.emulator.logging.entries import container_source
from doctorial.emulator.logging.store import LogStore
from doctorial.emulator.machines.provisioner import Provisioner, jax_variables
from doctorial.emulator.programs import BASH
from doctorial.shell.pod_failures import TERMINATION_LOG, HiddenFailure, first_hidden, reports_in
from doctorial.shell.reports import Report
from doctorial.shell.watching import Watch, watched

SHELLS = {"bash": BASH, "sh": "/bin/sh"}
LONGEST_MESSAGE = 4096


def expand_references(text: str, variables: Mapping[str, str]) -> str:
    """Kubernetes puts in `$(NAME)` and halves `$$` before any shell sees a command or a variable."""
    return re.sub(r"\$\$|\$\((\w+)\)", lambda found: variables.get(found[1], found[0]) if found[1] else "$", text)


def script_of(spec: Spec, variables: Mapping[str, str]) -> str:
    if spec.words:
        return shlex.join(expand_references(word, variables) for word in spec.words)
    return expand_references(spec.command, variables)


class PodRunner:
    def __init__(self, folder: Path, provisioner: Provisioner, logs: LogStore, driver: Driver) -> None:
        self._folder, self.provisioner, self.logs, self.driver = folder, provisioner, logs, driver

    def log(self, jobset: JobSet, host: str) -> Path:
        return self._folder / "logs" / jobset.id / f"{host}.log"

    def root(self, jobset: JobSet, pod: Pod) -> Path:
        return self.provisioner.roots / f"{jobset.id}-{pod.host}"

    def start(self, jobset: JobSet, pod: Pod, port: int) -> processes.Child:
        """`port` is free for the JAX coordinator."""
        image, root = self.provisioner.images.by_id[jobset.image_id], self.root(jobset, pod)
        self.remove(jobset, pod)
        self.provisioner.unpack(image, root)
        if jobset.spec.ramdisk:
            mount = inside(root, jobset.spec.ramdisk)
            mount.parent.mkdir(parents=True, exist_ok=True)
            shutil.rmtree(mount, ignore_errors=True)
            mount.symlink_to(self.driver.disks[pod.node].folder)
        paths = self.provisioner.paths(root)
        paths.localise_scripts()

        declared: dict[str, str] = {}
        for name, value in (self._pathways_variables(jobset) | jobset.spec.variables).items():
            declared[name] = expand_references(value, declared)
        injected = injected_variables(jobset.spec.name, jobset.created)
        declared = self._tpu_variables(jobset, pod, port) | injected | declared
        variables = image.variables | declared
        folder = inside(root, image.workdir)
        environment = {**self.provisioner.shared, "HOME": f"{root}/root", "TMPDIR": f"{root}/tmp"}
        environment["HOSTNAME"] = pod.node if jobset.spec.kind == "JobSet" else pod.name  # launchers use hostNetwork
        environment |= {name: paths.localise(value) for name, value in variables.items()}
        environment["PATH"] = self.provisioner.furnish(image, root, variables["PATH"], "gke", pod.node, Identity())
        environment["PWD"] = str(folder)
        command, shell = paths.localise(script_of(jobset.spec, declared)), jobset.spec.shell
        (reports := self._reports(jobset, pod.host)).unlink(missing_ok=True)
        (message := self._message(jobset, pod.host)).parent.mkdir(parents=True, exist_ok=True)
        message.write_bytes(b"")
        command = command.replace(TERMINATION_LOG, shlex.quote(str(message)))
        return Container(
            [SHELLS[shell], "-c", watched(command, Watch(str(reports), variables=True)), shell],
            folder=folder,
            environment=environment,
            log=self.log(jobset, pod.host),
            root=root,
            logs=self.logs,
            source=container_source(pod.name, jobset.spec.container, pod.node, labels=pod_labels(jobset, pod)),
        )

    def hidden_failure(self, jobset: JobSet) -> HiddenFailure | None:
        """The first so far in the workload's present pods. Those of an attempt that was restarted do not count."""
        for host in (pod.host for pod in jobset.pods if pod.host):
            if found := first_hidden(host, self._reported(jobset, host), self.log(jobset, host).read_bytes):
                return found
        return None

    def unset_variables(self, jobset: JobSet) -> list[str]:
        """Those that the workload's command has read, and that its pods do not have."""
        reports = (report for pod in jobset.pods if pod.host for report in self._reported(jobset, pod.host))
        return sorted({report.extra for report in reports if report.kind == "variable"})

    def termination_message(self, jobset: JobSet, pod: Pod) -> str:
        return self._message(jobset, pod.host).read_bytes()[-LONGEST_MESSAGE:].decode(errors="replace")

    def _reported(self, jobset: JobSet, host: str) -> list[Report]:
        path = self._reports(jobset, host)
        return reports_in(path.read_text("utf-8", errors="replace")) if path.exists() else []

    def _reports(self, jobset: JobSet, host: str) -> Path:
        return self.log(jobset, host).with_suffix(".failures")

    def _message(self, jobset: JobSet, host: str) -> Path:
        return self.log(jobset, host).with_suffix(".message")

    def remove(self, jobset: JobSet, pod: Pod) -> None:
        shutil.rmtree(self.root(jobset, pod), ignore_errors=True)

    @staticmethod
    def _pathways_variables(jobset: JobSet) -> dict[str, str]:
        if not jobset.spec.pathways:
            return {}
        return {
            "PATHWAYS_HEAD": f"{jobset.spec.name}-{PATHWAYS_HEAD}-0-0.{jobset.spec.name}",
            "JAX_PLATFORMS": "proxy",
            "XCLOUD_ENVIRONMENT": "GCP",
            "JAX_BACKEND_TARGET": "grpc://$(PATHWAYS_HEAD):29000",
        }

    @staticmethod
    def _tpu_variables(jobset: JobSet, pod: Pod, port: int) -> dict[str, str]:
        shape = jobset.spec.pool.slice
        if jobset.spec.pathways:
            return {"JOB_COMPLETION_INDEX": "0", "DOCTORIAL_SLICE_CHIPS": str(shape.chips)}
        index = {"JOB_COMPLETION_INDEX": str(pod.index)} if jobset.spec.is_indexed else {}
        if not jobset.spec.on_tpus:
            return index | {"JAX_PLATFORMS": "cpu"}
        return {
            **index,
            "TPU_WORKER_ID": str(pod.index),
            "TPU_WORKER_HOSTNAMES": ",".join(["127.0.0.1"] * shape.hosts),
            "TPU_ACCELERATOR_TYPE": shape.name,
            "TPU_TOPOLOGY": shape.topology,
            "TPU_CHIPS_PER_HOST_BOUNDS": "2,2,1",
            "TPU_HOST_BOUNDS": jobset.spec.pool.host_bounds,
            "TPU_SKIP_MDS_QUERY": "true",
            **jax_variables(f"127.0.0.1:{port}", shape.chips_per_host),
        }
