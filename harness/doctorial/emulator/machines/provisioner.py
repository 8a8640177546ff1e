"""Makes a folder into a machine: the image's files, a Python, and the tools that it has or lacks."""

import re
import shlex
import shutil
import tempfile
import threading
from collections.abc import Mapping
from pathlib import Path

from doctorial.emulator import names, venvs
from doctorial.emulator.apis import GoogleApis, Kind
from doctorial.emulator.apis.metadata import Identity
from doctorial.emulator.images.files import inside
from doctorial.emulator.images.registry import Image, Images
from doctorial.emulator.images.runs import VENV
from doctorial.emulator.machines.compile_cache import cache_folder, use_cache
from doctorial.emulator.machines.paths import Paths
from doctorial.emulator.programs import write_script

POD_MODULES = Path(__file__).parents[1] / "pod"
INSTALLS_GCLOUD = re.compile(r"google-cloud-(sdk|cli)|sdk\.cloud\.google\.com")


def jax_variables(coordinator: str, chips: int) -> dict[str, str]:
    """What makes JAX on a host find its peers, and a CPU device for each chip."""
    addresses = dict.fromkeys(["JAX_COORDINATOR_ADDRESS", "JAX_COORDINATOR_BIND_ADDRESS"], coordinator)
    return addresses | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(chips)}


class Provisioner:
    def __init__(
        self, folder: Path, project: Path, images: Images, shared: Mapping[str, str], apis: GoogleApis
    ) -> None:
        self.images, self._apis, self._folder, self._project = images, apis, folder, project
        self.stand_ins = folder.parent / "bin"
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

    def unpack(self, image: Image, root: Path) -> None:
        shutil.copytree(self.images.files(image), root, symlinks=True)
        for path in ("/tmp", "/root", image.workdir):
            inside(root, path).mkdir(parents=True, exist_ok=True)

    def paths(self, root: Path) -> Paths:
        return Paths(root, [self._folder.parent / name for name in ("project", "home", "tmp")])

    def add_stand_ins(self, root: Path, *tools: str) -> None:
        for tool in tools:
            shutil.copy(self.stand_ins / tool, root / VENV / "bin")

    def add_sudo(self, root: Path, script: str) -> None:
        """`script` passes what it does not carry out to {refuse}."""
        write_script(root / VENV / "bin" / "sudo", script.format(refuse=shlex.quote(str(self.stand_ins / "sudo"))))

    def furnish(self, image: Image, root: Path, search_path: str, kind: Kind, name: str, identity: Identity) -> str:
        """Give the host a Python that calls the emulator, hide this machine's cloud tools, and return its PATH."""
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
        self._apis.connect(root / VENV, kind, name, identity)
        for tool in names.CLOUD_TOOLS:
            write_script(root / VENV / "bin" / tool, f"echo '{tool}: command not found' >&2; exit 127")
        if any(map(INSTALLS_GCLOUD.search, image.skipped)):
            self.add_stand_ins(root, "gcloud", "gsutil")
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
