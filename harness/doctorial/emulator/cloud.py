"""The emulated project: its services, and the state that outlasts a session."""

import functools
import json
from collections.abc import Callable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import msgspec

from doctorial.emulator import names
from doctorial.emulator.apis import GoogleApis
from doctorial.emulator.compute.resources import Resources
from doctorial.emulator.containers.detached import Detached
from doctorial.emulator.containers.engine import Engine
from doctorial.emulator.diagnostics import Diagnostics
from doctorial.emulator.gcloud.config import Properties
from doctorial.emulator.gke.api.server import ControlPlane
from doctorial.emulator.gke.clusters import Clusters
from doctorial.emulator.gke.gcloud.container_api import container_api
from doctorial.emulator.gke.kubeconfig import add_context
from doctorial.emulator.gke.kubelet.services import NodeServices
from doctorial.emulator.gke.network import Network
from doctorial.emulator.gke.profile import ClusterProfile
from doctorial.emulator.gke.xpk.common import XpkSettings
from doctorial.emulator.gke.xpk.storages import Filestores
from doctorial.emulator.iam import Bindings, ServiceAccounts
from doctorial.emulator.images.registry import DockerLogins, Images
from doctorial.emulator.logging import api as logging_api
from doctorial.emulator.logging.store import LogStore
from doctorial.emulator.machines.guest import Site
from doctorial.emulator.machines.provisioner import Provisioner
from doctorial.emulator.project_names import ProjectNames
from doctorial.emulator.ray import jobs
from doctorial.emulator.ray.api import SERVICES, ProviderApi
from doctorial.emulator.ray.fleet import Fleet
from doctorial.emulator.ray.isolation import Isolation
from doctorial.emulator.secret_manager import StoredSecrets
from doctorial.emulator.stand_ins.call import Service
from doctorial.emulator.storage import StorageServer
from doctorial.emulator.tpu_vms.api import TpuApi
from doctorial.emulator.tpu_vms.queue import Queue, QueuedResource
from doctorial.emulator.tpu_vms.vms import Vm, Vms
from doctorial.emulator.web import Request, Response
from doctorial.errors import Refusal
from doctorial.files import read_state, write_atomically
from doctorial.results.ledger import Ledger, LedgerEntry
from doctorial.secrets import Secrets
from doctorial.shell.logins import Logins
from doctorial.tools.gcloud import override_name
from doctorial.tools.locations import region_of

STATE_VERSION = 1
DAMAGED, START_AGAIN = "this kept cluster is damaged or from another version", "Run from the start."
# The services whose whole state is a list or a mapping, by the name under which it is saved.
SETTINGS: dict[str, type] = {
    "gcloud": Properties,
    "xpk": XpkSettings,
    "filestores": Filestores,
    "docker_logins": DockerLogins,
    "secrets": StoredSecrets,
    "service_accounts": ServiceAccounts,
    "iam_bindings": Bindings,
}


