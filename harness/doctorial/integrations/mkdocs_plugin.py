"""The mkdocs plugin `doctorial`. docs/site.md gives its options, and `doctorial.site` does its work."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mkdocs.config import config_options
from mkdocs.config.base import Config
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.exceptions import PluginError
from mkdocs.plugins import BasePlugin, event_priority, get_plugin_logger
from mkdocs.structure.files import File, Files
from mkdocs.structure.nav import Navigation
from mkdocs.structure.pages import Page
from mkdocs.utils import get_relative_url

from doctorial.config import find_project
from doctorial.errors import Refusal
from doctorial.site.build import SCRIPT, STYLE, Build
from doctorial.site.rendered import hide_apostrophes, restore_apostrophes

log = get_plugin_logger("doctorial")


class Options(Config):
    archive = config_options.Optional(config_options.Type((str, list)))
    cluster = config_options.Type(str, default="emulated")


class DoctorialPlugin(BasePlugin[Options]):
    is_preview = False

    def on_startup(self, *, command: str, **_: Any) -> None:
        self.is_preview = command == "serve"

    def on_config(self, config: MkDocsConfig) -> None:
        config.extra_css.insert(0, STYLE)
        config.extra_javascript.insert(0, SCRIPT)

    def on_files(self, files: Files, *, config: MkDocsConfig) -> None:
        home = Path(config.config_file_path or "mkdocs.yml").absolute().parent
        paths = [Path(file.abs_src_path) for file in files.documentation_pages() if file.abs_src_path]
        try:
            self.build = Build(find_project(home), paths, log.warning)
            places = list(_places(self.config.archive, home))
            for trouble in self.build.read_archive(places, self.config.cluster, is_preview=self.is_preview):
                log.info(str(trouble))
        except Refusal as refusal:
            raise PluginError(f"doctorial: {refusal}") from None
        for path, text in self.build.files.items():
            files.append(File.generated(config, path, content=text))

    @event_priority(-100)
    def on_page_markdown(self, markdown: str, **_: Any) -> str:
        return hide_apostrophes(markdown)

    @event_priority(-100)  # last, to see the blocks as a reader will
    def on_page_content(self, html: str, *, page: Page, **_: Any) -> str:
        html, page.markdown = restore_apostrophes(html), restore_apostrophes(page.markdown or "")
        self.build.compare(Path(page.file.abs_src_path or ""), html)
        return html

    @event_priority(-100)  # after the search plugin, so that no run's output is in its index
    def on_page_context(self, context: Any, *, page: Page, nav: Navigation, **_: Any) -> None:
        def links(folder: str) -> Iterator[tuple[Path, str, str]]:
            for other in (other for other in nav.pages if other.file.src_uri.startswith(folder)):
                yield Path(other.file.abs_src_path or ""), str(other.title), get_relative_url(other.url, page.url)

        top = get_relative_url(".", page.url).removesuffix("/") + "/"
        html = self.build.decorate(Path(page.file.abs_src_path or ""), page.content or "", top)
        page.content = self.build.with_board(html, links)


def _places(archive: object, home: Path) -> Iterator[str]:
    for place in filter(None, archive if isinstance(archive, list) else [archive]):
        if not isinstance(place, str):
            raise Refusal(f"`archive` cannot hold {place}", fix="Give folders or gs://BUCKET/PREFIX.")
        folder = home / os.path.expanduser(place)  # noqa: PTH111 (pathlib raises for an unknown user)
        if "://" not in place and not folder.is_dir():
            log.info(f"the archive {folder} is not a folder, so it gives no runs")
        yield place if "://" in place else str(folder)
