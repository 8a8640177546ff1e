"""apt-get and its kin, which install nothing here: they succeed, and list what they were asked for."""

import shlex
from collections.abc import Iterable
from pathlib import Path

from doctorial.results.ledger import Ledger

MANAGERS = ("apt-get", "apt", "aptitude", "apk", "yum", "dnf", "microdnf", "zypper", "snap")
MANAGER = """\
verb= skip=
for word do
  if [ -n "$skip" ]; then skip=; continue; fi
  case $word in
    -o|-t|-c|-X|--option|--target-release|--virtual|--repository) skip=1 ;;
    -*) ;;
    *) case $verb in
         '') verb=$word ;;
         install|reinstall|add|groupinstall) printf '%s\\n' "$word" >>{log} ;;
       esac ;;
  esac
done
case ${{0##*/}}:$verb in
  apt-get:install|apt-get:reinstall|apt-get:update|apt-get:*upgrade|apt-get:*remove|apt-get:*purge|apt-get:*clean) ;;
  apt-get:build-dep|apt-get:source|apt-get:download|apt-get:check|apt-get:satisfy|apt-get:) ;;
  apt-get:*) echo "E: Invalid operation $verb" >&2; exit 100 ;;
esac
"""
DPKG = """\
case " $* " in
  *" -i "*|*" --install "*) for word do case $word in -*) ;; *) printf '%s\\n' "${{word##*/}}" >>{log} ;; esac; done ;;
  *" --print-architecture "*) echo amd64 ;;
  *" -l "*|*" -s "*|*" -L "*|*" --list "*|*" --status "*|*" --compare-versions "*) exec /usr/bin/dpkg "$@" ;;
esac
"""
# A key that is piped in is read, or its writer would fail.
APT_KEY = 'case " $* " in *" - "*) cat >/dev/null ;; esac\n'
IDLE = ("add-apt-repository", "apt-add-repository", "apt-mark", "update-alternatives", "dpkg-reconfigure")


def add_package_managers(folder: Path, log: str) -> None:
    """Writes the programs into `folder`. They add to the file `log`, which is a path as their machine sees it."""
    scripts = dict.fromkeys(MANAGERS, MANAGER) | dict.fromkeys(IDLE, "") | {"dpkg": DPKG, "apt-key": APT_KEY}
    folder.mkdir(parents=True, exist_ok=True)
    for name, script in scripts.items():
        (folder / name).write_text("#!/bin/sh\n" + script.format(log=shlex.quote(log)), "utf-8", "surrogateescape")
        (folder / name).chmod(0o755)


def read_packages(log: Path) -> list[str]:
    """Without their versions."""
    lines = log.read_text("utf-8", "replace").splitlines() if log.exists() else []
    return list(dict.fromkeys(line.partition("=")[0] for line in lines if line))


def note_packages(ledger: Ledger, packages: Iterable[str]) -> None:
    if listed := ", ".join(packages):
        ledger.note("not checked", f"the system packages {listed}", "left out: this machine's programs stand in")
