"""The model of `doctorial.yaml`. A field whose annotation has a `key` is read, validated and put in the schema."""

from __future__ import annotations

import os
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from doctorial.config import forms
from doctorial.pages.front_matter import VARIABLE_NAME
from doctorial.text import shown
from doctorial.yaml_input import Entry

if TYPE_CHECKING:
    from msgspec import Meta

BUILT_IN = ("emulated", "local")
KINDS = (*BUILT_IN, "real")

# None of these can begin with a dash, since each becomes a tool's argument.
PROJECT = r"([a-z0-9][a-z0-9.-]*:)?[a-z][a-z0-9-]*"
LOCATION = r"[a-z]+-[a-z]+[0-9]+(-[a-z0-9]+)?"
CLUSTER = r"[a-z]([-a-z0-9]*[a-z0-9])?"
BUCKET = r"[a-z0-9][a-z0-9._-]+[a-z0-9]"
REGISTRY = r"([a-z]+\.)?gcr\.io/[\w./-]+|[a-z0-9-]+-docker\.pkg\.dev(/[\w.-]+){2}"
SECRET_NAME = r"[A-Za-z0-9_][A-Za-z0-9_-]*"
SECRET = rf"(?:projects/([a-z0-9][A-Za-z0-9_.:-]*)/secrets/)?({SECRET_NAME})(?:/versions/({SECRET_NAME}))?"


def key(
    description: str | None = None,
    *,
    form: forms.Form | None = None,
    pattern: str | None = None,
    like: object = None,
    kinds: tuple[str, ...] = KINDS,
    **limits: Any,
) -> Meta:
    """What a key means and takes. `like` is an example, `kinds` the profiles that have it, `limits` msgspec's own.

    Annotations are evaluated only to read a file, so a project without one never imports msgspec.
    """
    from msgspec import Meta

    return Meta(
        description=description,
        pattern=pattern and rf"^(?:{pattern})$(?!\n)",  # Python's $ also matches before a last newline
        examples=None if like is None else [like],
        extra={"form": form, "kinds": kinds},
        extra_json_schema={"written": form.schema} if form and form.schema else None,
        **limits,
    )


@dataclass(frozen=True)
class Rehearse:
    """What a profile leaves out, for jobs that are too large for this machine."""

    workloads: Annotated[bool, key("Admit workloads, and do not run them.")] = False
    skip: Annotated[
        tuple[Annotated[str, key(form=forms.COMMAND_START)], ...], key("The first words of commands that are not run.")
    ] = ()
    stand_ins: Annotated[
        Path | None, key("A folder of executables that come first on PATH.", form=forms.EXISTING_FOLDER)
    ] = None


@dataclass(frozen=True)
class Shrink:
    """How a profile makes jobs small enough to run on this machine."""

    slices: Annotated[bool, key("Run any TPU type and slice count on the emulated ones.")] = False
    env: Annotated[
        Mapping[Annotated[str, key(form=forms.SETTABLE)], str], key("Variables for the shell and for workloads.")
    ] = field(default_factory=dict)
    append: Annotated[
        Mapping[Annotated[str, key(form=forms.COMMAND_START)], Annotated[str, key(form=forms.WORDS)]],
        key("Words to add to a program's arguments, by the first words of its command."),
    ] = field(default_factory=dict)
    entry: Entry | None = field(default=None, compare=False, repr=False)  # where the config has it


@dataclass(frozen=True)
class SecretSource:
    """A variable of the harness's environment, or else a version in Secret Manager."""

    entry: Entry  # where the profile says so
    env: Annotated[str, key("A variable of the environment.", pattern=VARIABLE_NAME.pattern)] = ""
    secret_manager: Annotated[str, key("A secret's name or path in Secret Manager.", pattern=SECRET)] = ""
    project: str = ""  # these three are the parts of `secret_manager`
    name: str = ""
    version: str = "latest"


