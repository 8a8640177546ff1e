"""`xpk workload create` and `create-pathways`: from flags to a workload's spec."""

import re
import secrets

from doctorial.emulator.failures import Failure, NotModelled
from doctorial.emulator.gke.api.client import delete_workloads
from doctorial.emulator.gke.model import PATHWAYS_HEAD, Spec
from doctorial.emulator.gke.scheduler import Scheduler
from doctorial.emulator.gke.submitting import DEBUG_VARIABLES, note_capacity, submit_spec, with_storage
from doctorial.emulator.gke.xpk.common import connect, consent, finish, say
from doctorial.emulator.images.copying import add_folder
from doctorial.emulator.images.files import Context
from doctorial.emulator.images.registry import DockerLogins, Images
from doctorial.emulator.stand_ins.call import Call
from doctorial.tools import Parsed
from doctorial.tools.tpus import find_slice
from doctorial.tools.xpk import RESTART_EXIT_CODES

ASSIGNMENT = re.compile(r"([a-zA-Z_]\w*)(?:=(.*))?", re.ASCII)
DNS_LABEL = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")
LONGEST_LABEL = 63
COMMAND_INDENT = " " * 18  # of the YAML block into which xpk pastes the command
# The command shares its line with what follows, as in xpk's own script, so a comment in it breaks both alike.
WRAPPER = """echo XPK Start: $(date)
({command}) &
trap 'kill -TERM $! 2>/dev/null' TERM
until wait $! || ! kill -0 $! 2>/dev/null; do :; done
wait $!
status=$?
echo XPK End: $(date)
echo EXIT_CODE=$status
exit $status
"""


def create(call: Call) -> None:
    parsed, scheduler = call.parsed, call.service(Scheduler)
    name = parsed.value("--workload")
    connect(call)
    if existing := scheduler.find(name):
        if not consent(call, f"{name} already exists, do you want to overwrite it?"):
            raise Failure(
                f"{name} already exists, XPK will not create this workload.", "Delete it, or pick a new name."
            )
        say(call, f"Deleting {name} to overwrite it...")
        delete_workloads(call, [existing])
    check_fit(call)
    variables = read_variables(call)
    if "--command" not in parsed.given:
        raise Failure('Please provide a command using "--command" for the docker container to execute.')
    spec = make_spec(parsed, choose_image(call), variables)
    submit_spec(call, with_storage(call, spec, "--ramdisk-directory", "--mtc-enabled"))
    call.say(f"jobset.jobset.x-k8s.io/{name} created")
    say(call, f"Follow your workload with: kubectl logs -f -l jobset.sigs.k8s.io/jobset-name={name}")
    finish(call)


def check_fit(call: Call) -> None:
    parsed, own = call.parsed, call.service(Scheduler).pool.slice
    device, count = parsed.value("--tpu-type") or parsed.value("--device-type"), int(parsed.value("--num-slices"))
    if count > 0 and call.cloud.only_admits:
        note_capacity(call, count, device)
        return
    if find_slice(device) != own:
        raise Failure(
            f"The nodepool for the requested device type {device} is not present on the cluster.",
            f"The cluster has one {own.name} slice.",
        )
    if count > 1:
        raise Failure(
            f"{parsed.value('--workload')} is requesting {count} slices of {device}, or {count * own.hosts} VMs,"
            f" but the cluster only contains {own.hosts}. XPK will not create this workload."
        )
    if count < 1:
        raise NotModelled("a workload of no slices")


def read_variables(call: Call) -> dict[str, str]:
    variables = {}
    if path := call.parsed.value("--env-file"):
        try:
            lines = re.split(r"\r\n?|\n", call.read(path).decode())
        except UnicodeDecodeError:
            raise Failure(f"{path}: xpk reads --env-file as UTF-8, and this is not.", "Save it as UTF-8.") from None
        for number, line in enumerate(lines, 1):
            if not (match := ASSIGNMENT.fullmatch(line)):
                if line.strip() and not line.lstrip().startswith("#"):
                    why = "begins with a byte order mark" if line.startswith("\ufeff") else "is not NAME=value"
                    call.complain(f"doctorial: {path}:{number}: xpk silently skips this line, which {why}")
            elif match[2] is None and match[1] not in call.environment:
                raise Failure(f"{path}:{number}: Variable {match[1]} is not set in the current environment.")
            else:
                variables[match[1]] = call.environment[match[1]] if match[2] is None else match[2]
                if re.search(r"\s(#|$)", match[2] or ""):
                    call.complain(f"doctorial: {path}:{number}: xpk keeps comments and end spaces in the value")
    for word in call.parsed.given.get("--env", []):
        if not (match := ASSIGNMENT.fullmatch(word.split("\n")[0])) or match[2] is None:
            raise Failure(f"Invalid environment variable, format must be `--env VARIABLE=value`: {word}")
        variables[match[1]] = match[2]
    return {name: through_yaml(name, value) for name, value in variables.items()}


