"""The CSI driver: a RAM disk for each node that a CheckpointConfiguration selects. Here the disk is a folder."""

import json
import shutil
import threading
from dataclasses import asdict
from pathlib import Path

from doctorial.emulator.checkpointing.configuration import DRIVER, KIND, Configuration
from doctorial.emulator.checkpointing.replicator import JAX_INFO, REQUEST, Replicator
from doctorial.emulator.checkpointing.tiers import Disk
from doctorial.emulator.failures import Failure, NotModelled
from doctorial.emulator.logging.entries import container_source
from doctorial.emulator.logging.store import LogStore
from doctorial.emulator.storage.store import Store
from doctorial.emulator.web import ApiError
from doctorial.results.ledger import Ledger

NAMESPACE, CONTAINER = "gke-managed-checkpointing", "replication-worker"
CONFIGURATIONS = "configurations-v1.json"


class Driver:
    def __init__(
        self, folder: Path, store: Store, ledger: Ledger, logs: LogStore, nodes: dict[str, dict[str, str]]
    ) -> None:
        """`nodes` holds the labels of each TPU node."""
        self._nodes = nodes
        self._folder, self._store, self._ledger, self._logs = folder, store, ledger, logs
        folder.mkdir(parents=True, exist_ok=True)
        saved = json.loads((folder / CONFIGURATIONS).read_bytes()) if (folder / CONFIGURATIONS).exists() else []
        self.configurations = {each["name"]: Configuration(**each) for each in saved}
        self.disks = {node: Disk(node, folder / node) for node in self._nodes}
        self.lock = threading.RLock()  # held while the disks change
        self._replicator: Replicator | None = None
        self._lost: set[str] = set()  # nodes that went while the disks were mounted

    def apply(self, configuration: Configuration) -> str:
        """Returns what kubectl says of it."""
        with self.lock:
            if (existing := self.configurations.get(configuration.name)) == configuration:
                return "unchanged"
            if existing:
                raise NotModelled(f"changing a {KIND}", "Delete it, and apply it again.")
            selected = (node for node in self._nodes if not configuration.mismatch(self._nodes[node]))
            if any(map(self._serving, selected)):
                raise NotModelled(f"a second {KIND} for the same nodes", "Delete the first.")
            self._save(self.configurations | {configuration.name: configuration})
        self._ledger.note("emulated", "RAM disks and GKE's replicator", "folders, copied to peers and to the bucket")
        self._ledger.note("not checked", "the cluster's checkpointing add-on, and the bucket's hierarchical namespace")
        return "created"

    def delete(self, name: str) -> None:
        with self.lock:
            served = [node for node in self._nodes if self._serving(node) == self.configurations[name]]
            if served and self._replicator:
                raise NotModelled(f"deleting a {KIND} that a running workload uses", "Delete the workload first.")
            for node in served:
                self._erase(node)
            self._save({other: kept for other, kept in self.configurations.items() if other != name})

    def lose(self, node: str) -> None:
        """Its pod can write until it is killed, so a disk that is in use is erased again once the pods have ended."""
        with self.lock:
            self._erase(node)
            if self._replicator:
                self._replicator.lose(self.disks[node])
                self._lost.add(node)

    def require_disks(self) -> Configuration:
        """The configuration of the slice's nodes. Raises what keeps a pod from mounting its RAM disk."""
        for node in self._nodes:
            if not (configuration := self._serving(node)):
                labels, applied = self._nodes[node], self.configurations.values()
                why = "; ".join(f'{KIND} "{each.name}" is applied, but {each.mismatch(labels)}' for each in applied)
                raise Failure(
                    f"its RAM disk cannot be mounted: {node} has no driver {DRIVER}: {why or f'no {KIND} is applied'}",
                    f"Apply a {KIND} that selects and tolerates the TPU nodes, with kubectl apply.",
                )
        assert configuration
        if configuration.bucket not in [bucket["name"] for bucket in self._store.buckets()]:
            problem = f'the bucket "{configuration.bucket}" of {KIND} "{configuration.name}" does not exist'
            raise Failure(f"its RAM disk cannot be mounted: {problem}", "Create it, or correct cloudStorageBucketName.")
        return configuration

    def mount(self, coordinator: str) -> None:
        """Ready the disks for a start of a workload, whose hosts will meet at this address."""
        with self.lock:
            configuration = self.require_disks()
            for rank, disk in enumerate(self.disks.values()):
                disk.folder.mkdir(exist_ok=True)
                (disk.folder / REQUEST).unlink(missing_ok=True)
                (disk.folder / JAX_INFO).write_text(f"{rank}\n{coordinator}\n")
            self._replicator = Replicator(list(self.disks.values()), configuration, self._store, self._print)

    def replicate(self) -> None:
        """Give the replicator a turn. Raises Failure for what ends the workload."""
        with self.lock:
            try:
                if self._replicator:
                    self._replicator.work()
            except NotModelled as error:
                self._ledger.unmodelled.append(str(error))
                raise Failure(str(error)) from None
            except (OSError, ApiError) as error:  # a node, its files or the bucket went away meanwhile
                self._print(self.disks[next(iter(self._nodes))], f"Failed: replication or backup: {error}")

    def unmount(self) -> None:
        with self.lock:
            self._replicator = None
            while self._lost:
                self._erase(self._lost.pop())

    def _erase(self, node: str) -> None:
        shutil.rmtree(self.disks[node].folder, ignore_errors=True)

    def _serving(self, node: str) -> Configuration | None:
        return next((each for each in self.configurations.values() if not each.mismatch(self._nodes[node])), None)

    def _print(self, disk: Disk, line: str) -> None:
        pod = f"multitier-driver-{list(self._nodes).index(disk.node)}"
        self._logs.print(container_source(pod, CONTAINER, disk.node, NAMESPACE), line)

    def _save(self, configurations: dict[str, Configuration]) -> None:
        draft = self._folder / "configurations.new"
        draft.write_text(json.dumps([asdict(each) for each in configurations.values()]))
        draft.replace(self._folder / CONFIGURATIONS)
        self.configurations = configurations
