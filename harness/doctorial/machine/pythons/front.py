"""What `pip` and `uv` run in an environment. It runs on the harness's Python, inside the environment's machine."""

import contextlib
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from doctorial.machine import additions
from doctorial.machine.pythons import take
from doctorial.machine.pythons.accelerators import WHEEL_PAGE, WHEEL_PAGE_OPTION
from doctorial.machine.pythons.environments import BASES, add_pip, make_environment, site_packages
from doctorial.machine.pythons.gaps import network_failure
from doctorial.machine.pythons.hook import PARENT, keep_pips_bytecode
from doctorial.machine.pythons.installers import HOOK, LOG, Settings, connect, restore_scripts
from doctorial.machine.pythons.installs import Installs
from doctorial.machine.pythons.interpreters import OLDEST_FOR_OUR_PIP, interpreter_at, numbers
from doctorial.machine.pythons.layers import absorb_layer, layers_declared
from doctorial.machine.pythons.own_index import NOTHING
from doctorial.machine.pythons.pip_words import (
    EDITABLE_URL,
    TRUE,
    index_of_options,
    index_of_variables,
    read_pip,
    uv_words,
)
from doctorial.machine.pythons.resolve import Outcome, Request, install, missing_package
from doctorial.machine.pythons.uv_words import UvWords

NO_VENV = (
    "error: No virtual environment found; run `uv venv` to create an environment, "
    "or pass `--system` to install into a non-virtual environment"
)
ASK_SITE = "import sysconfig; print(sysconfig.get_path('purelib'))"
# The front has its own cache and bytecode, and its own order of indexes.
IGNORED = ("--no-cache", "--no-cache-dir", "-n", "--compile-bytecode", "--compile", "--system")
FETCHING = ("venv", "sync", "add", "lock", "python", "build")


