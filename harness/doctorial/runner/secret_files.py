"""Reads the files that a page's programs take secrets from, whenever they have changed."""

import contextlib
import json
import os
import re
import stat
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from doctorial.machine import Machine
from doctorial.secrets.names import secrets_inside
from doctorial.shell.origins.gcloud_shim import ASKS_GCLOUD
from doctorial.shell.origins.inbox import LARGEST_SECRET
from doctorial.shell.origins.places import likely_secrets, may_hold_secret, places_in, secrets_at
from doctorial.shell.origins.written import Written

PATH = r"[\w~${}./@+-]"
NAMED_FILE = re.compile(
    rf"""(?<!{PATH}){PATH}*\.(?:json|ya?ml|toml|ini|cfg|sh|bash|py|env(?:\.\w+)?)(?!{PATH})"""
    rf"""|(?:(?<![\w-])(?:source|\.|--env-file|--key-file|--cred-file|keys\s+create|(?:env|export) \$\(cat)"""
    rf"""[\s=]+["']?)({PATH}+)"""
)
CD = re.compile(rf"""\b(?:cd|pushd)\s+["']?({PATH}+)""")
# What is left of a path such as "$HERE/../.env" or "$(dirname "$0")/conf/.env", whose start only the script knows.
UNKNOWN_START = re.compile(r"^(?:\$\{?\w+\}?|\})?/")
MAKE = re.compile(r"(?<![\w-])make\s")
VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)(?::?\?[^}]*)?\})|^~(?=/)")
KEY_VARIABLES = ("GOOGLE_APPLICATION_CREDENTIALS", "CLOUDSDK_AUTH_CREDENTIAL_FILE_OVERRIDE")
DOTENV = re.compile(r"\.env(?:\.(?!example|sample|template)\w+)*|[\w.-]+\.env")
KEY_FIELDS = frozenset({"private_key", "client_secret", "refresh_token", "auths"})
MOST_NAMED = 32  # files and folders, of the latest statements
# A file system's clock is this coarse, so a change so soon after the last may leave no trace in the times.
SETTLE_SECONDS = 0.02


