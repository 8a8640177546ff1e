"""One run's emulated cluster, and the reader's machine. `cloud` holds buckets, images, logs and the saved state."""

import contextlib
import functools
import os
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from types import MappingProxyType
from typing import Any

from doctorial.emulator import names
from doctorial.emulator.apis.hooks import REDIRECTS
from doctorial.emulator.cloud import Cloud
from doctorial.emulator.gke.profile import ClusterProfile
from doctorial.emulator.logging.store import DELAY_VARIABLE
from doctorial.emulator.machines.compile_cache import COMPILE_CACHE, SPARE, keep_spare, use_cache
from doctorial.emulator.ray.shell_guards import guard_ssh, ray_function
from doctorial.emulator.reader.machine import ReaderMachine
from doctorial.emulator.reader.sudo import administer, refuse_outside
from doctorial.emulator.shrink.programs import HOOK, ProgramChanges
from doctorial.emulator.stand_in_table import INTERCEPTORS, STAND_INS
from doctorial.emulator.stand_ins import dispatch
from doctorial.emulator.stand_ins.server import CommandServer
from doctorial.emulator.storage import proxy_exceptions
from doctorial.emulator.web import Request
from doctorial.errors import Refusal
from doctorial.files import remove_tree
from doctorial.machine import additions
from doctorial.machine.pythons import site_packages
from doctorial.machine.setup import Setup
from doctorial.plan import Statement, Step
from doctorial.results.ledger import LedgerEntry
from doctorial.results.workloads import Workload
from doctorial.secrets import Secrets
from doctorial.shell.logins import Logins

