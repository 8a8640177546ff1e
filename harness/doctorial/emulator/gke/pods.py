"""Starts a pod's process: in a machine over its image, with the variables that a pod on a TPU node gets."""

import functools
import re
import shlex
from collections.abc import Callable, Mapping
from pathlib import Path

from doctorial.emulator.checkpointing.driver import Driver
from doctorial.emulator.diagnostics import injected_variables
from doctorial.emulator.failures import Gap
from doctorial.emulator.gke.model import PATHWAYS_HEAD, JobSet, Pod, Spec
from doctorial.emulator.gke.objects import pod_labels
from doctorial.emulator.images.files import absolute
from doctorial.emulator.images.image import Image
from doctorial.emulator.logging.containers import Container
from doctorial.emulator.logging.entries import container_source
from doctorial.emulator.logging.store import LogStore
from doctorial.emulator.machines.gaps import tail_of
from doctorial.emulator.machines.guest import Guest, Order, Site, remove_files
from doctorial.emulator.machines.provisioner import Provisioner, jax_variables
from doctorial.shell.pod_failures import TERMINATION_LOG, HiddenFailure, first_hidden, reports_in
from doctorial.shell.reports import Report
from doctorial.shell.watching import Watch, watched

LONGEST_MESSAGE = 4096


def expand_references(text: str, variables: Mapping[str, str]) -> str:
    """Kubernetes puts in `$(NAME)` and halves `$$` before any shell sees a command or a variable."""
    return re.sub(r"\$\$|\$\((\w+)\)", lambda found: variables.get(found[1], found[0]) if found[1] else "$", text)


def script_of(spec: Spec, image: Image, variables: Mapping[str, str]) -> str:
    words = [expand_references(word, variables) for word in spec.words]
    if spec.follows_entrypoint and (image.entrypoint or not spec.command):
        script = [spec.shell, "-c", expand_references(spec.command, variables)]
        words = [*image.entrypoint, *(words or (script if spec.command else image.cmd))]
    if words:
        return shlex.join(words)
    return expand_references(spec.command, variables)


class PodRunner:
    def __init__(self, folder: Path, provisioner: Provisioner, logs: LogStore, driver: Driver) -> None:
        self._folder, self.provisioner, self.logs, self.driver = folder, provisioner, logs, driver
        self._guests: dict[str, Guest] = {}

    def log(self, jobset: JobSet, host: str) -> Path:
        return self._folder / "logs" / jobset.id / f"{host}.log"

    def prepare(self, jobset: JobSet, port: int, pod: Pod) -> Callable[[], Container]:
        """Open its machine, and return what starts its command. `port` is free for the JAX coordinator."""
        spec, image = jobset.spec, self.provisioner.images.by_id[jobset.image_id]
        self.remove(jobset, pod)
        reports, message = self._reports(jobset, pod.host), self._message(jobset, pod.host)
        message.parent.mkdir(parents=True, exist_ok=True)
        for file in (reports, message):
            file.write_bytes(b"")
        mounts = {str(reports): reports, TERMINATION_LOG: message}
        if spec.ramdisk:
            mounts[absolute(spec.ramdisk)] = self.driver.disks[pod.node].folder

        declared: dict[str, str] = {}
        for name, value in (self._pathways_variables(jobset) | spec.variables).items():
            declared[name] = expand_references(value, declared)
        declared = injected_variables(spec.name, jobset.created) | declared
        site = Site("gke", pod.node, chips=self._tpu_variables(jobset, pod, port))
        hostname = pod.node if spec.kind == "JobSet" else pod.name  # launchers use hostNetwork
        order = Order(self._name(jobset, pod), hostname, site, image, declared, mounts=mounts)
        guest = self._guests[order.name] = self.provisioner.open(order)
        pod.root = guest.root

        script = guest.localise(script_of(spec, image, {**site.chips, **declared}))
        shell = guest.bash if spec.shell == "bash" else "/bin/sh"
        command = [shell, "-c", watched(script, Watch(str(reports), variables=True)), spec.shell]
        source = container_source(pod.name, spec.container, pod.node, labels=pod_labels(jobset, pod))
        return functools.partial(Container, guest, command, self.log(jobset, pod.host), self.logs, source)

    def gap(self, jobset: JobSet, pod: Pod) -> Gap | None:
        """Why a pod that has failed might have worked on a real cluster, if it might."""
        return self._guests[self._name(jobset, pod)].gap(tail_of(self.log(jobset, pod.host)), "it")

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
        if guest := self._guests.pop(self._name(jobset, pod), None):
            guest.shut_down()
        remove_files(self.provisioner.roots / self._name(jobset, pod))

    @staticmethod
    def _name(jobset: JobSet, pod: Pod) -> str:
        return f"{jobset.id}-{pod.host}"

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