@dataclass(frozen=True)
class Target:
    """What a `kind: real` profile names, and its limits. These keys stand beside the profile's own."""

    project: Annotated[str, key("The Google Cloud project. It fills PROJECT_ID.", pattern=PROJECT, like="my-project")]
    location: Annotated[
        str,
        key(
            "The cluster's zone or region. It fills CLUSTER_LOCATION, and gives ZONE.",
            pattern=LOCATION,
            like="us-east5-a",
        ),
    ]
    cluster: Annotated[str, key("The GKE cluster. It fills GKE_CLUSTER.", pattern=CLUSTER, like="my-cluster")]
    tpu_type: Annotated[
        str,
        key(
            "The slice, as xpk spells it. It fills TPU_TYPE, COMPUTE_TYPE and TOPOLOGY.",
            form=forms.SLICE,
            like="v5p-16",
        ),
    ]
    bucket: Annotated[str, key("A bucket, without gs://. It fills BUCKET.", pattern=BUCKET, like="my-bucket")]
    max_chip_hours: Annotated[float, key("The most that one `run` may use.", form=forms.CHIP_HOURS, like=20)]
    registry: Annotated[
        str,
        key(
            "The image registry that `doctor` checks. The default is gcr.io/PROJECT.",
            pattern=REGISTRY,
            like="gcr.io/my-project",
        ),
    ] = ""
    secrets: Annotated[
        Mapping[Annotated[str, key(form=forms.VARIABLE)], SecretSource],
        key("Where each secret value is read from: `env` or `secret_manager`."),
    ] = field(default_factory=dict)
    poll_interval: Annotated[float, key("How often workloads are looked at, such as 5s.", form=forms.SECONDS)] = 5.0
    connection_timeout: Annotated[
        float, key("How long the cluster may be out of reach, such as 2m.", form=forms.SECONDS)
    ] = 120.0

    def __post_init__(self) -> None:
        if not self.registry:
            object.__setattr__(self, "registry", f"gcr.io/{self.project.replace(':', '/')}")

    def __str__(self) -> str:
        return f"{self.cluster} in {self.project}, {self.location}"

    @property
    def zone(self) -> str:
        """Of a regional cluster, the region's first."""
        from doctorial.tools.locations import zones_in

        return zones_in(self.location)[0]

    @property
    def values(self) -> dict[str, str]:
        """Under the names that the emulated cluster gives its own."""
        from doctorial.tools.tpus import find_slice

        shape = find_slice(self.tpu_type)
        assert shape
        names = {"PROJECT_ID": self.project, "ZONE": self.zone, "CLUSTER_LOCATION": self.location}
        names |= {"GKE_CLUSTER": self.cluster, "BUCKET": self.bucket}
        return names | {"TPU_TYPE": self.tpu_type, "COMPUTE_TYPE": shape.machine_type, "TOPOLOGY": shape.topology}


@dataclass(frozen=True)
class ReadyImage:
    """What stands for an image that is pulled, or too costly to build."""

    python: Annotated[
        Path, key("The environment that its containers have.", form=forms.ENVIRONMENT, like=".venvs/project")
    ]


