"""What a reader has before the page begins, going by values and by the page's own variables.

A page that makes one of these before it has used it is for readers who have none yet.
"""

import contextlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from doctorial.commands.programs import STAND_IN
from doctorial.emulator.gcloud.config import gcloud_property
from doctorial.emulator.gke import kubeconfig
from doctorial.emulator.gke.clusters import Clusters
from doctorial.emulator.gke.gcloud.lookup import store_credentials
from doctorial.emulator.project_names import names_among, values_named
from doctorial.emulator.rehearsal.record import Record
from doctorial.emulator.stand_ins.call import Call
from doctorial.emulator.storage.store import BUCKET_NAME
from doctorial.emulator.tpu_vms.vms import Vm
from doctorial.errors import nearest
from doctorial.tools import Parsed

VM_VARIABLE = "TPU_NAME|TPU_VM|VM_NAME|NODE_ID|NODE_NAME"
ASSUMED_VM = ("v5litepod-8", "v2-alpha-tpuv5-lite")
IS_INPUT = re.compile(r"(?i)ckpt|checkpoint|data|model|tokenizer|weights|input|source")
IS_OUTPUT = re.compile(r"(?i)out|log|result|dest|save")
RESOURCE_NAME = re.compile(r"[a-z][a-z0-9-]*[a-z0-9]")
PLACE = re.compile(r"[a-z]+-[a-z]+\d+(-[a-z0-9]+)?")
READS = ("storage cp", "storage rsync", "storage ls", "storage cat")
MAKES = re.compile(r"(buckets|clusters?) create")
HAS_CLUSTER = re.compile(r"(?i)\b(creat\w+|set ?up|have|existing|running|access to)\b[^.]{0,60}\b(cluster|node ?pool)")
HAS_VM = re.compile(r"(?i)\b(your|existing|already|have|created)\b[^.`]{0,40}\b(TPU|VM)s?\b")
MAKES_VM = re.compile(r"""(?:(?:tpu-vm|queued-resources) create|--node-id)[\s\\="']+([\w${}<>-]+)""")
GIVES_CREDENTIALS = re.compile(r"get-credentials|clusters? create|xpk |gcluster ")
NEED_NO_PROJECT = ((), ("auth",), ("version",), ("components",))
SETS_PROJECT = re.compile(r"gcloud\s+config\s+set\s+(core/)?project|CLOUDSDK_CORE_PROJECT")
SETS_ZONE = re.compile(r"gcloud\s+config\s+set\s+compute/zone")
NAMES_ZONE = re.compile(r"--zone|compute/zone|CLOUDSDK_COMPUTE_ZONE")
SLIP = 0.8  # how alike two buckets' names must be


def learn(record: Record, values: Mapping[str, str]) -> None:
    """Have the project answer to the names among these values too."""
    cloud, known = record.cloud, record.cloud.project_names
    values = {name: text for name, text in values.items() if (name, text) not in record.learnt}
    record.learnt.update(values.items())
    found, buckets = names_among(values), {bucket["name"] for bucket in cloud.storage.store.buckets()}

    def added(old: tuple[str, ...], offered: tuple[str, ...], form: re.Pattern[str]) -> tuple[str, ...]:
        new = [name for name in offered if name not in old and name not in record.names.made and form.fullmatch(name)]
        record.names.assumed += new
        return (*old, *new)

    unlike = tuple(name for name in found.buckets if not nearest(name, buckets, SLIP))
    cloud.project_names = now = replace(
        known,
        projects=added(known.projects, found.projects, RESOURCE_NAME),
        locations=added(known.locations, () if record.has_one_location else found.locations, PLACE),
        clusters=added(known.clusters, found.clusters, RESOURCE_NAME),
        buckets=added(known.buckets, unlike, BUCKET_NAME),
    )
    cloud.images.projects = now.projects
    for bucket in now.buckets[len(known.buckets) :]:
        cloud.storage.store.create_bucket(bucket)
    if record.only_takes_names:
        return
    record.names.vms += values_named(values, VM_VARIABLE)
    for name, text in values.items():
        if re.fullmatch(r"gs://[^/]+/.+", text) and IS_INPUT.search(name) and not IS_OUTPUT.search(name):
            record.outputs.add_addresses(text)


