"""One run of a container: a machine over its image, and its command in it."""

import os
import re
import subprocess

from doctorial.emulator.apis.metadata import Identity
from doctorial.emulator.failures import Gap
from doctorial.emulator.gke.cluster import Cluster
from doctorial.emulator.gke.kinds import Json
from doctorial.emulator.gke.kubelet.logs import LogReader, index_of, start_index
from doctorial.emulator.gke.kubelet.plans import Plan
from doctorial.emulator.gke.kubelet.services import NodeServices
from doctorial.emulator.gke.kubelet.status import ContainerStatus
from doctorial.emulator.gke.kubelet.volumes import Mounts
from doctorial.emulator.gke.network import host_name
from doctorial.emulator.gke.objects import labels_of, name_of, namespace_of, uid_of
from doctorial.emulator.gke.submissions import Host
from doctorial.emulator.images.files import absolute
from doctorial.emulator.logging.containers import Container
from doctorial.emulator.logging.entries import container_source
from doctorial.emulator.machines.gaps import TAIL_BYTES
from doctorial.emulator.machines.guest import TELLING_LINES, Order, Site, remove_files
from doctorial.shell.pod_failures import TERMINATION_LOG
from doctorial.shell.watching import Watch, watched

LONGEST_MESSAGE, MESSAGE_LINES = 4096, 80
PORT_IS_TAKEN = re.compile(rb"address already in use", re.IGNORECASE)


class Process:
    """Making it opens the machine, which takes a moment. The command waits for `start`."""

    def __init__(
        self,
        cluster: Cluster,
        services: NodeServices,
        pod: Json,
        host: Host,
        status: ContainerStatus,
        plan: Plan,
        volumes: Mounts,
    ) -> None:
        self._services, self._pod, self._host, self._spec, self._plan = services, pod, host, status.spec, plan
        self._cluster = cluster.spec
        self._index = index_of(services.folder, uid_of(pod), status.spec["name"], status.restarts)
        self._message = self._index.with_suffix(".message")
        self._message.parent.mkdir(parents=True, exist_ok=True)
        self._message.write_bytes(b"")
        message_path = absolute(status.spec.get("terminationMessagePath", TERMINATION_LOG))
        mounts = {**volumes.folders, str(host.reports): host.reports, message_path: self._message}

        name = f"{host.log.parent.name}-{host.name}-{uid_of(pod)[:8]}-{status.spec['name']}"
        place = {"cluster-name": cluster.spec.name, "cluster-location": cluster.spec.location}
        site = Site("gke", pod["spec"]["nodeName"], Identity(cluster.spec.zone, place), chips=plan.chips)
        order = Order(
            name, host_name(pod), site, plan.image, plan.variables, plan.folder, mounts, read_only=volumes.read_only
        )
        remove_files(services.provisioner.roots / name)
        self.guest = services.provisioner.open(services.network.attach(cluster, pod, order))
        self.guest.memory.tell = None  # a shortage is its workload's failure, and not that of the page's command
        self.container: Container | None = None
        self._input: tuple[int, ...] = ()

    def start(self) -> Container:
        pod, guest, host, plan = self._pod, self.guest, self._host, self._plan
        script = watched(guest.localise(plan.script), Watch(str(host.reports), variables=True))
        command = [guest.bash if plan.shell == "bash" else "/bin/sh", "-c", script, plan.shell]
        place = name_of(pod), self._spec["name"], pod["spec"]["nodeName"], namespace_of(pod)
        source = container_source(*place, labels_of(pod), self._cluster.name, self._cluster.location)
        on_output = start_index(self._index, host.log, guest.root)
        self._input = os.pipe() if self._spec.get("stdin") else ()  # nobody types, but it does not end either
        keys = self._input[0] if self._input else subprocess.DEVNULL
        self.container = Container(guest, command, host.log, self._services.logs, source, on_output, keys)
        return self.container

    def message(self, *, has_failed: bool) -> str:
        """What it wrote to its termination log."""
        text = self._message.read_bytes()
        if not text and has_failed and self._spec.get("terminationMessagePolicy") == "FallbackToLogsOnError":
            text = self._last_lines(MESSAGE_LINES)
        return text[-LONGEST_MESSAGE:].decode(errors="replace")

    def gap(self) -> Gap | None:
        """Why a command that has failed might have worked on a real cluster, if it might."""
        if PORT_IS_TAKEN.search(self._last_lines(TELLING_LINES)):
            return Gap("a port that it wants is taken, and here pods share this machine's ports")
        return self.guest.gap(self._last_lines(TAIL_BYTES)[-TAIL_BYTES:], "it")

    def kill(self) -> None:
        """Returns once all that it printed is in its log."""
        if self.container:
            self.container.stop(0)

    def remove(self) -> None:
        self.kill()
        for end in self._input:
            os.close(end)
        self.guest.remove()

    def _last_lines(self, count: int) -> bytes:
        reader = LogReader(self._index, lambda: True, count)
        try:
            return b"".join(reader.read(is_last=True))
        finally:
            reader.close()
