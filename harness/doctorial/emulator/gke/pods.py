"""Starts a pod's process: in a copy of its image, with the variables that a pod on a TPU node gets."""

from __future__ import annotations

import re
import shutil
import tempfile
import threading
from collections.abc import Mapping
from pathlib import Path

from doctorial import processes
from doctorial.emulator import names, venvs
from doctorial.emulator.apis import GoogleApis
from doctorial.emulator.checkpointing.driver import Driver
from doctorial.emulator.diagnostics.api import injected_variables
from doctorial.emulator.gke.model import PATHWAYS_HEAD, JobSet, Pod
from doctorial.emulator.gke.objects import job_labels, pod_template
from doctorial.emulator.images.files import inside
from doctorial.emulator.images.registry import Image, Images
from doctorial.emulator.images.runs import VENV
from doctorial.emulator.logging.containers import Container
from doctorial.emulator.logging.entries import container_source
from doctorial.emulator.logging.store import LogStore
from doctorial.emulator.machines.compile_cache import cache_folder, use_cache
from doctorial.emulator.machines.paths import Paths
from doctorial.emulator.programs import write_script

POD_MODULES = Path(__file__).parents[1] / "pod"
INSTALLS_GCLOUD = re.compile(r"google-cloud-(sdk|cli)|sdk\.cloud\.google\.com")


def expand_references(text: str, variables: Mapping[str, str]) -> str:
    """Kubernetes puts in `$(NAME)` and halves `$$` before any shell sees a command or a variable."""
    return re.sub(r"\$\$|\$\((\w+)\)", lambda found: variables.get(found[1], found[0]) if found[1] else "$", text)