def provide(record: Record, call: Call, parsed: Parsed) -> None:
    """Before a stand-in answers."""
    command, text, names = " ".join(parsed.path), " ".join(call.words), record.names
    for name in names.assumed:
        if re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", text) and not MAKES.search(command):
            record.cloud.ledger.note(
                "not checked", f"that {name} exists", "taken from a value or a variable of the page"
            )
    first, clusters = call.service(Clusters).first, record.cloud.project_names.clusters
    named = [name for name in clusters if name in (*parsed.arguments, *parsed.given.get("--cluster", ()))]
    if first and named and MAKES.search(command):  # it answers to several names, each of which may be new
        first.spec.is_unused = named[0] not in names.used
    else:
        names.used += named
    if call.tool in ("gcloud", "xpk"):
        _provide_defaults(record, call, parsed)
    if call.tool == "kubectl":
        _provide_credentials(record, call, parsed)
    if parsed.problems or call.tool != "gcloud":
        pass
    elif command == "storage buckets create":
        _give_way(record, [word.removeprefix("gs://").rstrip("/") for word in parsed.arguments])
    elif re.search(r"(tpu-vm|queued-resources) create$", command):
        names.made += [*parsed.arguments, parsed.value("--node-id")]
    elif re.search(r"tpu-vm (ssh|scp|delete)$", command):
        _provide_vm(record, call, parsed)
    if command not in ("storage buckets describe", "storage buckets create"):
        names.used += [bucket for bucket in re.findall(r"gs://([\w.-]+)", text) if bucket not in names.used]


def take_note(record: Record, call: Call) -> None:
    """After it has answered. Once the page has deleted a cluster of its own, the profile's does not take its name."""
    clusters, known = call.service(Clusters), record.cloud.project_names
    own = [cluster.spec.name for cluster in clusters.listed() if cluster is not clusters.first]
    record.names.made += [name for name in own if name not in record.names.made]
    if kept := tuple(name for name in known.clusters if name in own or name not in record.names.made):
        record.cloud.project_names = replace(known, clusters=kept)


@contextlib.contextmanager
def public_buckets(record: Record, parsed: Parsed) -> Iterator[None]:
    """They are there, and empty, for this one command, so that the rest of it is judged and none can be written to."""
    sources, store = _public_sources(record, parsed), record.cloud.storage.store
    written = parsed.arguments[-1:] if " ".join(parsed.path) in READS[:2] else []
    buckets = {word.split("/")[2] for word in sources} - {f"{word}//".split("/")[2] for word in written}
    for bucket in buckets:
        store.create_bucket(bucket)
        record.note("unknown", "gcloud", f"the bucket gs://{bucket}", "assumed to be someone else's, and readable")
    record.outputs.add_addresses(" ".join(sources))
    try:
        yield
    finally:
        for bucket in buckets:
            store.delete_bucket(bucket)


def _public_sources(record: Record, parsed: Parsed) -> list[str]:
    """What the command reads from buckets that can only be someone else's."""
    if (command := " ".join(parsed.path)) not in READS or parsed.problems or record.only_takes_names:
        return []
    own = {*record.cloud.project_names.buckets, *record.names.made}
    own |= {bucket["name"] for bucket in record.cloud.storage.store.buckets()}

    def is_public(bucket: str) -> bool:
        is_readers = STAND_IN.search(bucket) or any(name in bucket for name in record.cloud.project_names.projects)
        return bool(BUCKET_NAME.fullmatch(bucket)) and not is_readers and not nearest(bucket, own, SLIP)

    sources = parsed.arguments[:-1] if command in READS[:2] else parsed.arguments
    return [word for word in sources if word.startswith("gs://") and is_public(word.split("/")[2])]


