"""A reader has the program or the package: from an install that was not run, or with the machine."""

import re
from collections.abc import Callable

from doctorial.commands.programs import words
from doctorial.errors import nearest
from doctorial.runner.causes.above import Passage, first
from doctorial.runner.causes.config_lines import for_page, for_profile, leave_out, not_run
from doctorial.runner.causes.evidence import Evidence, names
from doctorial.runner.causes.not_modelled import ENVIRONMENT
from doctorial.runner.causes.providers import Missing, missing_in, provider
from doctorial.shell.conditions import is_misspelt

SYSTEM = words(
    """bazel bc brew bzip2 cargo cmake column curl envsubst ffmpeg g++ gcc git git-lfs go htop java jq less lsblk lsof
    make mpirun nano nc node npm npx openssl pigz ping rsync sbatch screen srun systemctl tmux tree unzip uuidgen vi vim
    watch wget xz yq zip zstd"""
)
# What these come with is not in a pip requirement of the project's.
OUTSIDE_PYTHON = words("docker gcloud gcsfuse gsutil helm kubectl terraform")
# What the reader of a page on machine learning has, or knows how to get.
WELL_KNOWN = words("datasets flax jax keras numpy optax ray tensorboard tensorflow torch torchrun transformers vllm")
INSTALLS = r"(?m)^[^#\n]*(?:\b(?:install|uv sync|conda (?:env )?create)\b|\bactivate\b|setup\S*\.sh|\| *(?:ba)?sh\b)"
OF_MANY = r"install\b.* (?:-r|-e|--requirement|\.|git\+)|uv sync|env create|activate\b|setup\S*\.sh|\| *(?:ba)?sh\b"
PROSE_INSTALLS = r"(?i)\binstall|prerequisite|\bset(?:ting)?[ -]?up\b|\brequire"
LINK = r"\]\(|\]\[|\{(?:ref|doc)\}|https?://"
RUNS_MODULE = re.compile(r"\bpython[\d.]* +(?:-\w +)*-m +([\w.]+)(?!\S)")
SLIP = 0.8


def gap(evidence: Evidence) -> str | None:
    if not (missing := missing_in(evidence.error)) or _is_a_slip(missing, evidence):
        return None
    if _runs_a_module_that_is_gone(evidence):
        return None
    if evidence.in_image:
        return _in_our_image(missing, evidence)
    if not (why := _why_a_reader_has_it(missing, evidence)):
        return None
    requirement = provider(missing, evidence.repository)
    if evidence.is_here and evidence.profile.python and (requirement or missing.is_module):
        return f"{why} Install {requirement or missing.name} in the profile's `python`.\n{leave_out(evidence)}"
    if evidence.is_here and evidence.profile.kind != "local" and (requirement or missing.is_module):
        listed = [*(line.text for line in evidence.plan.page.front_matter.installed), requirement or "PACKAGE"]
        return f"{why}\n{for_page(evidence, 'To have it installed', installed=listed)}"
    return f"{why}\n{leave_out(evidence)}"


def _is_a_slip(missing: Missing, evidence: Evidence) -> bool:
    name, repository = missing.name, evidence.repository
    if not missing.is_module:
        is_known = name in repository.console_scripts or name in SYSTEM
        return not is_known and bool(is_misspelt(name) or nearest(name, repository.console_scripts, SLIP))
    top = name.partition(".")[0]
    if repository.module_file(top):  # so the project says which modules it has
        return not repository.module_file(missing.wanted or name)
    own = (one.removesuffix(".py") for root in repository.import_roots for one in repository.names_in(root))
    is_part_of_what_is_there = top != name and top != "google"
    return is_part_of_what_is_there or nearest(top, own, SLIP) not in (None, top)


def _runs_a_module_that_is_gone(evidence: Evidence) -> bool:
    """Python imports the package first, so what that lacks can hide a fault which no install would mend."""
    has = evidence.repository.module_file
    return any(has(name.partition(".")[0]) and not has(name) for name in RUNS_MODULE.findall(evidence.typed))


def _why_a_reader_has_it(missing: Missing, evidence: Evidence) -> str:
    from doctorial.checks.reading.repository import canonical

    above, repository, top = evidence.above, evidence.repository, missing.name.partition(".")[0]
    requirement = provider(missing, repository)
    spellings = {canonical(one) for one in (top, top.partition("-")[0], requirement) if one[:1].isalpha()}

    def names_it(text: str) -> bool:
        return any(names(one, text.lower().replace("_", "-")) for one in spellings)

    is_projects = requirement.startswith(".") or names_it(repository.requirements)

    def may_bring_it(text: str) -> bool:
        names_project = is_projects and any(names(one, text.lower()) for one in repository.names)
        return names_it(text) or names_project or bool(re.search(OF_MANY, text))

    if block := first(above.unrun, INSTALLS, may_bring_it):
        return not_run(block, f"may install {missing.name}")
    if skipped := first(above.skipped, INSTALLS, may_bring_it):
        return f"The install at {skipped.line.place} may bring {missing.name}, and the profile skips it."
    if not missing.is_module and missing.name in SYSTEM | OUTSIDE_PYTHON:
        return f"A reader's machine may well have {missing.name}. Install it on this one."
    if prose := _in_prose(evidence, names_it):
        return f"The prose at {prose.line.place} has a reader install software that may bring {missing.name}."
    is_dependency = not requirement.startswith(".") and (is_projects or top in WELL_KNOWN)
    is_spoken_of = is_projects and first(above.prose, r"(?i)\binstall")
    if (is_dependency or is_spoken_of) and _leaves_installing_to_the_reader(evidence):
        return f"The page shows no install, so a reader may have {missing.name} beforehand."
    return ""


def _leaves_installing_to_the_reader(evidence: Evidence) -> bool:
    """Nothing on the page installs, and neither it nor the profile says what is installed."""
    texts = (block.text for page in evidence.plan.pages for block in page.blocks)
    is_declared = evidence.plan.installed or evidence.profile.python
    return not is_declared and not any(re.search(INSTALLS, text) for text in texts)


def _in_prose(evidence: Evidence, names_it: Callable[[str], bool]) -> Passage | None:
    """A page that installs for itself, or says what is installed, has made a claim that the run can test."""
    above = evidence.above
    if first(above.ran, INSTALLS) or _installs_it_later(evidence, names_it):
        return None
    if named := first(above.prose, PROSE_INSTALLS, names_it):
        return named
    is_declared = evidence.plan.installed or evidence.profile.python
    return None if is_declared else first(above.prose, PROSE_INSTALLS, LINK)


def _installs_it_later(evidence: Evidence, names_it: Callable[[str], bool]) -> bool:
    texts = (statement.text for step in evidence.plan.steps for statement in step.statements)
    return any(re.search(INSTALLS, text) and names_it(text) for text in texts)


def _in_our_image(missing: Missing, evidence: Evidence) -> str | None:
    """The config has put the emulator's bare image in place of the one that a reader builds."""
    bare = evidence.cluster_values.get("BASE_IMAGE")
    given = [one for one in evidence.plan.values.values() if bare and one.text == bare and one.name != "BASE_IMAGE"]
    if not any(names(value.blank or value.name, evidence.typed) for value in given):
        return None
    why = f"The config gives {given[0].name} the emulator's own image, and a reader's may have {missing.name}."
    purpose = f"To have a ready environment stand in, once {given[0].name} is ready/image"
    return f"{why}\n{for_profile(evidence, purpose, images={'ready/image': {'python': ENVIRONMENT}})}"