class Cloud:
    is_apart = False

    def __init__(
        self,
        folder: Path,
        project: Path,
        inherited: Mapping[str, str],
        profile: ClusterProfile,
        log_delay: float,
        ready: Mapping[str, Path],
        secrets: Secrets,
        *,
        contain: bool,
    ) -> None:
        """`inherited` holds the machine's variables that pods need too, such as its proxies.

        `ready` has a Python environment for each glob of images' names.
        """
        self.folder, self._file = folder, folder / "state.json"
        state: dict = read_state(self._file, STATE_VERSION, dict, DAMAGED, START_AGAIN) if self._file.exists() else {}
        for key, wanted in profile.to_json().items():
            if state and (kept := state.get(key, ClusterProfile().to_json()[key])) != wanted:
                raise Refusal(f"this kept cluster has the {key} {kept}, not {wanted}", fix=START_AGAIN)
        self.project_names = ProjectNames(locations=(profile.location,))
        self.settings = {name: kind(state.get("settings", {}).get(name, ())) for name, kind in SETTINGS.items()}
        self.ledger = Ledger([LedgerEntry(**entry) for entry in state.get("ledger", [])], state.get("unmodelled", []))
        self.logs = LogStore(folder, self.ledger, log_delay)
        self.images = Images(
            folder / "images",
            state.get("images"),
            ready,
            contain=contain,
            ledger=self.ledger,
            inherited=inherited,
            secrets=secrets,
        )
        # The same port if it is free, for the sake of variables that were saved along with this state.
        self.storage = StorageServer(folder / "storage", self.ledger.unmodelled.append, state.get("storage_port", 0))
        if not state:
            self.storage.store.create_bucket(names.BUCKET, {"location": region_of(profile.location)})
        self.storage.__enter__()
        self.apis = GoogleApis(self.ledger, self.storage.url, self.settings["gcloud"])
        self.provisioner = Provisioner(
            folder, project, self.images, self.storage.environment | dict(inherited), self.apis, contain=contain
        )
        self.network = Network(folder, contain=contain)
        self.compute = Resources(state.get("compute", {}))
        nodes = NodeServices(
            folder, self.provisioner, self.logs, self.storage.store, self.ledger, self.network, self.compute
        )
        self.clusters = Clusters(nodes, profile, state.get("gke", {}))
        self.closing = self.clusters.closing
        self._control_plane = ControlPlane(self.clusters, self.ledger, state.get("api_server", {}).get("port", 0))
        if "jobsets" in state:
            self._take_up_first_release(state)
        self.diagnostics = Diagnostics(state.get("diagnostics", {}), self.ledger, self.clusters.nodes_by_pod)
        self._isolation = Isolation(self.provisioner.stand_ins / ".on-nodes" / names.RAY_SSH, self.apis.identities)
        vms = list(map(Vm.from_json, state.get("vms", [])))
        self.vms = Vms(self.provisioner, self._isolation.ports, self.compute, vms, state.get("leaving_vms", []))
        self.vms.shrinks_to = profile.slice if profile.shrinks else None
        self.queue = Queue(self.vms, msgspec.convert(state.get("queued_resources", []), list[QueuedResource]))
        self.fleet = Fleet(folder, self.provisioner, self._isolation.ports, self.ledger)
        self.ray_jobs = jobs.Jobs(self.fleet, self.ledger)
        self.apis.services |= {
            "logging.googleapis.com": functools.partial(logging_api.answer, self.logs),
            "hypercomputecluster.googleapis.com": self.diagnostics.answer,
            "machine": self._isolation.answer,
            jobs.SERVICE: self.ray_jobs.answer,
            **dict.fromkeys(SERVICES, ProviderApi(self.fleet, lambda: self.project_names.projects).answer),
        }
        services = [self.storage.store, self.logs, self.images, self.clusters, self.vms, self.fleet]
        self._docker = Engine(self.provisioner, Site("reader", names.READER_MACHINE))
        self.detached = Detached()
        services += [self._control_plane, self._docker, self.detached, self.compute, self.queue, secrets, Logins()]
        self._services: dict[type, Any] = {type(each): each for each in [*services, *self.settings.values()]}

    @property
    def only_admits(self) -> bool:
        return self.clusters.services.admit is not None

    def service(self, kind: type[Service]) -> Service:
        return self._services[kind]

    def serve_apart(self, screen: Callable[[Request], None]) -> dict[str, str]:
        """Serve the APIs as Google does, and return the variables that lead gcloud to them.

        `screen` sees each request first, and may raise ApiError, or ConnectionError to give no answer.
        """
        self.is_apart = True
        describe = functools.partial(container_api, self.clusters, *self._control_plane.serve_tls(screen))
        self.apis.services["container.googleapis.com"] = describe
        tpus = TpuApi(self.vms, self.queue, self.apis.services["tpu.googleapis.com"])
        self.apis.services["tpu.googleapis.com"] = tpus.answer
        self.apis.services["outside"] = functools.partial(self._answer_outsider, screen)
        root = f"{self.apis.url}/reader/{names.READER_MACHINE}/outside"
        return {override_name(name): f"{root}/{name}.googleapis.com/" for name in ("container", "tpu", "compute")}

    def _answer_outsider(self, screen: Callable[[Request], None], request: Request, _: str, path: str) -> Response:
        screen(request)
        host, _, rest = path.partition("/")
        return self.apis.services[host](request, host, rest)

    def _take_up_first_release(self, state: dict) -> None:
        """It kept only the names of its kubeconfigs."""
        from doctorial.emulator.gke.first_release import take_up

        take_up(self.clusters, state["jobsets"])
        server = {"server": self._control_plane.url(self.clusters.listed()[0])}
        for name in state.get("settings", {}).get("kubeconfigs", []):
            path = self.folder.parent / "project" / name if name else self.folder.parent / "home/.kube/config"
            if path.is_relative_to(self.folder.parent):
                add_context(path, self.project_names.context, server)

    def close(self) -> None:
        self.clusters.close()
        self._control_plane.close()
        self.network.close()
        self.vms.close()
        self.fleet.close()
        self._docker.close()
        self.apis.close()
        self._isolation.close()
        self.storage.__exit__()

    def save(self) -> None:
        state = {
            "version": STATE_VERSION,
            "storage_port": self.storage.port,
            "api_server": {"port": self._control_plane.port},
            **self.clusters.profile.to_json(),
            "settings": self.settings,
            "ledger": [asdict(entry) for entry in self.ledger.entries],
            "unmodelled": self.ledger.unmodelled,
            "images": self.images.to_json(),
            "diagnostics": self.diagnostics.resources,
            "compute": self.compute.to_json(),
            "vms": [asdict(vm) for vm in self.vms.by_name.values()],
            "leaving_vms": self.vms.leaving,
            "queued_resources": [asdict(queued) for queued in self.queue.requests],
            "gke": self.clusters.to_json(),
        }
        write_atomically(self._file, json.dumps(state).encode())
