"""Opens the machine of a pod, a VM or a container: its image's files, a Python that calls the emulator, and tools."""

import contextlib
import re
import shlex
from collections.abc import Mapping
from pathlib import Path

from doctorial.emulator.apis import GoogleApis, hooks
from doctorial.emulator.failures import Gap
from doctorial.emulator.images import bases
from doctorial.emulator.images.files import absolute, inside
from doctorial.emulator.images.image import Image, Python
from doctorial.emulator.images.registry import Images
from doctorial.emulator.machines.compile_cache import SPARE, add_cache, cache_folder
from doctorial.emulator.machines.guest import CHIP_DEVICE, INSTALLS, USER, USERS_HOME, Guest, Order, Site, state_of
from doctorial.emulator.machines.home import furnish
from doctorial.emulator.machines.tools import Tools, own_cloud_tools
from doctorial.emulator.shrink.programs import ProgramChanges
from doctorial.emulator.stand_ins.relay import relay_folder
from doctorial.machine import Layout, View, additions, open_machine, pythons
from doctorial.machine.cache import CacheError
from doctorial.machine.pythons.environments import ACTIVATE
from doctorial.shell.origins.inbox import find_inbox

NAMES_SETTINGS = re.compile(r"SSL_CERT_(FILE|DIR)|\w+_CA_BUNDLE|(PIP|UV)_(CONFIG_FILE|CERT|CLIENT_CERT)")
USERS_PYTHON = f"{USERS_HOME}/.local"
HOOKS = "hooks"  # within a guest's state
LONGEST_HOSTNAME = 63
# A proxy would take a call to Google past the guards, and cannot reach a pod.
NEVER_BY_PROXY = "googleapis.com,metadata.google.internal,169.254.169.254,cluster.local,127.0.0.0/8"
DEVICE_VARIABLE = "DOCTORIAL_TPU_DEVICE"


def jax_variables(coordinator: str, chips: int) -> dict[str, str]:
    """For a VM: where the hooks let its hosts meet, and a CPU device for each chip."""
    return {"DOCTORIAL_COORDINATOR": coordinator, "JAX_NUM_CPU_DEVICES": str(chips)}


def asks_for(image: Image, package: str) -> bool:
    """Of the packages that are left out of images."""
    return image.is_ready_made or any(name.startswith(package) for name in image.left_out)


