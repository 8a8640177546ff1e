"""The manifests that `--filename` names: files, folders and pipes, with several documents or a List."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

from doctorial import limits
from doctorial.emulator.failures import Failure, Gap, NotModelled
from doctorial.emulator.gke.api.client import current_cluster
from doctorial.emulator.gke.kinds import Json, Kind
from doctorial.emulator.gke.kubeconfig import chosen_namespace
from doctorial.emulator.gke.kubectl.faults import Faults
from doctorial.emulator.gke.kubectl.lookup import in_stored_version, kind_in_manifest
from doctorial.emulator.gke.objects import changed, labels_of, namespace_of
from doctorial.emulator.gke.selectors import selector
from doctorial.emulator.stand_ins.call import DESCRIPTOR, Call
from doctorial.emulator.web import CHUNK
from doctorial.errors import nearest
from doctorial.manifest_yaml import Node, NotRead, NotYaml, read_documents
from doctorial.text import decode

SUFFIXES = (".json", ".yaml", ".yml")
IGNORING = "if you choose to ignore these errors, turn validation off with --validate=false"
FIELD_PART = r"\[([0-9]{1,9})\]|\[([^]]*)\]|([^.[]+)"
NOWHERE = Node(None, 1)
METADATA = {"name": str, "generateName": str, "namespace": str, "labels": dict, "annotations": dict}


@dataclass(frozen=True)
class Document:
    kind: Kind
    body: Json  # with its namespace, if its kind has one
    source: str = ""  # empty for one that a command made from its flags
    node: Node = NOWHERE

    @property
    def name(self) -> str:
        return self.body["metadata"].get("name") or ""

    @property
    def namespace(self) -> str:
        return namespace_of(self.body)

    def place(self, field: str = "") -> str:
        """The file and line of a field such as `spec.containers[0].env`, or of the nearest thing around it."""
        path = [int(index) if index else key or name for index, key, name in re.findall(FIELD_PART, field)]
        return f"{self.source}:{self.node.line_of(path)}"


def is_url(name: str) -> bool:
    return name.startswith(("http://", "https://"))


def file_names(call: Call) -> list[str]:
    return [name for value in call.parsed.given.get("--filename", []) for name in value.split(",") if name]


def read_file(call: Call, name: str) -> bytes:
    """A file or pipe of the caller's. Raises OSError."""
    if name in ("-", "/dev/stdin"):
        return _limited(name, call.input())
    if (found := DESCRIPTOR.fullmatch(name)) and found[1]:
        return _limited(name, call.input(int(found[1])))
    with call.path(name).open("rb") as file:
        return _limited(name, iter(lambda: file.read(CHUNK), b""))


def read_text(call: Call, name: str) -> str:
    """kubectl takes it for UTF-8 unless a byte order mark says otherwise."""
    file = decode(read_file(call, name), "replace")
    return file.data.decode(errors="replace") if file.encoding.endswith(("-le", "-be")) else file.text


def _limited(name: str, chunks: Iterator[bytes]) -> bytes:
    data = bytearray()
    for chunk in chunks:
        data += chunk
        if len(data) > limits.FILE_BYTES:
            size = f"{limits.FILE_BYTES >> 20} MiB"
            raise Gap(f"{_source(name)} is larger than {size}, the emulated cluster's limit", "Split it.")
    return bytes(data)


def documents(call: Call, faults: Faults, *, validates: bool = False) -> list[Document]:
    """But for those at a URL. As with kubectl, a fault in a file's YAML loses the rest of that file."""
    found: list[Document] = []
    for name in _files(call):
        with faults.noting():
            for node in itertools.chain.from_iterable(map(_items, _nodes(call, name))):
                if len(found) + len(faults) >= limits.MANIFESTS:
                    raise Gap(f"{_source(name)} passes the emulated cluster's limit of {limits.MANIFESTS} manifests")
                if validates:
                    _require_kind(_source(name), node)
                with faults.noting():
                    found.append(_document(call, _source(name), node))
    is_wanted = selector(call.parsed.value("--selector"))
    return [document for document in found if is_wanted(labels_of(document.body) or {})]


def _source(name: str) -> str:
    return "STDIN" if name == "-" else name


def _files(call: Call) -> list[str]:
    """None is read unless all exist."""
    found = []
    for name in itertools.filterfalse(is_url, file_names(call)):
        if name == "-" or DESCRIPTOR.fullmatch(name):
            found.append(name)
        elif call.path(name).is_dir():
            if not (inside := _in_folder(call, PurePosixPath(name))):
                raise Failure(f"error: error reading [{name}]: recognized file extensions are [{' '.join(SUFFIXES)}]")
            found += inside
        elif call.path(name).exists():
            found.append(name)
        else:
            found += _matches(call, name)
    return found


def _in_folder(call: Call, folder: PurePosixPath) -> list[str]:
    found = []
    for entry in sorted(call.path(str(folder)).iterdir()):
        if entry.is_dir() and not entry.is_symlink():
            found += _in_folder(call, folder / entry.name) if call.parsed.on("--recursive") else []
        elif entry.name.endswith(SUFFIXES):
            found.append(str(folder / entry.name))
    return found


