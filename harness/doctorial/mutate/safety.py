"""Mutants that must not be run, since they could remove files outside the scratch copy."""

import re
from collections.abc import Iterator
from pathlib import Path
from posixpath import basename

from doctorial.commands.words import as_written
from doctorial.commands.wrappers import unwrap
from doctorial.mutate.model import Mutant
from doctorial.mutate.parsed_block import ParsedBlock
from doctorial.plan import Plan, shell_variables
from doctorial.syntax import parse

REMOVERS = frozenset({"rm", "rmdir", "mv", "find", "rsync", "chmod", "chown", "shred"})
TOP_FOLDER = re.compile(r"""["']?(/(?!(?:dev|tmp)\b)[\w.-]+)""")


def why_unsafe(mutant: Mutant, unmutated: Plan, mutated: Plan) -> str:
    if unset := set(_unset_in_removals(mutated)) - set(_unset_in_removals(unmutated)):
        return f"it would change or remove files with ${min(unset)} unset"
    if folder := next(_shared_with_pods(mutant), None):
        return f"its workload removes files, and could reach this machine's {folder}"
    return ""


def _shared_with_pods(mutant: Mutant) -> Iterator[str]:
    """An emulated pod that has lost its mount or image sees this machine's folder of the same name."""
    for block in mutant.after if len(mutant.before) == 1 else ():
        commands = [command for command in ParsedBlock(block).commands if command.launchers and command.is_on_cluster]
        if any(command.program in REMOVERS for command in commands):
            tops = (TOP_FOLDER.match(text) for command in commands for text in command.texts)
            yield from (top[1] for top in tops if top and Path(top[1]).exists())


def _unset_in_removals(plan: Plan) -> Iterator[str]:
    """The shell reports an unset variable, but only after `rm -rf $OUT/*` has run."""
    known = set(shell_variables(plan))
    for statement in (one for step in (*plan.steps, *plan.cleanup) for one in step.statements if not one.error):
        for node in parse(statement.text).walk():
            if node.kind in ("assignment", "for"):
                known.add(node.value)
            elif _removes([as_written(word, statement.text) for word in node.of_kind("word")]):
                reads = (part for part in node.walk() if part.kind == "parameter" and "?" not in part.operator)
                yield from (part.value for part in reads if part.value not in known)


def _removes(texts: list[str]) -> bool:
    """Also as a subcommand, as in `git rm`."""
    return not REMOVERS.isdisjoint(map(basename, texts[unwrap(texts).start :][:2]))
