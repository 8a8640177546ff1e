"""The flags that `trainer.cluster` and `trainer.ray_run` share."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable
from pathlib import Path

from trainer.cluster import configs


def parse(parser: argparse.ArgumentParser) -> argparse.Namespace:
    """What follows `--` is the `command`, whatever flags it has."""
    words = sys.argv[1:]
    split = words.index("--") if "--" in words else len(words)
    given = argparse.Namespace(config=None, region=None, folder=configs.FOLDER, command=words[split + 1 :])
    arguments, unknown = parser.parse_known_args(words[:split], given)
    if unknown:
        parser.error(f"unknown argument {unknown[0]}. A command to run goes last, after `--`.")
    return arguments


def whole_number(least: int, most: int = 10**9) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not text.isdecimal() or not least <= int(text) <= most:
            raise argparse.ArgumentTypeError(f"'{text}' is not a whole number from {least} to {most}")
        return int(text)

    return number


def add_cluster(parser: argparse.ArgumentParser) -> None:
    unset = argparse.SUPPRESS  # so that these may stand before a subcommand or after it
    parser.add_argument("--config", type=Path, default=unset, metavar="FILE", help="the cluster's config")
    parser.add_argument("--region", "--cluster", default=unset, help="find the config by its region or cluster's name")
    parser.add_argument("--folder", type=Path, default=unset, help=f"where the configs are (default: {configs.FOLDER})")


def add_job(parser: argparse.ArgumentParser) -> None:
    def add(name: str, *aliases: str, **details: object) -> None:
        spellings = dict.fromkeys([name, "--" + name[2:].replace("_", "-"), *aliases])
        parser.add_argument(*spellings, **details)  # type: ignore[arg-type]

    add("--env_vars", "-e", nargs="+", action="append", default=[], metavar=("NAME", "VALUE"), help="set a variable")
    add("--pip_deps", action="append", default=[], metavar="A,B", help="install these packages too")
    add("--extra", action="append", metavar="NAME", help="an extra of pyproject.toml (default: trainer, if it has one)")
    add("--no_project_deps", action="store_true", help="trust the image for the project's dependencies")
    add("--working_dir", type=Path, default=Path(), metavar="FOLDER", help="the folder to send (default: this one)")
    add("--tpu", "--tpu-type", metavar="TYPE", help="run on every host of a slice, as trainer commands do by default")
    add("--max_restarts", type=whole_number(0), metavar="N", help="give up after this many preemptions (default: 100)")
    add("--force", action="store_true", help="run on a slice even if the same job has finished before")
    add("--submission_id", metavar="ID", help="the job's id (default: a new one)")
    add("--no_wait", action="store_true", help="return once the job is submitted")
