"""Which site generator publishes a page, and the ways in which one may resolve a relative link."""

import os
import re
from collections.abc import Iterator
from functools import cached_property, lru_cache
from posixpath import basename, dirname, join, splitext
from typing import Literal, NamedTuple

from doctorial.checks.reading.paths import inside
from doctorial.checks.reading.repository import Repository

PAGE_ENDINGS = (".md", ".mdx", ".rst", ".ipynb", ".markdown", ".qmd", ".myst", ".html")
OTHER_CONFIG = re.compile(
    r"(?:docusaurus|astro|next|vuepress|gatsby)[.-]config\.\w+|(?:docs|mint)\.json|(?:_config|_quarto|myst|docs)\.ya?ml"
    r"|(?:book|hugo|zensical)\.toml|\.vitepress|\.gitbook\.yaml|_sidebar\.md"
)
DOCS_FOLDER = re.compile(r"(?:.*[_-])?(?:docs?|documentation)(?:[_-].*)?|website|site|content|wiki|fern|_posts|blog")
MAKES_PAGES = re.compile(
    r"shutil|copytree|symlink|subprocess|os\.system|\.write|gallery|autoapi|apidoc|autosummary|redirect"
    r"|\bgenerate\w*\(|sphinx_collections|gen[-_]files|hooks:|monorepo|multirepo|api-autonav|\bcp |\bln -s|rsync"
    r"|notebook-to-mdx|nbconvert|jupytext"
)
WORKFLOWS = ".github/workflows"
BY_NAME = re.compile(r"(?:auto|ez|roam)links")
LOOKS_ELSEWHERE = re.compile(rf"{BY_NAME.pattern}|(?m:^ *(?:custom_dir:|html_extra_path))")
TRANSLATED = re.compile(r"i18n/[\w-]+/docusaurus-plugin-content-docs[\w-]*/current(?=/)")
INCLUDES = ("include", "--8<--", "import ")
LANGUAGE = re.compile(r"(?<=/)[a-z]{2}(?:[_-][A-Za-z]{2,4})?/")


class Site(NamedTuple):
    # The first three give a page the address of its file. Others may have slugs and routes of their own.
    generator: Literal["sphinx", "mkdocs", "doc-builder", "other", "unknown"]
    folder: str
    config: str = ""  # the text of its settings and build scripts

    @property
    def makes_pages(self) -> bool:
        return self.generator == "other" or _has(MAKES_PAGES, self.config)

    def holds(self, path: str) -> bool:
        return f"{path}/".startswith(f"{self.folder}/") if self.folder else not path.startswith("..")