def _matches(call: Call, name: str) -> list[str]:
    """kubectl expands a pattern that the shell did not."""
    path = PurePosixPath(name)
    if re.search(r"[*?[]", str(path.parent)):
        raise NotModelled(f"a pattern in the folders of {name}")
    folder = call.path(str(path.parent))
    beside = sorted(entry.name for entry in folder.iterdir()) if folder.is_dir() else []
    if found := [str(path.with_name(other)) for other in beside if path.name and PurePosixPath(other).match(path.name)]:
        return found
    match = nearest(path.name, beside, 0.8)
    raise Failure(f'error: the path "{name}" does not exist', f"Did you mean {path.with_name(match)}?" if match else "")


def _nodes(call: Call, name: str) -> Iterator[Node]:
    try:
        yield from read_documents(read_text(call, name))
    except NotRead as limit:
        raise Gap(str(limit)) from None
    except NotYaml as fault:
        hint = f"{_source(name)}:{fault.line}: this is not valid YAML. {fault.fix}".rstrip()
        raise Failure(f"error: error parsing {_source(name)}: {fault.problem}", hint) from None


def _items(node: Node) -> Iterator[Node]:
    if isinstance(node.value, dict) and str(node.value.get("kind")).endswith("List") and "items" in node.value:
        lines = node.parts.get("items", node)
        for index, value in enumerate(items if isinstance(items := node.value["items"] or [], list) else [items]):
            known = lines.parts.get(index, Node(None, lines.line))
            yield from _items(Node(value, known.line, known.parts))
    else:
        yield node


def _require_kind(source: str, node: Node) -> None:
    if isinstance(node.value, dict):
        unset = [f"{key} not set" for key in ("apiVersion", "kind") if node.value.get(key) is None]
    else:
        unset = ["invalid object to validate"]
    if unset:
        problem = f"error validating data: {unset[0] if len(unset) == 1 else '[' + ', '.join(unset) + ']'}"
        hint = f"{source}:{node.line}: each document needs an apiVersion and a kind."
        if "\\xa0" in repr(node.value):
            hint += " This one has no-break spaces, as text copied from a web page may."
        raise Failure(f'error: error validating "{source}": {problem}; {IGNORING}', hint)


def _document(call: Call, source: str, node: Node) -> Document:
    body = in_stored_version(_decoded(source, node))
    version, title, own = body.get("apiVersion") or "", body["kind"], body["metadata"].get("namespace") or ""
    kind = kind_in_manifest(current_cluster(call), version, title)
    if isinstance(kind, str):
        names = f'name: "{body["metadata"].get("name") or ""}" namespace: "{own}" from "{source}"'
        problem = f'no matches for kind "{title}" in version "{version}"\nensure CRDs are installed first'
        hint = f"{source}:{node.line_of(['kind'])}: {kind}"
        raise Failure(f"error: resource mapping not found for {names}: {problem}", hint)
    if kind.is_namespaced and own and (given := call.parsed.value("--namespace")) not in ("", own):
        problem = f'the namespace from the provided object "{own}" does not match the namespace "{given}"'
        hint = f"{source}:{node.line_of(['metadata', 'namespace'])}: metadata.namespace"
        raise Failure(f"error: {problem}. You must pass '--namespace={own}' to perform this operation.", hint)
    namespace = (own or chosen_namespace(call)) if kind.is_namespaced else None
    return Document(kind, changed(body, "metadata", namespace=namespace), source, node)


def _decoded(source: str, node: Node) -> Json:
    """With the fields that kubectl itself reads, which must have their types."""

    def refuse(problem: str, *path: str) -> Failure:
        hint = f"{source}:{node.line_of(path)}: {'.'.join(path) or 'this document'}"
        quote = ". Put a value that is meant as text in quotes." if problem.endswith("string") else ""
        return Failure(f'error: unable to decode "{source}": {problem}', hint + quote)

    if not isinstance(body := node.value, dict) or not body.get("kind"):
        raise refuse("Object 'Kind' is missing")
    metadata = body.get("metadata") or {}
    typed: list[tuple[tuple[str, ...], object, type]] = [(("metadata",), metadata, dict)]
    typed += [((key,), body.get(key), str) for key in ("apiVersion", "kind")]
    if isinstance(metadata, dict):
        typed += [(("metadata", key), metadata.get(key), wanted) for key, wanted in METADATA.items()]
        for key in ("labels", "annotations"):
            if isinstance(marks := metadata.get(key), dict):
                typed += [(("metadata", key, name), value, str) for name, value in marks.items()]
    for path, value, wanted in typed:
        if value is not None and not isinstance(value, wanted):
            found = {str: "string", bool: "bool", dict: "object", list: "array"}.get(type(value), "number")
            field = f"ObjectMeta.{'.'.join(path[:2])}" if len(path) > 1 else f".{path[0]}"
            name = "string" if wanted is str else "v1.ObjectMeta" if len(path) == 1 else "map[string]string"
            raise refuse(f"json: cannot unmarshal {found} into Go struct field {field} of type {name}", *path)
    return body | {"metadata": metadata}
