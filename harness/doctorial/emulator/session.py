"""One run's emulated cluster, and the scratch machine that the page's shell lives on.

Under the scratch folder: `project`, `home` and `tmp` are the reader's; `bin` holds the stand-ins and `python` the
shell's Python; `cloud` holds buckets, images, logs and the saved state.
"""

import contextlib
import functools
import os
import re
import shutil
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any

from doctorial.emulator import names, venvs
from doctorial.emulator.cloud import Cloud
from doctorial.emulator.gke.pool import Pool
from doctorial.emulator.logging.store import DELAY_VARIABLE
from doctorial.emulator.machines.compile_cache import use_cache
from doctorial.emulator.ray.shell_guards import guard_ssh, ray_function
from doctorial.emulator.stand_in_table import INTERCEPTORS, STAND_INS
from doctorial.emulator.stand_ins import dispatch
from doctorial.emulator.stand_ins.server import CommandServer
from doctorial.emulator.storage import proxy_exceptions
from doctorial.emulator.web import Request
from doctorial.errors import Refusal
from doctorial.plan import Step
from doctorial.results.ledger import LedgerEntry
from doctorial.results.workloads import Workload
from doctorial.workspace import Workspace

# What a pod needs from this machine to reach the network and its caches. None of it is the page's.
INHERITED_BY_PODS = re.compile(
    r"LANG|LC_\w+|TZ|(?i:(https?|all|no)_proxy)|SSL_CERT_(FILE|DIR)|\w+_CA_BUNDLE|(PIP|UV)_\w+|(DY)?LD_LIBRARY_PATH"
    r"|HF_(HOME|ENDPOINT|TOKEN_PATH|HUB_\w+)"
)
# These would lead a tool out of the scratch home.
DROPPED = re.compile(
    r"XDG_(CONFIG|DATA|STATE)_HOME|CLOUDSDK_\w+|KUBECONFIG|DOCKER_\w+|PYTHONHOME|PIP_(USER|PREFIX|TARGET)"
    r"|RAY_\w+|CURL_HOME"
)


def real_caches(environment: Mapping[str, str]) -> dict[str, str]:
    """Package and model caches stay the user's, so that a scratch home does not mean downloading it all again."""
    home = Path(environment.get("HOME") or Path.home())
    cache = Path(environment.get("XDG_CACHE_HOME") or home / ".cache")
    found = {"HF_HOME": cache / "huggingface", "PIP_CACHE_DIR": cache / "pip", "UV_CACHE_DIR": cache / "uv"}
    config = Path(environment.get("XDG_CONFIG_HOME") or home / ".config")
    for file in filter(Path.is_file, (home / ".pip/pip.conf", config / "pip/pip.conf")):
        found["PIP_CONFIG_FILE"] = file
    return {name: environment.get(name) or str(path) for name, path in found.items()}


def log_delay(environment: Mapping[str, str]) -> float:
    text = environment.get(DELAY_VARIABLE) or "0"
    if not (found := re.fullmatch(r"([0-9]{1,5}(?:\.[0-9]+)?)s?", text)):
        raise Refusal(f"{DELAY_VARIABLE}={text} is not a number of seconds", fix=f"Write {DELAY_VARIABLE}=10s.")
    return float(found[1])


