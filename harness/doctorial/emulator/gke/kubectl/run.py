"""`kubectl run`."""

import json
import math

from doctorial.emulator.failures import Failure, NotModelled
from doctorial.emulator.gke.api.client import current_cluster
from doctorial.emulator.gke.kinds import POD, Json
from doctorial.emulator.gke.kubectl.create import document_of, ports_of
from doctorial.emulator.gke.kubectl.delete import remove
from doctorial.emulator.gke.kubectl.execute import INTERACTIVE_FIX, is_bare_shell
from doctorial.emulator.gke.kubectl.faults import going_on
from doctorial.emulator.gke.kubectl.files import Document
from doctorial.emulator.gke.kubectl.logs import print_logs
from doctorial.emulator.gke.kubectl.printing import output_form
from doctorial.emulator.gke.kubectl.wait import TIMED_OUT, watch_until
from doctorial.emulator.gke.kubectl.writing import PATCH_FORMS, dry_run, report, write
from doctorial.emulator.gke.objects import container_statuses, has_ended, name_of, namespace_of, status_of
from doctorial.emulator.gke.validation.patches import patched
from doctorial.emulator.stand_ins.call import Call
from doctorial.emulator.web import ApiError


def run(call: Call) -> None:
    parsed, (_, *words) = call.parsed, call.parsed.arguments
    is_attached = parsed.on("--attach") or (parsed.on("--stdin") and "--attach" not in parsed.given)
    if parsed.on("--tty") and not parsed.on("--stdin"):
        raise Failure("error: -i/--stdin is required for containers with -t/--tty=true")
    if parsed.on("--rm") and not is_attached:
        raise Failure("error: --rm should only be used for attached containers")
    if is_attached and dry_run(call):
        problem = (
            "--dry-run=[server|client] can't be used with attached containers options (--attach, --stdin, or --tty)"
        )
        raise Failure(f"error: {problem}")
    output_form(call)
    document = _document(call)
    if is_attached and parsed.on("--stdin"):
        if is_bare_shell(words) and (words or "--overrides" not in parsed.given):
            raise NotModelled("an interactive shell in a pod", INTERACTIVE_FIX)
        if not call.has_terminal and next(call.input(), b""):
            raise NotModelled("input for the pod of `kubectl run`", "Start the pod, and then use `kubectl exec -i`.")
    with going_on():
        pod = write(call, document, "POST", document.body)
    if not is_attached:
        report(call, pod, "created")
        return
    try:
        _attach(call, pod)
    except (Failure, NotModelled):
        _clean_up(call, pod)
        raise
    _clean_up(call, pod)


def _clean_up(call: Call, pod: Json) -> None:
    if call.parsed.on("--rm"):
        remove(call, [pod], is_quiet=call.parsed.on("--quiet"))


def _attach(call: Call, pod: Json) -> None:
    if call.cloud.only_admits:
        return
    container = pod["spec"]["containers"][0]["name"]
    pod = watch_until(call, pod, lambda now: status_of(now).get("phase") != "Pending", math.inf, TIMED_OUT)
    print_logs(call, current_cluster(call), [(pod, container)], tail=-1, follow=True, prefix=False)
    if pod["spec"].get("restartPolicy") == "Never":
        pod = watch_until(call, pod, has_ended, math.inf, TIMED_OUT)
        endings = (each["state"].get("terminated", {}) for each in container_statuses(pod) if each["name"] == container)
        if status_of(pod)["phase"] == "Failed":
            ending: Json = next(endings, {})
            said = f"pod {namespace_of(pod)}/{name_of(pod)} terminated ({ending.get('reason', 'Error')})"
            raise Failure(said, status=ending.get("exitCode") or 1)


def _document(call: Call) -> Document:
    parsed, (name, *words) = call.parsed, call.parsed.arguments
    if not (image := parsed.value("--image")) or image != image.strip() or image.endswith(":"):
        raise Failure(
            f'error: Invalid image name "{image}": invalid reference format' if image else "error: --image is required"
        )
    if (restart := parsed.value("--restart") or "Always") not in ("Always", "OnFailure", "Never"):
        raise Failure(f"error: invalid restart policy: {restart}")
    optional = {
        "command" if parsed.on("--command") else "args": words,
        "env": [{"name": key, "value": value} for key, value in _pairs(parsed.given.get("--env", []), "env").items()],
        "imagePullPolicy": parsed.value("--image-pull-policy"),
        "securityContext": {"privileged": True} if parsed.on("--privileged") else {},
        "stdin": parsed.on("--stdin"),
        "stdinOnce": parsed.on("--stdin") and not parsed.on("--leave-stdin-open"),
        "tty": parsed.on("--tty"),
    }
    main = {"name": name, "image": image, "resources": {}, **ports_of(call)}
    main |= {key: value for key, value in optional.items() if value}
    labels = _pairs(parsed.value("--labels").split(","), "label") if parsed.value("--labels") else {"run": name}
    annotations = _pairs(parsed.given.get("--annotations", []), "annotation") or None
    fields = {"spec": {"containers": [main], "dnsPolicy": "ClusterFirst", "restartPolicy": restart}, "status": {}}
    document = document_of(call, POD, fields, labels=labels, annotations=annotations)
    if not parsed.value("--overrides"):
        return document
    try:
        form = PATCH_FORMS[parsed.value("--override-type") or "merge"]
        body = patched(POD, document.body, json.loads(parsed.value("--overrides")), form)
    except (KeyError, ValueError, RecursionError, ApiError):
        raise Failure("error: Invalid JSON Patch", "Check the JSON of --overrides, and --override-type.") from None
    if not isinstance(body.get("metadata"), dict):
        raise Failure("error: Invalid JSON Patch", "--overrides must leave the pod its metadata.")
    return Document(POD, body)


def _pairs(words: list[str], noun: str) -> dict[str, str]:
    if bad := [word for word in words if "=" not in word[1:]]:
        raise Failure(f"error: invalid {noun}: {bad[0]}", "Write KEY=VALUE.")
    return dict(word.partition("=")[::2] for word in words)
