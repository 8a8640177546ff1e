"""The emulated project: its services, and the state that outlasts a session."""

import functools
import json
from collections.abc import Callable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from doctorial.emulator import names
from doctorial.emulator.apis import GoogleApis
from doctorial.emulator.checkpointing.driver import Driver
from doctorial.emulator.containers.detached import Detached
from doctorial.emulator.containers.engine import Engine
from doctorial.emulator.diagnostics import Diagnostics
from doctorial.emulator.gcloud.config import Properties
from doctorial.emulator.gke.api.server import ControlPlane
from doctorial.emulator.gke.clusters import container_api
from doctorial.emulator.gke.kubeconfig import add_context
from doctorial.emulator.gke.manifests import jobset_manifest
from doctorial.emulator.gke.model import JobSet
from doctorial.emulator.gke.pods import PodRunner
from doctorial.emulator.gke.pool import Pool
from doctorial.emulator.gke.scheduler import Scheduler
from doctorial.emulator.iam import ServiceAccounts
from doctorial.emulator.images.registry import DockerLogins, Images
from doctorial.emulator.logging import api as logging_api
from doctorial.emulator.logging.store import LogStore
from doctorial.emulator.machines.guest import Site
from doctorial.emulator.machines.provisioner import Provisioner
from doctorial.emulator.project_names import DEMO, ProjectNames
from doctorial.emulator.ray import jobs
from doctorial.emulator.ray.api import SERVICES, ProviderApi
from doctorial.emulator.ray.fleet import Fleet
from doctorial.emulator.ray.isolation import Isolation
from doctorial.emulator.secret_manager import StoredSecrets
from doctorial.emulator.stand_ins.call import Service
from doctorial.emulator.storage import StorageServer
from doctorial.emulator.tpu_vms.api import TpuApi
from doctorial.emulator.tpu_vms.vms import Vm, Vms
from doctorial.emulator.web import Request, Response
from doctorial.errors import Refusal
from doctorial.files import read_state, write_atomically
from doctorial.results.ledger import Ledger, LedgerEntry
from doctorial.secrets import Secrets
from doctorial.tools.gcloud import override_name

STATE_VERSION = 1
DAMAGED, START_AGAIN = "this kept cluster is damaged or from another version", "Run from the start."
# The services whose whole state is a list or a mapping, by the name under which it is saved.
SETTINGS: dict[str, type] = {
    "gcloud": Properties,
    "docker_logins": DockerLogins,
    "secrets": StoredSecrets,
    "service_accounts": ServiceAccounts,
}


class Cloud:
    project_names: ProjectNames = DEMO
    is_apart = False

    def __init__(
        self,
        folder: Path,
        project: Path,
        inherited: Mapping[str, str],
        pool: Pool,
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
        if (kept := state.get("slice", pool.name)) != pool.name:
            raise Refusal(f"this kept cluster has the slice {kept}, not {pool.name}", fix=START_AGAIN)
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
            self.storage.store.create_bucket(names.BUCKET, {"location": names.ZONE.rpartition("-")[0]})
        self.storage.__enter__()
        self.apis = GoogleApis(self.ledger, self.storage.url, self.settings["gcloud"])
        self.provisioner = Provisioner(
            folder, project, self.images, self.storage.environment | dict(inherited), self.apis, contain=contain
        )
        nodes = {node: pool.labels(node) for node in pool.nodes}
        driver = Driver(folder / "nodes", self.storage.store, self.ledger, self.logs, nodes)
        pods = PodRunner(folder, self.provisioner, self.logs, driver)
        self.scheduler = Scheduler(pods, [JobSet.from_json(jobset) for jobset in state.get("jobsets", [])], pool)
        self.closing = self.scheduler.closing
        self._control_plane = ControlPlane(self.scheduler, self.ledger, **state.get("api_server", {}))
        self._take_up_older(state)
        self.diagnostics = Diagnostics(state.get("diagnostics", {}), self.ledger, self.scheduler.pods_of)
        self._isolation = Isolation(self.provisioner.stand_ins / ".on-nodes" / names.RAY_SSH, self.apis.identities)
        self.vms = Vms(self.provisioner, self._isolation.ports, list(map(Vm.from_json, state.get("vms", []))))
        self.fleet = Fleet(folder, self.provisioner, self._isolation.ports, self.ledger)
        self.ray_jobs = jobs.Jobs(self.fleet, self.ledger)
        self.apis.services |= {
            "logging.googleapis.com": functools.partial(logging_api.answer, self.logs),
            "hypercomputecluster.googleapis.com": self.diagnostics.answer,
            "machine": self._isolation.answer,
            jobs.SERVICE: self.ray_jobs.answer,
            **dict.fromkeys(SERVICES, ProviderApi(self.fleet, lambda: self.project_names.projects).answer),
        }
        services = [self.storage.store, self.logs, self.images, driver, pods, self.scheduler, self.vms, self.fleet]
        self._docker = Engine(self.provisioner, Site("reader", names.READER_MACHINE))
        self.detached = Detached()
        services += [self._control_plane, self._docker, self.detached]
        self._services: dict[type, Any] = {type(each): each for each in [*services, *self.settings.values()]}

    @property
    def only_admits(self) -> bool:
        return self.scheduler.only_admits

    def service(self, kind: type[Service]) -> Service:
        return self._services[kind]

    def serve_apart(self, screen: Callable[[Request], None]) -> dict[str, str]:
        """Serve the APIs as Google does, and return the variables that lead gcloud to them.

        `screen` sees each request first, and may raise ApiError, or ConnectionError to give no answer.
        """
        self.is_apart = True
        describe = functools.partial(container_api, self.scheduler.pool, *self._control_plane.serve_tls(screen))
        self.apis.services["container.googleapis.com"] = describe
        self.apis.services["tpu.googleapis.com"] = TpuApi(self.vms, self.apis.services["tpu.googleapis.com"]).answer
        self.apis.services["outside"] = functools.partial(self._answer_outsider, screen)
        root = f"{self.apis.url}/reader/{names.READER_MACHINE}/outside"
        return {override_name(name): f"{root}/{name}.googleapis.com/" for name in ("container", "tpu", "compute")}

    def _answer_outsider(self, screen: Callable[[Request], None], request: Request, _: str, path: str) -> Response:
        screen(request)
        host, _, rest = path.partition("/")
        return self.apis.services[host](request, host, rest)

    def _take_up_older(self, state: dict) -> None:
        """A cluster that release 0.1.0 kept has no manifests, and only the names of its kubeconfigs."""
        for jobset in self.scheduler.jobsets:
            jobset.manifest = jobset.manifest or jobset_manifest(jobset.spec)
        for name in state.get("settings", {}).get("kubeconfigs", []):
            path = self.folder.parent / "project" / name if name else self.folder.parent / "home/.kube/config"
            if path.is_relative_to(self.folder.parent):
                add_context(path, DEMO.context, {"server": self._control_plane.url()})

    def close(self) -> None:
        self.scheduler.close()
        self._control_plane.close()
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
            "api_server": {"key": self._control_plane.key, "port": self._control_plane.port},
            "slice": self.scheduler.pool.name,
            "settings": self.settings,
            "ledger": [asdict(entry) for entry in self.ledger.entries],
            "unmodelled": self.ledger.unmodelled,
            "images": self.images.to_json(),
            "diagnostics": self.diagnostics.resources,
            "vms": [asdict(vm) for vm in self.vms.by_name.values()],
            "jobsets": [asdict(jobset) for jobset in self.scheduler.jobsets],
        }
        write_atomically(self._file, json.dumps(state).encode())