# What a pod needs from this machine to reach the network and its caches. None of it is the page's.
INHERITED_BY_PODS = re.compile(
    r"LANG|LC_\w+|TZ|(?i:(https?|all|no)_proxy)|SSL_CERT_(FILE|DIR)|\w+_CA_BUNDLE|(PIP|UV)_\w+|(DY)?LD_LIBRARY_PATH"
    r"|HF_(HOME|ENDPOINT|TOKEN_PATH|HUB_\w+)"
)
PLAIN_CLIENTS = "It has no gRPC, so gcsfs uses GCSFileSystem where a reader gets ExtendedGcsFileSystem"
HOOKS = (*REDIRECTS, COMPILE_CACHE.stem, HOOK.stem)
# A real tool that a page calls by its full path then finds nothing to talk to.
NO_REAL_CLOUD = {
    "CLOUDSDK_CORE_CHECK_GCE_METADATA": "false",
    "CLOUDSDK_CORE_DISABLE_USAGE_REPORTING": "true",
    "CLOUDSDK_COMPONENT_MANAGER_DISABLE_UPDATE_CHECK": "true",
}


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
    _changes: ProgramChanges | None = None

    def __init__(
        self,
        project: Path,
        scratch: Path,
        environment: Mapping[str, str],
        secrets: Secrets,
        profile: ClusterProfile,
        setup: Setup,
    ) -> None:
        delay = log_delay(environment)
        if not (goes_on := (scratch / "cloud" / "state.json").exists()):
            for leftover in ("project", "cloud", "machine"):
                remove_tree(scratch / leftover)
        self._reader = reader = ReaderMachine(project, scratch, environment, setup, goes_on=goes_on)
        self.folder, self.copy = reader.workspace.folder, reader.workspace.copy
        self._project = project
        self.install_error = reader.python.error
        (scratch / "cloud").mkdir(exist_ok=True)

        offered = reader.computers | proxy_exceptions(environment)
        inherited = {name: value for name, value in offered.items() if INHERITED_BY_PODS.fullmatch(name)}
        with contextlib.ExitStack() as undo:
            self._cloud = cloud = Cloud(
                scratch / "cloud",
                project,
                inherited,
                replace(profile, shrinks=bool(setup.shrink and setup.shrink.slices)),
                delay,
                setup.images,
                secrets,
                contain=reader.is_contained,
            )
            undo.callback(cloud.close)
            cloud.apis.connect(reader.venv, "reader", names.READER_MACHINE)
            use_cache(reader.venv, cache := cloud.provisioner.cache)
            cloud.fleet.ports.direct_curl(names.READER_MACHINE, reader.home)
            guard_sudo = functools.partial(refuse_outside, scratch)
            run = functools.partial(dispatch.run, STAND_INS, [guard_sudo, administer, *INTERCEPTORS])
            self._commands = CommandServer(cloud, scratch / "bin", run)
            undo.callback(self._commands.close)
            guard_ssh(scratch / "bin", environment.get("PATH") or os.defpath)
            variables = cloud.storage.environment | proxy_exceptions(environment) | ray_function(scratch)
            variables |= NO_REAL_CLOUD | {"DOCKER_HOST": f"unix://{scratch}/no-docker"}
            variables |= self._shrink_programs(setup, scratch / "shrink", secrets)
            hooks = (path for path in site_packages(reader.venv).glob("_*") if path.stem in HOOKS)
            variables |= additions.offer(scratch / "additions", hooks, scratch / "bin")
            reader.open(variables, list(filter(None, [cache, self._changes.folder if self._changes else None])))
            undo.pop_all()
        self.machine, self.notes, self._closed = reader.machine, reader.notes, False
        self.environment = reader.environment
        self.logins: Logins | None = cloud.service(Logins)
        cloud.ledger.note("emulated", "Cloud Storage", f"a loopback server, with gs://{names.BUCKET}. {PLAIN_CLIENTS}")
        cloud.ledger.note("not checked", "IAM, quotas and enabled APIs", "the reader may do anything")
        self._start_clusters()

    def _shrink_programs(self, setup: Setup, folder: Path, secrets: Secrets) -> dict[str, str]:
        """Returns the variables for the reader's shell."""
        site, cloud = site_packages(self._reader.venv), self._cloud
        (startup := site / f"{HOOK.stem}.pth").unlink(missing_ok=True)  # a kept run's
        if not setup.shrink:
            return {}
        changes = ProgramChanges(setup.shrink, setup.values, self._project, folder, cloud.ledger)
        self._changes = cloud.provisioner.changes = changes
        secrets.add(changes.secrets())
        startup.write_text(start := changes.python_hook(site))
        return changes.variables(folder) | (additions.offer_to_uv(folder / "uv", HOOK, start) if start else {})

    def _start_clusters(self) -> None:
        self._cloud.clusters.start()

    def serve_apart(self, screen: Callable[[Request], None]) -> dict[str, str]:
        """Play a real cluster, for tests of a harness in another process. See `Cloud.serve_apart`."""
        return self._cloud.serve_apart(screen)

    def begin(self, statement: Statement) -> None:
        if self._changes:
            self._changes.begin(statement.line_at(0).place, len(self._cloud.clusters.submissions))

    def workloads(self) -> Sequence[Workload]:
        detached = self._cloud.detached.workloads()
        return [*self._cloud.clusters.workloads(), *self._cloud.ray_jobs.workloads(), *detached]

    def refresh(self) -> None:
        self._cloud.clusters.look_for_hidden_failures()

    def hold_deletions(self, must_wait: Callable[[str], bool]) -> None:
        self._cloud.clusters.submissions.must_wait = self._cloud.ray_jobs.must_wait = must_wait

    def remove_workloads(self, ids: Collection[str]) -> None:
        self._cloud.clusters.remove_workloads(ids)

    def machine_logs(self) -> Mapping[str, Path]:
        return self._cloud.fleet.logs()

    def unmodelled(self) -> Sequence[str]:
        return list(self._cloud.ledger.unmodelled)

    def refusals(self) -> Sequence[tuple[str, str]]:
        fixes = self._cloud.ledger.fixes
        otherwise = "The emulator cannot say whether this works. Give the step only=real."
        return [(message.partition("\n")[0], fixes.get(message) or otherwise) for message in self.unmodelled()]

    @property
    def is_rehearsed(self) -> bool:
        return False

    def install_gap(self, output: str) -> tuple[str, str] | None:
        return self._reader.python.install_gap(output)

    def machine_gap(self, command: str, output: str) -> tuple[str, str] | None:
        return self._reader.gap(command, output)

    def excuses_for(self, step: Step) -> Any:
        """Only a rehearsal has any."""

    def keep(self) -> None:
        """Closing always saves the cluster."""
        with contextlib.suppress(OSError):
            self._reader.workspace.keep()

    def ledger(self) -> Sequence[LedgerEntry]:
        return list(dict.fromkeys([*self._cloud.ledger.entries, *self._reader.ledger.entries]))

    def close(self) -> None:
        if self._closed:
            return
        self._cloud.close()
        self._commands.close()
        self._reader.close()
        self._closed = True
        if self._changes:
            self._changes.note_uses()
        keep_spare(self._project, self._cloud.folder / SPARE)
        with contextlib.suppress(OSError):  # on a full disk, only going on from here is lost
            self._cloud.save()
