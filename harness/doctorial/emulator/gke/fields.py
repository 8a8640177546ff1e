"""The fields of a JobSet, a Job and a pod that the emulator knows. Kubernetes has many more."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

Name = Annotated[str, Meta(pattern=r"^[a-z0-9]([-a-z0-9.]*[a-z0-9])?\Z", max_length=253)]
Label = Annotated[str, Meta(pattern=r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?\Z", max_length=63)]
Key = Annotated[str, Meta(pattern=r"^([a-z0-9][-a-z0-9.]*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?\Z")]
LabelValue = Annotated[str, Meta(pattern=r"^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?\Z", max_length=63)]
Text = Annotated[str, Meta(min_length=1)]
Count = Annotated[int, Meta(ge=0)]
Seconds = Annotated[int, Meta(ge=1)]
Quantity = Annotated[str, Meta(pattern=r"^[0-9]+(\.[0-9]+)?([KMGTPE]i|[mkMGTPE]|e[0-9]+)?\Z")] | float


class Fields(Struct, rename="camel", forbid_unknown_fields=True):
    pass


class Metadata(Fields):
    name: Name = ""
    generate_name: str = ""
    namespace: str = ""
    labels: dict[Key, LabelValue] = {}
    annotations: dict[Key, str] = {}


class Variable(Fields):
    name: Text
    value: str = ""


class Resources(Fields):
    limits: dict[str, Quantity] = {}
    requests: dict[str, Quantity] = {}


class Mount(Fields):
    name: str
    mount_path: Text


class Container(Fields):
    name: Label
    image: Text
    image_pull_policy: Literal["Always", "IfNotPresent", "Never"] = "Always"
    command: list[str] = []
    args: list[str] = []
    env: list[Variable] = []
    resources: Resources = field(default_factory=Resources)
    volume_mounts: list[Mount] = []


class Volume(Fields):
    name: Label
    csi: dict[str, Any] = {}


class PodSpec(Fields):
    containers: Annotated[list[Container], Meta(min_length=1)]
    restart_policy: Literal["Always", "OnFailure", "Never"] | None = None
    node_selector: dict[str, str] = {}
    priority_class_name: str = "medium"
    termination_grace_period_seconds: int = 30
    active_deadline_seconds: Seconds | None = None
    dns_policy: Literal["ClusterFirst", "ClusterFirstWithHostNet", "Default"] = "ClusterFirst"
    volumes: list[Volume] = []


class PodTemplate(Fields):
    spec: PodSpec
    metadata: Metadata = field(default_factory=Metadata)


class ExitCodes(Fields):
    operator: str
    values: list[int]
    container_name: str = ""


class PodFailureRule(Fields):
    action: str
    on_exit_codes: ExitCodes | None = None


class PodFailurePolicy(Fields):
    rules: list[PodFailureRule]


class JobSpec(Fields):
    template: PodTemplate
    parallelism: Count = 1
    completions: Count | None = None
    completion_mode: Literal["NonIndexed", "Indexed"] | None = None
    backoff_limit: Count = 6
    active_deadline_seconds: Seconds | None = None
    pod_failure_policy: PodFailurePolicy | None = None
    ttl_seconds_after_finished: Count | None = None
    suspend: bool = False


class JobTemplate(Fields):
    spec: JobSpec
    metadata: Metadata = field(default_factory=Metadata)


class ReplicatedJob(Fields):
    name: Label
    template: JobTemplate
    replicas: Count = 1


class FailureRule(Fields):
    action: str
    name: str = ""
    on_job_failure_reasons: list[str] = []


class FailurePolicy(Fields):
    max_restarts: Count = 0
    rules: list[FailureRule] = []


class JobSetSpec(Fields):
    replicated_jobs: list[ReplicatedJob]
    failure_policy: FailurePolicy = field(default_factory=FailurePolicy)
    success_policy: dict[str, Any] = {}
    ttl_seconds_after_finished: Count | None = None
    suspend: bool = False


class Object(Fields):
    api_version: str
    kind: str
    metadata: Metadata


class Pod(Object):
    spec: PodSpec


class Job(Object):
    spec: JobSpec


class JobSet(Object):
    spec: JobSetSpec
