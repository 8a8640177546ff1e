"""Proposes a value for a thing that a page asks its reader for: by how it is used, by its name, or from an example."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from posixpath import basename
from typing import Literal, NamedTuple

from doctorial.adopt.block_text import TO_REPLACE
from doctorial.adopt.commands import subcommands
from doctorial.adopt.needs import A_PLACE, Need, Use
from doctorial.commands.shell import Call
from doctorial.emulator import names
from doctorial.errors import nearest
from doctorial.plan.blanks import words_of
from doctorial.secrets import Secrets, is_secret_name
from doctorial.tools import TOOLS
from doctorial.tools.locations import region_of
from doctorial.tools.tpus import find_slice

EXAMPLE = re.compile(
    r"(?:e\.g\.?|for example|example:|such as|\blike(?= `)|defaults? (?:is|to)|#(?= gs://))[,: ]*"
    r"""(?:`"([^"`]+)"`|"([^"]+)"|`([^`]+)`|'([^']+)'|([^\s`]*[^\s`,.)]))""",
    re.IGNORECASE,
)
NEW_BUCKET, NEW_CLUSTER = "demo-new-bucket", "demo-new-cluster"  # for a page that makes its own
# What a thing is, by the flag of a cloud tool that takes it, and else by the end of its name. The first match counts.
FLAGS = {
    "region": r"region",
    "zone": r"zone|zones|node-locations",
    "project": r"project",
    "cluster": r"cluster",
    "slice": r"(?:tpu|device|accelerator)-type",
    "topology": r"(?:tpu-)?topology",
    "cpu": r"[\w-]*(?:cpu|gce)-machine-type",
    "machine": r"compute-type",
    "image": r"(?:base-)?(?:docker-)?image",
    "count": r"num-\w+",
    "job": r"workload",
    "time": r"add-maintenance-exclusion-(?:start|end)",
}
NAMES = {
    "number": r"project (?:number|num)",
    "project": r"(?<!wandb )project(?: id| name)?",
    "zone": r"zone|(?<!checkpoint )(?<!data )(?<!model )(?<!file )location",
    "region": r"region",
    "cluster": r"cluster(?: name)?",
    "slice": r"(?:tpu|device|accelerator) type",
    "topology": r"topology",
    "cpu": r"(?:cpu|pathways)[\w ]* type",
    "machine": r"(?:compute|machine) type",
    "registry": r"registry(?: name)?",
    "image": r"image(?: name| uri| url| path)?",
    "bucket": r"bucket(?: name)?",
    "place": r"path|dir|directory|folder|uri|path to .*",
    "count": r"(?:num|number of) .*|.* per .*"
    r"|slices|count|size|length|len|rank|steps?|epochs|seed|period|interval|minutes",
    "job": r"(?:workload|job|jobset|run)(?: name| id)?",
    "time": r"(?:start|end) time",
    "range": r"ip range|cidr(?: range)?",
    "ip": r"ip(?: address)?",
    "port": r"port",
    "capacity": r"capacity",
    "version": r"version",
    "name": r"name",
    "email": r"e ?mail(?: address)?",
}
OF_CLUSTER = {
    "number": names.PROJECT_NUMBER,
    "project": names.PROJECT,
    "zone": names.ZONE,
    "region": region_of(names.ZONE),
    "cluster": names.CLUSTER,
    "slice": names.TPU_TYPE,
    "topology": names.VALUES["TOPOLOGY"],
    "machine": names.VALUES["COMPUTE_TYPE"],
    "email": names.ACCOUNT,
}
GUESSES = {"count": "1", "cpu": "n2-standard-64", "registry": "gcr.io", "range": "10.0.0.0/24", "ip": "10.0.0.2"}
GUESSES |= {"port": "8080", "version": "1.0.0", "capacity": "100Gi"}


class Proposed(NamedTuple):
    text: str
    origin: Literal["cluster", "example", "dummy", "guess"]


def value_for(need: Need, page_text: str, calls: Sequence[Call]) -> Proposed:
    """`calls` are all of the page's commands."""
    if any(is_secret_name(words_of(label).upper().replace(" ", "_")) for label in need.labels):
        return Proposed("not-a-real-secret", "dummy")
    kind, example = _kind(need), next(_examples(need, page_text), "")
    whole = [use for use in need.uses if use.call and not use.before and not use.after]
    if in_storage := _in_storage(need, kind, example, page_text):
        return in_storage
    if kind == "cluster" and any(_makes_cluster(use) for use in whole):
        return Proposed(NEW_CLUSTER, "guess")
    if kind == "slice" and any(_makes(use.call, "cluster") for use in whole):  # it must fit what is submitted to it
        submits = (call.invocation.parsed for call in calls if call.invocation and call.invocation.submit)
        spelt = [parsed.value(flag) for parsed in submits for flag in ("--tpu-type", "--device-type")]
        if fitting := next(filter(find_slice, [*spelt, example]), ""):
            return Proposed(fitting, "example")
    if kind in ("zone", "region") and any(use.after.startswith("-docker.pkg.dev") for use in need.uses):
        kind = "region"
    if kind in OF_CLUSTER:
        return Proposed(OF_CLUSTER[kind], "cluster")
    if kind == "image":
        return _image(need)
    if kind == "time":
        is_end = any("end" in words_of(label).split() for label in need.labels)
        return Proposed(f"2030-01-0{1 + is_end}T00:00:00Z", "guess")
    if any(use.call and use.call.program in ("cd", "pushd") for use in whole):
        return Proposed(".", "guess")
    if example and _fits(example, kind):
        return Proposed(example, "example")
    if "/" in need.key and not need.key.startswith(("<", "{", "[")):  # an example path, whose last part says what it is
        return Proposed(f"{'/tmp/' * need.key.startswith('/')}demo-{basename(need.key.rstrip('/'))}", "guess")
    if kind == "place":
        is_absolute = any(re.search("mount|ramdisk", use.flag) for use in whole)
        return Proposed(f"/tmp/{_slug(need)}" if is_absolute else _slug(need), "guess")
    name = _slug(need).partition("-")[0][:8] if kind == "job" else _slug(need)  # launchers and pages add to a job's
    return Proposed(GUESSES.get(kind, f"demo-{name}"), "guess")


def _kind(need: Need) -> str:
    uses = (use for use in need.uses if use.call and use.call.program in TOOLS and not use.before)
    flags = [use.flag for use in uses if not use.after or use.flag == "workload"]
    by_flag = (kind for kind, pattern in FLAGS.items() if any(re.fullmatch(pattern, flag) for flag in flags))
    labels = [words_of(label) for label in need.labels] + [words_of(use.flag) for use in need.uses if not use.before]
    by_name = (kind for label in labels for kind, end in NAMES.items() if re.search(f"(?:^| )(?:{end})$", label))
    return next(by_flag, "") or next(by_name, "")


def _in_storage(need: Need, kind: str, example: str, page_text: str) -> Proposed | None:
    """A bucket's name, an address or a part of one, whichever makes the page's own words an address."""
    uses = need.uses
    if any(_makes(use.call, "bucket") and not use.flag and use.before in ("", "gs://") for use in uses):
        has_scheme = any(use.before == "gs://" for use in uses)
        return Proposed(NEW_BUCKET if has_scheme else f"gs://{NEW_BUCKET}", "guess")
    takes_name = any(use.flag in ("bucket", "bucket-name") and use.call and use.call.program == "xpk" for use in uses)
    if takes_name or any(use.before.endswith("gs://") for use in uses):
        return Proposed(names.BUCKET, "cluster")
    if any("gs://" in use.before for use in uses) or kind not in ("bucket", "place", ""):
        return None
    for address in (example, need.literal):
        if address.startswith("gs://"):
            path = re.sub(r"^gs://[^/]*", "", address)
            is_usable = not re.search(r"[$<{*\s]|\.\.\.", path)
            return Proposed(f"gs://{names.BUCKET}{path if is_usable else ''}", "example")
    words = " ".join([*map(words_of, need.labels), words_of(need.line.partition("#")[2])])
    is_stored = any(use.call and _is_storage(use.call) and not use.flag and not use.before for use in uses)
    is_local = example or re.search(r"\b(?:local|mount\w*|ramdisk|venv|cache|repo\w*|home|tmp)\b", words)
    if kind == "bucket":
        is_address = is_stored or any(re.search("dir|path|output", use.flag) and not use.before for use in uses)
        is_address |= any(re.search(r"dir|path|output", words_of(label)) for label in need.labels)
        return Proposed(f"gs://{names.BUCKET}" if is_address else names.BUCKET, "cluster")
    is_inner = any(use.before.endswith("/") for use in uses) or any(_is_file_tool(use) for use in uses)
    in_workload = any(use.call and use.call.scope.place == "workload" for use in uses)
    is_named = re.search(r"\b(?:gcs|gs|bucket)\b", words) or (kind and (in_workload or "gs://" in page_text))
    if (is_stored or is_named) and not is_local and not is_inner and not need.key.startswith("/"):
        return Proposed(f"gs://{names.BUCKET}/{_slug(need)}", "guess")
    return None


def _image(need: Need) -> Proposed:
    """Only as much of the name as the page leaves out."""
    is_last_part = any(use.before.endswith("/") for use in need.uses)
    return Proposed(names.BASE_IMAGE.rpartition("/")[2] if is_last_part else names.BASE_IMAGE, "cluster")


def _is_storage(call: Call) -> bool:
    return call.program == "gsutil" or (call.program == "gcloud" and "storage" in subcommands(call))


def _is_file_tool(use: Use) -> bool:
    return bool(use.call and use.call.program in ("mkdir", "cd", "ls", "cp", "mv", "cat", "tar", "touch", "rm"))


def _makes(call: Call | None, thing: str) -> bool:
    words = " ".join(subcommands(call)) if call else ""
    return bool(re.search(rf"\b{thing}s? create", words)) or (thing == "bucket" and words.startswith("mb"))


def _makes_cluster(use: Use) -> bool:
    return _makes(use.call, "cluster") and use.flag in ("", "cluster")


def _fits(example: str, kind: str) -> bool:
    patterns = {"job": r"[a-z](?:[a-z0-9-]{0,20}[a-z0-9])?", "count": r"\d[\w.-]*", "port": r"\d+"}
    return bool(re.fullmatch(patterns.get(kind, ".*"), example))


def _slug(need: Need) -> str:
    words = [word for word in words_of(need.labels[0]).split() if word not in ("your", "my", "the", "path", "to")]
    return "-".join(re.findall("[a-z0-9]+", " ".join(words)))[:20].strip("-") or "value"


def _examples(need: Need, page_text: str) -> Iterator[str]:
    """What the page offers: after "e.g." beside the name, among choices in the blank, or in a block that is not run."""
    name = re.escape(need.labels[0])
    beside = [need.line] if len(re.findall("<[^<>]*>", need.line.partition("#")[0])) < 2 else []
    # An item of a list or a row of a table may go on over several lines.
    described = re.findall(rf"`[$<{{]*{name}[>}}]?`(?:[^\n`]|`(?![A-Z_]{{3,}}`)|\n +(?![-*| ]|\d+\.))*", page_text)
    passages = [*beside, *described, *re.findall(rf"\b{name}=.*", page_text)]
    found = [next(filter(None, one.groups())) for passage in passages if (one := EXAMPLE.search(passage))]
    found += [
        choice for label in need.labels for choice in re.findall(r"""^<["']?([\w.-]+)["']?(?: or | ?\|)""", label)
    ]
    found += [text for _, text in re.findall(rf"""\b{name}=(["']?)([\w./:@-]+)\1(?=[\s`]|$)""", page_text)]
    for text in (text for text in found if text != need.literal and not Secrets().spans(text)):
        own_part = re.sub(r"^gs://[^/]+", "", text)
        if text.startswith("gs://") or not (re.search(r"[$<]|\.\.\.", own_part) or TO_REPLACE.search(own_part)):
            yield text


