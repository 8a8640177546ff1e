"""The manifests that `--filename` names."""

import contextlib
import json
from dataclasses import dataclass

from doctorial.emulator.checkpointing.configuration import Configuration, Manifest, read_manifests
from doctorial.emulator.failures import Failure, NotModelled
from doctorial.emulator.gke.model import Json
from doctorial.emulator.gke.objects import CONFIGURATION, JOB, JOBSET, POD, Kind
from doctorial.emulator.stand_ins.call import Call


@dataclass(frozen=True)
class Document:
    kind: Kind
    manifest: Json
    source: Manifest

    @property
    def name(self) -> str:
        return str(self.manifest["metadata"].get("name") or "")

    @property
    def place(self) -> str:
        return self.source.place

    def configuration(self) -> Configuration:
        return self.source.configuration()


def require_real_run(call: Call, subject: str) -> None:
    """A rehearsal does not know the cluster's nodes and configurations, so it must not call them missing."""
    if call.cloud.only_admits:
        raise NotModelled(subject)


def read_file(call: Call, name: str) -> bytes:
    if "://" not in name:
        try:
            with contextlib.suppress(IsADirectoryError):
                return b"".join(call.input()) if name == "-" else call.read(name)
        except (FileNotFoundError, NotADirectoryError):
            require_real_run(call, f"{name}, which a skipped command may have written,")
            raise Failure(f'error: the path "{name}" does not exist') from None
    raise NotModelled(f"`{call.name}` of a URL or a folder")


def documents(call: Call) -> list[Document]:
    names = call.parsed.given.get("--filename", [])
    files = (read_manifests(read_file(call, name), "STDIN" if name == "-" else name) for name in names)
    return [_document(source) for file in files for source in file]


def _document(source: Manifest) -> Document:
    kind = next((kind for kind in (JOBSET, JOB, POD) if source.kind() == (kind.version, kind.title)), CONFIGURATION)
    if kind is CONFIGURATION:
        source.name()  # which refuses any other kind
    elif not isinstance(source.data.get("metadata"), dict):
        raise Failure(f"error: {source.place}: resource name may not be empty")
    return Document(kind, json.loads(json.dumps(source.data, default=str)), source)  # YAML has dates, and JSON has none
