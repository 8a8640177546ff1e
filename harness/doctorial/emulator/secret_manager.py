"""`gcloud secrets`: Secret Manager."""

import base64
import re

from doctorial.emulator.failures import Failure, NotModelled
from doctorial.emulator.gcloud.config import confirm, existing_project
from doctorial.emulator.gcloud.output import print_listing, print_resources
from doctorial.emulator.names import PROJECT_NUMBER
from doctorial.emulator.stand_ins.call import Call, Handler
from doctorial.errors import suggest
from doctorial.shell.origins.inbox import find_inbox, tell

LARGEST = 64 << 10


class StoredSecrets(dict[str, list[str]]):
    """Each secret's versions in base64, by its name."""


def stored(call: Call) -> dict[str, list[str]]:
    existing_project(call)
    return call.service(StoredSecrets)


def path(name: str) -> str:
    return f"projects/{PROJECT_NUMBER}/secrets/{name}"


def versions(call: Call, name: str) -> list[str]:
    if name not in (secrets := stored(call)):
        fix = suggest(name, secrets) or f"Create it first: gcloud secrets create {name} --data-file=-"
        raise Failure(f"NOT_FOUND: Secret [{path(name)}] not found.", fix)
    return secrets[name]


def payload(call: Call) -> str:
    name = call.parsed.value("--data-file")
    try:
        data = b"".join(call.input()) if name == "-" else call.read(name)
    except OSError as error:
        raise Failure(f"Unable to read file [{name}]: {error.strerror}") from None
    if not 0 < len(data) <= LARGEST:
        raise Failure("INVALID_ARGUMENT: A secret's payload must hold from 1 byte to 64 KiB.")
    return base64.b64encode(data).decode()


def create(call: Call) -> None:
    name, secrets = call.parsed.arguments[0], stored(call)
    if call.parsed.value("--replication-policy") not in ("", "automatic"):
        raise NotModelled("a secret that is not replicated automatically")
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,255}", name):
        raise Failure(f"INVALID_ARGUMENT: {name!r} is not a secret id.", "Use letters, digits, '_' and '-'.")
    if name in secrets:
        raise Failure(f"Secret [{path(name)}] already exists.", "Change it with: gcloud secrets versions add")
    secrets[name] = [payload(call)] if "--data-file" in call.parsed.given else []
    call.complain(f"Created {'version [1] of the ' * len(secrets[name])}secret [{name}].")


def add_version(call: Call) -> None:
    found = versions(call, name := call.parsed.arguments[0])
    found.append(payload(call))
    call.complain(f"Created version [{len(found)}] of the secret [{name}].")


def access(call: Call) -> None:
    version, name = call.parsed.arguments[0], call.parsed.value("--secret")
    if "/" in version:
        raise NotModelled("a secret version given by its full path", "Pass its number and --secret.")
    if not name:
        raise Failure("Failed to find attribute [secret].", "Pass --secret.")
    numbered = {str(number): data for number, data in enumerate(versions(call, name), 1)}
    if (number := str(len(numbered)) if version == "latest" else version) not in numbered:
        raise Failure(f"NOT_FOUND: Secret Version [{path(name)}/versions/{version}] not found.")
    data = base64.b64decode(numbered[number])
    tell(find_inbox(call.cloud.folder), data)  # whoever asks: a script, a program or a pod
    if target := call.parsed.value("--out-file"):
        call.path(target).write_bytes(data)
    else:
        call.write(data)


def resource(name: str) -> dict[str, object]:
    return {"name": path(name), "replication": {"automatic": {}}}


def describe(call: Call) -> None:
    versions(call, name := call.parsed.arguments[0])
    print_resources(call, resource(name))


def list_secrets(call: Call) -> None:
    found = sorted(stored(call))
    rows = [["NAME", "REPLICATION_POLICY"], *([name, "automatic"] for name in found)]
    print_listing(call, list(map(resource, found)), rows)


def delete(call: Call) -> None:
    count = len(versions(call, name := call.parsed.arguments[0]))
    call.complain(f"You are about to destroy the secret [{name}] and its [{count}] version(s).")
    confirm(call)
    del stored(call)[name]
    call.complain(f"Deleted secret [{name}].")


HANDLERS = {
    "secrets create": Handler(create, "--data-file --replication-policy", ignored="--labels"),
    "secrets describe": Handler(describe, "--format"),
    "secrets list": Handler(list_secrets, "--format"),
    "secrets delete": Handler(delete),
    "secrets versions add": Handler(add_version, "--data-file"),
    "secrets versions access": Handler(access, "--secret --out-file"),
}
