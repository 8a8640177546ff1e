"""gcloud's commands for registries: `artifacts`, `container images` and `auth configure-docker`."""

import re

from doctorial.emulator.failures import Failure, NotModelled
from doctorial.emulator.gcloud.config import confirm, existing_project, gcloud_project, gcloud_property
from doctorial.emulator.gcloud.output import print_listing, print_resources
from doctorial.emulator.images.registry import GOOGLE_REGISTRY, DockerLogins, Images, full_name, repository_of
from doctorial.emulator.stand_ins.call import Call, Handler

HOST = "-docker.pkg.dev"
FORCE = "--force-delete-tags"
GCR_LOCATIONS = {"gcr.io": "us", "us.gcr.io": "us", "eu.gcr.io": "europe", "asia.gcr.io": "asia"}
CONTAINER_REGISTRIES = "gcr.io,us.gcr.io,eu.gcr.io,asia.gcr.io,staging-k8s.gcr.io,marketplace.gcr.io"


def location(call: Call) -> str:
    return call.parsed.value("--location") or gcloud_property(call, "artifacts/location")


def named_repository(call: Call) -> str:
    """As HOST/PROJECT/NAME."""
    existing_project(call)
    if not (place := location(call)):
        raise Failure("Failed to find attribute [location].", "Pass --location.")
    if not re.fullmatch(r"us|europe|asia|[a-z]+-[a-z]+\d+", place):
        raise Failure(f"{place} is not a valid location.", "A repository lies in a region, not a zone.")
    return f"{place}{HOST}/{gcloud_project(call)}/{call.parsed.arguments[0]}"


def existing_repository(call: Call) -> str:
    if not call.service(Images).has_repository(path := named_repository(call)):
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
    if path in call.service(Images).repositories:
        raise Failure("ALREADY_EXISTS: the repository already exists")
    call.service(Images).repositories.append(path)
    call.complain(f"Created repository [{name}].")


def describe(call: Call) -> None:
    print_resources(call, resource(existing_repository(call)))


def list_repositories(call: Call) -> None:
    existing_project(call)
    start = "" if location(call) in ("", "all") else f"{location(call)}{HOST}/"
    found = sorted(path for path in call.service(Images).repositories if path.startswith(start))
    rows = [["REPOSITORY", "FORMAT", "LOCATION"], *([p.split("/")[2], "DOCKER", p.split(HOST)[0]] for p in found)]
    print_listing(call, list(map(resource, found)), rows)


def delete(call: Call) -> None:
    path, images = existing_repository(call), call.service(Images)
    call.complain(f"You are about to delete repository [{call.parsed.arguments[0]}]")
    confirm(call)
    images.repositories = [other for other in images.repositories if other != path]
    images.pushed = {name: id for name, id in images.pushed.items() if not name.startswith(f"{path}/")}
    call.complain(f"Deleted repository [{call.parsed.arguments[0]}].")


def describe_image(call: Call) -> None:
    name = call.parsed.arguments[0]
    if call.parsed.path[0] == "artifacts" and not re.match(rf"[a-z0-9-]+{HOST}/|(\w+\.)?gcr\.io/", name):
        raise Failure(f"Invalid Docker image {name}.", "Write it as LOCATION-docker.pkg.dev/PROJECT/REPOSITORY/IMAGE.")
    digest = f"sha256:{call.service(Images).pull(name).id}"
    summary = {"digest": digest, "fully_qualified_digest": f"{repository_of(full_name(name))}@{digest}"}
    print_resources(call, {"image_summary": summary})


def delete_images(call: Call) -> None:
    images, named = call.service(Images), [full_name(name) for name in call.parsed.arguments]
    doomed = set(named)
    for name in named:
        if name not in images.pushed and images.assumptions:
            images.pull(name)  # a rehearsal may take it to be there
        elif name not in images.pushed:
            raise Failure(f'image "{name}" was not found')
        same = (other for other, id in images.pushed.items() if id == images.pushed.get(name))
        doomed |= {other for other in same if repository_of(other) == repository_of(name)}
    if (tags := sorted(name for name in doomed - set(named) if "@" not in name)) and not call.parsed.on(FORCE):
        raise Failure(f"This operation will implicitly delete the tags {', '.join(tags)}.", f"Pass {FORCE}.")
    call.complain(f"This operation will delete {', '.join(sorted(doomed))}.")
    confirm(call)
    images.pushed = {name: id for name, id in images.pushed.items() if name not in doomed}
    call.complain(*(f"Deleted [{name}]." for name in sorted(doomed)))


def delete_package(call: Call) -> None:
    """Every version of an image, tagged or not. The repository gcr.io lies in `us`."""
    existing_project(call)
    name, repository, images = call.parsed.arguments[0], call.parsed.value("--repository"), call.service(Images)
    if not (repository := repository or gcloud_property(call, "artifacts/repository")) or not location(call):
        raise Failure("Failed to find attribute [repository] or [location].", "Pass --repository and --location.")
    if GCR_LOCATIONS.get(repository) == location(call):
        path = f"{repository}/{gcloud_project(call)}/{name}"
    else:
        path = f"{location(call)}{HOST}/{gcloud_project(call)}/{repository}/{name}"
    if not (doomed := {one for one in images.pushed if repository_of(one) == path}) and not images.assumptions:
        raise Failure(f"NOT_FOUND: The package {name} was not found in {repository}, in {location(call)}.")
    call.complain(f"You are about to delete package [{name}]")
    confirm(call)
    images.pushed = {one: id for one, id in images.pushed.items() if one not in doomed}
    call.complain(f"Deleted package [{name}].")


def list_images(call: Call) -> None:
    prefix = call.parsed.value("--repository") or f"gcr.io/{gcloud_project(call)}"
    call.cloud.project_names.require_project([*prefix.split("/"), ""][1])
    found = sorted({repository_of(name) for name in call.service(Images).pushed if name.startswith(f"{prefix}/")})
    print_resources(call, [{"name": name} for name in found], lambda: call.say("\n".join(["NAME", *found])))


def configure_docker(call: Call) -> None:
    logins = call.service(DockerLogins)
    wanted = (call.parsed.arguments or [CONTAINER_REGISTRIES])[0].split(",")
    supported = [name for name in wanted if GOOGLE_REGISTRY.fullmatch(name) or name in CONTAINER_REGISTRIES.split(",")]
    if call.parsed.arguments:
        call.complain(f"Adding credentials for: {call.parsed.arguments[0]}")
    else:
        call.complain("Adding credentials for all GCR repositories.")
    for name in sorted(set(wanted) - set(supported)):
        call.complain(f"WARNING: {name} is not a supported registry")
    if not (new := [name for name in supported if name not in logins]):
        call.complain("gcloud credential helpers already registered correctly.")
        return
    confirm(call)
    logins += new
    call.complain("Docker configuration file updated.")


HANDLERS = {
    "auth configure-docker": Handler(configure_docker),
    "artifacts repositories create": Handler(create, "--repository-format --location", "--description"),
    "artifacts repositories describe": Handler(describe, "--location --format"),
    "artifacts repositories list": Handler(list_repositories, "--location --format"),
    "artifacts repositories delete": Handler(delete, "--location"),
    "artifacts docker images describe": Handler(describe_image, "--format"),
    "artifacts packages delete": Handler(delete_package, "--repository --location"),
    "container images delete": Handler(delete_images, FORCE),
    "container images list": Handler(list_images, "--repository --format"),
    "container images describe": Handler(describe_image, "--format"),
}
