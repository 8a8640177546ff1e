"""A variable is set, and nothing reads it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import pairwise

from doctorial.checks.findings import Fault
from doctorial.checks.reading.subject import Subject
from doctorial.checks.reading.variables import near_name, set_prefix, unset_reads
from doctorial.commands.programs import AMBIENT, SECRET
from doctorial.commands.shell import Assignment

QUOTES = ('"', "'", "`")
# Exported for programs outside the repository, which read them unseen.
READ_BY_TOOLS = re.compile(
    r"(?:JAX|XLA|TF|TPU|LIBTPU|MEGASCALE|PJRT|CUDA|NCCL|NVTE|TORCH|PYTORCH|OMP|MKL|HF|HUGGING\w*|TRANSFORMERS|TOKENIZERS"
    r"|WANDB|MLFLOW|VLLM|RAY|UV|PIP|AWS|AZURE|GOOGLE|GCLOUD|GCLUSTER|CLOUDSDK|DOCKER_(?!IMAGE)|GIT|GRPC|MASTER|OPENAI)_?\w*"
    r"|PYTHON\w+|KUBECONFIG|\w*RANK|WORLD_SIZE|\w*FLAGS"
)


def check(subject: Subject) -> Iterator[Fault]:
    read_names = {read.name for read in subject.shell.reads}
    explained = {near_name(subject, read) or set_prefix(subject, read) for read in unset_reads(subject)}
    first = {one.name: one for one in reversed(subject.shell.assignments) if one.at >= subject.start}
    for name, assignment in first.items():
        if (
            name in read_names
            or name in explained
            or AMBIENT.fullmatch(name)
            or not _runs_anything_after(subject, assignment)
        ):
            continue
        is_exported = name in subject.shell.exported
        if is_exported and (
            SECRET.search(name) or READ_BY_TOOLS.fullmatch(name) or not _is_a_parameter(subject, assignment)
        ):
            continue
        if _is_used_elsewhere(subject, name) or (is_exported and subject.repository.code_mentions(name)):
            continue
        fix = "Use it or remove it." if is_exported else "Use it, remove it, or export it if a program is to read it."
        yield Fault(assignment.at, f"{name} is set and never used", fix, certain=False)


def _runs_anything_after(subject: Subject, assignment: Assignment) -> bool:
    """A page that ends with its settings is there to set them, and lower-case ones are often config keys on show."""
    commands = (call for call in subject.calls if call.at > assignment.at and call.program not in ("", "export"))
    if assignment.name.isupper():
        return any(commands)
    return any(call.scope.script is assignment.scope.script for call in commands)


def _is_a_parameter(subject: Subject, assignment: Assignment) -> bool:
    """Whether the reader fills it in, or it stands among variables that commands expand. Others may be switches."""
    script = assignment.scope.script
    beside = {one.name for one in subject.shell.assignments if one.scope.script is script}
    return not assignment.value.is_known or any(read.name in beside for read in subject.shell.reads)


def _is_used_elsewhere(subject: Subject, name: str) -> bool:
    """In another tab or language, in the text, or on a page that builds on this one."""
    if _uses(subject.prose.text, name):
        return True
    texts = subject.repository.holding(name, subject.repository.pages)
    return any(subject.page.path.stem in text and _uses(text, name) for text in texts)


def _uses(text: str, name: str) -> bool:
    for before, after in pairwise(text.split(name)):
        is_expanded = before.endswith(("$", "${", "-e ", "--env ")) and not re.match(r"\w", after)
        if is_expanded or (before.endswith(QUOTES) and after.startswith(QUOTES)):
            return True
    return False
