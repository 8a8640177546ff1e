"""Writes the parts of the manual that come from the code. With --check, it only says which are out of date.

They are committed, so they can be read on GitHub and need nothing of the site's builder.
"""

from __future__ import annotations

import argparse
import json
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from importlib import import_module
from pathlib import Path

from doctorial.checks import DESCRIPTIONS
from doctorial.cli import whole_parser
from doctorial.config.schema import Schema, config_schema
from doctorial.pages import front_matter, tags
from trainer.config import loading

DOCS = Path(__file__).resolve().parents[1] / "docs"
REGION = re.compile(r"(<!-- generated: (?P<name>[\w -]+) -->\n).*?(<!-- end -->)", re.DOTALL)
RULE = re.compile(r"^(### `(?P<name>[\w-]+)`\n\n).*", re.MULTILINE)
TRAINER_COMMANDS = ("pretrain", "sft", "distill", "rl", "convert", "decode", "evaluate", "metrics", "diagnostics")
# The format, the constant that holds its version, and where the manual describes it.
FORMATS = (
    ("`doctorial.yaml`", "doctorial.config.CONFIG_VERSION", "commands.md#profiles"),
    ("The JSON report of `run`", "doctorial.reports.json_report.VERSION", "archive.md#reports"),
    ("An archived run, with `files.zip` and `ID.2`", "doctorial.archive.FORMAT_VERSION", "archive.md"),
    ("A run's summary in a bucket", "doctorial.archive.summary.VERSION", "archive.md#a-stored-run-version-1"),
    ("The cache of fetched runs", "doctorial.archive.cache.VERSION", "archive.md#requests-and-the-cache"),
    ("A kept run", "doctorial.runner.scratch.KEPT_VERSION", "commands.md"),
    ("A kept run's encrypted files", "doctorial.runner.sealing.VERSION", "secrets.md#on-disk"),
    ("The JSON report of `status`", "doctorial.site.status.VERSION", "archive.md#status"),
    ("The JSON report of `check`", "doctorial.checks.report.VERSION", "checks.md"),
    ("`doctorial-baseline.json`", "doctorial.checks.baseline.VERSION", "checks.md#the-baseline"),
    ("The JSON report of `mutate`", "doctorial.mutate.report.VERSION", "mutate.md"),
    ("The trainer's checkpoints", "trainer.checkpoints.folders.VERSION", "trainer.md#checkpoints-and-metrics"),
    ("The trainer's metrics", "trainer.progress.VERSION", "trainer.md#checkpoints-and-metrics"),
    ("Checkpoints on a RAM disk", "trainer.checkpoints.ramdisk.VERSION", "checkpointing.md#formats"),
    ("`diagnostics.json`", "trainer.diagnostics.record.VERSION", "diagnostics.md"),
    ("`infra/clusters.yaml`", "trainer.cluster.settings.VERSION", "ray.md#settings"),
    ("The mark of a finished Ray job", "trainer.cluster.job_marks.VERSION", "ray.md#on-a-slice"),
)


def table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in (heading, ["---"] * len(heading), *rows))


def code(text: object) -> str:
    """GitHub ends a cell at a bar even in backticks, and mkdocs would show the backslash that prevents it."""
    return f"<code>{prose(str(text))}</code>" if "|" in str(text) else f"`{text}`"


def prose(text: str) -> str:
    """Help texts are plain, but for what is in backticks."""
    parts = re.split(r"(`[^`|]*`)", " ".join(text.split()))
    parts[::2] = (re.sub(r"[<|*]|(?<!\w)_", lambda found: f"&#{ord(found[0])};", part) for part in parts[::2])
    return "".join(parts)


def commands(parser: argparse.ArgumentParser) -> Iterator[tuple[str, argparse.ArgumentParser]]:
    """Each command that can be typed, with its words."""
    choices = next((action.choices for action in parser._actions if isinstance(action.choices, dict)), {})
    for name, own in choices.items():
        yield from [(f"{name} {word}", below) for word, below in commands(own)] or [(name, own)]


def arguments(parser: argparse.ArgumentParser) -> Iterator[tuple[str, str]]:
    for action in parser._actions:
        if action.dest != "help" and action.help != argparse.SUPPRESS:
            value = action.metavar or "|".join(map(str, action.choices or ())) or action.dest.upper()
            if action.option_strings:
                spelling = ", ".join(action.option_strings) + ("" if action.nargs == 0 else f" {value}")
            else:
                spelling = {"*": f"[{value}...]", "+": f"{value}...", "?": f"[{value}]"}.get(
                    str(action.nargs), str(value)
                )
            yield spelling, (action.help or "") % vars(action)


def arguments_table() -> str:
    takers = defaultdict(list)
    for name, parser in commands(whole_parser()):
        for spelling, meaning in arguments(parser):
            if spelling.startswith("-"):
                takers[spelling, meaning].append(code(name))
    rows = ((code(flag), ", ".join(names), prose(meaning)) for (flag, meaning), names in sorted(takers.items()))
    return table(("Flag", "Of", "Meaning"), rows)


