"""Cluster Toolkit's gcluster, as of July 2026. Of the commands that deploy blueprints, only the names are known."""

import re
from collections.abc import Iterator

from doctorial.tools.grammar import Check, Command, OneOf, choice, flags, go_duration, integer, named
from doctorial.tools.parser import Parsed
from doctorial.tools.tool import Delete, Launcher, Tool, total_chips
from doctorial.tools.tpus import FAMILIES, find_slice

LONGEST_NAME = 28
# JobSet labels each Pathways pod with NAME-pathways-head-0-0.NAME, and a label holds 63 characters. So does xpk's.
LONGEST_PATHWAYS_NAME = (63 - len("-pathways-head-0-0.")) // 2
NAME = r"[a-z]([-a-z0-9]*[a-z0-9])?"
CONFIG_KEYS = ("project", "cluster", "location")  # each is also a flag; a job needs all three, from either place


def name(value: str) -> str | None:
    """gcluster checks the length itself, and the cluster refuses the rest."""
    if len(value) > LONGEST_NAME:
        return f"workload name cannot exceed {LONGEST_NAME} characters: {value!r} has {len(value)}"
    if not re.fullmatch(NAME, value):
        return f"invalid name {value!r}: it must match `{NAME}` (lower-case letters, digits and dashes)"
    return None


def variable(value: str) -> str | None:
    return None if re.match(r"[A-Za-z_]\w*=", value, re.ASCII) else f"{value!r} is not of the form KEY=VALUE"


def duration_or_seconds(value: str) -> str | None:
    return None if re.match(r"[-+]?\d", value) else go_duration(value)


def integers(value: str) -> str | None:
    return next(filter(None, map(integer, value.split(","))), None)


INTEGERS = "--num-nodes --num-slices --restarts --pathways-elastic-slices --pathways-max-slice-restarts"
VARIABLES = "--env --pathways-proxy-env --pathways-server-env --pathways-worker-env"
CHECKS: dict[str, Check] = {
    **dict.fromkeys(INTEGERS.split(), integer),
    **dict.fromkeys(VARIABLES.split(), variable),
    **dict.fromkeys(["--gke-ttl-after-finished", "--grace-period"], duration_or_seconds),
    "--name": name,
    "--restart-on-exit-codes": integers,
    "--status": choice("Pending Running Succeeded Failed Suspended"),
    "--gke-nap-provisioning": lambda value: choice("on-demand spot reservation")(value.lower()),
}
DEFAULTS = {
    "--platform": "linux/amd64",
    "--num-nodes": "1",
    "--num-slices": "1",
    "--restarts": "1",
    "--gke-ttl-after-finished": "1h",
    "--grace-period": "30s",
    "--timeout": "-1s",
    "--pathways-elastic-slices": "0",
    "--pathways-max-slice-restarts": "1",
}
NEEDS = {  # the first flag is refused without the second
    "--base-image": "--build-context",
    "--build-context": "--base-image",
    "--pathways": "--pathways-gcs-location",
    "--gke-nap-reservation": "--gke-nap-provisioning",
}

TARGET = "--cluster|-c= --location|-l= --project|-p="
PATHWAYS = """--pathways --pathways-proxy-server-image= --pathways-server-image= --pathways-worker-image=
    --pathways-headless --pathways-gcs-location= --pathways-elastic-slices= --pathways-max-slice-restarts=
    --pathways-proxy-args= --pathways-server-args= --pathways-worker-args= --pathways-proxy-env= --pathways-server-env=
    --pathways-worker-env= --pathways-colocated-python-sidecar-image= --pathways-head-np="""
# Published guides use these two, which are newer than the source that the rest was read from.
MULTI_TIER = "--gke-mtc-enabled --gke-mtc-ramdisk-dir="
SUBMIT = f"""--name|-n=! --command|-e=! --compute-type=! --image|-i= --base-image|-B= --build-context|-b=
    --dry-run-out|-o= --platform|-f= --mount= --env= --queue|-q= --num-nodes= --num-slices= --restarts=
    --gke-ttl-after-finished= --grace-period= --gke-disable-parallel-containers --placement-policy= --node-constraint=
    --cpu-affinity= --restart-on-exit-codes= --image-pull-secret= --service-account= --topology= --gke-scheduler=
    --await-job-completion --timeout= --priority= --verbose --gke-nap-provisioning= --gke-nap-reservation=
    {PATHWAYS} {MULTI_TIER}"""


def job(words: str = "", arguments: str = "", *one_of: OneOf) -> Command:
    return Command(flags(f"{words} {TARGET}", CHECKS, DEFAULTS), arguments=arguments, one_of=one_of, complete=True)


JOB = {
    # Cobra lets a command that declares no arguments take any, and these two ignore them.
    "submit": job(SUBMIT, "[IGNORED...]", OneOf(("--image", "--base-image"), required=True)),
    "list": job("--status= --name-contains=", "[IGNORED...]"),
    "logs": job("--follow|-f", "NAME"),
    "cancel": job("", "NAME"),
    "config": Command(flags(TARGET), {"set": job("", "KEY VALUE"), "list": job()}, complete=True),
}
TOP = {
    "job": Command(flags(TARGET), JOB, complete=True),
    "cluster": Command(flags("--project|-p="), named("list info describe volume"), complete=True),
    **named("create deploy destroy expand export-outputs import-inputs completion telemetry help"),
}


def chips(parsed: Parsed) -> int | None:
    return total_chips(slice_chips(parsed), parsed.value("--num-slices"))


def slice_chips(parsed: Parsed) -> int | None:
    """None where only the cluster knows, as for a machine type with no topology."""
    if topology := parsed.value("--topology"):
        shapes = (find_slice(f"{family}-{topology}") for family in FAMILIES)
        return next((shape.chips for shape in shapes if shape), None)
    family, _, size = (compute_type := parsed.value("--compute-type").lower()).partition("-")
    if family not in FAMILIES or not size.isdecimal():
        return None
    return 4 if compute_type == "v4-8" else int(size)  # the other sizes count chips


def cancel(parsed: Parsed) -> Delete | None:
    return Delete(parsed.arguments[:1]) if parsed.arguments else None


def defaults(parsed: Parsed) -> dict[str, str]:
    is_on_cluster = len(parsed.path) == 2 and parsed.path[0] == "job" and parsed.path[1] != "config"
    return {f"--{key}": f"gcluster job config set {key}" for key in CONFIG_KEYS if is_on_cluster}


def lacks(parsed: Parsed) -> Iterator[tuple[str, str]]:
    for flag, needed in NEEDS.items():
        if flag in parsed.given and needed not in parsed.given:
            yield f"{flag} needs {needed}", f"Add {needed}."


TOOL = Tool(
    "gcluster",
    "cobra",
    Command(flags("--version|-v"), TOP, complete=True),
    usage_status=1,
    everywhere=flags("--help|-h --no-color --download-dependencies"),
    launcher=Launcher(
        submits=("job submit",),
        name="--name -n",
        command="--command -e",
        image="--image -i",
        chips=chips,
        grace="--grace-period",
        context="--build-context -b",
        is_pathways=lambda parsed: "--pathways" in parsed.given,
        pathways_images=("--pathways-server-image", "--pathways-proxy-server-image", "--pathways-worker-image"),
    ),
    deletes={"job cancel": cancel},
    reports={"job list": "state", "job logs": "logs"},
    name_filter="--name-contains",
    dry_run="--dry-run-out",
    lacks=lacks,
    defaults=defaults,
    machines="deploy",
)