class SecretFiles:
    """Paths are as the page spells them, and are found from the shell's folder and variables."""

    def __init__(self, written: Written, machine: Machine, root: Path) -> None:
        self._written, self._machine, self._root = written, machine, str(root)
        self.folder = self._root
        self.variables: dict[str, str] = {}
        self.asks_gcloud = False  # whether a script or a program has been seen to ask it for a secret
        self._named: dict[str, None] = {}  # the latest last
        self._folders: dict[str, None] = {}  # besides the shell's
        self._dotenvs: dict[str, list[str]] = {}  # by folder
        self._seen: dict[tuple[str, str], tuple[int, int, int]] = {}

    def note(self, script: str, its_folder: str = "") -> bool:
        """Watch the files that it names. Returns whether there are any. A script in a file has a folder of its own."""
        paths = [match[1] or match[0] for match in NAMED_FILE.finditer(script)]
        values = (self.variables.get(short or braced, "") for short, braced in VARIABLE.findall(script))
        paths += [value for value in values if value.endswith((".json", ".env"))]
        paths += ["Makefile"] * bool(MAKE.search(script))
        folders = [self._find(path, self.folder) for path in CD.findall(script)]
        found = [self._find(path, folder) for folder in (self.folder, *folders) for path in paths]
        if its_folder:
            rests = [UNKNOWN_START.sub("", path) for path in paths]
            found += [self._find(rest, folder) for folder in (its_folder, self.folder) for rest in rests]
        self._named = _latest(self._named, found)
        self._folders = _latest(self._folders, [*folders, *map(os.path.dirname, found)])
        return bool(paths)

    def new_secrets(self) -> Iterator[str]:
        keys = [self._find(self.variables[name], self.folder) for name in KEY_VARIABLES if self.variables.get(name)]
        paths = [*self._named, *keys, *self._dotenvs_in_reach()]
        for path in paths:
            if not (text := self._read_if_changed(path, "")):
                continue
            self.asks_gcloud |= bool(ASKS_GCLOUD.search(text))
            if _is_script(path, text):
                yield from self._script(path, text)
                paths += [named for named in self._named if named not in paths]
            else:
                yield from secrets_among(text, self._written.declared, is_code=path.endswith(".py"))
        for spelling, name in list(self._written.files.items()):
            for folder in dict.fromkeys((self.folder, *self._folders)):
                if text := self._read_if_changed(self._find(spelling, folder), name).strip():
                    whole = [] if _json_of(text) else likely_secrets(name, text, self._written.declared.get(name))
                    yield from (*whole, *secrets_inside(text, is_private=True))

    def _script(self, path: str, text: str) -> list[str]:
        """What it runs is not rewritten, so only its text can tell."""
        known = len(self._written.secrets)
        self._written.read([text])
        self.note(text, str(Path(path).parent))
        return self._written.secrets[known:]

    def _find(self, spelling: str, folder: str) -> str:
        path = VARIABLE.sub(lambda match: self.variables.get(match[1] or match[2] or "HOME", ""), spelling)
        return os.path.normpath(Path(folder, re.sub("[\"'\0]", "", path)))

    def _dotenvs_in_reach(self) -> Iterator[str]:
        """python-dotenv looks beside the script, and then in each folder above it."""
        folders: dict[str, None] = {}
        for folder in (self.folder, *self._folders):
            while folder not in folders:
                folders[folder] = None
                folder = str(Path(folder).parent) if folder.startswith(self._root + os.sep) else folder
        for folder in folders:
            if self._change_of(folder, "/"):
                with contextlib.suppress(OSError):
                    names = (one.name for one in self._machine.outside(folder).iterdir())
                    self._dotenvs[folder] = [str(Path(folder, name)) for name in names if DOTENV.fullmatch(name)]
            yield from self._dotenvs.get(folder, ())

    def _change_of(self, path: str, purpose: str) -> os.stat_result | None:
        try:
            found = self._machine.outside(path).stat()
        except (OSError, ValueError):
            return None
        if self._seen.get((path, purpose)) == (stamp := (found.st_ino, found.st_ctime_ns, found.st_size)):
            return None
        if abs(time.time() - found.st_ctime) > SETTLE_SECONDS:
            self._seen[path, purpose] = stamp
        return found

    def _read_if_changed(self, path: str, purpose: str) -> str:
        found = self._change_of(path, purpose)
        if found and stat.S_ISREG(found.st_mode) and 0 < found.st_size <= LARGEST_SECRET:
            with contextlib.suppress(OSError, UnicodeError):
                return self._machine.outside(path).read_text(encoding="utf-8-sig")
        return ""


def secrets_among(text: str, declared: Mapping[str, bool], *, is_code: bool = False) -> Iterator[str]:
    """Those of a key file, a `.env`, or any other file of settings. In code, only a text in quotes can be one."""
    names = [name for name, is_secret in declared.items() if is_secret]
    if isinstance(data := _json_of(text), dict) and not KEY_FIELDS.isdisjoint(data):
        yield from secrets_inside(text, is_private=True)
    elif may_hold_secret(text, names):
        for place in places_in(text, names):
            if not is_code or text[place.start - 1] in "\"'":
                yield from secrets_at(place, text[place.start : place.end], declared.get(place.name))


def _is_script(path: str, text: str) -> bool:
    return path.endswith((".sh", ".bash")) or bool(re.match(r"#!.*sh\b", text))


def _json_of(text: str) -> object:
    with contextlib.suppress(ValueError, RecursionError):
        return json.loads(text, strict=False) if text.lstrip().startswith("{") else None
    return None


def _latest(old: dict[str, None], new: list[str]) -> dict[str, None]:
    kept = [one for one in old if one not in new][-MOST_NAMED:]
    return dict.fromkeys([*kept, *new]) if new else old