def main() -> int:
    settings_file, python, tool, *words = sys.argv[1:]
    front = Front(Settings(**json.loads(Path(settings_file).read_bytes())), Path(python))
    sys.argv = [tool, *words]
    try:
        return {"pip": front.pip, "uv": front.uv, "adopt": front.adopt, "python": front.other_python}[tool](words)
    except OSError as error:
        print(f"ERROR: Could not install packages due to an OSError: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


class Front:
    def __init__(self, settings: Settings, python: Path) -> None:
        self._settings, self._python, self._venv = settings, python, python.parents[1]

    def pip(self, words: list[str]) -> int:
        keep_pips_bytecode(self._settings.downloads)
        options, requirements = read_pip(words) or (None, [])
        named = ("requirements", "editables", "dependency_groups")
        if not options or not (requirements or any(getattr(options, name, None) for name in named)):
            absorb_layer(self._venv)
            os.execve(self._python, [str(self._python), "-m", "pip", *words], {**os.environ, "_REAL_PIP": "1"})
        python = _python_in(Path(options.python)) if options.python else self._python
        prefix = options.prefix_path
        if options.root_path:
            prefix = os.path.join(options.root_path, (prefix or str(self._venv)).lstrip("/"))
        action, *rest = uv_words(words, options, requirements)
        places = {"--target": options.target_dir, "--prefix": prefix}
        rest = [*(f"{flag}={value}" for flag, value in places.items() if value), *rest]
        kept = {name: value for name, value in os.environ.items() if not name.startswith("UV_") or _is_for_all(name)}
        request = Request([action, *rest], Path(), index_of_options(options), kept, is_pip=True)
        outcome = self._install(request, python, options.target_dir, prefix)
        if outcome.status:
            print(outcome.output, end="", file=sys.stderr)
            if missing := missing_package(outcome.output):
                print(f"ERROR: No matching distribution found for {missing}", file=sys.stderr)
        elif not options.quiet:
            added = re.findall(r"^ [+~] ([\w.-]+)==(\S+)", outcome.output, re.MULTILINE)
            names = " ".join(f"{name}-{version}" for name, version in added if version != NOTHING)
            verb = "Would install" if options.dry_run else "Successfully installed"
            print(f"{verb} {names}" if names else f"Requirement already satisfied: {' '.join(requirements)}")
        return min(outcome.status, 1)

    def uv(self, arguments: list[str]) -> int:
        words = UvWords(arguments)
        if words.command[:1] == ["venv"] and not words.has("-h", "--help"):
            return self._uv_venv(words)
        if words.command[:1] != ["pip"] or words.has("-h", "--help"):
            return self._uv_in_project(words)
        is_system = os.environ.pop("UV_SYSTEM_PYTHON", "").lower() in TRUE or words.has("--system")
        environment = dict(os.environ)
        asked = words.take("-p", "--python") or environment.get("UV_PYTHON")
        is_system |= PARENT in environment and not asked
        python = self._find(asked) if asked and "/" in asked else self._python if is_system else self._find(asked)
        target, prefix = words.value("-t", "--target"), words.value("--prefix")
        words.drop(*IGNORED)
        if words.command[1:] not in (["install"], ["sync"]):
            os.environ |= {"UV_PYTHON": str(python or asked)} if python or asked else {}
            if not python:
                return self._real_uv(words.all, is_watched=False)
            absorb_layer(python.parents[1])
            with layers_declared(site_packages(python.parents[1])):
                return self._real_uv(words.all, is_watched=True)
        if not python or not (is_system or asked or target or prefix or _is_virtual(python.parents[1])):
            print(f"error: No interpreter found for Python {asked}" if asked else NO_VENV, file=sys.stderr)
            return 2
        words.take("--index-strategy")
        index = index_of_variables(environment)
        if words.value("-i", "--index-url", "--default-index"):
            index.pop("UV_DEFAULT_INDEX", None)
        request = Request([words.command[1], *words.without_command()], Path(), index, environment)
        outcome = self._install(request, python, target, prefix)
        print(re.sub(rf"(?m)^ \+ .*=={re.escape(NOTHING)}\n", "", outcome.output), end="", file=sys.stderr)
        return outcome.status

    def adopt(self, words: Sequence[str]) -> int:
        """Gives the front, and perhaps our pip, to an environment that the page has made."""
        venv, site = Path(words[0]).absolute(), site_packages(self._venv)
        if "with_pip" in words[1:]:
            if numbers(site_packages(venv).parent.name.removeprefix("python")) < OLDEST_FOR_OUR_PIP:
                subprocess.run([venv / "bin" / "python", "-I", "-m", "ensurepip", "--default-pip"], capture_output=True)
            else:
                add_pip(venv, Path(self._settings.pip), [site] if "system_site_packages" in words[1:] else [])
        connect(venv, self._settings)
        additions.add_to(venv, site_packages(venv))
        return 0

    def other_python(self, words: Sequence[str]) -> int:
        """The first call of a program such as `python3.12` makes the environment that then takes its place."""
        base, program, *rest = words
        if not (interpreter := interpreter_at(Path(base))):
            raise OSError(f"{base} does not start")
        make_environment(venv := Path(program).parents[1], interpreter, pip=Path(self._settings.pip))
        connect(venv, self._settings)
        os.execv(program, [program, *rest])

    def _uv_in_project(self, words: UvWords) -> int:
        action = "".join(words.command[:1])
        os.environ |= additions.for_uv_run() if action == "run" else {}
        status = self._real_uv(words.all, is_watched=action in FETCHING)
        if action in ("sync", "add"):
            project = words.value("--directory", "--project") or "."
            additions.add_to_synced(Path(project, os.environ.get("UV_PROJECT_ENVIRONMENT", ".venv")))
        return status

    def _uv_venv(self, words: UvWords) -> int:
        seed = words.has("--seed")
        words.drop("--seed")
        status = self._real_uv(words.all, is_watched=True)
        for folder in [*map(Path, words.all), Path(".venv")] if status == 0 else ():
            if os.path.isfile(folder / "pyvenv.cfg") and not (site_packages(folder) / f"{HOOK}.pth").exists():
                return self.adopt([str(folder), *(["with_pip"] if seed else [])])
        return status

    def _real_uv(self, words: Sequence[str], *, is_watched: bool) -> int:
        command, index = [self._settings.uv, *words], index_of_variables(os.environ)
        if "--locked" in words or os.environ.get("UV_LOCKED", "").lower() in TRUE:  # another index outdates a lock
            index = {name: value for name, value in index.items() if name == "SSL_CERT_FILE"}
        search_path = os.pathsep.join(_with_bases(os.get_exec_path()))
        environment = {"UV_LINK_MODE": "copy", **index, **os.environ, "PATH": search_path}
        if not is_watched:
            os.execve(command[0], command, environment)
        done = subprocess.run(command, env=environment, stderr=subprocess.PIPE)
        sys.stderr.buffer.write(done.stderr)
        _report(Installs(network_failure=network_failure(os.fsdecode(done.stderr)) if done.returncode else ""))
        return done.returncode

    def _find(self, asked: str | None) -> Path | None:
        command = [self._settings.uv, "python", "find", "--no-project", *([asked] if asked else [])]
        found = subprocess.run(command, capture_output=True).stdout.strip()
        return Path(os.fsdecode(found)).absolute() if found else None

    def _install(self, request: Request, python: Path, target: str | None, prefix: str | None) -> Outcome:
        venv = python.parents[1]
        if (venv / "pyvenv.cfg").exists():
            site = site_packages(venv)
        else:
            site = Path(os.fsdecode(subprocess.check_output([python, "-I", "-c", ASK_SITE])).strip())
        if target or prefix:
            site = Path(target or Path(prefix or "", "lib", site.parent.name, "site-packages")).absolute()
        else:
            absorb_layer(venv)
        with tempfile.TemporaryDirectory() as scratch, layers_declared(site):
            action, *words = _plain_words(request, Path(scratch))
            link = take.may_link() and not (target or prefix)  # such a folder may be taken elsewhere
            request = replace(request, words=[action, f"--python={python}", *words], site=site, link=link)
            outcome = install(request, self._settings)
        if target or prefix:
            _use_python_on_path(Path(target or prefix or "", "bin"))
        elif (site / f"{HOOK}.pth").exists():
            restore_scripts(venv)
            additions.add_to(venv, site)
        _report(outcome.installs)
        return outcome


def _is_for_all(name: str) -> bool:
    return name.startswith("UV_HTTP") or name in ("UV_OFFLINE", "UV_NO_CACHE", "UV_NATIVE_TLS", "UV_SYSTEM_CERTS")


def _with_bases(search_path: Sequence[str]) -> Iterator[str]:
    for entry in search_path:
        yield entry
        if os.path.isdir(bases := Path(entry).parent / BASES) and Path(entry).name == "bin":
            yield str(bases)


def _use_python_on_path(scripts: Path) -> None:
    """They look for a Python beside them, and --target and --prefix put none there."""
    for script in scripts.glob("*"):
        is_small = script.is_file() and not script.is_symlink() and script.stat().st_size < take.LARGE
        if is_small and (text := script.read_bytes()).startswith(b"#!/bin/sh\n'''exec' \"$(dirname"):
            script.write_bytes(take.NAMES_PYTHON.sub(b"#!/usr/bin/env python3\n", text))


def _python_in(path: Path) -> Path:
    return (path / "bin" / "python" if path.is_dir() else path).absolute()


def _is_virtual(prefix: Path) -> bool:
    """An image's own Python is an environment to us, but not to its reader."""
    is_active = str(prefix) in (os.environ.get("VIRTUAL_ENV"), os.environ.get("CONDA_PREFIX"))
    return is_active or ((prefix / "pyvenv.cfg").exists() and prefix.parts[-2:] != ("usr", "local"))


def _plain_words(request: Request, scratch: Path) -> Iterator[str]:
    """Without the pages of accelerator wheels. Requirements from a pipe are saved, since uv may run more than once."""
    words = request.words
    for number, (before, word, after) in enumerate(zip(["", *words], words, [*words[1:], ""], strict=False)):
        if WHEEL_PAGE_OPTION.match(f"{word} {after}") or WHEEL_PAGE.match(word):
            continue
        if before in ("-r", "--requirement", "--requirements") and not word.endswith(".toml"):
            with contextlib.suppress(OSError):
                path = Path("/dev/stdin" if word == "-" else word)
                text = WHEEL_PAGE_OPTION.sub("", original := os.fsdecode(path.read_bytes()))
                text = EDITABLE_URL.sub("", text) if request.is_pip else text
                if text != original or not path.is_file() or word == "-":
                    text = re.sub(r"(?m)^(-[rc] +)(?!/|\w+://)", rf"\1{path.absolute().parent}/", text)
                    word = str(scratch / f"{number}.txt")
                    Path(word).write_bytes(os.fsencode(text))
        yield word


def _report(installs: Installs) -> None:
    if log := os.environ.get(LOG):
        with contextlib.suppress(OSError):
            installs.add_to(Path(log))
