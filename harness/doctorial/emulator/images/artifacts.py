"""`gcloud artifacts`: Artifact Registry's Docker repositories."""

from __future__ import annotations

import re

from doctorial.emulator.cloud import require_project
from doctorial.emulator.failures import Failure, NotModelled
from doctorial.emulator.gcloud.config import confirm, gcloud_project, gcloud_property, print_resources
from doctorial.emulator.images.registry import full_name, repository_of
from doctorial.emulator.stand_ins.call import Call, Handler

HOST = "-docker.pkg.dev"


def location(call: Call) -> str:
    return call.parsed.value("--location") or gcloud_property(call, "artifacts/location")


def named_repository(call: Call) -> str:
    """As HOST/PROJECT/NAME."""
    require_project(gcloud_project(call), call.cloud.site)
    if not (place := location(call)):
        raise Failure("Failed to find attribute [location].", "Pass --location.")
    if not re.fullmatch(r"us|europe|asia|[a-z]+-[a-z]+\d+", place):
        raise Failure(f"{place} is not a valid location.", "A repository lies in a region, not a zone.")
    return f"{place}{HOST}/{gcloud_project(call)}/{call.parsed.arguments[0]}"


def existing_repository(call: Call) -> str:
    if not call.cloud.images.has_repository(path := named_repository(call)):
        raise Failure(f"NOT_FOUND: The repository {resource(path)['name']} was not found.")
    return path


def resource(path: str) -> dict[str, str]:
    host, project, name = path.split("/")
    full = f"projects/{project}/locations/{host.removesuffix(HOST)}/repositories/{name}"
    return {"name": full, "format": "DOCKER", "mode": "STANDARD_REPOSITORY", "registryUri": path}


def create(call: Call) -> None:
    path, name = named_repository(call), call.parsed.arguments[0]
    if call.parsed.value("--repository-format").lower() != "docker":
        raise NotModelled("a repository that is not for Docker images")
    if not re.fullmatch(r"[a-z]([a-z0-9-]*[a-z0-9])?", name):
        raise Failure("Names may only contain lowercase letters, numbers, and hyphens, and must begin with a letter.")
    if path in call.cloud.images.repositories:
        raise Failure("ALREADY_EXISTS: the repository already exists")
    call.cloud.images.repositories.append(path)
    call.complain(f"Created repository [{name}].")


def describe(call: Call) -> None:
    print_resources(call, resource(existing_repository(call)))


def list_repositories(call: Call) -> None:
    require_project(gcloud_project(call), call.cloud.site)
    start = "" if location(call) in ("", "all") else f"{location(call)}{HOST}/"
    found = sorted(path for path in call.cloud.images.repositories if path.startswith(start))
    rows = [["REPOSITORY", "FORMAT", "LOCATION"], *([p.split("/")[2], "DOCKER", p.split(HOST)[0]] for p in found)]
    print_resources(
        call, list(map(resource, found)), lambda: call.table(rows) if found else call.complain("Listed 0 items.")
    )


def delete(call: Call) -> None:
    path, images = existing_repository(call), call.cloud.images
    call.complain(f"You are about to delete repository [{call.parsed.arguments[0]}]")
    confirm(call)
    images.repositories = [other for other in images.repositories if other != path]
    images.pushed = {name: id for name, id in images.pushed.items() if not name.startswith(f"{path}/")}
    call.complain(f"Deleted repository [{call.parsed.arguments[0]}].")


def describe_image(call: Call) -> None:
    name = call.parsed.arguments[0]
    if call.parsed.path[0] == "artifacts" and not re.match(rf"[a-z0-9-]+{HOST}/|(\w+\.)?gcr\.io/", name):
        raise Failure(f"Invalid Docker image {name}.", "Write it as LOCATION-docker.pkg.dev/PROJECT/REPOSITORY/IMAGE.")
    digest = f"sha256:{call.cloud.images.pull(name).id}"
    summary = {"digest": digest, "fully_qualified_digest": f"{repository_of(full_name(name))}@{digest}"}
    print_resources(call, {"image_summary": summary})


HANDLERS = {
    "artifacts repositories create": Handler(create, "--repository-format --location", "--description"),
    "artifacts repositories describe": Handler(describe, "--location --format"),
    "artifacts repositories list": Handler(list_repositories, "--location --format"),
    "artifacts repositories delete": Handler(delete, "--location"),
    "artifacts docker images describe": Handler(describe_image, "--format"),
    "container images describe": Handler(describe_image, "--format"),
}
