"""The project's Compute Engine instances and Cloud TPUs that Ray's launcher has made."""

import datetime
import itertools
import secrets
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from doctorial.emulator.apis.metadata import Identity
from doctorial.emulator.machines.provisioner import Provisioner, jax_variables
from doctorial.emulator.ray import catalog, required_programs
from doctorial.emulator.ray.hosts import Host
from doctorial.emulator.ray.isolation import COORDINATOR_PORT, Ports
from doctorial.emulator.web import ApiError
from doctorial.results.ledger import Ledger
from doctorial.tools.tpus import Slice

Kind = Literal["instance", "tpu"]
COMPUTE = "https://www.googleapis.com/compute/v1"
MOST_HOSTS_IN_A_SLICE, MOST_TPU_HOSTS, MOST_INSTANCES = 2, 4, 4


@dataclass
class Node:
    kind: Kind
    name: str
    zone: str
    resource: dict[str, Any]  # as its API describes it
    hosts: list[Host]

    @property
    def is_up(self) -> bool:
        return self.hosts[0].vm.is_up

    @property
    def is_preemptible(self) -> bool:
        return any(self.resource.get("schedulingConfig", {}).get(key) for key in ("preemptible", "spot"))


class Fleet:
    def __init__(self, folder: Path, provisioner: Provisioner, ports: Ports, ledger: Ledger) -> None:
        self._nodes: list[Node] = []
        self._every_host: list[Host] = []
        self._folder, self._provisioner, self.ports, self._ledger = folder, provisioner, ports, ledger
        self._addresses = (f"127.0.{1 + count // 250}.{2 + count % 250}" for count in itertools.count())
        self._lock = threading.RLock()
        self._closed = False

    def nodes(self, kind: Kind, zone: str = "") -> list[Node]:
        return [node for node in list(self._nodes) if node.kind == kind and zone in ("", node.zone)]

    def find(self, kind: Kind, zone: str, name: str) -> Node | None:
        return next((node for node in self.nodes(kind, zone) if node.name == name), None)

    def host_at(self, address: str) -> Host | None:
        hosts = (host for node in list(self._nodes) for host in node.hosts)
        return next((host for host in hosts if host.address == address and host.vm.is_up), None)

    def logs(self) -> dict[str, Path]:
        """Of all the hosts that there have been."""
        return {name: path for host in list(self._every_host) for name, path in host.logs().items()}

    def create_instance(self, project: str, zone: str, body: dict[str, Any]) -> None:
        catalog.check_instance(body, zone)
        with self._lock:
            self._admit("instance", zone, name := body["name"], body)
            if len(self.nodes("instance")) >= MOST_INSTANCES:
                raise ApiError(403, f"Quota 'INSTANCES' exceeded. Limit: {MOST_INSTANCES} in region {zone[:-2]}.")
            identity = Identity(zone, {}, next(self._addresses), self._network(zone, body))
            host = Host(self._provisioner, name, identity, {}, project, self._log(name))
            host.docker.is_installed = required_programs.boots_with_docker(body)
            place = f"{COMPUTE}/projects/{project}/zones/{zone}"
            interface: dict[str, Any] = (body.get("networkInterfaces") or [{}])[0] | {"networkIP": host.address}
            if interface.get("accessConfigs"):
                interface["accessConfigs"] = [interface["accessConfigs"][0] | {"natIP": host.address}]
            resource = body | {
                "machineType": f"{place}/machineTypes/{body['machineType'].rpartition('/')[2]}",
                "networkInterfaces": [interface],
                "labelFingerprint": secrets.token_hex(6),
                "creationTimestamp": now(),
                "selfLink": f"{place}/instances/{name}",
                "status": "RUNNING",
                "zone": place,
            }
            self._add(Node("instance", name, zone, resource, [host]))

    def create_tpu(self, project: str, zone: str, name: str, body: dict[str, Any]) -> None:
        shape = catalog.tpu_slice(body, zone)
        with self._lock:
            self._admit("tpu", zone, name, body)
            self._check_quota(shape, zone)
            network, serial = self._network(zone, body), secrets.token_hex(4)
            coordinator = f"127.0.0.1:{self.ports.claim(name, COORDINATOR_PORT)}"
            hosts = []
            for index in range(shape.hosts):
                attributes = {"accelerator-type": shape.name, "instance-id": name, "agent-worker-number": str(index)}
                attributes["tpu-env"] = f"ACCELERATOR_TYPE: '{shape.name}'\nTOPOLOGY: '{shape.topology}'\n"
                chips = jax_variables(coordinator, shape.chips_per_host)
                chips["DOCTORIAL_TPU_WORKER"] = f"{index}/{shape.hosts}"
                identity, own = Identity(zone, attributes, next(self._addresses), network), f"t1v-n-{serial}-w-{index}"
                hosts.append(Host(self._provisioner, own, identity, chips, project, self._log(own)))
            resource = body | {
                "name": f"projects/{project}/locations/{zone}/nodes/{name}",
                "acceleratorConfig": {"type": shape.family.name.upper(), "topology": shape.topology},
                "networkEndpoints": [
                    {"ipAddress": host.address, "accessConfig": {"externalIp": host.address}} for host in hosts
                ],
                "createTime": now(),
                "health": "HEALTHY",
                "state": "READY",
            }
            self._ledger.note("emulated", "a Ray cluster's TPUs", "a machine for each host, a CPU device for each chip")
            self._add(Node("tpu", name, zone, resource, hosts))

    def preempt(self, node: Node) -> None:
        with self._lock:
            node.resource["state"] = "PREEMPTED"
            node.resource.pop("health", None)
            for host in node.hosts:
                host.shut_down()

    def delete(self, node: Node) -> None:
        with self._lock:
            self._nodes = [other for other in self._nodes if other is not node]
            for host in node.hosts:
                host.shut_down()
                host.vm.remove()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for node in self._nodes:
                self.delete(node)

    def _admit(self, kind: Kind, zone: str, name: str, body: dict[str, Any]) -> None:
        if self._closed:
            raise ConnectionError
        catalog.check_name(name)
        catalog.check_labels(body.get("labels", {}))
        if self.find(kind, zone, name):
            raise ApiError(409, f"The resource '{name}' already exists.")

    def _check_quota(self, shape: Slice, zone: str) -> None:
        in_use = sum(len(node.hosts) for node in self.nodes("tpu") if node.is_up)
        if shape.hosts > MOST_HOSTS_IN_A_SLICE or in_use + shape.hosts > MOST_TPU_HOSTS:
            limit = f"slices of up to {MOST_HOSTS_IN_A_SLICE} hosts, and {MOST_TPU_HOSTS} hosts in all"
            self._ledger.note("emulated", f"the quota that refused a {shape.name}", limit)
            raise ApiError(429, f"RESOURCE_EXHAUSTED: Quota exceeded for {shape.name} in zone {zone}. Limit: {limit}.")

    def _add(self, node: Node) -> None:
        self._ledger.note("real", "Ray", "its launcher, head, workers, autoscaler, Jobs API and dashboard")
        self._ledger.note("emulated", "Compute Engine and the Cloud TPU API", "each host is a set of processes here")
        self._ledger.note(
            "not checked", "a Ray node's disks, boot image, service account and firewall, and any route to it"
        )
        self._nodes.append(node)
        self._every_host += node.hosts

    def _log(self, host: str) -> Path:
        return self._folder / "logs" / "ray" / f"{host}.log"

    @staticmethod
    def _network(zone: str, body: dict[str, Any]) -> str:
        return f"{zone}/{body.get('labels', {}).get('ray-cluster-name')}"


def now() -> str:
    return datetime.datetime.now(datetime.UTC).isoformat()
