"""Small changes to objects: `kubectl patch`, `scale`, `label`, `annotate` and `rollout restart`."""

import itertools
import json

from doctorial.emulator.failures import Failure, Gap, NotModelled
from doctorial.emulator.gke.kinds import DEPLOYMENT, REPLICA_SET, Json, kind_of
from doctorial.emulator.gke.kubectl.faults import going_on
from doctorial.emulator.gke.kubectl.files import Document, read_text
from doctorial.emulator.gke.kubectl.printing import output_form
from doctorial.emulator.gke.kubectl.selection import chosen, select, targets
from doctorial.emulator.gke.kubectl.writing import PATCH_FORMS, dry_run, report, write
from doctorial.emulator.gke.objects import name_of, timestamp
from doctorial.emulator.gke.validation.patches import MERGE, STRATEGIC, patched
from doctorial.emulator.stand_ins.call import Call
from doctorial.manifest_yaml import NotRead, NotYaml, read_documents

RESTARTED_AT = "kubectl.kubernetes.io/restartedAt"


def _change(call: Call, body: Json, change: object, form: str = MERGE) -> Json:
    output_form(call)
    if dry_run(call) == "client":
        return patched(kind_of(body), body, change, form)
    return write(call, Document(kind_of(body), body), "PATCH", change, form=form)


def patch(call: Call) -> None:
    if (form := call.parsed.value("--type").lower() or "strategic") not in PATCH_FORMS:
        raise Failure(f'error: --type must be one of [json merge strategic], not "{form}"')
    change = _patch_given(call)
    with going_on() as faults:
        for body in chosen(call, faults):
            if form == "strategic" and kind_of(body).addon:
                problem = f"{STRATEGIC} is not supported by {body['apiVersion']}, Kind={body['kind']}"
                raise Failure(
                    f"error: {problem}: the body of the request was in an unknown format", "Add --type=merge."
                )
            with faults.noting():
                after = _change(call, body, change, PATCH_FORMS[form])
                report(call, after, "patched (no change)" if after == body else "patched")


def _patch_given(call: Call) -> object:
    text, name = call.parsed.value("--patch"), call.parsed.value("--patch-file")
    if bool(text) == bool(name):
        both = "cannot specify --patch and --patch-file together"
        raise Failure(
            f"error: {both if text else 'must specify --patch or --patch-file containing the contents of the patch'}"
        )
    text = text or read_text(call, name)
    try:
        return next((node.value for node in read_documents(text)), None)
    except NotRead as limit:
        raise Gap(str(limit)) from None
    except NotYaml as fault:
        hint = f"{name or '--patch'}:{fault.line}: {fault.fix}"
        raise Failure(f"error: unable to parse {json.dumps(text[:200])}: {fault.problem}", hint) from None


def scale(call: Call) -> None:
    if (replicas := int(call.parsed.value("--replicas"))) < 0:
        raise Failure("error: The --replicas=COUNT flag is required, and COUNT must be greater than or equal to 0")
    with going_on() as faults:
        if not (found := chosen(call, faults)):
            why = faults.pop() if len(faults) == 1 else Failure("")
            missing = why.message.removeprefix("Error from server (NotFound): ")
            raise Failure(f"error: no objects passed to scale {missing}".rstrip(), why.fix)
        for body in found:
            if kind_of(body) not in (DEPLOYMENT, REPLICA_SET):
                missing = "the server could not find the requested resource"
                raise Failure(f"Error from server (NotFound): {missing}", f"A {body['kind']} cannot be scaled.")
            if (current := int(call.parsed.value("--current-replicas") or -1)) not in (-1, body["spec"]["replicas"]):
                raise Failure(f"error: Expected replicas to be {current}, was {body['spec']['replicas']}")
            report(call, _change(call, body, {"spec": {"replicas": replicas}}), "scaled")


def restart(call: Call) -> None:
    change = {"spec": {"template": {"metadata": {"annotations": {RESTARTED_AT: timestamp()}}}}}
    with going_on() as faults:
        for body in select(call, faults, targets(call, faults)):
            if kind_of(body) is not DEPLOYMENT:
                raise Failure(f'error: {kind_of(body).plural} "{name_of(body)}" restarting is not supported')
            report(call, _change(call, body, change), "restarted")


def mark(call: Call) -> None:
    """`label` and `annotate`."""
    is_label, words = call.parsed.path == ("label",), call.parsed.arguments
    noun = "label" if is_label else "annotation"
    names = list(itertools.takewhile(lambda word: "=" not in word[1:] and not word[1:].endswith("-"), words))
    if stray := [word for word in words[len(names) :] if "=" not in word and not word.endswith("-")]:
        raise Failure(f"error: all resources must be specified before {noun} changes: {stray[0]}")
    pairs = (word.partition("=") for word in words[len(names) :])
    if not (marks := {key if equals else key[:-1]: value if equals else None for key, equals, value in pairs}):
        raise Failure(f"error: at least one {noun} update is required")
    with going_on() as faults:
        for body in chosen(call, faults, names):
            if body["kind"] == "Node":
                raise NotModelled(f"changing a node's {noun}s")
            with faults.noting():
                own = body["metadata"].get(f"{noun}s", {})
                for key, value in marks.items():
                    if value is not None and own.get(key, value) != value and not call.parsed.on("--overwrite"):
                        has = f"'{key}' already has a value ({own[key]})"
                        declared = f"--overwrite is false but found the following declared annotation(s): {has}"
                        raise Failure(f"error: {has}, and --overwrite is false" if is_label else f"error: {declared}")
                    if value is None and key not in own and is_label:
                        call.say(f'label "{key}" not found.')
                after = _change(call, body, {"metadata": {f"{noun}s": marks}})
                report(
                    call, after, _label_outcome(own, after["metadata"].get("labels", {})) if is_label else "annotated"
                )


def _label_outcome(before: Json, after: Json) -> str:
    return "not labeled" if before == after else "unlabeled" if len(after) < len(before) else "labeled"