class Sites:
    def __init__(self, repository: Repository) -> None:
        self.repository = repository
        self._by_folder: dict[str, Site | None] = {}

    def of(self, page: str) -> Site | None:
        """The site that holds a page, or None if only the repository's host shows it."""
        folder = dirname(page)
        if folder not in self._by_folder:
            self._by_folder[folder] = self._configured(folder) or self._guessed(folder)
        return self._by_folder[folder]

    def _configured(self, folder: str) -> Site | None:
        repository = self.repository
        for home in _upwards(folder):
            if home in self._mkdocs:
                return Site("mkdocs", home, self._mkdocs[home] + self._workflows)
            if join(home, "_toctree.yml") in repository.files:
                redirects = repository.text(join(home, "_redirects.yml"))
                return Site("doc-builder", home, (redirects and f"redirects:\n{redirects}\n") + self._workflows)
            if join(home, "conf.py") in repository.files:
                scripts = (join(home, "conf.py"), join(home, "Makefile"), join(dirname(home), "Makefile"))
                own = scripts if dirname(home) else scripts[:2]
                return Site("sphinx", home, "\n".join(map(repository.text, own)) + self._workflows)
            if any(map(OTHER_CONFIG.fullmatch, repository.names_in(home))):
                return Site("other", home)
        return None

    def _guessed(self, folder: str) -> Site | None:
        """A folder of docs may be published by a site that is set up somewhere else."""
        homes = [home for home in _upwards(folder) if DOCS_FOLDER.fullmatch(basename(home))]
        return Site("unknown", homes[-1]) if homes else None

    @cached_property
    def _workflows(self) -> str:
        """The steps that publish the docs, which may copy or convert pages first."""
        names = [name for name in self.repository.names_in(WORKFLOWS) if re.search("doc|pages|site", name)]
        paths = (".readthedocs.yaml", ".readthedocs.yml", *(join(WORKFLOWS, name) for name in names))
        return "".join(f"\n{self.repository.text(path)}" for path in paths)

    @cached_property
    def _mkdocs(self) -> dict[str, str]:
        found = {}
        for path in (path for name in ("mkdocs.yml", "mkdocs.yaml") for path in self.repository.by_name.get(name, ())):
            text = self.repository.text(path)
            named = re.search(r"(?m)^docs_dir: *[\"']?([\w./-]+)", text)
            folder = inside(dirname(path), named[1] if named else "docs")
            found[folder if self.repository.is_folder(folder) else dirname(path)] = text
        return found

    def other_places(self, page: str) -> Iterator[str]:
        """The links to a page's file, and the pages that include it: its links may be written for those."""
        name = basename(page)
        yield from (link for link, target in self._symlinks.items() if target == page)
        for link, target in self._symlinks.items():
            if page.startswith(f"{target}/"):
                yield link + page.removeprefix(target)
        for other, line in self._includes:
            for named in re.findall(r"[\w./-]+", line) if name in line else ():
                if page in (inside(dirname(other), named), inside("", named)) or (
                    "/" in named and page.endswith(f"/{named.lstrip('/')}")
                ):
                    yield other

    @cached_property
    def _pages(self) -> list[str]:
        return self.repository.under("", (".md", ".mdx", ".rst"))

    @cached_property
    def _includes(self) -> list[tuple[str, str]]:
        holding = self.repository.lines_holding
        return [(page, line) for page in self._pages for word in INCLUDES for line in holding(word, [page])]

    @cached_property
    def _symlinks(self) -> dict[str, str]:
        root = str(self.repository.root)
        paths = {path: f"{root}/{path}" for path in (*self._pages, *self.repository.unlisted)}
        links = {path: full for path, full in paths.items() if os.path.islink(full)}  # noqa: PTH114 - quicker
        return {path: os.path.realpath(full).removeprefix(f"{root}/") for path, full in links.items()}

    def finds(self, target: str, page: str) -> bool:
        """Whether any reading of a link on a page leads to a file."""
        return any(map(self.repository.holds, self.readings(target, page))) or self._finds_by_name(target, page)

    def _finds_by_name(self, target: str, page: str) -> bool:
        """Some plugins look for a file anywhere in the site, and some settings lay another folder over it."""
        site = self.of(page)
        if not site or not _has(LOOKS_ELSEWHERE, site.config):
            return False
        paths, ending = self.repository.by_name.get(basename(target), ()), f"/{target.lstrip('./')}"
        is_laid_over = not target.endswith(PAGE_ENDINGS[:-1])
        return any(f"/{path}".endswith(ending) for path in paths) and (
            is_laid_over or bool(BY_NAME.search(site.config))
        )

    def readings(self, target: str, page: str) -> Iterator[str]:
        """The paths that a link on a page may stand for."""
        folders = [""] if target.startswith("/") else [dirname(page)]
        yield inside(folders[0], target.lstrip("/"))
        if not (site := self.of(page)):
            return
        # A site may serve a page as a folder, and look for a file from its own top.
        folders += [splitext(page)[0], site.folder, join(site.folder, "static"), join(site.folder, "public")]
        if site.generator != "sphinx":  # a page that is not translated may be taken from the first language
            folders += [LANGUAGE.sub(first, f"{dirname(page)}/", count=1) for first in ("", "en/")]
            folders.append(TRANSLATED.sub("docs", f"{dirname(page)}/"))
        if site.generator == "sphinx":  # conf.py may lie beside the folder of pages
            folders.append(join(site.folder, "source"))
        # mkdocs-jupyter makes pages of scripts, and mkdocs-static-i18n of `setup.en.md`.
        endings = [".py"] if "mkdocs-jupyter" in site.config else []
        if site.generator == "mkdocs" and (language := re.search(r"\.[a-z]{2}(?:[_-]\w{2,4})?\.md$", page)):
            endings += [language[0], ".en.md"]
        for path in (inside(folder, target.lstrip("/")) for folder in folders):
            yield from _sources(path, (*PAGE_ENDINGS, *endings))


def sites_of(repository: Repository) -> Sites:
    sites: Sites = repository.memo.setdefault("sites", Sites(repository))
    return sites


@lru_cache(maxsize=32)  # every link of a site asks
def _has(setting: re.Pattern[str], config: str) -> bool:
    return bool(setting.search(config))


def _upwards(folder: str) -> Iterator[str]:
    while folder:
        yield folder
        folder = dirname(folder)
    yield ""


def _sources(path: str, endings: tuple[str, ...]) -> Iterator[str]:
    """The files from which a site may make what it serves at a path."""
    yield path
    stem = splitext(path)[0] if path.endswith(PAGE_ENDINGS) else path
    stems = [stem, join(dirname(stem), "README")] if basename(stem) == "index" else [stem]
    if not path.endswith(PAGE_ENDINGS) or path.endswith(".html"):
        yield stem
    yield from (one + ending for one in stems for ending in endings)
