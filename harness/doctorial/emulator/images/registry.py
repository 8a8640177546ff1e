"""Images, and the names that they have on the reader's machine and in the project's registries."""

import fnmatch
import re
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any, Protocol

from doctorial.emulator import names
from doctorial.emulator.failures import Failure, NotModelled
from doctorial.emulator.images import bases
from doctorial.emulator.images.image import Image
from doctorial.emulator.images.layers import LayerStore
from doctorial.errors import nearest
from doctorial.machine.cache import CacheError
from doctorial.results.ledger import Ledger
from doctorial.secrets import Secrets
from doctorial.tools.docker import REFERENCE, reference

ASSUMED_IMAGE = "DOCTORIAL_ASSUMED_IMAGE"  # a variable of such an image
GOOGLE_REGISTRY = re.compile(r"((us|eu|asia)\.)?gcr\.io|[a-z0-9-]+-docker\.pkg\.dev")
OFFICIAL_IMAGES = {"python", "ubuntu", "debian", "alpine", "busybox", "bash", "fedora", "golang", "node", "gcc"}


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

    def leaves_out(self, command: str) -> bool:
        """Whether what this docker command would run in an assumed image is not to be run."""


class Images:
    projects: tuple[str, ...] = (names.PROJECT,)
    assumptions: Assumptions | None = None

    def __init__(
        self,
        folder: Path,
        state: dict[str, Any] | None,
        ready: Mapping[str, Path],
        *,
        contain: bool,
        ledger: Ledger,
        inherited: Mapping[str, str],
        secrets: Secrets,
    ) -> None:
        """`inherited` holds this machine's variables that a build needs too, such as its proxies."""
        self.ready, self.contain, self.inherited = ready, contain, inherited
        self._ledger, self.store = ledger, LayerStore(folder, secrets)
        state = state or {}
        self.by_id = {image["id"]: self._restore(image) for image in state.get("images", [])}
        self.local: dict[str, str] = state.get("local", {})  # ids by full name
        self.pushed: dict[str, str] = state.get("pushed", {})
        self.repositories: list[str] = state.get("repositories", [])  # Artifact Registry's, as HOST/PROJECT/NAME
        if not state:
            self.pushed[full_name(names.BASE_IMAGE)] = self.add(bases.complete()).id

    def to_json(self) -> dict[str, Any]:
        images = [asdict(image) for image in self.by_id.values()]
        return {"images": images, "local": self.local, "pushed": self.pushed, "repositories": self.repositories}

    def add(self, image: Image) -> Image:
        self.by_id[image.id] = image
        return image

    def add_assumed(self) -> Image:
        """One of whose files nothing is known."""
        image = bases.complete()
        image.variables[ASSUMED_IMAGE] = "1"
        return self.add(image)

    def leaves_out(self, image: Image, command: str) -> bool:
        return bool(ASSUMED_IMAGE in image.variables and self.assumptions and self.assumptions.leaves_out(command))

    def layers(self, image: Image) -> list[Path]:
        """Its files, lowest first."""
        message = "the layers of an image that this kept run built are gone"
        fix = "The cache was cleared, or another release built them. Run from the start."
        try:
            if all(map(self.store.hold, image.layers)):
                return self.store.trees(image)
        except CacheError as error:
            message, fix = error.message, error.fix
        self._ledger.note_gap(message, fix)  # a pod has no caller to report a gap to
        raise Failure(message, fix)

    def ready_for(self, name: str) -> Image | None:
        """What the profile's `images` puts in place of this one."""
        spellings = (name, full_name(name), repository_of(name), repository_of(full_name(name)))
        for pattern, environment in self.ready.items():
            if any(fnmatch.fnmatchcase(spelling, pattern) for spelling in spellings):
                self._ledger.note("replaced", f"the image {name}", f"the profile's environment {environment.name}")
                return bases.ready(environment)
        return None

    def find_local(self, name: str) -> Image | None:
        if re.fullmatch(r"(sha256:)?[0-9a-f]{12,64}", name):
            return next((image for id, image in self.by_id.items() if id.startswith(name.split(":")[-1])), None)
        if full_name(name) not in self.local and self.assumptions and self.assumptions.assumes_local_image(name):
            self.local[full_name(name)] = self.add_assumed().id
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
        is_unpushed = full in self.local and self.by_id[self.local[full]].pulled_as != full
        if not is_unpushed and (outside := self.ready_for(name) or bases.known(full, self.store, self._ledger)):
            outside.pulled_as = full
            return self.add(outside)
        if self.assumptions and self.assumptions.assumes_pushed_image(name):
            return self.add_assumed()
        fix = self._advice(full)
        is_ours = GOOGLE_REGISTRY.fullmatch(registry_of(full)) and full.split("/")[1] in self.projects
        if not (fix or is_ours) and ("/" in full or repository_of(full) in OFFICIAL_IMAGES):
            if self.assumptions and self.assumptions.assumes_outside_image(name):
                return self.add_assumed()
            line = f'images: {{"{repository_of(name)}": {{python: PATH_OF_AN_ENVIRONMENT}}}}'
            fix = f"Give the profile in doctorial.yaml a ready Python environment to stand in for it: {line}"
            raise NotModelled(f"the outside image {name}", fix)
        if is_ours and self.assumptions and not fix:
            fix = "If it is built elsewhere, or by a skipped command, give its name among the profile's values."
        raise Failure(f'image "{name}" was not found', fix or f"The registry holds {', '.join(self._tags())}.")

    def has_repository(self, path: str) -> bool:
        return path in self.repositories or bool(self.assumptions and self.assumptions.assumes_repository(path))

    def _restore(self, saved: dict[str, Any]) -> Image:
        if "python" not in saved:  # release 0.1.0 kept one folder of files, with any Python packages in .python
            return bases.from_release(saved, self.store)
        return Image.from_json(saved)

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
