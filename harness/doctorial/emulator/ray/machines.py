"""Somewhere to run commands: a VM, or the container on it. Each is a folder and the processes started in it."""

import contextlib
import re
import shutil
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path

from doctorial import processes
from doctorial.emulator.machines.paths import Paths
from doctorial.emulator.programs import writing_to

LOGIN = Path(__file__).with_name("login.py")
CHIP_DEVICES = re.compile(r"(?<![\w./-])/dev/(?=accel|vfio)")


class Machine:
    def __init__(self, paths: Paths, folder: Path, environment: Mapping[str, str], devices: Path) -> None:
        """Commands start in `folder`. `devices` stands for /dev where TPU chips are meant."""
        self.root, self.folder, self.environment = paths.root, folder, dict(environment)
        self.home = Path(environment["HOME"])
        self.is_up = True
        self._paths, self._devices = paths, devices
        self._children: list[processes.Child] = []
        self._lock = threading.Lock()

    def localise(self, text: str) -> str:
        return CHIP_DEVICES.sub(lambda _: f"{self._devices}/", self._paths.localise(text))

    def on_terminal(self, words: Sequence[str], terminal: str) -> processes.Child:
        return self._start([sys.executable, "-I", "-S", str(LOGIN), terminal, *words])

    def on_pipes(self, words: Sequence[str], pipes: Sequence[Path]) -> processes.Child:
        return self._start(writing_to(pipes, words))

    def shut_down(self) -> None:
        """Kill every process, with no warning."""
        with self._lock:
            self.is_up = False
            for child in self._children:
                child.stop(0)
            self._children.clear()

    def remove(self) -> None:
        self.shut_down()
        shutil.rmtree(self.root, ignore_errors=True)

    def _start(self, command: Sequence[str]) -> processes.Child:
        """What the command leaves in the background goes on until the machine is shut down."""
        launch = processes.detached(self.folder, self.environment, subprocess.DEVNULL, subprocess.DEVNULL)
        with self._lock:
            if not self.is_up:
                raise ConnectionError
            self._release_idle_keepers()
            child = processes.Child(command, launch, linger=True)
            self._children.append(child)
            return child

    def _release_idle_keepers(self) -> None:
        import psutil

        for child in list(self._children) if sys.platform == "linux" else ():
            with contextlib.suppress(psutil.Error):
                if child.poll() is not None and not psutil.Process(child.keeper.pid).children():
                    child.stop(0)
                    self._children.remove(child)