class Provisioner:
    def __init__(
        self, folder: Path, project: Path, images: Images, shared: Mapping[str, str], apis: GoogleApis, *, contain: bool
    ) -> None:
        """`shared` holds the variables that every guest has."""
        self.images, self._apis, self._folder, self.contain = images, apis, folder, contain
        self.stand_ins, self.roots = folder.parent / "bin", folder / "hosts"
        self.shared, self.cache = dict(shared), cache_folder(project, folder / SPARE)
        self.changes: ProgramChanges | None = None  # of a profile that shrinks
        self._for_installers: dict[Python | None, tuple[list[Path], dict[str, Path]]] = {}
        if not any(name.lower() in ("http_proxy", "https_proxy", "all_proxy") for name in shared):
            self.shared.pop("no_proxy", None)  # JAX warns of any variable with such a name
            self.shared.pop("NO_PROXY", None)
        elif (direct := shared.get("no_proxy", "")) != "*":
            self.shared |= dict.fromkeys(["no_proxy", "NO_PROXY"], f"{direct},{NEVER_BY_PROXY}".lstrip(","))

    def open(self, order: Order) -> Guest:
        """Raises Gap if this computer cannot."""
        try:
            return self._open(order)
        except CacheError as error:
            raise Gap(error.message, error.fix) from None
        except OSError as error:
            raise Gap(f"the machine {order.hostname} could not be started: {error}") from None

    def _open(self, order: Order) -> Guest:
        image, is_vm = order.image or bases.bare(), order.image is None
        own, layers = self.roots / order.name, self.images.layers(image)
        variables = {**image.variables, **order.variables}
        home = USERS_HOME if is_vm else absolute(variables.get("HOME", "/root"))
        folder = order.folder or (home if is_vm else image.workdir)
        (state := state_of(own)).mkdir(parents=True, exist_ok=True)
        own.mkdir(exist_ok=True)
        startup = self._add_hooks(order.site, image, state)
        origin = order.name if order.site.kind == "gke" else ""
        startup += self.changes.python_hook(state / HOOKS, origin) if self.changes else ""
        changed = self.changes.variables(state, origin, variables.get("BASH_ENV", "")) if self.changes else {}
        views = self._hook_pythons(order, image, own, layers, startup)
        tools = Tools(state, self.stand_ins, order.site)
        tools.watch_downloaders(state / HOOKS, self._apis.url_for(order.site.kind, order.site.name))
        if not self.contain:
            tools.lack_cloud_tools()
            if order.read_only:
                self._apis.ledger.note("not checked", "read-only mounts", "without containment they can be written to")
        tools.add_stand_ins(*["gcloud", "gsutil"] * (is_vm or image.has_gcloud), *["docker"] * is_vm)

        visible, shared = self._in_reach(state, image)
        devices = state_of(self.roots / order.site.name)  # a container has its VM's
        if order.site.chips and order.site.kind == "vm":
            (devices / Path(CHIP_DEVICE).name).touch()
            shared |= {CHIP_DEVICE: devices / Path(CHIP_DEVICE).name} if self.contain else {}
        readers = [self._folder.parent / name for name in ("project", "home", "tmp")]
        layout = Layout(
            own,
            "system",
            order.hostname[:LONGEST_HOSTNAME],
            is_root=not is_vm,
            layers=layers,
            visible=list(dict.fromkeys([*image.visible, *visible])),
            shared=shared | dict(order.mounts),
            read_only=order.read_only,
            views=views | self._models(state),
            hidden=own_cloud_tools() if self.contain else readers,
            user=USER,
            home=USERS_HOME,
            parent=order.parent,
        )
        with contextlib.ExitStack() as undo:
            undo.callback((machine := open_machine(layout, contain=self.contain)).close)
            for path in (home, folder):
                machine.outside(path).mkdir(parents=True, exist_ok=True)
            guest = Guest(machine, own, image, home, folder, devices, self._apis.ledger)
            ours = self.shared | pythons.installer_variables(state / INSTALLS) | dict(order.site.marks)
            if not self.contain:  # no view of the standard library brings the hooks to a new environment
                (state / hooks.STARTUP).write_text(startup)
                ours |= additions.offer(state / "additions", [state / hooks.STARTUP], tools.folder)
            guest.environment = ours | self._variables(order, image, guest, variables) | changed
            our_path = str(tools.folder)
            if is_vm:
                tools.add_sudo(machine, [*ours, *order.site.chips, *changed])
                our_path += f":{tools.offer_python(inside(own, USERS_PYTHON), guest.root + USERS_PYTHON)}"
            guest.environment["PATH"] = f"{our_path}:{self._search_path(guest, variables['PATH'])}"
            if "/root" not in order.mounts:  # whose files are the caller's
                furnish(guest, order.hostname, our_path, is_vm=is_vm)
            undo.pop_all()
        return guest

    def _variables(self, order: Order, image: Image, guest: Guest, declared: Mapping[str, str]) -> dict[str, str]:
        found = {"HOSTNAME": order.hostname, **order.site.chips}
        if order.site.chips and order.site.kind == "vm":
            found[DEVICE_VARIABLE] = guest.localise(CHIP_DEVICE)
        if image.is_ready_made:  # its JAX is not the real image's
            found.pop("DOCTORIAL_PATHWAYS_JAX", None)
        if not order.image:
            found["USER"] = found["LOGNAME"] = USER
        if not self.contain:
            found["TMPDIR"] = f"{guest.root}/tmp"
        found |= {name: guest.localise(value) for name, value in declared.items()}
        return found | {"HOME": guest.root + guest.home}

    def _search_path(self, guest: Guest, search_path: str) -> str:
        entries = filter(None, search_path.split(":"))
        spellings = (root + entry if entry.startswith("/") else entry for entry in entries for root in (guest.root, ""))
        return ":".join(dict.fromkeys(spellings))

    def _add_hooks(self, site: Site, image: Image, state: Path) -> str:
        """Returns the lines that start them."""
        (modules := state / HOOKS).mkdir(exist_ok=True)
        has = {"has_libtpu": asks_for(image, "libtpu"), "has_pathways": asks_for(image, "pathwaysutils")}
        startup = f"import sys; {str(modules)!a} in sys.path or sys.path.append({str(modules)!a})\n"
        startup += self._apis.hook(modules, site.kind, site.name, site.identity)
        startup += hooks.add_guest(modules, state / INSTALLS, **has)
        return startup + (add_cache(modules, self.cache) if self.cache else "")

    def _hook_pythons(self, order: Order, image: Image, own: Path, layers: list[Path], startup: str) -> dict[str, View]:
        """Returns the views that the hooks need."""
        if not image.python:
            return {}
        sites = [
            path for one in image.all_environments for path in hooks.in_layers(layers, "lib/python*/site-packages", one)
        ]
        if not order.image:  # where pip puts what a user installs
            below = [Path("/" if self.contain else own, path) for path in sites]
            seen_at = USERS_PYTHON if self.contain else ""
            pythons.make_environment(inside(own, USERS_PYTHON), seen_at=seen_at, layers=below)
            pythons.add_installers(inside(own, USERS_PYTHON))
        for path in sites:
            (own / path).mkdir(parents=True, exist_ok=True)
            (own / path / hooks.STARTUP).write_text(startup)
        for one in image.all_environments:
            if hooks.in_layers(layers, "bin/ray", one) or (not self.contain and one == image.python.prefix):
                hooks.own_ray_command(inside(own, one), is_readers=False)
        if not self.contain:
            # Ray copies this file for a job's own packages, and /usr/local alone is a path that is never rewritten.
            venv = inside(own, image.python.prefix)
            (venv / "bin" / "activate").write_text(ACTIVATE.format(folder=shlex.quote(str(venv))))
            return {}
        interpreter, upper = Path(image.python.interpreter), state_of(own) / "library"
        return hooks.for_new_environments(interpreter, image.python.version, upper, startup)

    def _models(self, state: Path) -> dict[str, View]:
        """Those that this computer has downloaded, but not the rest of HF_HOME, which holds a token."""
        hub = Path(self.shared.get("HF_HUB_CACHE") or Path(self.shared.get("HF_HOME", ""), "hub"))
        return {str(hub): View(hub, state / "models")} if self.contain and hub.is_absolute() and hub.is_dir() else {}

    def _in_reach(self, state: Path, image: Image) -> tuple[list[Path], dict[str, Path]]:
        """What any guest may read of this computer's files, and what it may write to."""
        if image.python not in self._for_installers:  # another Python may have brought another pip
            self._for_installers[image.python] = pythons.installer_folders()
        visible, shared = self._for_installers[image.python]
        settings = (Path(value) for name, value in self.shared.items() if NAMES_SETTINGS.fullmatch(name))
        visible = [*visible, self.stand_ins, *(path for path in settings if path.is_absolute() and path.exists())]
        folders = [state, relay_folder(self._folder), *filter(None, [self.cache])]
        if self.changes:
            visible, folders = [*visible, *self.changes.visible], [*folders, self.changes.folder]
        pipes = map(Path, filter(None, [find_inbox(state)]))
        return visible, {**shared, **{str(path): path for path in [*folders, *pipes]}}