def through_yaml(name: str, value: str) -> str:
    """xpk puts each value between double quotes in its manifest, unescaped."""
    if not re.search(r'["\\]', value):
        return value
    import yaml

    try:
        return str(yaml.safe_load(f'value: "{value}"')["value"])
    except yaml.YAMLError:
        fix = f"xpk does not escape the value of {name}. Remove its double quotes and backslashes, or escape them."
        raise Failure("error converting YAML to JSON in the workload's manifest", fix) from None


def choose_image(call: Call) -> str:
    parsed, images = call.parsed, call.service(Images)
    if "--docker-image" in parsed.given:
        for flag in ("--script-dir", "--base-docker-image"):
            if flag in parsed.given:
                raise Failure(f"`{flag}` and --docker-image can not be used together.")
        image = parsed.value("--docker-image")
        if "gcr.io" in image or "docker.pkg.dev" in image:  # the only names that xpk looks up before it submits
            try:
                images.pull(image)
            except Failure as failure:
                raise Failure(f"Failed to validate your docker image: {failure.message}", failure.fix) from None
        if not image.strip():
            raise Failure("The JobSet is invalid: spec.containers[0].image: Required value")
        return image

    folder, base = call.path(parsed.value("--script-dir")), parsed.value("--base-docker-image")
    if not folder.is_dir():
        raise Failure(f"argument --script-dir: {parsed.value('--script-dir')} is not a directory", status=2)
    say(call, f"Adding {call.folder / parsed.value('--script-dir')} to container image")
    built = add_folder(images, base, Context(folder, folder / ".dockerignore"), "/app")
    built.workdir = "/app"
    if "gcr.io" not in call.service(DockerLogins):
        call.ledger.note("not checked", "xpk's own push to gcr.io", "it needs `gcloud auth configure-docker` once")
    name = f"gcr.io/{call.cloud.project_names.projects[0]}/reader-runner:{secrets.token_hex(4)}"
    images.push(name, built)
    return name


def make_spec(parsed: Parsed, image: str, variables: dict[str, str]) -> Spec:
    """Raises what Kubernetes would say of a manifest that xpk lets through."""
    name, pathways = parsed.value("--workload"), parsed.path[-1] == "create-pathways"
    first, *rest = (parsed.value("--command") + "\0").split("\n")
    if any(line.strip() and not line.startswith(COMMAND_INDENT) for line in rest):
        fix = (
            "xpk pastes --command into YAML, which a line break spoils. Use one line, or backslashes in double quotes."
        )
        raise Failure("error converting YAML to JSON in the workload's manifest", fix)
    command = "\n".join([first, *(line.removeprefix(COMMAND_INDENT) for line in rest)])[:-1]
    if not DNS_LABEL.fullmatch(container := parsed.value("--docker-name")):
        raise Failure(f"The JobSet is invalid: the container's name {container!r} is not a lowercase RFC 1123 label")
    if pathways and len(label := f"{name}-{PATHWAYS_HEAD}-0-0.{name}") > LONGEST_LABEL:
        message = f"The JobSet is invalid: the coordinator's label {label!r} is over {LONGEST_LABEL} characters"
        raise Failure(message, "A Pathways workload's name can have at most 22 characters.")
    return Spec(
        name=name,
        launcher="xpk",
        command=WRAPPER.format(command=command),
        image=image,
        image_flag="--docker-image" if "--docker-image" in parsed.given else "--base-docker-image",
        job="slice-job",
        container=container,
        labels={"xpk.google.com/workload": name},
        variables=variables | (DEBUG_VARIABLES if parsed.on("--enable-debug-logs") else {}),
        pathways=pathways,
        priority=parsed.value("--priority"),
        max_restarts=0 if pathways else count(parsed, "--max-restarts"),  # xpk leaves it out of a Pathways JobSet
        restart_on=None if pathways else restart_codes(parsed.value("--restart-on-exit-codes")),
        grace_seconds=count(parsed, "--termination-grace-period-seconds"),
        ttl_seconds=None if pathways else int(parsed.value("--ttl-seconds-after-finished")),
    )


def count(parsed: Parsed, flag: str) -> int:
    if not re.fullmatch(r"[0-9]+", value := parsed.value(flag)):
        raise Failure(f"The JobSet is invalid: {flag} must be a whole number, not {value!r}")
    return int(value)


def restart_codes(listed: str) -> list[int]:
    codes = set(RESTART_EXIT_CODES)
    for item in listed.split(",") if listed else ():
        if not (span := re.fullmatch(r"\s*([0-9]{1,3})\s*(?:-\s*([0-9]{1,3})\s*)?", item)):
            raise Failure(f"--restart-on-exit-codes takes numbers and ranges such as 1,10-20, not {item!r}")
        codes.update(range(int(span[1]), int(span[2] or span[1]) + 1))
    return sorted(codes)
