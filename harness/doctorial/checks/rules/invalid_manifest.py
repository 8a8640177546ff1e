"""A manifest that the page gives to kubectl is not YAML, or is not a valid Kubernetes object."""

import re
from collections.abc import Iterator

from doctorial.checks.findings import PageFault
from doctorial.checks.reading.manifests import Manifest, applied_in_prose, applied_manifests
from doctorial.checks.reading.page_context import PageContext
from doctorial.pages.model import HOLE, Line

# What a reader or a template fills in, and the dots that stand for lines left out.
BLANK = re.compile(
    rf"{HOLE}+|\$\{{[^{{}}\n]*\}}|\$\w+|\{{\{{.*?\}}\}}|\{{%.*?%\}}|<[^<>\n]+>|\{{\w+\}}"
    r"|\[[A-Z][A-Z_ -]+\]|([@%*]{1,2})\w+\1|\.\.\.|…"
)


def check_page(context: PageContext) -> Iterator[PageFault]:
    for manifest in applied_in_prose(context.page):
        yield from _judge(manifest, manifest.lines[0], certain=True, is_strict=True)
    for shell in context.shells:
        for call, manifest in applied_manifests(shell):
            tags = shell.source.block(call.at).tags
            if not (tags and tags.exit):
                applied, is_strict = shell.source.line(call.at), not any("--validate" in one for one in call.texts)
                yield from _judge(manifest, applied, certain=not call.scope.is_guarded, is_strict=is_strict)


def _judge(manifest: Manifest, applied: Line, *, certain: bool, is_strict: bool) -> Iterator[PageFault]:
    if fault := _first_fault(manifest, is_strict):
        number, problem, fix, is_sure = fault
        line = applied if manifest.path else manifest.lines[min(number, len(manifest.lines)) - 1]
        subject = f"{manifest.path}:{number}" if manifest.path else "this manifest"
        yield PageFault(line, f"{subject} {problem}", fix, certain and is_sure)


def _first_fault(manifest: Manifest, is_strict: bool) -> tuple[int, str, str, bool] | None:
    from doctorial.checks.reading.kubernetes_objects import refusals
    from doctorial.manifest_yaml import NotRead, NotYaml, read_documents

    text = BLANK.sub("x", manifest.text)
    # A blank that starts its line may stand for any number of lines, so nothing from there on is known.
    rows = enumerate(manifest.text.split("\n"), 1)
    open_from = next((number for number, row in rows if BLANK.match(row.lstrip(" \t").removeprefix("- "))), None)
    if text.startswith("version https://git-lfs"):
        return None
    try:
        documents = list(read_documents(text))
    except NotRead:
        return None
    except NotYaml as fault:
        if (open_from and fault.line >= open_from - 1) or _is_yaml(manifest.text):
            return None
        problem = re.sub(r"^error converting YAML to JSON: \w+: (?:line \d+: )?", "", fault.problem)
        return fault.line, f"is not valid YAML, so kubectl refuses it: {problem}", fault.fix, True
    for node in documents if manifest.is_whole and not open_from else ():
        keys = node.value if isinstance(node.value, dict) else {}
        if missing := [key for key in ("apiVersion", "kind") if not keys.get(key)]:
            problem = f"is not a Kubernetes object: it has no {' and no '.join(missing)}"
            return node.line, problem, "Give each document an apiVersion and a kind.", True
    objects = (node for node in documents if isinstance(node.value, dict) and not open_from)
    found = [one for node in objects for one in refusals(node, is_whole=manifest.is_whole, is_strict=is_strict)]
    rows_as_written = manifest.text.split("\n")
    found = [one for one in found if not BLANK.search("".join(rows_as_written[one.line - 1 : one.line]))]
    if first := min(found, key=lambda one: not one.is_sure, default=None):
        return first.line, f"is refused by a cluster: {first.problem}", first.fix, first.is_sure
    return None


def _is_yaml(text: str) -> bool:
    """As it stands, since what looks like a blank may be the manifest's own text."""
    from doctorial.manifest_yaml import NotRead, NotYaml, read_documents

    try:
        list(read_documents(text))
    except (NotRead, NotYaml):
        return False
    return True
