"""The options and questions that several commands share."""

import argparse
import os
import sys
from dataclasses import fields
from pathlib import Path

from doctorial.runner.options import Options


def add_cluster_argument(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--cluster", default="emulated", metavar="NAME", help="emulated (default), local, or a doctorial.yaml profile")


def add_value_arguments(parser: argparse.ArgumentParser) -> None:
    add_cluster_argument(parser)
    add = parser.add_argument
    add("--set", dest="assignments", action="append", default=[], metavar="NAME=VALUE", help="give a value")
    add("--env-file", dest="env_files", action="append", default=[], type=Path, metavar="FILE", help="read values")
    add("--variant", dest="variants", action="append", default=[], metavar="LABEL", help="choose the tab of this label")


def options_from(arguments: argparse.Namespace) -> Options:
    return Options(
        **{field.name: getattr(arguments, field.name) for field in fields(Options) if field.name in arguments}
    )


def can_ask() -> bool:
    return sys.stdin.isatty() and not os.environ.get("CI")


def agrees(question: str) -> bool:
    try:
        return input(f"{question} [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        return False
