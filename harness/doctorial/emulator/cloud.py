"""The emulated project: its services, and the state that outlasts a session."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path

from doctorial.emulator import names
from doctorial.emulator.apis import GoogleApis
from doctorial.emulator.checkpointing.driver import Driver
from doctorial.emulator.diagnostics.api import Diagnostics
from doctorial.emulator.failures import Failure
from doctorial.emulator.gke.model import JobSet
from doctorial.emulator.gke.pods import Hosts
from doctorial.emulator.gke.pool import Pool
from doctorial.emulator.gke.scheduler import Scheduler
from doctorial.emulator.images.registry import Images
from doctorial.emulator.logging.store import LogStore
from doctorial.emulator.project_names import DEMO, ProjectNames
from doctorial.emulator.ray import jobs
from doctorial.emulator.ray.api import SERVICES, ProviderApi
from doctorial.emulator.ray.fleet import Fleet
from doctorial.emulator.storage import StorageServer
from doctorial.emulator.tpu_vms.vms import Vm, Vms
from doctorial.errors import Refusal
from doctorial.results.ledger import Ledger, LedgerEntry

STATE_VERSION = 1


@dataclass
class Settings:
    """What the reader's tools, and the project's smaller services, remember between calls."""

    gcloud: dict[str, str] = field(default_factory=dict)  # by SECTION/PROPERTY
    kubeconfigs: list[str] = field(default_factory=list)  # those that hold the cluster's credentials
    docker_logins: list[str] = field(default_factory=list)  # registries
    secrets: dict[str, list[str]] = field(default_factory=dict)  # Secret Manager's versions in base64, by name
    service_accounts: list[str] = field(default_factory=list)


class Cloud:
    site: ProjectNames = DEMO

    def __init__(self, folder: Path, project: Path, inherited: Mapping[str, str], pool: Pool, log_delay: float) -> None:
        """`inherited` holds the machine's variables that pods need too, such as its proxies."""
        self.folder = folder
        state = self._load()
        if (kept := state.get("slice", pool.name)) != pool.name:
            raise Refusal(f"this kept cluster has the slice {kept}, not {pool.name}", fix="Run from the start.")
        self.settings = Settings(**state.get("settings", {}))
        self.ledger = Ledger([LedgerEntry(**entry) for entry in state.get("ledger", [])], state.get("unmodelled", []))
        self.logs = LogStore(folder, self.ledger, log_delay)
        self.images = Images(folder / "images", state.get("images"))
        # The same port if it is free, for the sake of variables that were saved along with this state.
        self.storage = StorageServer(folder / "storage", self.ledger.unmodelled.append, state.get("storage_port", 0))
        if not state:
            self.storage.store.create_bucket(names.BUCKET, {"location": names.ZONE.rpartition("-")[0]})
        self.storage.__enter__()
        driver = Driver(folder / "nodes", self.storage.store, self.ledger, self.logs, pool)
        self.diagnostics = Diagnostics(state.get("diagnostics", {}), lambda name: self.scheduler.find(name))
        self.apis = GoogleApis(
            folder.parent, self.logs, self.diagnostics, self.ledger, self.storage.url, self.settings.gcloud
        )
        shared = {**self.storage.environment, **inherited}
        self.hosts = Hosts(folder, project, self.images, shared, self.logs, driver, self.apis)
        self.vms = Vms(folder, self.hosts, [Vm(**vm) for vm in state.get("vms", [])])
        self.fleet = Fleet(folder, self.hosts, self.ledger)
        self.apis.services |= dict.fromkeys(SERVICES, ProviderApi(self.fleet, lambda: self.site).answer)
        self.ray_jobs = jobs.Jobs(self.fleet, self.ledger)
        self.apis.services[jobs.SERVICE] = self.ray_jobs.answer
        self.scheduler: Scheduler = Scheduler(
            self.hosts, [JobSet.from_json(jobset) for jobset in state.get("jobsets", [])], pool
        )

    def close(self) -> None:
        self.scheduler.close()
        self.vms.close()
        self.fleet.close()
        self.hosts.close()
        self.apis.close()
        self.storage.__exit__()

    def save(self) -> None:
        state = {
            "version": STATE_VERSION,
            "storage_port": self.storage.port,
            "slice": self.scheduler.pool.name,
            "settings": asdict(self.settings),
            "ledger": [asdict(entry) for entry in self.ledger.entries],
            "unmodelled": self.ledger.unmodelled,
            "images": self.images.to_json(),
            "diagnostics": self.diagnostics.resources,
            "vms": [asdict(vm) for vm in self.vms.by_name.values()],
            "jobsets": [asdict(jobset) for jobset in self.scheduler.jobsets],
        }
        (self.folder / "state.new").write_text(json.dumps(state))
        (self.folder / "state.new").replace(self.folder / "state.json")

    def _load(self) -> dict:
        path = self.folder / "state.json"
        try:
            state = json.loads(path.read_bytes())
        except FileNotFoundError:
            return {}
        except ValueError:
            state = None
        if not isinstance(state, dict) or state.get("version") != STATE_VERSION:
            raise Refusal("this kept cluster is damaged or from another version", path=path, fix="Run from the start.")
        return state


def require_project(project: str, site: ProjectNames = DEMO) -> None:
    if project not in site.projects:
        raise Failure(f"Project '{project}' not found or permission denied.", f"The project is {site.projects[0]}.")


def require_cluster(project: str, location: str, cluster: str, site: ProjectNames = DEMO) -> None:
    require_project(project, site)
    if location not in site.locations or cluster not in site.clusters:
        raise Failure(
            f"ResponseError: code=404, message=Not found: projects/{project}/locations/{location}/clusters/{cluster}.",
            f"No cluster named '{cluster}' in {location}. Did you mean {site.clusters[0]} in {site.locations[0]}?",
        )
