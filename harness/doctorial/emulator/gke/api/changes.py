"""What the API server does with a create, a patch and a delete."""

import json
import secrets
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from doctorial.emulator.checkpointing.configuration import read_configuration
from doctorial.emulator.failures import NotModelled
from doctorial.emulator.gke import listing
from doctorial.emulator.gke.manifests import merged
from doctorial.emulator.gke.model import Json, Spec
from doctorial.emulator.gke.objects import CONFIGURATION, JOB, JOBSET, NODE, POD, Item, Kind
from doctorial.emulator.gke.scheduler import Scheduler
from doctorial.emulator.web import ApiError
from doctorial.results.ledger import Ledger

SHORTEST_GRACE_SECONDS = 2  # the kubelet allows this much, whatever is asked


@dataclass(frozen=True)
class Sender:
    """What is known of a request's sender. A stand-in that calls the API directly can say more than a client can."""

    pause: Callable[[], None]  # waits a moment, and raises ConnectionError once nobody needs the answer
    launcher: str = "kubectl"
    image_flag: str = ""


class Changes:
    def __init__(self, scheduler: Scheduler, ledger: Ledger) -> None:
        self._scheduler, self._ledger, self._driver = scheduler, ledger, scheduler.runner.driver

    def require(self, kind: Kind, name: str) -> Item:
        if not (item := listing.find(self._scheduler, kind, name)):
            raise ApiError(404, f'{kind.plural} "{name}" not found')
        return item

    def create(self, kind: Kind, manifest: Json, sender: Sender, *, is_dry_run: bool) -> Json:
        manifest = _without_nulls(manifest | {"status": None})
        if (manifest.get("apiVersion"), manifest.get("kind")) != (kind.version, kind.title):
            raise ApiError(400, f"the object is not a {kind.title} of {kind.version}")
        metadata = manifest.setdefault("metadata", {})
        if not metadata.get("name") and metadata.get("generateName"):
            metadata["name"] = f"{metadata['generateName']}{secrets.token_hex(3)[:5]}"
        if listing.find(self._scheduler, kind, name := metadata.get("name", "")):
            raise ApiError(409, f'{kind.plural} "{name}" already exists')
        if kind is CONFIGURATION:
            configuration = read_configuration(json.dumps(manifest).encode())
            if not is_dry_run:
                self._driver.apply(configuration)
                self._scheduler.retry_mounts()
            return manifest if is_dry_run else self.require(kind, name).body
        spec = replace(self._read(kind, manifest), launcher=sender.launcher, image_flag=sender.image_flag)
        if is_dry_run:
            return manifest
        jobset = self._scheduler.submit(spec, manifest)
        self._note_fidelity(spec)
        assert kind.items
        return next(kind.items([jobset])).body

    def patch(self, kind: Kind, name: str, patch: Json) -> Json:
        """Only what does not change how a workload runs, and a Job's deadline."""
        item = self.require(kind, name)
        seconds = (patch.get("spec") or {}).get("activeDeadlineSeconds")
        if kind is JOB and item.jobset and patch == {"spec": {"activeDeadlineSeconds": seconds}}:
            if type(seconds) is not int or seconds < 1:
                raise ApiError(422, f'Job "{name}" is invalid: spec.activeDeadlineSeconds: must be a positive number')
            item.jobset.patched_deadline = seconds
        elif jobset := item.workload:
            self._read(kind, manifest := merged(jobset.manifest, patch))
            if _essence(manifest) != _essence(jobset.manifest):
                raise NotModelled(f"changing a {kind.title}", "Delete it, and apply it again.")
            jobset.manifest = manifest
        else:
            raise NotModelled(f"patching this {kind.title}")
        return self.require(kind, name).body

    def delete(self, kind: Kind, item: Item, options: Json, sender: Sender) -> None:
        uid = item.body["metadata"]["uid"]
        if (wanted := (options.get("preconditions") or {}).get("uid")) not in (None, uid):
            problem = f"Precondition failed: UID in precondition: {wanted}, UID in object meta: {uid}"
            raise ApiError(409, f'Operation cannot be fulfilled on {kind.plural} "{item.name}": {problem}')
        # With no policy, the API leaves a Job's pods running.
        if (options.get("propagationPolicy") or ("Orphan" if kind is JOB else "")) == "Orphan" and kind is not POD:
            raise NotModelled(f"deleting a {kind.title} and leaving its pods", "Ask for the Background policy.")
        if options.get("dryRun"):
            return
        if item.pod and (grace := options.get("gracePeriodSeconds")) is not None:
            item.pod.grace_seconds = max(grace, SHORTEST_GRACE_SECONDS)
        if item.workload:
            self._scheduler.delete(item.workload, sender.pause)
        elif item.pod:
            _require_process(item)
            item.pod.deleted = True
        elif kind is CONFIGURATION:
            self._driver.delete(item.name)
        elif kind is NODE:
            self._lose_node(item.name)
        else:
            raise NotModelled(f"deleting a {kind.title} that a controller made")

    def _read(self, kind: Kind, manifest: Json) -> Spec:
        from doctorial.emulator.gke.specs import Invalid, read_spec  # slow to import, and many pages submit nothing

        if kind not in (JOBSET, JOB, POD):
            raise NotModelled(f"a manifest of kind {kind.title}")
        try:
            return read_spec(manifest, self._scheduler.pool)
        except Invalid as error:
            raise ApiError(422, f'{kind.title} "{manifest["metadata"].get("name", "")}" is invalid: {error}') from None

    def _lose_node(self, node: str) -> None:
        """The machine is lost at once, and an empty one takes its name."""
        if node not in self._scheduler.pool.nodes:
            raise NotModelled("deleting a node that has no TPUs")
        with self._driver.lock:  # so that the workload cannot restart before the disk is gone
            pods = listing.selected(self._scheduler, POD, "", f"spec.nodeName={node}")
            for item in pods:
                _require_process(item)
            for pod in filter(None, (item.pod for item in pods)):
                pod.lost = pod.deleted = True
            self._driver.lose(node)
        self._ledger.note("emulated", "the loss of a node", "its pods are killed, and it is replaced at once")

    def _note_fidelity(self, spec: Spec) -> None:
        if self._scheduler.only_admits:
            return
        note, own = self._ledger.note, self._scheduler.pool.slice
        if spec.on_tpus:
            devices = f"{own.hosts} hosts, with a CPU device for each of {own.chips} chips"
            note("emulated", f"the {own.name} slice", devices)
        if spec.pathways:
            note("real", "a Pathways workload's command", "one process, run from the image")
            why = "no proxy or workers: the controller has every chip to itself"
            note("replaced", "Pathways and pathwaysutils", why)
        else:
            note("real", "a workload's command", "a process for each host, run from the image")
        if spec.launcher == "kubectl":
            note("not checked", "that the nodes have the CPUs and memory that a manifest asks for")
        if spec.on_tpus and spec.kind != "JobSet" and own.hosts > 1:
            # It runs, but on GKE its hosts would find each other only through a Service, so the run cannot pass.
            self._ledger.unmodelled.append(str(NotModelled(f"a plain {spec.kind} on a slice of several hosts")))


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(inner) for key, inner in value.items() if inner is not None}
    return [*map(_without_nulls, value)] if isinstance(value, list) else value


def _essence(manifest: Json) -> tuple[Json, str, Json]:
    """Kueue's labels count, since it has acted on them."""
    labels = manifest["metadata"].get("labels", {})
    return manifest["spec"], manifest["metadata"]["name"], {key: labels[key] for key in labels if "kueue" in key}


def _require_process(item: Item) -> None:
    assert item.jobset and item.pod
    if not item.jobset.finished and (item.jobset.phase in ("stuck", "queued") or not item.pod.host):
        raise NotModelled("losing a Pathways worker, or a pod that has not started,")
