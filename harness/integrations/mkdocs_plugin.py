"""The mkdocs plugin `doctorial`."""

from __future__ import annotations

from mkdocs.config import config_options
from mkdocs.config.base import Config
from mkdocs.plugins import BasePlugin


class Options(Config):
    archive = config_options.Optional(config_options.Type(str))


class DoctorialPlugin(BasePlugin[Options]):
    """Loads, so that mkdocs.yml can name it."""
