"""`kubectl create KIND NAME`: objects that are made from flags."""

import base64
import json
import posixpath
import re
from collections.abc import Iterator

from doctorial.emulator.failures import Failure
from doctorial.emulator.gke.kinds import (
    BY_TITLE,
    CONFIG_MAP,
    DEPLOYMENT,
    JOB,
    NAMESPACE,
    SECRET,
    SERVICE_ACCOUNT,
    Json,
    Kind,
)
from doctorial.emulator.gke.kubeconfig import chosen_namespace
from doctorial.emulator.gke.kubectl.apply import with_last_applied
from doctorial.emulator.gke.kubectl.faults import going_on
from doctorial.emulator.gke.kubectl.files import Document, read_file
from doctorial.emulator.gke.kubectl.printing import output_form
from doctorial.emulator.gke.kubectl.writing import dry_run, report, write
from doctorial.emulator.gke.objects import changed
from doctorial.emulator.stand_ins.call import DESCRIPTOR, Call
from doctorial.text import decode

KEY = re.compile(r"(?!\.\.|\.$)[-._a-zA-Z0-9]{1,253}")
DOCKER_HUB = "https://index.docker.io/v1/"
RBAC_GROUP = BY_TITLE["Role"].group


def document_of(call: Call, kind: Kind, fields: Json, **metadata: object) -> Document:
    """Named by the first argument. kubectl leaves the namespace out of what a dry run prints, unless it was given."""
    if not (name := call.parsed.arguments[0]):
        raise Failure("error: name must be specified")
    is_placed = kind.is_namespaced and (dry_run(call) != "client" or call.parsed.value("--namespace"))
    body = {"apiVersion": kind.version, "kind": kind.title} | {
        key: value for key, value in fields.items() if value != []
    }
    namespace = chosen_namespace(call) if is_placed else None
    document = Document(kind, changed(body, "metadata", name=name, namespace=namespace, **metadata))
    return with_last_applied(document) if call.parsed.on("--save-config") else document


def _make(call: Call, kind: Kind, fields: Json, **metadata: object) -> None:
    output_form(call)
    document = document_of(call, kind, fields, **metadata)
    failing = "" if kind is NAMESPACE else f"failed to create {kind.name}{':' * (kind is not SECRET)}"
    with going_on():
        report(call, write(call, document, "POST", document.body, failing=failing), "created")


def listed(call: Call, flag: str) -> list[str]:
    """Of a flag that may be repeated, and may hold commas."""
    return [word for value in call.parsed.given.get(flag, []) for word in value.split(",") if word]


def command_of(call: Call) -> list[str]:
    """The words after the name, which must follow `--`."""
    command = call.parsed.arguments[1:]
    if command and call.words[-len(command) - 1 :] != ["--", *command]:
        raise Failure(f"error: exactly one NAME is required, got {len(command) + 1}", "Put -- before the command.")
    return command


def namespace(call: Call) -> None:
    _make(call, NAMESPACE, {"spec": {}, "status": {}})


def service_account(call: Call) -> None:
    _make(call, SERVICE_ACCOUNT, {})


def config_map(call: Call) -> None:
    fields: Json = {}
    for key, value in _data(call, "ConfigMap").items():
        try:
            fields["data"] = fields.get("data", {}) | {key: value.decode()}
        except UnicodeDecodeError:
            fields["binaryData"] = fields.get("binaryData", {}) | {key: _encoded(value)}
    _make(call, CONFIG_MAP, fields)


def generic_secret(call: Call) -> None:
    data = {key: _encoded(value) for key, value in _data(call, "Secret").items()}
    _make(
        call,
        SECRET,
        {key: value for key, value in {"data": data, "type": call.parsed.value("--type")}.items() if value},
    )


def registry_secret(call: Call) -> None:
    user, password, email = (call.parsed.value(f"--docker-{part}") for part in ("username", "password", "email"))
    if not (data := _data(call, "Secret")):
        if not user or not password:
            flags = "--docker-username, --docker-password and --docker-server"
            raise Failure(f"error: either --from-file or the combination of {flags} is required")
        entry = {"username": user, "password": password} | ({"email": email} if email else {})
        entry["auth"] = _encoded(_bytes(f"{user}:{password}"))
        whole = {"auths": {call.parsed.value("--docker-server") or DOCKER_HUB: entry}}
        data = {".dockerconfigjson": json.dumps(whole, separators=(",", ":")).encode()}
    elif len(files := listed(call, "--from-file")) == 1 and "=" not in files[0]:
        data = {".dockerconfigjson": next(iter(data.values()))}
    encoded = {key: _encoded(value) for key, value in data.items()}
    _make(call, SECRET, {"data": encoded, "type": "kubernetes.io/dockerconfigjson"})


