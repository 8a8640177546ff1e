"""Images, and the names that they have on the reader's machine and in the project's registries."""

import re
import secrets
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal, Protocol

from doctorial.emulator import names
from doctorial.emulator.failures import Failure, NotModelled
from doctorial.errors import nearest
from doctorial.tools.docker import REFERENCE, reference

SYSTEM_PATH = "/usr/local/bin:/usr/local/sbin:/usr/sbin:/usr/bin:/sbin:/bin"
GOOGLE_REGISTRY = re.compile(r"((us|eu|asia)\.)?gcr\.io|[a-z0-9-]+-docker\.pkg\.dev")
PYTHON_IMAGE = re.compile(r"python:(latest|3(\.\d+){0,2}|slim)(-slim)?(-(bullseye|bookworm|trixie))?")
OFFICIAL_IMAGES = {"python", "ubuntu", "debian", "alpine", "busybox", "bash", "fedora", "golang", "node", "gcc"}

# Which of the harness's Python packages an image sees. "scratch" has no Python and no shell.
Packages = Literal["scratch", "none", "third-party", "all"]


@dataclass
class Image:
    """Its files lie in a folder named by its id, and never change once it has a name."""

    packages: Packages
    id: str = field(default_factory=lambda: secrets.token_hex(32))
    workdir: str = "/"
    variables: dict[str, str] = field(default_factory=lambda: {"PATH": SYSTEM_PATH})
    platform: str = "linux/amd64"
    skipped: list[str] = field(default_factory=list)  # the commands in its RUN lines that were not run
    has_entrypoint: bool = False
    created: float = field(default_factory=time.time)


def full_name(name: str) -> str:
    """With its tag, and without Docker Hub's prefix."""
    if not (parts := REFERENCE.fullmatch(name)):
        raise Failure(reference(name) or "")
    name = re.sub(r"^(docker\.io/)?(library/)?", "", name)
    return name if parts["tag"] or parts["digest"] else f"{name}:latest"


def registry_of(name: str) -> str:
    parts = REFERENCE.fullmatch(name)
    return (parts and parts["registry"]) or "docker.io"


def repository_of(name: str) -> str:
    return re.sub(r"(:[^/@]*)?(@.*)?$", "", name)


class DockerLogins(list[str]):
    """The registries that the reader's Docker may push to."""


class Assumptions(Protocol):
    """What a rehearsal takes to exist, though no command that ran has made it."""

    def assumes_local_image(self, name: str) -> bool: ...

    def assumes_pushed_image(self, name: str) -> bool: ...

    def assumes_outside_image(self, name: str) -> bool: ...

    def assumes_repository(self, path: str) -> bool: ...


