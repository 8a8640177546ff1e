"""The reader's home, and the variables that keep tools in it."""

import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path

from doctorial.emulator import names

# These would lead a tool out of the scratch home.
DROPPED = re.compile(
    r"XDG_(CONFIG|DATA|STATE)_HOME|XDG_RUNTIME_DIR|CLOUDSDK_\w+|KUBECONFIG|DOCKER_\w+|PYTHONHOME"
    r"|PIP_(USER|PREFIX|TARGET)|RAY_\w+|CURL_HOME"
)
BASHRC = "# ~/.bashrc: read by each interactive bash that is not a login shell.\n"
PROFILE = """\
# ~/.profile: read by login shells.
{restore_path}
if [ -d "$HOME/bin" ]; then PATH="$HOME/bin:$PATH"; fi
if [ -d "$HOME/.local/bin" ]; then PATH="$HOME/.local/bin:$PATH"; fi
if [ -n "${{BASH_VERSION-}}" ] && [ -f "$HOME/.bashrc" ]; then . "$HOME/.bashrc"; fi
"""


def real_caches(environment: Mapping[str, str]) -> dict[str, str]:
    """Package and model caches stay the user's, so that a scratch home does not mean downloading it all again."""
    home = Path(environment.get("HOME") or Path.home())
    cache = Path(environment.get("XDG_CACHE_HOME") or home / ".cache")
    found = {"HF_HOME": cache / "huggingface", "PIP_CACHE_DIR": cache / "pip", "UV_CACHE_DIR": cache / "uv"}
    config = Path(environment.get("XDG_CONFIG_HOME") or home / ".config")
    for file in filter(Path.is_file, (home / ".pip/pip.conf", config / "pip/pip.conf")):
        found["PIP_CONFIG_FILE"] = file
    return {name: environment.get(name) or str(path) for name, path in found.items()}


def furnish(user: str, home: Path, root: Path, search_path: str) -> None:
    """/etc/profile resets PATH, so a login shell is given it again. `root` is the contained machine's own layer."""
    restore_path = f'PATH={shlex.quote(search_path)}:"$PATH"'
    files = {
        home / ".bashrc": BASHRC,
        home / ".gitconfig": f"[user]\n\tname = Reader\n\temail = {names.ACCOUNT}\n",
        home / ".profile": PROFILE.format(restore_path=restore_path),
        root / "etc/profile.d/zz-reader.sh": f"{restore_path}\n",  # for a page that writes a .bash_profile
    }
    for path, text in files.items():
        if not os.path.lexists(path):  # a kept run has its own
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(os.fsencode(text))
    usual = Path("/home", user)  # as pages also spell it
    if not (os.path.lexists(usual) or usual.parent.is_symlink() or os.path.lexists(f"{root}{usual}")):
        (root / "home").mkdir(exist_ok=True)
        Path(f"{root}{usual}").symlink_to(home)
