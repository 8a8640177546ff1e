"""Learns a run's secrets as its page gets them. No output is passed on before this has caught up."""

import base64
import contextlib
import os
import re
import select
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path

from doctorial.machine import Machine
from doctorial.machine.this_computer import THIS_COMPUTER
from doctorial.plan import Plan, Statement
from doctorial.runner.secret_files import SecretFiles, secrets_among
from doctorial.secrets import DISTINCTIVE_LENGTH, Secrets
from doctorial.shell.origins.gcloud_shim import make_shim
from doctorial.shell.origins.inbox import DECLARATIONS, INBOX, ISSUED
from doctorial.shell.origins.places import likely_secrets
from doctorial.shell.origins.written import written_in
from doctorial.shell.pipes import Pipe
from doctorial.shell.snapshot import BASH_OWN, Snapshot

# The whole of a secret, or the `data` of its description.
ENCODED = re.compile(r"""(?:\A|\bdata"?: "?)([\w+/-]{8,}={0,2})"?,?$""", re.MULTILINE)
# An assignment as `set -x` shows it. A script file tells nothing, so this may be the only sign of its secret.
TRACED = re.compile(r"\+ (?:export )?([A-Z]\w*)='?([\w+/=.:@~-]+)'?\r?\n")


class SecretWatch:
    def __init__(self, plan: Plan, secrets: Secrets, scratch: Path) -> None:
        self.secrets = secrets
        self._written = written_in(plan)
        self.names = self._written.names
        self._files = SecretFiles(self._written, THIS_COMPUTER, scratch)
        self._by_machine: dict[Machine, SecretFiles] = {}  # `_files` is that of the latest statement
        self._clusters_own: Mapping[str, str] = {}
        self._searched = Snapshot()
        self._shim: tuple[str, str] | None = None
        self._lock = threading.RLock()
        self._inbox = Pipe(scratch / INBOX)
        self._is_closed = False
        self._thread = threading.Thread(target=self._listen, daemon=True)
        self._thread.start()

    def start(self, machine: Machine, folder: Path, environment: Mapping[str, str], snapshot: Snapshot) -> None:
        """`environment` is the cluster's own, in which the emulator's made-up credentials are no secret."""
        with self._lock:
            self._files, self._clusters_own = SecretFiles(self._written, machine, folder), environment
            self._by_machine[machine] = self._files
            self.after(snapshot, machine)
            self.catch_up()

    def before(self, statement: Statement, snapshot: Snapshot, machine: Machine) -> str:
        """Returns commands for the shell to run first. Files are read now too, since the statement may remove them."""
        with self._lock:
            self._turn_to(machine, snapshot)
            self._files.folder = snapshot.folder or self._files.folder
            if names_files := self._files.note(statement.source):
                self.catch_up()
            if self._files.asks_gcloud and not self._shim:
                with contextlib.suppress(OSError):  # cleanup must run on a full disk too
                    self._shim = make_shim(self._inbox.path.parent)
            return self._shim[0 if names_files else 1] if self._shim else ""

    def after(self, snapshot: Snapshot, machine: Machine) -> None:
        with self._lock:
            self._turn_to(machine, snapshot)
            self._read_inbox()
            self.secrets.add(self._in_variables(snapshot))

    def catch_up(self) -> None:
        """A secret is told, or is in its file, before it is printed. So after this, all output read so far is safe."""
        with self._lock:
            self._read_inbox()
            self.secrets.add([secret for files in self._by_machine.values() for secret in files.new_secrets()])

    def before_output(self, text: str) -> None:
        self.catch_up()
        with self._lock:
            self.secrets.add([one for name, value in TRACED.findall(text) for one in self._judged(name, value)])

    def close(self) -> None:
        self.catch_up()
        with self._lock:
            self._is_closed = True
        with contextlib.suppress(BlockingIOError):
            os.write(self._inbox.fileno(), b"\0")  # wakes the thread
        self._thread.join()
        self._inbox.close()
        self._inbox.path.unlink(missing_ok=True)

    def _turn_to(self, machine: Machine, snapshot: Snapshot) -> None:
        if machine not in self._by_machine:
            self._by_machine[machine] = SecretFiles(self._written, machine, Path(snapshot.folder))
            self._by_machine[machine].variables |= snapshot.values(snapshot.declarations)
        self._files = self._by_machine[machine]

    def _listen(self) -> None:
        """So that a full pipe stops no shell, and so that what is on disk is masked at once."""
        while not self._is_closed:
            select.select([self._inbox], [], [])
            with self._lock:
                self._read_inbox()

    def _read_inbox(self) -> None:
        if self._is_closed:
            return
        self._inbox.receive()
        found: list[str] = []
        while record := self._inbox.take(b"\0", 1):
            name, _, value = record[0].partition("=")
            if name == ISSUED:
                found += self._issued(value.strip())
            elif name == DECLARATIONS:
                found += self._in_variables(Snapshot.read(f"{value}\n"))
            else:
                found += self._judged(name, value)
        self.secrets.add(found)

    def _judged(self, name: str, value: str) -> list[str]:
        if self._clusters_own.get(name) == value:
            return []
        names = {name, self._written.variables.get(name, name)}
        return [text for one in names for text in likely_secrets(one, value, self._written.declared.get(one))]

    def _in_variables(self, snapshot: Snapshot) -> list[str]:
        if snapshot is self._searched:
            return []
        before, self._searched = self._searched.declarations, snapshot
        changed = [name for name, text in snapshot.declarations.items() if text != before.get(name)]
        changed = [name for name in changed if name == "PWD" or not BASH_OWN.fullmatch(name)]
        values = snapshot.values(changed)
        self._files.variables |= values
        return [text for name, value in values.items() for text in self._judged(name, value)]

    def _issued(self, text: str) -> Iterator[str]:
        """A secret store may give a whole `.env`, or give it in base64 for the page to decode."""
        texts = [text]
        for encoded in ENCODED.findall(text):
            with contextlib.suppress(ValueError):
                decoded = base64.urlsafe_b64decode(f"{encoded}==").decode().strip()
                texts += [decoded] * (len(decoded) >= DISTINCTIVE_LENGTH and "".join(decoded.split()).isprintable())
        for one in texts:
            yield from (one, *secrets_among(one, self._written.declared))
