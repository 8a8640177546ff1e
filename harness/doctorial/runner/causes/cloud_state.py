"""The reader's project has what the emulated one lacks: a setting, something made beforehand, or public data."""

import re

from doctorial.errors import nearest
from doctorial.runner.causes.above import first
from doctorial.runner.causes.config_lines import leave_out, not_run
from doctorial.runner.causes.evidence import Evidence, names

# What a stand-in says to run, how a page may have run it, and how its prose may take that as done.
SETTINGS = (
    (r"run: gcloud config set project", r"gcloud init|config set (?:core/)?project", r"(?i)gcloud|cloud (?:cli|sdk)"),
    (r"run: gcloud config set compute/", r"gcloud init|config set compute/", r"(?i)default (?:zone|region)"),
    (r"kubectl has no credentials", r"get-credentials|\b(?:xpk|gcluster) |clusters create", r"(?i)kubectl|cluster"),
    (r"run: gcloud auth configure-docker", r"configure-docker|docker login", r"(?i)docker.*(?:auth|credent)"),
)
PREPARES = r"(?i)prerequisite|before you (?:begin|start)|\bassum|already|make sure|ensure|\bfollow\b"
BUILDS_ELSEWHERE = r"(?i)\bbuil[dt].*\bimage.*(?:\]\(|\]\[|\{ref\})|\[[^\]]*\bbuil[dt][^\]]*\bimage"
LINKS_TO_SET_UP = r"(?i)\b(?:xpk|gcloud|cloud (?:cli|sdk))\b[^.]{0,80}\]\(https?://[^)\s]*(?:install|set-?up|prereq)"
GIVES_ZONE = re.compile(r"--zone\b|compute/zone")
NOT_FOUND = re.compile(r"(?i)not.?found|does not exist|no such (?:image|container)|\b404\b")
NAMED = re.compile(r"""gs://([\w.-]+)|(?:["'\[]|No such container: )([\w./:-]{3,})(?:["'\]]|$)""")
MAKES = r"\b(?:create|create-\w+|apply|build|push|tag|mb|submit)\b|build\S*\.sh|build_\w+"
STARTS = r"\bcreate\b|\bdocker (?:container )?run\b"
SLIP = 0.8


def gap(evidence: Evidence) -> str | None:
    why = evidence.is_emulated and (_setting(evidence) or _default_zone(evidence) or _resource(evidence))
    return f"{why}\n{leave_out(evidence)}" if why else None


def _setting(evidence: Evidence) -> str:
    above = evidence.above
    for complaint, remedy, subject in SETTINGS:
        if not re.search(complaint, evidence.error):
            continue
        if block := first(above.unrun, remedy):
            return not_run(block, "sets up the tool")
        if skipped := first(above.skipped, remedy):
            return f"The command at {skipped.line.place} sets up the tool, and the profile skips it."
        is_pages_job = any(re.search(remedy, one.text) for step in evidence.plan.steps for one in step.statements)
        if prose := first(above.prose, remedy) or (not is_pages_job and first(above.prose, PREPARES, subject)):
            return f"The prose at {prose.line.place} takes the tool as set up. A hidden step can do that here."
    return ""


def _default_zone(evidence: Evidence) -> str:
    """A tool's own set-up has `gcloud init`, which offers to set one. A page that gives a zone elsewhere forgot it."""
    shown = (step for step in (*evidence.plan.steps, *evidence.plan.cleanup) if not step.block.hidden)
    texts = (one.text for step in shown for one in step.statements)
    if "config set compute/zone" not in evidence.error or any(GIVES_ZONE.search(text) for text in texts):
        return ""
    prose = first(evidence.above.prose, PREPARES, LINKS_TO_SET_UP)
    return f"The set-up that {prose.line.place} links to may give gcloud a default zone." if prose else ""


def _resource(evidence: Evidence) -> str:
    lines = [line for line in evidence.error.split("\n") if NOT_FOUND.search(line)]
    for bucket, quoted in (found for line in lines for found in NAMED.findall(line)):
        name = (bucket or quoted).rpartition("/")[2].partition(":")[0]
        variables = (one.name for one in evidence.plan.values.values() if one.text and names(name, one.text))
        spellings = [name, *variables, *re.findall(rf"(\w+)=\S*{re.escape(name)}\b", evidence.page_text)]

        def names_it(text: str, spellings: list[str] = spellings) -> bool:
            return any(names(one, text) for one in spellings)

        if name and (block := first(evidence.above.unrun, MAKES, names_it)):
            return not_run(block, f"may make {name}")
        if name and (skipped := first(evidence.above.skipped, STARTS, names_it)):
            return f"The command at {skipped.line.place} may make {name}, and the profile skips it."
        is_built_here = first(evidence.above.ran, r"docker (?:buildx )?(?:build|tag|push)")
        is_image = f'image "{quoted}"' in evidence.error and not is_built_here and "Did you mean" not in evidence.error
        if is_image and (prose := first(evidence.above.prose, BUILDS_ELSEWHERE)):
            return f"The prose at {prose.line.place} has a reader build the image by another page."
        if bucket and _is_anothers(bucket, "\n".join(lines), evidence):
            return f"gs://{bucket} is no bucket of the emulated project, and a reader may have access to it."
    return ""


def _is_anothers(bucket: str, said: str, evidence: Evidence) -> bool:
    """Unlike a slip for one of the page's own, or one that the page makes too late or has deleted."""
    texts = [one.text for step in (*evidence.plan.steps, *evidence.plan.cleanup) for one in step.statements]
    manages = any(re.search(r"buckets (?:create|delete)|gsutil [mr]b", text) for text in texts)
    values = [*evidence.cluster_values.values(), *(one.text or "" for one in evidence.plan.values.values())]
    own = {*re.findall(r"gs://([\w.-]+)", "\n".join([*texts, *values])), *values} - {bucket}
    is_slip = nearest(bucket, own, SLIP) or bucket in values
    return bool(re.search(rf"gs://{re.escape(bucket)}/? not found", said)) and not manages and not is_slip
