"""RUN lines. Local packages are really installed, folders made and scripts made executable. The rest is skipped."""

import contextlib
import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from doctorial.emulator import venvs
from doctorial.emulator.failures import Failure, NotModelled
from doctorial.emulator.images.dockerfile import words
from doctorial.emulator.images.files import Context, absolute, inside
from doctorial.emulator.images.registry import Image
from doctorial.emulator.programs import capture
from doctorial.errors import nearest
from doctorial.results.ledger import Ledger

VENV = ".python"  # in every image's root
PIP_INSTALL = re.compile(r"(\S*/)?(python[\d.]* -m |uv )?(uv )?pip[\d.]* (-\S+ )*install\b")
PIP_FILE_OPTIONS = {"-r", "--requirement", "-c", "--constraint"}
PIP_VALUE_OPTIONS = {"-i", "--index-url", "--extra-index-url", "--cache-dir", "--python", "-p"}
PIP_PLACE_OPTIONS = {"-t", "--target", "--prefix", "--root"}
PIP_LONG_OPTIONS = """--no-deps --no-dependencies --no-cache-dir --no-index --no-build-isolation --no-compile --upgrade
    --quiet --editable --requirement --force-reinstall --break-system-packages --extra-index-url --index-url
    --cache-dir"""
SHELL_PART = re.compile(r"""(?:\\.|'[^']*'|"(?:\\.|[^"\\])*"|(?<!&)&(?!&)|[^;&\n])+""")
NO_BACKEND = re.compile(r"BackendUnavailable|Cannot import '|invalid command 'bdist_wheel'|No module named")
# Commands that bring no Python packages, and no files for a later line to install.
INERT = {"apt", "apt-get", "rm", "mkdir", "chmod", "chown", "echo", "set", "true", "ls", "useradd", "groupadd"}
# pip names the interpreter that ran it at the top of each script, in one of two forms.
SCRIPT_HEADER = re.compile(rb"\A(#!/bin/sh\n'''exec' .*\n' '''\n|#!.*/bin/python\n)")
PIP_OFFLINE = """-m pip --isolated --disable-pip-version-check install --quiet --no-index --no-deps --no-build-isolation
    --no-compile --no-cache-dir --ignore-installed --no-warn-script-location --root-user-action=ignore"""
PIP_SECONDS = 600


def refuse_misspelt(option: str) -> None:
    """Only a slip for a common option, since the list is not whole. pip takes a prefix for the option."""
    known = PIP_LONG_OPTIONS.split()
    if not any(name.startswith(option) for name in known) and (near := nearest(option, known, 0.88)):
        raise Failure(f"pip: no such option: {option}", f"Did you mean {near}?")


