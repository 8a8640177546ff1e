"""The programs that come first on a guest's PATH: stand-ins, and a VM's `sudo`."""

import os
import re
import shlex
import shutil
import sys
from pathlib import Path

from doctorial.emulator import names
from doctorial.emulator.machines.guest import PACKAGES, USER, Site
from doctorial.emulator.programs import NEWGRP, write_script
from doctorial.machine import Machine, sudo_script
from doctorial.machine.system_packages import add_package_managers

SYSTEM_PROGRAMS = ("/usr/bin", "/usr/sbin")
# Docker's daemon, socket and group are not there to be changed.
ABOUT_DOCKER = 'case "$*" in usermod*docker* | systemctl*docker* | chmod*docker.sock) exec {stand_in} "$@";; esac\n'
# These change nothing outside the run, so they need no root where there is none to be had.
WITHOUT_ROOT = f"""case "$1" in
  kill) exec bash -c '"$@"' bash "$@";;
  docker|gcloud|apt|apt-get|true|find|ps|ls|cat|tail) export {names.ROOT_VARIABLE}={USER}; exec "$@";;
esac
exec {{stand_in}} "$@\""""


class Tools:
    def __init__(self, state: Path, stand_ins: Path, site: Site) -> None:
        self.folder, self._stand_ins, self._site = state / "bin", stand_ins, site
        self.folder.mkdir(exist_ok=True)
        add_package_managers(self.folder, str(state / PACKAGES))
        for tool in site.refused:
            self._add(tool, stand_ins / ".on-nodes" / tool)
        for program in stand_ins.glob("doctorial-*"):  # a rehearsal's, which follows a page into its logins
            (self.folder / program.name).unlink(missing_ok=True)
            (self.folder / program.name).symlink_to(program)

    def lack_cloud_tools(self) -> None:
        """For a guest that sees this computer's own."""
        for tool in names.CLOUD_TOOLS:
            write_script(self.folder / tool, f"echo '{tool}: command not found' >&2; exit 127")

    def add_stand_ins(self, *tools: str) -> None:
        for tool in tools:
            self._add(tool, self._stand_ins / tool)

    def watch_downloaders(self, hooks: Path, apis_url: str) -> None:
        """Let curl and wget find the cluster's names, and keep them from Google's."""
        for tool in filter(shutil.which, ("curl", "wget")):
            words = [sys.executable, "-E", "-S", str(hooks / "_downloader.py"), apis_url, str(self.folder / tool)]
            write_script(self.folder / tool, f'exec {shlex.join(words)} "$@"')

    def add_sudo(self, machine: Machine, keep: list[str]) -> None:
        """`keep` names the variables that are the emulator's, which root needs too."""
        self._add("no-sudo", self._stand_ins / "sudo")
        stand_in = shlex.quote(str(self.folder / "no-sudo"))
        if machine.is_contained:
            rest = sudo_script(machine, first=[self.folder], keep=keep)
        else:
            rest = WITHOUT_ROOT.format(stand_in=stand_in)
        write_script(self.folder / "sudo", ABOUT_DOCKER.format(stand_in=stand_in) + rest)
        write_script(self.folder / "newgrp", NEWGRP)

    def offer_python(self, venv: Path, seen_at: str) -> Path:
        """A folder for PATH with only its Python and pip, since `ssh --command` lacks what `pip --user` installs."""
        folder = self.folder.with_name("python")
        for program in (venv / "bin").iterdir():
            if re.fullmatch(r"(python|pip)[\d.]*", program.name):
                write_script(folder / program.name, f'exec {shlex.quote(f"{seen_at}/bin/{program.name}")} "$@"')
        return folder

    def _add(self, name: str, stand_in: Path) -> None:
        """The script sets the marks itself, since `env -i` would drop them."""
        marks = (f'export {mark}="${{{mark}-{value}}}"\n' for mark, value in self._site.marks.items())
        write_script(self.folder / name, f'{"".join(marks)}exec {shlex.quote(str(stand_in))} "$@"')


def own_cloud_tools() -> list[Path]:
    """Those of this computer that lie among the system's programs, where a guest would find them."""
    paths = (Path(folder, tool) for folder in SYSTEM_PROGRAMS for tool in names.CLOUD_TOOLS)
    return [path for path in paths if os.path.lexists(path)]
