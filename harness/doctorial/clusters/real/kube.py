"""The harness's own way to the cluster: kubectl, with a config file that nothing else reads or changes."""

import json
import shlex
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from doctorial.clusters.real.run_tool import ToolError, run_tool
from doctorial.config import Target

Json = dict[str, Any]
T = TypeVar("T")
JOBSETS = "jobsets.jobset.x-k8s.io"
REQUEST_TIMEOUT = "--request-timeout=20s"


def get_credentials(target: Target) -> list[str]:
    place = [f"--location={target.location}", f"--project={target.project}"]
    return ["gcloud", "container", "clusters", "get-credentials", target.cluster, *place]


def delete_command(target: Target, namespace: str, name: str) -> str:
    """The commands that delete a JobSet from any machine."""
    delete = ["kubectl", "delete", JOBSETS, name, "--namespace", namespace]
    return f"{shlex.join(get_credentials(target))} && {shlex.join(delete)}"


class Kube:
    def __init__(self, target: Target, environment: Mapping[str, str], folder: Path) -> None:
        self.target = target
        self._environment = {**environment, "KUBECONFIG": str(folder / "config")}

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

    def jobset(self, namespace: str, name: str) -> Json | None:
        return self._json(namespace, JOBSETS, name, "--ignore-not-found") or None

    def jobset_names(self, namespace: str, *selectors: str) -> set[str]:
        return {line.rpartition("/")[2] for line in self.run(namespace, "get", JOBSETS, "-o=name", *selectors).split()}

    def jobsets_anywhere(self, label: str) -> set[tuple[str, str]]:
        """The namespace and name of each that has the label."""
        found = self._json("default", JOBSETS, "--all-namespaces", f"--selector={label}").get("items", [])
        return {(one["metadata"]["namespace"], one["metadata"]["name"]) for one in found}

    def pods(self, namespace: str, name: str) -> list[Json]:
        return self._json(namespace, "pods", f"--selector=jobset.sigs.k8s.io/jobset-name={name}").get("items", [])

    def queue_entries(self, namespace: str, uid: str) -> list[Json]:
        """Kueue's Workload objects for one JobSet."""
        selector = f"--selector=kueue.x-k8s.io/job-uid={uid}"
        return self._json(namespace, "workloads.kueue.x-k8s.io", selector).get("items", [])

    def delete(self, namespace: str, name: str) -> None:
        """Use only straight after seeing that the name still has the uid of this run's JobSet."""
        self.run(namespace, "delete", JOBSETS, name, "--ignore-not-found")

    def logs(self, namespace: str, *words: str, sink: Callable[[bytes], object], must_stop: Callable[[], bool]) -> None:
        command = ["kubectl", "logs", f"--namespace={namespace}", *words]
        run_tool(command, self._environment, timeout=float("inf"), sink=sink, must_stop=must_stop)

    def run(self, namespace: str, *words: str) -> str:
        return run_tool(["kubectl", *words, f"--namespace={namespace}", REQUEST_TIMEOUT], self._environment)

    def _json(self, namespace: str, *words: str) -> Json:
        text = self.run(namespace, "get", *words, "-o=json")
        try:
            found = json.loads(text.strip() or "{}")
        except ValueError:
            found = None
        if not isinstance(found, dict):
            raise ToolError(["kubectl"], "its answer was not a JSON object")
        return found