def _give_way(record: Record, buckets: list[str]) -> None:
    store, names = record.cloud.storage.store, record.names
    empty = {bucket["name"] for bucket in store.buckets() if not any(store.names(bucket["name"], ""))}
    for bucket in buckets:
        if bucket in record.cloud.project_names.buckets and bucket in empty - {*names.used, *names.made}:
            store.delete_bucket(bucket)
        names.made.append(bucket)


def _provide_defaults(record: Record, call: Call, parsed: Parsed) -> None:
    """What `gcloud init` has set. A page that sets it too, or that gives a zone to some commands only, is judged."""
    text, known = "\n".join(record.paragraphs), record.cloud.project_names.values
    if record.only_takes_names or SETS_PROJECT.search(text):
        return
    defaults = {} if "--project" in parsed.given else {"core/project": known["PROJECT_ID"]}
    if not NAMES_ZONE.search(" ".join(call.words)) and _has_default_zone(record, text, parsed):
        defaults["compute/zone"] = known["ZONE"]
    for name, value in defaults.items():
        if not gcloud_property(call, name) and parsed.path[:1] not in NEED_NO_PROJECT:
            call.environment["CLOUDSDK_" + name.replace("/", "_").upper()] = value
            record.cloud.ledger.note("not checked", f"that gcloud's {name} is set", "the command gives none")
            record.is_rehearsed |= parsed.path[:1] != ("storage",) or "buckets" in parsed.path


def _has_default_zone(record: Record, text: str, parsed: Parsed) -> bool:
    """The page and the command leave all to gcloud's settings, or a linked page has set the zone there."""
    if "--project" not in parsed.given and not NAMES_ZONE.search(text):
        return True
    return not SETS_ZONE.search(text) and bool(SETS_ZONE.search(record.linked_text))


def _provide_credentials(record: Record, call: Call, parsed: Parsed) -> None:
    """For a page that asks for a cluster in its prose, and nowhere shows how to reach one."""
    text, known = "\n\n".join(record.paragraphs), record.cloud.project_names
    if record.only_takes_names or not HAS_CLUSTER.search(text) or GIVES_CREDENTIALS.search(text):
        return
    call.parsed = parsed
    if not kubeconfig.paths(call)[0].exists() and not parsed.value("--kubeconfig"):
        store_credentials(call, known.projects[0], known.locations[0], known.clusters[0])
        record.note("stood in", "", "that kubectl has credentials", "the page's prose asks for a cluster")


def _is_taken_as_made(record: Record, name: str) -> bool:
    """By its name or by the prose. Not one that the page makes too late, nor a slip for one that it makes or names."""
    text = "\n\n".join(record.paragraphs)
    others = [*record.names.made, *record.names.vms, *MAKES_VM.findall(text)]
    is_implied = STAND_IN.search(name) or (HAS_VM.search(text) and not MAKES_VM.search(text))
    return bool(is_implied) and not record.only_takes_names and not nearest(name, filter(None, others), SLIP)


def _provide_vm(record: Record, call: Call, parsed: Parsed) -> None:
    call.parsed = parsed
    zone = parsed.value("--zone") or gcloud_property(call, "compute/zone")
    # The other arguments of scp are files, and those of ssh are its options.
    hosts = [word for word in parsed.arguments if ":" in word or parsed.path[-1] != "scp"]
    first = "".join(hosts[:1]).rpartition("@")[2].partition(":")[0]
    for name in (word.rpartition("@")[2].partition(":")[0] for word in parsed.arguments):
        is_new = name not in record.names.made and name not in record.cloud.vms.by_name
        is_readers = name in record.names.vms or (name == first and _is_taken_as_made(record, name))
        if is_new and is_readers and RESOURCE_NAME.fullmatch(name) and zone and PLACE.fullmatch(zone):
            record.cloud.vms.create(Vm(name, *ASSUMED_VM, zone=zone))
            record.names.made.append(name)
            record.note("stood in", "", f"the TPU VM {name}", "assumed to exist, with one worker")