class Images:
    projects: tuple[str, ...] = (names.PROJECT,)
    assumptions: Assumptions | None = None

    def __init__(self, folder: Path, state: dict[str, Any] | None) -> None:
        self._folder = folder
        state = state or {}
        self.by_id = {image["id"]: Image(**image) for image in state.get("images", [])}
        self.local: dict[str, str] = state.get("local", {})  # ids by full name
        self.pushed: dict[str, str] = state.get("pushed", {})
        self.repositories: list[str] = state.get("repositories", [])  # Artifact Registry's, as HOST/PROJECT/NAME
        if not state:
            self.pushed[full_name(names.BASE_IMAGE)] = self.add(Image("all")).id

    def to_json(self) -> dict[str, Any]:
        images = [asdict(image) for image in self.by_id.values()]
        return {"images": images, "local": self.local, "pushed": self.pushed, "repositories": self.repositories}

    def add(self, image: Image) -> Image:
        self.files(image).mkdir(parents=True, exist_ok=True)
        self.by_id[image.id] = image
        return image

    def files(self, image: Image) -> Path:
        return self._folder / image.id[:12]

    def find_local(self, name: str) -> Image | None:
        if re.fullmatch(r"(sha256:)?[0-9a-f]{12,64}", name):
            return next((image for id, image in self.by_id.items() if id.startswith(name.split(":")[-1])), None)
        if full_name(name) not in self.local and self.assumptions and self.assumptions.assumes_local_image(name):
            self.local[full_name(name)] = self.add(Image("all")).id
        return self.by_id.get(self.local.get(full_name(name), ""))

    def push(self, name: str, image: Image) -> None:
        registry, path = registry_of(name), repository_of(name).split("/")[1:]
        if not GOOGLE_REGISTRY.fullmatch(registry):
            raise NotModelled(f"pushing to {registry}")
        if path[0] not in self.projects:
            message = f'denied: Permission "artifactregistry.repositories.uploadArtifacts" denied on project {path[0]}'
            raise Failure(message, f"The project is {self.projects[0]}.")
        is_artifact_registry = registry.endswith(".pkg.dev")
        if len(path) < 2 + is_artifact_registry:
            form = f"{registry}/PROJECT/{'REPOSITORY/' if is_artifact_registry else ''}IMAGE"
            raise Failure(f"name invalid: Missing image name. Pushes should be of the form {form}")
        if is_artifact_registry and not self.has_repository("/".join([registry, *path[:2]])):
            location = registry.removesuffix("-docker.pkg.dev")
            create = f"gcloud artifacts repositories create {path[1]} --repository-format=docker --location={location}"
            raise Failure(f'name unknown: Repository "{path[1]}" not found', f"Create it first: {create}")
        self.pushed[full_name(name)] = self.pushed[f"{repository_of(name)}@sha256:{image.id}"] = image.id

    def pull(self, name: str) -> Image:
        """What a machine other than the reader's gets for this name."""
        full = full_name(name)
        if full in self.pushed:
            return self.by_id[self.pushed[full]]
        if PYTHON_IMAGE.fullmatch(full.partition("@")[0]):
            return self.add(Image("none", skipped=[] if "slim" in full else ["apt-get install openssh-client"]))
        if self.assumptions and self.assumptions.assumes_pushed_image(name):
            return self.add(Image("all"))
        fix = self._advice(full)
        is_ours = GOOGLE_REGISTRY.fullmatch(registry_of(full)) and full.split("/")[1] in self.projects
        if not (fix or is_ours) and ("/" in full or repository_of(full) in OFFICIAL_IMAGES):
            if self.assumptions and self.assumptions.assumes_outside_image(name):
                return self.add(Image("all"))
            raise NotModelled(f"the outside image {name}", f"Use python:3.x, {names.BASE_IMAGE}, or one built on them.")
        if is_ours and self.assumptions and not fix:
            fix = "If it is built elsewhere, or by a skipped command, give its name among the profile's values."
        raise Failure(f'image "{name}" was not found', fix or f"The registry holds {', '.join(self._tags())}.")

    def has_repository(self, path: str) -> bool:
        return path in self.repositories or bool(self.assumptions and self.assumptions.assumes_repository(path))

    def _tags(self) -> list[str]:
        return [name.removesuffix(":latest") for name in self.pushed if "@" not in name]

    def _advice(self, full: str) -> str:
        def last_part(name: str) -> str:
            return repository_of(name).rpartition("/")[2]

        short = full.removesuffix(":latest")
        if full in self.local and registry_of(full) != "docker.io":
            return f"It was built but never pushed. Run: docker push {short}"
        if same := [name for name in self._tags() if last_part(name) == last_part(full)]:
            return f"The registry holds {same[-1]}. Did you mean that?"
        if any(last_part(name) == last_part(full) for name in self.local):
            wanted = f"gcr.io/{self.projects[0]}/{last_part(full)}"
            return f"It was built but never pushed. Tag it as {wanted}, push that, and use that name."
        by_last_part = {last_part(name): name for name in self._tags()}
        if match := nearest(last_part(full), by_last_part, 0.8):
            return f"The registry holds {by_last_part[match]}. Did you mean that?"
        return ""