class Hosts:
    def __init__(
        self,
        folder: Path,
        project: Path,
        images: Images,
        shared: Mapping[str, str],
        logs: LogStore,
        driver: Driver,
        apis: GoogleApis,
    ) -> None:
        self.logs, self.driver, self.apis = logs, driver, apis
        self.images, self._folder, self._project = images, folder, project
        self.shared, self.cache = dict(shared), cache_folder(project)
        if not any(name.lower() in ("http_proxy", "https_proxy", "all_proxy") for name in shared):
            self.shared.pop("no_proxy", None)  # JAX warns of any variable with such a name
            self.shared.pop("NO_PROXY", None)
        self._lock = threading.Lock()
        self._has_third_party = False
        self.roots = folder / "hosts"
        self.roots.mkdir(parents=True, exist_ok=True)
        self._alias = None
        if not re.fullmatch(r"[\w/.+-]+", str(self.roots)):  # it is put into commands, where it cannot be quoted
            self._alias = tempfile.TemporaryDirectory(dir="/tmp", prefix="doctorial-")
            Path(self._alias.name, "hosts").symlink_to(self.roots)
            self.roots = Path(self._alias.name, "hosts")

    def close(self) -> None:
        if self._alias:
            self._alias.cleanup()

    def log(self, jobset: JobSet, host: str) -> Path:
        return self._folder / "logs" / jobset.id / f"{host}.log"

    def root(self, jobset: JobSet, pod: Pod) -> Path:
        return self.roots / f"{jobset.id}-{pod.host}"

    def start(self, jobset: JobSet, pod: Pod, port: int) -> processes.Child:
        """`port` is free for the JAX coordinator."""
        image, root = self.images.by_id[jobset.image_id], self.root(jobset, pod)
        self.remove(jobset, pod)
        shutil.copytree(self.images.files(image), root, symlinks=True)
        for path in ("/tmp", "/root", image.workdir):
            inside(root, path).mkdir(parents=True, exist_ok=True)
        if jobset.spec.ramdisk:
            mount = inside(root, jobset.spec.ramdisk)
            mount.parent.mkdir(parents=True, exist_ok=True)
            shutil.rmtree(mount, ignore_errors=True)
            mount.symlink_to(self.driver.disks[pod.node].folder)
        scratch = self._folder.parent
        paths = Paths(root, [scratch / "project", scratch / "home", scratch / "tmp"])
        paths.localise_scripts()

        declared: dict[str, str] = {}
        for name, value in (self._pathways_variables(jobset) | jobset.spec.variables).items():
            declared[name] = expand_references(value, declared)
        declared = {**self._tpu_variables(jobset, pod, port), **injected_variables(jobset), **declared}
        variables = image.variables | declared
        folder = inside(root, image.workdir)
        environment = {**self.shared, "HOME": f"{root}/root", "TMPDIR": f"{root}/tmp", "HOSTNAME": pod.node}
        environment |= {name: paths.localise(value) for name, value in variables.items()}
        environment |= {"PATH": self.furnish(image, root, variables["PATH"]), "PWD": str(folder)}
        self.apis.connect(root / VENV, "gke", pod.node)
        command = paths.localise(expand_references(jobset.spec.command, declared))
        labels = pod_template(jobset.spec, pod.job)["metadata"]["labels"] | job_labels(jobset.spec, pod.job)
        return Container(
            [shutil.which("bash") or "bash", "-c", command, "bash"],
            folder=folder,
            environment=environment,
            log=self.log(jobset, pod.host),
            root=root,
            logs=self.logs,
            source=container_source(pod.name, jobset.spec.container, pod.node, labels=labels),
        )

    def remove(self, jobset: JobSet, pod: Pod) -> None:
        shutil.rmtree(self.root(jobset, pod), ignore_errors=True)

    @staticmethod
    def _pathways_variables(jobset: JobSet) -> dict[str, str]:
        if not jobset.spec.pathways:
            return {}
        return {
            "PATHWAYS_HEAD": f"{jobset.spec.name}-{PATHWAYS_HEAD}-0-0.{jobset.spec.name}",
            "JAX_PLATFORMS": "proxy",
            "XCLOUD_ENVIRONMENT": "GCP",
            "JAX_BACKEND_TARGET": "grpc://$(PATHWAYS_HEAD):29000",
        }

    @staticmethod
    def _tpu_variables(jobset: JobSet, pod: Pod, port: int) -> dict[str, str]:
        shape = jobset.spec.pool.slice
        if jobset.spec.pathways:
            return {"JOB_COMPLETION_INDEX": "0", "DOCTORIAL_SLICE_CHIPS": str(shape.chips)}
        return {
            "JOB_COMPLETION_INDEX": str(pod.index),
            "TPU_WORKER_ID": str(pod.index),
            "TPU_WORKER_HOSTNAMES": ",".join(["127.0.0.1"] * shape.hosts),
            "TPU_ACCELERATOR_TYPE": shape.name,
            "TPU_TOPOLOGY": shape.topology,
            "TPU_CHIPS_PER_HOST_BOUNDS": "2,2,1",
            "TPU_HOST_BOUNDS": jobset.spec.pool.host_bounds,
            "TPU_SKIP_MDS_QUERY": "true",
            "JAX_COORDINATOR_ADDRESS": f"127.0.0.1:{port}",
            "JAX_COORDINATOR_BIND_ADDRESS": f"127.0.0.1:{port}",
            "JAX_PLATFORMS": "cpu",
            "JAX_NUM_CPU_DEVICES": str(shape.chips_per_host),
        }

    def furnish(self, image: Image, root: Path, search_path: str) -> str:
        """Give the host its Python, hide the machine's cloud tools from it, and return its PATH."""
        layers, scripts = [], []
        if image.packages == "all":
            layers, scripts = venvs.harness_sites(), [venvs.SCRIPTS]
        elif image.packages == "third-party":
            layers, scripts = [self._third_party() / "site-packages"], [self._third_party() / "bin"]
        if layers:
            venvs.make_venv(root / VENV, [POD_MODULES, *layers], startup="import _tpu_host")
            venvs.adopt_scripts(root / VENV, scripts[0])
        else:
            venvs.make_venv(root / VENV, [])
        use_cache(root / VENV, self.cache)
        for tool in names.CLOUD_TOOLS.split():
            write_script(root / VENV / "bin" / tool, f"echo '{tool}: command not found' >&2; exit 127")
        if any(map(INSTALLS_GCLOUD.search, image.skipped)):
            for tool in ("gcloud", "gsutil"):
                shutil.copy(self._folder.parent / "bin" / tool, root / VENV / "bin" / tool)
        entries = [root / VENV / "bin", *scripts]
        for entry in filter(None, search_path.split(":")):
            entries += [inside(root, entry), Path(entry)] if entry.startswith("/") else [Path(entry)]
        return ":".join(map(str, entries))

    def _third_party(self) -> Path:
        with self._lock:
            if not self._has_third_party:
                venvs.link_third_party(self._folder / "third-party", self._project)
                self._has_third_party = True
        return self._folder / "third-party"
