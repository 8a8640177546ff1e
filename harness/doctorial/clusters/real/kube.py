"""The harness's own way to the cluster: kubectl, with a config file that nothing else reads or changes."""

import json
import re
import shlex
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeVar

from doctorial.clusters.real.address import Address
from doctorial.clusters.real.journal import Record
from doctorial.clusters.real.kinds import JOBSETS, Json
from doctorial.clusters.real.run_tool import ToolError, run_tool
from doctorial.config import Target

T = TypeVar("T")
JOBSET_VERSION = "v1alpha2"  # of a record from a journal of version 1
REQUEST_TIMEOUT = "--request-timeout=20s"


def get_credentials(target: Target) -> list[str]:
    place = [f"--location={target.location}", f"--project={target.project}"]
    return ["gcloud", "container", "clusters", "get-credentials", target.cluster, *place]


def delete_command(target: Target, record: Record) -> str:
    """The commands that delete a workload from any machine."""
    delete = ["kubectl", "delete", record.kind, record.name, "--namespace", record.namespace]
    return f"{shlex.join(get_credentials(target))} && {shlex.join(delete)}"


class Kube:
    def __init__(self, target: Target, environment: Mapping[str, str], folder: Path) -> None:
        self.target, self.config = target, folder / "config"
        self._environment = {**environment, "KUBECONFIG": str(self.config)}

    def connect(self) -> set[str]:
        """Returns the JobSets that are there. A private cluster may answer only at its DNS endpoint."""
        fetch = get_credentials(self.target)
        try:
            run_tool(fetch, self._environment)
            return self.jobset_names("default")
        except ToolError as error:
            try:
                run_tool([*fetch, "--dns-endpoint"], self._environment)
                return self.jobset_names("default")
            except ToolError:
                raise error from None

    def with_retries(self, ask: Callable[[], T]) -> T:
        """Try until the profile's connection_timeout has passed, so that a blip fails nothing."""
        deadline = time.monotonic() + self.target.connection_timeout
        while True:
            try:
                return ask()
            except ToolError:
                if time.monotonic() >= deadline:
                    raise
            time.sleep(min(self.target.poll_interval, 2))

    def find(self, record: Record) -> Json | None:
        """Whatever has the record's kind and name."""
        return self._json(record.namespace, record.kind, record.name, "--ignore-not-found") or None

    def jobset_names(self, namespace: str) -> set[str]:
        return {line.rpartition("/")[2] for line in self.run(namespace, "get", JOBSETS, "-o=name").split()}

    def labelled(self, namespace: str, kind: str, selector: str) -> list[Json]:
        return self._json(namespace, kind, f"--selector={selector}").get("items", [])

    def create(self, namespace: str, manifest: Json) -> Json:
        return json.loads(self._run_with_file(namespace, manifest, "create", "-o=json"))

    def patch(self, namespace: str, kind: str, name: str, change: Json) -> None:
        self.run(namespace, "patch", kind, name, "--type=merge", f"--patch={json.dumps(change)}")

    def delete(self, record: Record, uid: str) -> None:
        """The cluster itself checks the uid, so this spares another object that has just taken the name."""
        plural, _, group = record.kind.partition(".")
        address = Address(group, record.details.get("version", JOBSET_VERSION), record.namespace, plural, record.name)
        options = {"kind": "DeleteOptions", "apiVersion": "v1", "preconditions": {"uid": uid}}
        options["propagationPolicy"] = "Background"  # or a Job would leave its pods
        try:
            self._run_with_file(record.namespace, options, "delete", f"--raw={address.path}")
        except ToolError as error:
            if not re.search(r"\((NotFound|Conflict)\)", error.said):
                raise

    def logs(self, namespace: str, *words: str, sink: Callable[[bytes], object], must_stop: Callable[[], bool]) -> None:
        command = ["kubectl", "logs", f"--namespace={namespace}", *words]
        run_tool(command, self._environment, timeout=float("inf"), sink=sink, must_stop=must_stop)

    def run(self, namespace: str, *words: str) -> str:
        return run_tool(["kubectl", *words, f"--namespace={namespace}", REQUEST_TIMEOUT], self._environment)

    def _run_with_file(self, namespace: str, content: Json, *words: str) -> str:
        with tempfile.NamedTemporaryFile("w", dir=self.config.parent) as file:
            json.dump(content, file)
            file.flush()
            return self.run(namespace, *words, f"--filename={file.name}")

    def _json(self, namespace: str, *words: str) -> Json:
        text = self.run(namespace, "get", *words, "-o=json")
        try:
            found = json.loads(text.strip() or "{}")
        except ValueError:
            found = None
        if not isinstance(found, dict):
            raise ToolError(["kubectl"], "its answer was not a JSON object")
        return found
