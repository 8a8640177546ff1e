"""What a path of the Kubernetes API names."""

import re
from typing import NamedTuple
from urllib.parse import quote

from doctorial.clusters.real.kinds import Json

PATH = re.compile(r"/(?:api|apis/([^/]+))/([^/]+)(?:/namespaces/([^/]+))?/([^/]+)(?:/([^/]+)(?:/(.+?))?)?/?")
BUILT_IN_GROUP = re.compile(r"|policy|autoscaling|.*\.k8s\.io")


class Address(NamedTuple):
    group: str  # empty for pods and the other core kinds
    version: str
    namespace: str
    plural: str
    name: str = ""  # empty for the collection
    part: str = ""  # such as "scale" or "exec"

    @property
    def resource(self) -> str:
        """As kubectl takes it."""
        return f"{self.plural}.{self.group}".rstrip(".")

    @property
    def path(self) -> str:
        """Of the object or collection, without the part."""
        start = f"/apis/{self.group}" if self.group else "/api"
        namespace = self.namespace and f"namespaces/{self.namespace}"
        return "/".join(filter(None, [start, self.version, namespace, self.plural, quote(self.name, safe="%:")]))

    @property
    def may_run_pods(self) -> bool:
        """Some kinds hold a pod's template only for others to use, and Kueue's Workloads only stand for others."""
        is_pattern = self.plural.endswith(("templates", "runtimes", "revisions")) or self.group == "kueue.x-k8s.io"
        is_other = BUILT_IN_GROUP.fullmatch(self.group) and self.resource != "pods"
        return bool(self.namespace) and not is_pattern and not is_other

    def of(self, found: Json) -> "Address":
        """One object of this collection."""
        return self._replace(
            namespace=found["metadata"].get("namespace", self.namespace), name=found["metadata"]["name"]
        )


def address_of(path: str) -> Address | None:
    found = PATH.fullmatch(path)
    return Address(*found.groups("")) if found else None


def owner_address(reference: Json, namespace: str) -> Address:
    """The owner that one of an object's ownerReferences names."""
    group, _, version = reference["apiVersion"].rpartition("/")
    return Address(group, version, namespace, f"{reference['kind'].lower()}s", reference["name"])
