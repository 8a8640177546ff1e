"""What a command that a wrapper has announced is about to do to workloads, by its words and its manifests."""

from collections.abc import Sequence
from typing import NamedTuple

from doctorial.clusters.real import jobsets
from doctorial.clusters.real.kube import Json
from doctorial.clusters.real.manifests import objects_of
from doctorial.clusters.real.wrapped_call import WrappedCall
from doctorial.tools import TOOLS
from doctorial.tools.tool import OBJECT_NAME, Delete, Destination, Submit


class Intent(NamedTuple):
    """Each submit and delete has its namespace."""

    destination: Destination
    submits: Sequence[Submit]
    deletes: Sequence[Delete]


def intent_of(call: WrappedCall) -> Intent | None:
    invocation = (tool := TOOLS[call.tool]).read(call.words)
    if invocation.changes_nothing:
        return None
    submit, delete = invocation.submit, invocation.delete
    submits = [submit] if submit and OBJECT_NAME.fullmatch(submit.name) else []  # the tool refuses any other name
    deletes = [delete] if delete else []
    if action := tool.manifests.get(invocation.subcommand):
        objects = list(objects_of(call, invocation.parsed))
        found = [_submit_in(one) for one in objects if jobsets.dig(one, "kind") == "JobSet"]
        if action == "submit":
            submits += found
        else:
            deletes += [
                Delete([one.name], takes_more=len(objects) > len(found), namespace=one.namespace) for one in found
            ]
    if not submits and not deletes:
        return None
    place = tool.destination(invocation.parsed, call)
    return Intent(
        place,
        [one._replace(namespace=one.namespace or place.namespace) for one in submits],
        [one._replace(namespace=one.namespace or place.namespace) for one in deletes],
    )


def _submit_in(manifest: Json) -> Submit:
    name, namespace = (str(jobsets.dig(manifest, "metadata", key) or "") for key in ("name", "namespace"))
    command = max(jobsets.scripts(manifest), key=len, default="")
    return Submit(name, command, jobsets.chips(manifest), jobsets.grace_seconds(manifest), namespace)