@dataclass(frozen=True)
class Profile:
    """What `--cluster NAME` stands for."""

    name: str
    kind: Annotated[str, key("`emulated`, `local` or `real`. A profile with one of these names needs none.")] = ""
    values: Annotated[
        Mapping[Annotated[str, key(form=forms.VALUE_NAME)], str], key("Values for the pages' variables and blanks.")
    ] = field(default_factory=dict)
    archive: Annotated[
        str | None,
        key("Where runs are kept: a folder, from the project's root, or gs://BUCKET/PREFIX.", form=forms.FOLDER_OR_URL),
    ] = None
    tpu_type: Annotated[
        str | None,
        key("The slice, as xpk spells it. The default is v5p-16.", form=forms.SLICE, kinds=("emulated",)),
    ] = None
    num_slices: Annotated[
        int,
        key("How many such slices the cluster has. The default is 1.", form=forms.SLICE_COUNT, kinds=("emulated",)),
    ] = 1
    location: Annotated[
        str,
        key(
            "The cluster's zone, or a region for a regional cluster. The default is us-east5-a.",
            pattern=LOCATION,
            like="us-east5",
            kinds=("emulated",),
        ),
    ] = ""
    rehearse: Annotated[
        Rehearse | None, key("What to leave out, for jobs that are too large for this machine.", kinds=("emulated",))
    ] = None
    shrink: Annotated[
        Shrink | None, key("How to make jobs small enough to run on this machine.", kinds=("emulated",))
    ] = None
    in_place: Annotated[
        bool, key("Work in the project's own folder, and not in a copy of it.", kinds=("local", "real"))
    ] = False
    contain: Annotated[
        str,
        key(
            "Whether pages get a machine of their own: `auto`, `always` (refuse where they cannot) or `never`.",
            form=forms.CONTAINMENT,
            kinds=("emulated",),
        ),
    ] = "auto"
    writable: Annotated[
        tuple[Annotated[Path, key(form=forms.WRITABLE)], ...],
        key("More folders in which a contained page's writes last.", kinds=("emulated",)),
    ] = ()
    python: Annotated[
        Path | None,
        key(
            "A ready environment for the page's shell, in place of `installed`.",
            form=forms.ENVIRONMENT,
            kinds=("emulated", "real"),
        ),
    ] = None
    images: Annotated[
        Mapping[Annotated[str, key(form=forms.IMAGE_GLOB)], ReadyImage],
        key("Ready environments for images that are pulled or too costly to build, by glob.", kinds=("emulated",)),
    ] = field(default_factory=dict)
    target: Target | None = None  # for kind: real
    entry: Entry | None = field(default=None, compare=False, repr=False)  # where the config has it

    def require_environments(self) -> None:
        """For a profile that is about to run pages. Another's environments may be on another machine."""
        given = self.entry.mapping() if self.entry else {}
        wanted = [(self.python, given["python"])] if self.python and given else []
        for name, image in given["images"].mapping().items() if "images" in given else ():
            wanted.append((self.images[name].python, image.mapping()["python"]))
        for folder, entry in wanted:
            if not os.access(folder / "bin" / "python3", os.X_OK):
                reason = "it has no bin/python3 that runs" if os.path.lexists(folder) else "it does not exist"
                fix = f"Make it with `python3 -m venv {shlex.quote(shown(folder))}`, and install your packages there."
                raise entry.refuse(f'"{entry.text()}" is not a Python environment: {reason}', fix)


@dataclass(frozen=True)
class DeclaredVariable:
    help: Annotated[str, key("What to tell someone who is asked for it.")] = ""
    default: Annotated[str, key("The value, if nothing else gives one.")] = ""
    secret: Annotated[bool, key("Whether it is masked. The default follows from its name.")] = False


@dataclass(frozen=True)
class PageKeys:
    """What `pages:` gives some pages: the keys of the front matter, and `values`."""

    entry: Entry  # the front matter's own reader takes it from here, with its lines
    requires: Annotated[tuple[str, ...], key("Pages that run first, from the project's root.")] = ()
    watch: Annotated[tuple[str, ...], key("Files whose change selects the page.")] = ()
    timeout: Annotated[float, key("For each step, and for the wait for workloads.", form=forms.SECONDS)] = 0.0
    vars: Annotated[
        Mapping[Annotated[str, key(form=forms.VARIABLE)], DeclaredVariable], key("The page's variables.")
    ] = field(default_factory=dict)
    clusters: Annotated[tuple[str, ...], key("The profiles on which the page runs. The default is all.")] = ()
    installed: Annotated[
        tuple[Annotated[str, key(form=forms.REQUIREMENT)], ...],
        key("What readers have installed beforehand, as pip requirements. Without it, the page's Python has only pip."),
    ] = ()
    start: Annotated[
        str, key("`clone` starts the shell in a copy of the project, and `empty` in an empty folder.", form=forms.START)
    ] = "clone"
    folder: Annotated[str, key("Where in the copy the shell starts, from its root.", form=forms.PAGE_FOLDER)] = ""
    values: Annotated[
        Mapping[Annotated[str, key(form=forms.VALUE_NAME)], str],
        key("Values for the page's variables and blanks, stronger than the profile's."),
    ] = field(default_factory=dict)


@dataclass(frozen=True)
class Config:
    """The whole file."""

    version: Annotated[str, key("The version of this file's format.", form=forms.VERSION)] = forms.CONFIG_VERSION
    clusters: Annotated[Mapping[str, Profile], key("Profiles, by the name that --cluster takes.")] = field(
        default_factory=dict
    )
    pages: Annotated[
        Mapping[Annotated[str, key(form=forms.PAGE_GLOB)], PageKeys],
        key("Any key of the front matter, and `values`, by a page's path or a glob. The page's own wins."),
    ] = field(default_factory=dict)
    exclude: Annotated[
        tuple[Annotated[str, key(form=forms.IGNORE_LINES)], ...],
        key("Pages that are neither checked nor run, as patterns of .gitignore from the project's root."),
    ] = ()
