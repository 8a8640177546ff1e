"""A copy is the `sitecustomize` of every Python that a page starts on a real cluster. The harness never imports it.

It sends the requests of Ray's launcher to the harness's forwarders, and has `ray down` ask first. It imports little,
and runs in Python 3.6.
"""

# Importing pathlib would slow every start.
# ruff: noqa: PTH118, PTH120, PTH123

import os
import sys

TYPE_CHECKING = False  # as would importing typing
if TYPE_CHECKING:
    from typing import Any

FOLDER = os.path.dirname(__file__)


def forwarder(name: str) -> str:
    import json

    with open(os.path.join(FOLDER, "forwarders.json")) as file:
        return json.load(file)[name]


def patch_httplib2(module: "Any") -> None:
    """Google's discovery client, which Ray uses, sends everything through this."""
    import re

    request = module.Http.request

    def forwarded_request(self: object, uri: str, *arguments: object, **options: object) -> object:
        found = re.match(r"[^?]*?/(compute|tpu)\.googleapis\.com/", uri)
        return request(self, forwarder(found[1]) + uri[found.end() :] if found else uri, *arguments, **options)

    module.Http.request = forwarded_request


def patch_ray(module: "Any") -> None:
    tear_down = module.teardown_cluster

    def tear_down_if_own(
        config_file: str, yes: bool, workers_only: bool, override_cluster_name: str, *more: object, **options: object
    ) -> object:
        with open(config_file) as file:
            config = module.yaml.safe_load(file)
        if config.get("provider", {}).get("type") == "gcp":
            require_own_cluster(config, override_cluster_name or config.get("cluster_name", "default"))
        return tear_down(config_file, yes, workers_only, override_cluster_name, *more, **options)

    module.teardown_cluster = tear_down_if_own


def require_own_cluster(config: "Any", name: str) -> None:
    import json
    from urllib.error import HTTPError
    from urllib.parse import urlencode
    from urllib.request import ProxyHandler, build_opener

    provider, head = config["provider"], config.get("available_node_types", {}).get(config.get("head_node_type"), {})
    query = {"project": provider.get("project_id"), "zone": provider.get("availability_zone"), "name": name}
    if any(key in head.get("node_config", {}) for key in ("acceleratorType", "acceleratorConfig")):
        query["has_tpus"] = "yes"
    try:
        build_opener(ProxyHandler({})).open(f"{forwarder('teardown')}?{urlencode(query)}").close()
    except HTTPError as error:
        sys.exit(json.load(error)["error"]["message"])


PATCHES = {"httplib2": patch_httplib2, "ray.autoscaler._private.commands": patch_ray}


class Patcher:
    """An import hook that changes a module as soon as it has run."""

    def __init__(self) -> None:
        self._finding: set[str] = set()  # since another hook may ask every finder too

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> object:
        if name not in PATCHES or name in self._finding:
            return None
        from importlib.util import find_spec

        self._finding.add(name)
        try:
            spec: Any = find_spec(name)
        finally:
            self._finding.remove(name)
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_patch(module: "Any") -> None:
                execute(module)
                if module.__name__ == name:  # a zip file's modules share their loader
                    PATCHES[name](module)

            spec.loader.exec_module = execute_and_patch
        return spec


def run_hidden_sitecustomize() -> None:
    """The one that this Python would have run, such as Debian's or the project's."""
    from importlib.machinery import PathFinder

    later = [
        entry for entry in sys.path[sys.path.index(FOLDER) :] if entry != FOLDER
    ]  # an earlier one may run this one
    spec: Any = PathFinder.find_spec("sitecustomize", later)
    if spec and spec.loader:
        from importlib.util import module_from_spec

        sys.modules["sitecustomize"] = module = module_from_spec(spec)
        spec.loader.exec_module(module)


if __name__ == "sitecustomize":
    sys.meta_path.insert(0, Patcher())  # type: ignore[arg-type]
    run_hidden_sitecustomize()