def job(call: Call) -> None:
    if not (image := call.parsed.value("--image")):
        raise Failure("error: either --image or --from must be specified")
    pod = {"containers": [_container(call.parsed.arguments[0], image, command_of(call))], "restartPolicy": "Never"}
    _make(call, JOB, {"spec": {"template": {"metadata": {}, "spec": pod}}, "status": {}})


def deployment(call: Call) -> None:
    images, labels, command = listed(call, "--image"), {"app": call.parsed.arguments[0]}, command_of(call)
    if not images or (len(images) > 1 and command):
        raise Failure("error: at least one image must be specified, and only one with a command")
    names = (re.sub(r"[:@].*", "", image.rpartition("/")[2]).lower() for image in images)
    containers = [
        _container(re.sub(r"[_.]", "-", name), image, command) for name, image in zip(names, images, strict=True)
    ]
    containers[0] |= ports_of(call)
    spec: Json = {"replicas": int(call.parsed.value("--replicas") or 1), "selector": {"matchLabels": labels}}
    spec |= {"strategy": {}, "template": {"metadata": {"labels": labels}, "spec": {"containers": containers}}}
    _make(call, DEPLOYMENT, {"spec": spec, "status": {}}, labels=labels)


def ports_of(call: Call) -> Json:
    if (port := call.parsed.value("--port")) and not (port.isascii() and port.isdecimal()):
        raise Failure(f'error: invalid argument "{port}" for "--port" flag')
    return {"ports": [{"containerPort": int(port)}]} if port else {}


def role_binding(call: Call) -> None:
    kind = BY_TITLE["RoleBinding" if call.parsed.path[-1] == "rolebinding" else "ClusterRoleBinding"]
    roles = {title: name for title in ("Role", "ClusterRole") if (name := call.parsed.value(f"--{title.lower()}"))}
    if len(roles) != 1:
        wanted = "exactly one of clusterrole or role must be specified"
        raise Failure(f"error: {wanted}" if kind.is_namespaced else 'error: required flag(s) "clusterrole" not set')
    subjects = [
        {"apiGroup": RBAC_GROUP, "kind": title, "name": name}
        for title in ("User", "Group")
        for name in call.parsed.given.get(f"--{title.lower()}", [])
    ]
    for account in call.parsed.given.get("--serviceaccount", []):
        if not (parts := re.fullmatch(r"([^:]+):([^:]+)", account)):
            raise Failure("error: serviceaccount must be <namespace>:<name>")
        subjects.append({"kind": SERVICE_ACCOUNT.title, "name": parts[2], "namespace": parts[1]})
    ((title, name),) = roles.items()
    _make(call, kind, {"roleRef": {"apiGroup": RBAC_GROUP, "kind": title, "name": name}, "subjects": subjects})


def _container(name: str, image: str, command: list[str]) -> Json:
    return {"name": name, "image": image, "resources": {}} | ({"command": command} if command else {})


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _encoded(value: bytes) -> str:
    return base64.b64encode(value).decode()


def _data(call: Call, title: str) -> dict[str, bytes]:
    if "--from-env-file" in call.parsed.given and call.parsed.given.keys() & {"--from-file", "--from-literal"}:
        raise Failure("error: from-env-file cannot be combined with from-file or from-literal")
    data: dict[str, bytes] = {}
    for key, value in _entries(call):
        if not KEY.fullmatch(key):
            rule = "a valid config key must consist of alphanumeric characters, '-', '_' or '.'"
            raise Failure(f'error: "{key}" is not a valid key name for a {title}: {rule}')
        if key in data:
            raise Failure(f"error: cannot add key {key}, another key by that name already exists")
        data[key] = value
    return data


def _entries(call: Call) -> Iterator[tuple[str, bytes]]:
    for literal in call.parsed.given.get("--from-literal", []):
        key, equals, value = literal.partition("=")
        if not key or not equals:
            raise Failure(f"error: invalid literal source {literal}, expected key=value")
        yield key, _bytes(value)
    for source in listed(call, "--from-file"):
        key, _, name = source.rpartition("=")
        if DESCRIPTOR.fullmatch(name) or not name or not call.path(name).is_dir():
            yield key or posixpath.basename(name), _content(call, name)
        elif key:
            raise Failure("error: cannot give a key name for a directory path")
        else:
            files = sorted(
                entry.name for entry in call.path(name).iterdir() if entry.is_file() and not entry.is_symlink()
            )
            yield from ((file, _content(call, posixpath.join(name, file))) for file in files)
    for name in listed(call, "--from-env-file"):
        for line in map(str.lstrip, decode(_content(call, name), "replace").text.split("\n")):
            key, equals, value = line.partition("=")
            if line and not line.startswith("#"):
                yield key, _bytes(value if equals else call.environment.get(key, ""))


def _content(call: Call, name: str) -> bytes:
    try:
        return read_file(call, name)
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        raise Failure(f"error: error reading {name}: no such file or directory") from None
