"""The programs that come first on a RUN's PATH, in place of those that would change the system or its users."""

import re
import shlex
import sys
from pathlib import Path

from doctorial.emulator.images import uv_program
from doctorial.emulator.images.image import Image
from doctorial.emulator.programs import write_script
from doctorial.machine.system_packages import add_package_managers

PACKAGES, MISSED = "packages", "missed"  # the system packages asked for, and a file that a failed download leaves
DOWNLOADER = Path(__file__).with_name("downloads.py")
ANSWERED = (
    "*//sdk.cloud.google.com*|*//dl.google.com/*google-cloud-*|*//packages.cloud.google.com/*|*//astral.sh/uv/*.sh*"
)
# They may fail silently, or in a pipe that passes.
NO_NETWORK = {"curl": "5|6|7|28|35|56|60", "wget": "4|5"}
# The programs that an image lacks until a package brings them, and how the names of those packages start.
CHECKED = {"curl": "curl", "wget": "wget", "git": "git|npm", "sudo": "sudo"}
# Such a command may install a program only if it finds none, and it would always find ours.
MAY_LOOK_FIRST = re.compile(r"\b(command -v|which|type|hash) |(?<!\S)[^\s:]+\.sh\b")
# A machine has one user, who owns everything.
IDLE = "addgroup chgrp chown chpasswd groupadd groupmod ldconfig locale-gen update-ca-certificates usermod"
ADD_USER = """\
home= name= before=
for word do
  case $before in -d|--home|--home-dir) home=$word ;; esac
  case $before:$word in *:-*|-[cdgGpsu]:*|--?id:*|--gecos:*|--home*|--shell:*|--ingroup:*) ;; *) name=$word ;; esac
  before=$word
done
mkdir -p "${home:-%s/home/$name}"\
"""
# Runs the real one, if there is one.
REAL = 'PATH=${PATH#*"${0%/*}:"}; "${0##*/}" "$@"'
SUDO = 'while case $1 in -u|-g) shift ;; -*) ;; *) false ;; esac; do shift; done\nexec env "$@"'
GCLOUD = "case $1 in components|config|version|--version) exit ;; esac"


def add_tools(scratch: Path, image: Image, command: str, root: str) -> None:
    """They go in `scratch`/bin. `root` is the image's folder if the RUN is not contained."""
    folder, log = scratch / "bin", shlex.quote(str(scratch / PACKAGES))
    add_package_managers(folder, str(scratch / PACKAGES))
    (installer := scratch / "install-uv").write_text(uv_program.install_script())
    scripts = dict.fromkeys(IDLE.split(), ":") | dict.fromkeys(["useradd", "adduser"], ADD_USER % root)
    download = shlex.join([sys.executable, "-I", "-S", str(DOWNLOADER), str(scratch / PACKAGES), str(installer)])
    for name, statuses in NO_NETWORK.items():
        note = f"case $status in {statuses}) : >{shlex.quote(str(scratch / MISSED))} ;; esac"
        answer = f'case "$*" in {ANSWERED}) exec {download} {name} "$@" ;; esac'
        scripts[name] = f"{answer}\n{REAL}\nstatus=$?\n{note}\nexit $status"
    scripts["sudo"] = SUDO
    for name, start in CHECKED.items():
        has_it = image.is_ready_made or any(re.match(start, package) for package in image.system_packages)
        if not (has_it or MAY_LOOK_FIRST.search(command)):
            check = f"grep -qsE '^({start})' {log} || {_not_found(name)}"
            if name == "git":  # a build asks it for a version number only if it is there
                check = f'case " $* " in *" clone "*|*" fetch "*) {check} ;; esac'
            scripts[name] = f"{check}\n{scripts.get(name, REAL)}"
    is_installed = "true" if image.has_gcloud else f"grep -qs google-cloud- {log}"
    scripts["gcloud"] = f"{is_installed} || set --\n{GCLOUD}\n{_not_found('gcloud')}"
    for name in ("gsutil", "docker", "kubectl"):  # this machine's would act as its user
        scripts[name] = _not_found(name)
    for name, script in scripts.items():
        write_script(folder / name, script)


def _not_found(name: str) -> str:
    return f'{{ echo "{name}: not found" >&2; exit 127; }}'