class Run:
    """One RUN instruction in one image."""

    def __init__(self, image: Image, root: Path, variables: Mapping[str, str], ledger: Ledger) -> None:
        self.image, self.root, self.variables, self.ledger = image, root, variables, ledger
        self.folder = image.workdir

    def perform(self, script: str) -> None:
        script = re.sub(r"\$\((?:ls|echo) +([^\s()|;&]+)\)", r"\1", script)  # the usual way to name a wheel's extras
        for text in filter(None, map(str.strip, SHELL_PART.findall(script))):
            command = []
            if not re.search(r"\||\$\(|`|^(if|then|else|for|do)\b", text):
                with contextlib.suppress(Failure, NotModelled):
                    command = words(text, self.variables)
            match command:
                case ["cd", folder]:
                    self.folder = absolute(folder, self.folder)
                case ["mkdir", *folders] if not any(word.startswith("-m") for word in folders):
                    for folder in (word for word in folders if not word.startswith("-")):
                        inside(self.root, absolute(folder, self.folder)).mkdir(parents=True, exist_ok=True)
                case ["chmod", "+x" | "a+x" | "u+x" | "755", *patterns] if all(map(self.find, patterns)):
                    for path in (path for pattern in patterns for path in self.find(pattern)):
                        path.chmod(0o755)
                case _ if PIP_INSTALL.match(" ".join(command)):
                    self.pip_install(text, iter(command[command.index("install") + 1 :]))
                case _ if ".whl" in script and "://" not in text and PIP_INSTALL.search(text):
                    raise NotModelled("RUN pip install of a wheel within a loop, pipe or substitution")
                case _:
                    self.skip(text)

    def find(self, pattern: str) -> list[Path]:
        return [inside(self.root, path) for path in Context(self.root).match(absolute(pattern, self.folder))]

    def skip(self, text: str) -> None:
        self.image.skipped.append(text)
        if text.split()[0] not in INERT:
            self.stand_in_for_downloads()
        self.ledger.note("not checked", f"RUN {' '.join(text.split())}", "an image is built without running this")

    def stand_in_for_downloads(self) -> None:
        if self.image.packages == "none":
            self.image.packages = "third-party"
            self.ledger.note("replaced", "an image's downloaded packages", "the harness's own stand in for them")

    def pip_install(self, text: str, arguments: Iterator[str]) -> None:
        local, wanted, link_folders, downloads, editable = [], [], [], False, False
        for word in arguments:
            option, _, value = word.partition("=")
            if option in PIP_PLACE_OPTIONS:
                raise NotModelled(f"RUN pip install {option}")
            if option in PIP_FILE_OPTIONS:
                self.require(value or next(arguments, ""))
                downloads = True
            elif option in ("-f", "--find-links"):
                link_folders.append(value or next(arguments, ""))
            elif word in PIP_VALUE_OPTIONS:
                next(arguments, "")
            elif word.startswith("-"):
                editable |= word in ("-e", "--editable")
                if not re.search(r"\buv\b", text):
                    refuse_misspelt(option)
            elif "://" not in word and re.search(r"^\.|/|\.(whl|tar\.gz)(\[|$)", word):
                found = self.require(re.sub(r"\[[\w,. -]*\]$", "", word))
                local += found
                downloads |= not found
            else:
                wanted.append(re.sub(r"[-.]", "_", re.split(r"[^\w.-]", word)[0]))
        for name in wanted:
            found = [wheel for folder in link_folders for wheel in self.find(f"{folder}/{name}-*.whl")][-1:]
            local += found
            downloads |= not found
        if local:
            self.install(local, editable)
        if downloads or not local:
            self.skip(text)
        elif "--no-deps" not in text.split():
            self.stand_in_for_downloads()
            self.ledger.note("not checked", f"the dependencies in RUN {text}", "only the package itself is installed")

    def require(self, pattern: str) -> list[Path]:
        """The files, or none if a skipped line may have made them."""
        found = self.find(pattern)
        makers = [text for text in self.image.skipped if text.split()[0] not in INERT and not PIP_INSTALL.match(text)]
        if not found and not makers and "://" not in pattern:
            raise Failure(f"pip: No such file or directory: '{pattern}'", "COPY it into the image before this line.")
        return found

    def install(self, paths: list[Path], editable: bool) -> None:
        venv, sources = self.root / VENV, [path for path in paths if path.is_dir()]
        for source in sources:
            if not any((source / name).exists() for name in ("pyproject.toml", "setup.py")):
                name = absolute(source.relative_to(self.root).as_posix())
                raise Failure(f"pip: Directory '{name}' is not installable: no 'setup.py' or 'pyproject.toml' found.")
        venvs.site_packages(venv).mkdir(parents=True, exist_ok=True)
        if packed := [path for path in paths if path not in sources]:
            self.pip(packed)
        for source in sources:
            try:
                if not editable:
                    self.pip([source])
                    continue
            except Failure as failure:
                if not NO_BACKEND.search(failure.message):
                    raise
            folder = source / "src" if (source / "src").is_dir() else source
            with (venvs.site_packages(venv) / "sources.pth").open("a") as file:
                print(os.path.relpath(folder, venvs.site_packages(venv)), file=file)
            self.ledger.note("replaced", "RUN pip install of a source folder", "the folder is put on Python's path")

    def pip(self, paths: list[Path]) -> None:
        venv = self.root / VENV
        with tempfile.TemporaryDirectory(dir=self.root.parent) as scratch:
            venvs.make_venv(Path(scratch), venvs.harness_sites())
            command = [f"{scratch}/bin/python", *PIP_OFFLINE.split(), "--prefix", str(venv), *map(str, paths)]
            environment = {"PATH": os.defpath, "HOME": scratch, "TMPDIR": scratch}
            status, output = capture(command, self.root, environment, PIP_SECONDS)
            if status != 0:
                raise Failure(f"pip install did not complete:\n{output.replace(str(self.root), '').rstrip()}")
        for script in venv.glob("bin/*"):
            script.write_bytes(SCRIPT_HEADER.sub(b"#!/usr/bin/env python3\n", script.read_bytes()))
        self.ledger.note("real", "RUN pip install of " + ", ".join(path.name for path in paths), "into the image")