def hard_coded_names(calls: Sequence[Call], known: Sequence[str], replaced: Collection[str]) -> dict[str, Proposed]:
    """The project, zone and cluster that commands spell out, under names by which a rehearsal answers to them.

    On a page that makes a cluster, any other is a slip. So is a name that is nearly one which the page uses more,
    or one that it sets, even if a value has `replaced` that.
    """
    found: dict[str, Proposed] = {}
    known = [*known, *OF_CLUSTER.values()]
    wanted = {"PROJECT": r"[a-z][a-z0-9-]{4,28}[a-z0-9]", "ZONE": A_PLACE.pattern, "CLUSTER": r"[a-z][a-z0-9-]*"}
    if any(_makes(call, "cluster") for call in calls):
        del wanted["CLUSTER"]
    for thing, pattern in wanted.items():
        given = [call.invocation.parsed.value(f"--{thing.lower()}") for call in calls if call.invocation]
        texts: list[str] = []
        for text, _ in Counter(text for text in given if re.fullmatch(pattern, text)).most_common():
            if text not in known and (thing == "ZONE" or not _is_slip(text, [*known, *replaced, *texts])):
                texts.append(text)
        for number, text in enumerate(texts, 1):
            found[f"EXAMPLE_{thing}" if number == 1 else f"EXAMPLE_{number}_{thing}"] = Proposed(text, "example")
    return found


def _is_slip(name: str, others: Sequence[str]) -> bool:
    """`pool-a` and `pool-b` are two things, as are `lab1` and `lab2`."""
    stem, *stems = (re.sub(r"-[a-z]$|-?\d+$", "", text) for text in (name, *others))
    return stem not in stems and bool(nearest(stem, [one for one in stems if abs(len(one) - len(stem)) < 2], 0.85))
