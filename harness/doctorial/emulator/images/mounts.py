"""RUN --mount: the folders, files and variables that one instruction sees, and no layer keeps."""

import os
import posixpath
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from doctorial.emulator.failures import Failure, NotModelled
from doctorial.emulator.images.copying import Destination
from doctorial.emulator.images.files import Context, absolute
from doctorial.emulator.images.layers import Content, LayerStore
from doctorial.machine.cache import key_of

OTHER_NAMES = {"dst": "target", "destination": "target", "src": "source"}


def read_settings(text: str) -> dict[str, str]:
    """Such as `type=cache,target=/root/.cache`."""
    pairs = (part.partition("=")[::2] for part in text.split(","))
    return {OTHER_NAMES.get(name, name): value for name, value in pairs}


@dataclass
class Mounts:
    store: LayerStore
    scratch: Path
    workdir: str
    secrets: Mapping[str, bytes]  # --secret, by id
    context_of: Callable[[str], Context]  # of a stage or image, or the build's own for ""
    folders: dict[str, Path] = field(default_factory=dict)  # by the path inside
    variables: dict[str, str] = field(default_factory=dict)
    contents: list[Content] = field(default_factory=list)

    def add(self, text: str) -> None:
        settings = read_settings(text)
        kind, own = settings.get("type", "bind"), self.scratch / f"mount-{len(self.folders)}"
        if kind == "secret":
            self._add_secret(settings, own)
            return
        if kind not in ("bind", "cache", "tmpfs"):
            raise NotModelled(f"RUN --mount=type={kind}")
        if not settings.get("target"):
            raise Failure(f"invalid mount target in --mount={text}")
        target = absolute(settings["target"], self.workdir)
        if kind == "cache":  # it lasts for the run, since a new reader's is empty too
            own = self.store.folder / f"cache-{key_of(settings.get('id', target))}"
        own.mkdir(exist_ok=True)
        self.folders[target] = self._bind(settings, own) if kind == "bind" else own

    def _bind(self, settings: Mapping[str, str], own: Path) -> Path:
        context, source = self.context_of(settings.get("from", "")), absolute(settings.get("source", "/"))
        if source not in context.match(source):
            raise Failure(f'"{source}": not found')
        Destination(own).copy(context, source, "/copy")
        self.contents.append(self.store.content_of(own))
        if context.image and context.image.saw_secret:
            self.contents.append(Content("", has_secret=True))
        return own / "copy"

    def _add_secret(self, settings: Mapping[str, str], own: Path) -> None:
        name = settings.get("id") or posixpath.basename(settings.get("target", ""))
        if name not in self.secrets:
            if settings.get("required", "false") != "false":
                raise Failure(f"secret {name}: not found", f"Pass --secret id={name},src=FILE.")
            return
        self.contents.append(Content("", has_secret=True))
        if settings.get("env"):
            self.variables[settings["env"]] = os.fsdecode(self.secrets[name])
        if "target" in settings or not settings.get("env"):
            own.write_bytes(self.secrets[name])
            self.folders[absolute(settings.get("target") or f"/run/secrets/{name}", self.workdir)] = own
