"""Lies in an environment, and sends `python -m pip`, `-m uv` and `-m venv` to the front. Runs on Python from 3.9."""

from __future__ import annotations

import json
import os
import sys

SETTINGS = __file__[:-3] + ".json"
PARENT = "UV_INTERNAL__PARENT_INTERPRETER"  # by which the real `python -m uv` makes uv choose that Python
UNCONTAINED = "-uncontained"
START = "import sys; sys.path += {path!a}; from doctorial.machine.pythons.front import main; sys.exit(main())"


def read_settings() -> dict:
    with open(SETTINGS) as file:
        return json.load(file)


def downloads(for_machines: str) -> str:
    """What a contained page has written there must never run outside a machine, so other runs have another folder."""
    try:
        is_contained = os.environ["DOCTORIAL_OUTSIDE"] not in ("", os.readlink("/proc/self/ns/mnt"))
    except (OSError, KeyError):
        is_contained = False
    return for_machines if is_contained else for_machines + UNCONTAINED


def keep_pips_bytecode(for_machines: str) -> None:
    """uv installs pip without any, and a machine cannot write beside it."""
    import pip

    if not os.path.exists(f"{pip.__path__[0]}/_internal/cli/__pycache__/main.{sys.implementation.cache_tag}.pyc"):
        sys.pycache_prefix = f"{downloads(for_machines)}/bytecode"


def front(*words: str) -> list[str]:
    settings = read_settings()
    start = START.format(path=settings["path"])
    return [settings["python"], "-I", "-S", "-c", start, SETTINGS, sys.executable, *words]


def become_front(*words: str) -> None:
    command = front(*words)
    os.execv(command[0], command)


def make_venv() -> None:
    """The real module, except that the front gives the new environment its pip."""
    import subprocess
    import venv

    class Builder(venv.EnvBuilder):
        def __init__(self, **options: bool) -> None:
            # To a page, the system's packages are those of the environment that it runs this in.
            self.wanted = [name for name in ("with_pip", "system_site_packages") if options.pop(name, False)]
            super().__init__(**options)  # type: ignore[arg-type]

        def post_setup(self, context: object) -> None:
            subprocess.run(front("adopt", vars(context)["env_dir"], *self.wanted), check=True)

    vars(venv)["EnvBuilder"] = Builder
    sys.argv[0] = "venv"


class Watcher:
    """Python has not yet said which module `-m` names when this is loaded, but it soon looks for its `__main__`."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        if sys.argv[0] != "-m":
            return
        changes_packages = "install" in sys.argv or "uninstall" in sys.argv
        if name == "uv.__main__" or (name == "pip.__main__" and changes_packages and not os.environ.get("_REAL_PIP")):
            if name == "uv.__main__":
                os.environ[PARENT] = sys.executable
            become_front(name.partition(".")[0], *sys.argv[1:])
        elif name == "pip.__main__":
            usual = sys.pycache_prefix
            keep_pips_bytecode(read_settings()["downloads"])
            if changes_packages:  # pip must find the bytecode of what it removes, or the folder is still imported
                __import__("pip._internal.commands.uninstall")
                sys.pycache_prefix = usual
        elif name == "venv.__main__":
            make_venv()


def watch() -> None:
    if Watcher not in sys.meta_path:
        sys.meta_path.insert(0, Watcher)


if __name__ == "__main__":
    become_front(*sys.argv[1:])
