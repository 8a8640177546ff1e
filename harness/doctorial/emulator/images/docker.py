"""docker: building, naming and pushing images."""

import fnmatch
import functools
import json
import os
import re
from pathlib import Path

from doctorial.emulator.failures import Failure, NotModelled
from doctorial.emulator.images.build import Build
from doctorial.emulator.images.dockerfile import decode
from doctorial.emulator.images.files import Context
from doctorial.emulator.images.image import Image
from doctorial.emulator.images.mounts import read_settings
from doctorial.emulator.images.registry import (
    GOOGLE_REGISTRY,
    DockerLogins,
    Images,
    full_name,
    registry_of,
    repository_of,
)
from doctorial.emulator.images.stage import Request
from doctorial.emulator.stand_ins.call import Call, Handler
from doctorial.errors import nearest


def build(call: Call) -> None:
    parsed, images = call.parsed, call.service(Images)
    where, tags = parsed.arguments[0], parsed.given.get("--tag", [])
    if where == "-" or "://" in where:
        raise NotModelled("a build context that is not a folder")
    if not (where and call.path(where).is_dir()):
        raise Failure(f'unable to prepare context: path "{where}" not found')
    if parsed.on("--push") and not tags:
        raise Failure("tag is needed when pushing to registry")
    path = Path(parsed.value("--file") or Path(where, "Dockerfile"))
    try:
        source = b"".join(call.input()) if str(path) == "-" else call.path(path).read_bytes()
    except (FileNotFoundError, IsADirectoryError):
        raise Failure(f"failed to read dockerfile: open {path}: no such file or directory") from None
    rules = call.path(f"{path}.dockerignore")
    context = Context(call.path(where), rules if rules.is_file() else call.path(Path(where, ".dockerignore")))
    withheld: list[bytes] = []  # --quiet shows the output only of a build that fails
    request = Request(
        images,
        call.ledger,
        context,
        show=withheld.append if parsed.on("--quiet") else functools.partial(call.send, b"2"),
        pause=call.pause,
        arguments=build_arguments(call),
        secrets=dict(read_secret(call, text) for text in parsed.given.get("--secret", [])),
        platform=parsed.value("--platform") or call.environment.get("DOCKER_DEFAULT_PLATFORM", ""),
        uses_cache=not parsed.on("--no-cache"),
        ready=next(filter(None, map(images.ready_for, tags)), None),
    )
    try:
        image = Build(request, decode(source, path), path).run(parsed.value("--target"))
    except (Failure, NotModelled):
        call.send(b"2", b"".join(withheld))
        raise
    for name in tags:
        images.local[full_name(name)] = image.id
        request.show(f"naming to {full_name(name)} done\n".encode())
        if parsed.on("--push"):
            push_image(call, name, image)
    if parsed.on("--quiet"):
        call.say(f"sha256:{image.id}")


def build_arguments(call: Call) -> dict[str, str]:
    given = (word.partition("=") for word in call.parsed.given.get("--build-arg", []))
    return {
        name: value if has_value else call.environment[name]
        for name, has_value, value in given
        if has_value or name in call.environment
    }


def read_secret(call: Call, text: str) -> tuple[str, bytes]:
    settings = read_settings(text)
    name, source = settings.get("id", ""), settings.get("source")
    if "env" in settings or settings.get("type") == "env" or (not source and name in call.environment):
        return name, os.fsencode(call.environment.get(settings.get("env") or source or name, ""))
    if not call.path(source or name).is_file():
        raise Failure(f"failed to stat {source or name}: no such file or directory")
    return name, call.path(source or name).read_bytes()


def local_image(call: Call, name: str, complaint: str = "No such image: {}") -> Image:
    if image := call.service(Images).find_local(name):
        return image
    known = call.service(Images).local
    match = nearest(full_name(name), known, 0.3)
    raise Failure(complaint.format(name), f"Did you mean {match}?" if match else "Build or tag it first.")


def tag(call: Call) -> None:
    source, target = call.parsed.arguments
    call.service(Images).local[full_name(target)] = local_image(call, source).id