class EmulatedSession:
    before_statement = ""
    notes: Sequence[str] = ()
    has_left_running = False
    chip_hours = 0.0
    private_names: Mapping[str, str] = MappingProxyType({})

    def __init__(self, project: Path, scratch: Path, environment: Mapping[str, str], pool: Pool) -> None:
        self.folder, home, venv = scratch / "project", scratch / "home", scratch / "python"
        self._workspace = Workspace(project, self.folder, scratch, environment)
        if (scratch / "cloud" / "state.json").exists():
            self.notes = self._workspace.take_up_edits()
        else:
            for leftover in (self.folder, scratch / "cloud"):
                shutil.rmtree(leftover, ignore_errors=True)
            self._workspace.make()
        for name in ("home", "tmp", "cloud"):
            (scratch / name).mkdir(exist_ok=True)
        venvs.make_venv(venv, venvs.harness_sites())
        venvs.adopt_scripts(venv, venvs.SCRIPTS)

        machine = {name: value for name, value in environment.items() if not DROPPED.fullmatch(name)}
        machine |= real_caches(environment) | proxy_exceptions(environment)
        machine["HF_TOKEN_PATH"] = str(home / ".hf-token")  # the real one lies in HF_HOME
        inherited = {name: value for name, value in machine.items() if INHERITED_BY_PODS.fullmatch(name)}
        with contextlib.ExitStack() as undo:
            self._cloud = Cloud(scratch / "cloud", project, inherited, pool, log_delay(environment))
            undo.callback(self._cloud.close)
            self._cloud.apis.connect(venv, "reader", names.READER_MACHINE)
            use_cache(venv, self._cloud.provisioner.cache)
            self._cloud.fleet.ports.direct_curl(names.READER_MACHINE, home)
            run = functools.partial(dispatch.run, STAND_INS, INTERCEPTORS)
            self._commands = CommandServer(self._cloud, scratch / "bin", run)
            guard_ssh(scratch / "bin", environment.get("PATH") or os.defpath)
            undo.pop_all()
        self._closed = False

        search_path = [scratch / "bin", venv / "bin", venvs.SCRIPTS, environment.get("PATH") or os.defpath]
        self.environment = machine | self._cloud.storage.environment | proxy_exceptions(environment)
        self.environment |= ray_function(scratch)
        self.environment |= {
            "PATH": os.pathsep.join(map(str, search_path)),
            "HOME": str(home),
            "TMPDIR": str(scratch / "tmp"),
            "PWD": str(self.folder),
            "VIRTUAL_ENV": str(venv),
            # A real tool that a page calls by its full path then finds nothing to talk to.
            "DOCKER_HOST": f"unix://{scratch}/no-docker",
            "CLOUDSDK_CORE_CHECK_GCE_METADATA": "false",
            "CLOUDSDK_CORE_DISABLE_USAGE_REPORTING": "true",
            "CLOUDSDK_COMPONENT_MANAGER_DISABLE_UPDATE_CHECK": "true",
        }
        self._cloud.ledger.note("emulated", "Cloud Storage", f"a loopback server, with gs://{names.BUCKET}")
        self._cloud.ledger.note("not checked", "IAM, quotas and enabled APIs", "the reader may do anything")
        self._cloud.scheduler.resume()

    def serve_apart(self, screen: Callable[[Request], None]) -> dict[str, str]:
        """Play a real cluster, for tests of a harness in another process. See `Cloud.serve_apart`."""
        return self._cloud.serve_apart(screen)

    def workloads(self) -> Sequence[Workload]:
        return [*self._cloud.scheduler.workloads(), *self._cloud.ray_jobs.workloads()]

    def refresh(self) -> None:
        for jobset in self._cloud.scheduler.listed():
            self._cloud.scheduler.look_for_hidden_failure(jobset)

    def hold_deletions(self, must_wait: Callable[[str], bool]) -> None:
        self._cloud.scheduler.must_wait = self._cloud.ray_jobs.must_wait = must_wait

    def remove_workloads(self, ids: Collection[str]) -> None:
        scheduler = self._cloud.scheduler
        scheduler.remove([jobset for jobset in scheduler.listed() if jobset.id in ids])

    def machine_logs(self) -> Mapping[str, Path]:
        return self._cloud.fleet.logs()

    def unmodelled(self) -> Sequence[str]:
        return list(self._cloud.ledger.unmodelled)

    def refusals(self) -> Sequence[tuple[str, str]]:
        fix = "The emulator cannot say whether this works. Give the step only=real."
        return [(message.partition("\n")[0], fix) for message in self.unmodelled()]

    @property
    def is_rehearsed(self) -> bool:
        return False

    def excuses_for(self, step: Step) -> Any:
        """Only a rehearsal has any."""

    def keep(self) -> None:
        """Closing always saves the cluster."""
        with contextlib.suppress(OSError):
            self._workspace.keep()

    def ledger(self) -> Sequence[LedgerEntry]:
        return list(self._cloud.ledger.entries)

    def close(self) -> None:
        if self._closed:
            return
        self._cloud.close()
        self._commands.close()
        self._closed = True
        with contextlib.suppress(OSError):  # on a full disk, only going on from here is lost
            self._cloud.save()