def commands_table() -> str:
    rows = []
    for name, parser in commands(root := whole_parser()):
        words = [spelling for spelling, _ in arguments(parser) if not spelling.startswith("-")]
        rows.append((code(" ".join(["doctorial", name, *words])), prose(_summary(root, name.split()))))
    return table(("Command", "Does"), rows)


def _summary(parser: argparse.ArgumentParser, words: Sequence[str]) -> str:
    (action,) = (action for action in parser._actions if isinstance(action, argparse._SubParsersAction))
    if words[1:]:
        return _summary(action.choices[words[0]], words[1:])
    return next(choice.help or "" for choice in action._choices_actions if choice.dest == words[0])


def profile_table() -> str:
    def described(schema: Schema, prefix: str = "") -> Iterator[tuple[str, str]]:
        for key, below in schema.get("properties", {}).items():
            yield prefix + key, below["description"] + (" Required." if key in schema.get("required", ()) else "")
            yield from described(below, f"{prefix}{key}.")

    kinds = config_schema()["definitions"]
    takers = defaultdict(list)
    for kind, schema in kinds.items():
        for row in described(schema):
            takers[row].append(code(kind))
    shared_first = sorted(takers.items(), key=lambda item: -len(item[1]))
    rows = (
        (code(key), "all" if len(of) == len(kinds) else ", ".join(of), prose(text)) for (key, text), of in shared_first
    )
    return table(("Key", "Kinds", "Meaning"), rows)


def options_table() -> str:
    rows = ((kind, [name for name in tags.OPTIONS if name in allowed]) for kind, allowed in tags.ALLOWED.items())
    return table(
        ("On", "Options"), ((code(on) if on[0] == "." else on, ", ".join(map(code, names))) for on, names in rows)
    )


def formats_table() -> str:
    def row(name: str, constant: str, place: str) -> tuple[str, str, str]:
        module, _, attribute = constant.rpartition(".")
        title = re.findall(r"^# (.*)", (DOCS / place.partition("#")[0]).read_text(), re.MULTILINE)[0]
        return name, str(getattr(import_module(module), attribute)), f"[{title}]({place})"

    return table(("Format", "Version", "Described in"), (row(*each) for each in FORMATS))


def trainer_table() -> str:
    takers = defaultdict(list)
    for command in TRAINER_COMMANDS:
        module = import_module(f"trainer.{command}")
        module = import_module(f"trainer.{command}.__main__") if hasattr(module, "__path__") else module
        for key, field in loading.keys(module.Config).items():
            default = "required" if field.is_required() else "" if field.default in (None, "") else code(field.default)
            takers[key, default, loading.meaning(module.Config, key)].append(command)
    rows = ((code(key), ", ".join(of), default, prose(text)) for (key, default, text), of in sorted(takers.items()))
    return table(("Key", "Commands", "Default", "Meaning"), rows)


REGIONS: dict[str, Callable[[], str]] = {
    "commands": commands_table,
    "flags": arguments_table,
    "profile keys": profile_table,
    "options": options_table,
    "formats": formats_table,
    "trainer keys": trainer_table,
}


def wanted_files() -> Iterator[tuple[Path, str]]:
    yield DOCS / "doctorial.schema.json", json.dumps(config_schema(), indent=2) + "\n"
    for path in sorted(DOCS.glob("*.md")):
        text = REGION.sub(lambda found: f"{found[1]}\n{REGIONS[found['name']]()}\n{found[3]}", path.read_text())
        if path.name == "checks.md":  # the first line under each rule is its docstring
            text = RULE.sub(lambda found: found[1] + DESCRIPTIONS.get(found["name"], ""), text)
        yield path, text


def gaps() -> Iterator[str]:
    """Where a reference that is written by hand differs from the code's list."""
    pages = (DOCS / "pages.md").read_text()
    spellings = [f"`{name}=" for name in tags.OPTIONS] + [f".{name}`" for name in tags.CLASSES]
    for spelling in spellings + [f"  {key}:" for key in front_matter.KEYS]:
        if spelling not in pages:
            yield f"docs/pages.md does not describe {spelling.strip('` ')}"
    rules = {found["name"] for found in RULE.finditer((DOCS / "checks.md").read_text())}
    for name in sorted(rules ^ DESCRIPTIONS.keys()):
        yield f"docs/checks.md {'has a section for no rule' if name in rules else 'needs a section'}: ### `{name}`"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    only_checks = parser.parse_args().check
    problems = list(gaps())
    for path, text in wanted_files():
        if not path.exists() or path.read_text() != text:
            if only_checks:
                problems.append(f"docs/{path.name} is out of date. Run: nox -s generate")
            else:
                path.write_text(text)
    for problem in problems:
        print(problem, file=sys.stderr)
    return int(bool(problems))


if __name__ == "__main__":
    sys.exit(main())