def push(call: Call) -> None:
    name = call.parsed.arguments[0]
    push_image(call, name, local_image(call, name, "An image does not exist locally with the tag: {}"))


def push_image(call: Call, name: str, image: Image) -> None:
    registry = registry_of(name)
    if registry == "docker.io":
        fix = "A name without a registry goes to Docker Hub. Tag the image as gcr.io/PROJECT/NAME and push that."
        raise Failure("denied: requested access to the resource is denied", fix)
    if GOOGLE_REGISTRY.fullmatch(registry) and registry not in call.service(DockerLogins):
        raise Failure("denied: Unauthenticated request.", f"First run: gcloud auth configure-docker {registry}")
    call.service(Images).push(name, image)
    if call.parsed.on("--quiet"):
        call.say(full_name(name))
    else:
        call.say(f"The push refers to repository [{repository_of(name)}]")
        call.say(f"{full_name(name).rpartition(':')[2]}: digest: sha256:{image.id} size: 1024")


def pull(call: Call) -> None:
    name = call.parsed.arguments[0]
    call.service(Images).local[full_name(name)] = call.service(Images).pull(name).id
    call.say(full_name(name))


def list_images(call: Call) -> None:
    pattern = (call.parsed.arguments or ["*"])[0]
    rows = [
        {"Repository": repository_of(name), "Tag": name.rpartition(":")[2], "ID": id[:12]}
        for name, id in reversed(call.service(Images).local.items())
        if fnmatch.fnmatchcase(name, pattern) or fnmatch.fnmatchcase(repository_of(name), pattern)
    ]
    if not (form := "{{.ID}}" if call.parsed.on("--quiet") else call.parsed.value("--format")):
        call.table([["REPOSITORY", "TAG", "IMAGE ID"], *(list(row.values()) for row in rows)])
        return
    form, fields = re.subn(r"\{\{ *\.(Repository|Tag|ID) *\}\}", r"%(\1)s", form.replace("%", "%%"))
    if not fields or "{{" in form or form.startswith("table"):
        raise NotModelled(f"`{call.name} --format {call.parsed.value('--format')}`")
    for row in rows:
        call.say(form.replace("\\t", "\t") % row)


def inspect(call: Call) -> None:
    described = []
    for image in (local_image(call, name) for name in call.parsed.arguments):
        config = {"WorkingDir": image.workdir, "Env": [f"{name}={value}" for name, value in image.variables.items()]}
        config |= {"Cmd": image.cmd, "Entrypoint": image.entrypoint, "User": image.user}
        tags = [name for name, id in call.service(Images).local.items() if id == image.id]
        described.append({"Id": f"sha256:{image.id}", "RepoTags": tags, "Config": config})
    call.say(json.dumps(described, indent=4))


def remove(call: Call) -> None:
    local = call.service(Images).local
    for name in call.parsed.arguments:
        if call.parsed.on("--force") and not call.service(Images).find_local(name):
            continue
        image = local_image(call, name)
        for each in [full_name(name)] if full_name(name) in local else [n for n in local if local[n] == image.id]:
            del local[each]
            call.say(f"Untagged: {each}")


def version(call: Call) -> None:
    call.say("Docker version 28.2.2")


# No base image is kept and no container is left behind, which is what --pull and --rm ask for.
BUILD = Handler(
    build,
    "--tag --file --build-arg --target --platform --quiet --push --load --no-cache --pull --rm --progress --secret",
    ignored="--network --label --provenance --cache-from",
)
BOTH = {
    "build": BUILD,
    "tag": Handler(tag),
    "push": Handler(push, "--quiet"),
    "pull": Handler(pull, "--quiet", ignored="--platform"),
    "inspect": Handler(inspect),
}
HANDLERS = BOTH | {f"image {name}": handler for name, handler in BOTH.items()}
HANDLERS |= dict.fromkeys(["images", "image ls"], Handler(list_images, "--quiet --format"))
HANDLERS |= dict.fromkeys(["rmi", "image rm"], Handler(remove, "--force"))
HANDLERS |= dict.fromkeys(["", "version"], Handler(version, "--version")) | {"buildx build": BUILD}
