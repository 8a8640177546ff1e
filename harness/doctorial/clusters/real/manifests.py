"""The objects that kubectl's --filename and --kustomize name."""

from collections.abc import Iterator
from pathlib import Path

import yaml

from doctorial.clusters.real import jobsets
from doctorial.clusters.real.kube import Json
from doctorial.clusters.real.wrapped_call import WrappedCall
from doctorial.clusters.real.wrapper import descriptor_of
from doctorial.text import decode
from doctorial.tools import Parsed

SUFFIXES = (".yaml", ".yml", ".json")


def objects_of(call: WrappedCall, parsed: Parsed) -> Iterator[Json]:
    """Raises ToolError for a source that only kubectl can read, if it cannot."""
    for text in _texts(call, parsed):
        for document in _documents(text):
            yield from jobsets.dig(document, "items") or [document]


def _texts(call: WrappedCall, parsed: Parsed) -> Iterator[str]:
    if folder := parsed.value("--kustomize"):
        yield call.run("kubectl", "kustomize", folder)
    for name in (name for names in parsed.given.get("--filename", []) for name in names.split(",")):
        if (descriptor := descriptor_of(name)) is not None:
            yield call.piped.get(str(descriptor), "")
        elif name.startswith(("http://", "https://")):
            config = [f"{flag}={parsed.value(flag)}" for flag in ("--kubeconfig", "--context") if parsed.value(flag)]
            yield call.run("kubectl", "create", "--dry-run=client", "-o=yaml", f"--filename={name}", *config)
        else:  # kubectl itself complains of one that is missing
            path = Path(call.folder, name)
            inside = sorted(path.glob("**/*" if parsed.on("--recursive") else "*"))
            files = (path, *(one for one in inside if one.suffix in SUFFIXES))
            yield from (decode(file.read_bytes(), errors="replace").text for file in files if file.is_file())


def _documents(text: str) -> Iterator[object]:
    """Up to the first that is not valid, as kubectl does."""
    is_json = text.lstrip().startswith("{")  # where a tab is only white space
    try:
        yield from filter(None, yaml.load_all(text.replace("\t", " ") if is_json else text, Loader))
    except yaml.YAMLError:
        return


class Loader(yaml.SafeLoader):
    """Takes a bare `=`, as Go does, for text."""


Loader.add_constructor("tag:yaml.org,2002:value", lambda *_: "=")
