"""`doctorial schema`."""

import argparse
import json

from doctorial.config.schema import config_schema


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It takes none."""


def main(arguments: argparse.Namespace) -> int:
    print(json.dumps(config_schema(), indent=2))
    return 0
