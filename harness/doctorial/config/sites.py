"""Reads from a site generator's own settings what it does to pages: its includes and its templates."""

from dataclasses import replace
from pathlib import Path

from doctorial import limits
from doctorial.pages import Line, ReaderSettings
from doctorial.pages.settings import IncludeMarkdown, Templating
from doctorial.text import read_file, shown
from doctorial.yaml_input import Entry, parse_yaml

MKDOCS_PLACES = ("mkdocs.yml", "mkdocs.yaml", "docs/mkdocs.yml", "docs/mkdocs.yaml")
JEKYLL_PLACES = ("docs/_config.yml", "_config.yml")
SPHINX_PLACES = ("docs/conf.py", "docs/source/conf.py")
INCLUDE_FOLDERS = ("docs", ".", "docs/_includes", "_includes", "content", "includes")
INLINE_INCLUDES = ("markdown_include.include", "markdown_include", "mdx_include")
TEMPLATE_PLUGINS = ("macros", "markdownextradata")
WORTH_READING = ("pymdownx.snippets", "include-markdown", "INHERIT", *INLINE_INCLUDES, *TEMPLATE_PLUGINS)
FLAGS = {"yes": "true", "on": "true", "True": "true", "no": "false", "off": "false", "False": "false"}
Options = dict[str, Entry]


def site_settings(root: Path) -> ReaderSettings:
    """With no `mkdocs.yml` that says where snippets lie, each page's own folder is searched too."""
    settings = ReaderSettings(
        include_folders=tuple(root / name for name in INCLUDE_FOLDERS),
        macro_files=tuple(root / place for place in SPHINX_PLACES),
    )
    if site := _first_file(root, MKDOCS_PLACES):
        return _with_mkdocs(settings, site) if any(map(read_file(site).text.__contains__, WORTH_READING)) else settings
    # Jupyter Book has a file of the same name, beside its table of contents.
    if (site := _first_file(root, JEKYLL_PLACES)) and not site.with_name("_toc.yml").exists():
        return replace(settings, templating=Templating("Jekyll's Liquid", site.parent, switch="render_with_liquid"))
    return settings


def _first_file(root: Path, places: tuple[str, ...]) -> Path | None:
    return next((root / place for place in places if (root / place).is_file()), None)


def _with_mkdocs(settings: ReaderSettings, site: Path) -> ReaderSettings:
    top, home = _inherited(site, 0), site.parent
    docs = (home / _text(top, "docs_dir", "docs")).resolve()
    extensions, plugins = _turned_on(top.get("markdown_extensions")), _turned_on(top.get("plugins"))
    folders = [docs, *settings.include_folders]
    if (snippets := extensions.get("pymdownx.snippets")) is not None:
        names = [item.text() for item in snippets["base_path"].items()] if "base_path" in snippets else ["."]
        paths = (home / name.replace("$config_dir", ".").replace("$docs_dir", str(docs)) for name in names)
        settings = replace(
            settings,
            folders=tuple(path.parent if path.is_file() else path for path in paths),
            dedent_sections="dedent_subsections" in snippets and snippets["dedent_subsections"].flag(),
        )
    if "include-markdown" in plugins:
        settings = replace(settings, include_markdown=_include_markdown(plugins["include-markdown"], docs, site))
    for name in (name for name in INLINE_INCLUDES if name in extensions):
        folders.append(home / _text(extensions[name], "base_path", "."))
        settings = replace(settings, has_inline_includes=True)
    for name in (name for name in TEMPLATE_PLUGINS if name in plugins):
        folders.append(home / _text(plugins[name], "include_dir", "."))
        module = _text(plugins[name], "module_name", "main")
        definers = (site, home / f"{module}.py", home / module / "__init__.py")
        settings = replace(settings, templating=_jinja(name, plugins[name], docs), macro_files=definers)
    return replace(settings, include_folders=tuple(folders))


def _inherited(site: Path, depth: int) -> Options:
    top = parse_yaml(read_file(site).text, shown(site), repeats=True).mapping()
    parent = site.parent / _text(top, "INHERIT", "")
    if depth > limits.INCLUDE_DEPTH or not parent.is_file():
        return top
    return _merged(_inherited(parent, depth + 1), top)


def _merged(parent: Options, child: Options) -> Options:
    """As in mkdocs, mappings are merged and all else is replaced."""
    merged = parent | child
    for name in parent.keys() & child.keys():
        if isinstance(parent[name].value, dict) and isinstance(child[name].value, dict):
            merged[name] = replace(child[name], value=_merged(parent[name].mapping(), child[name].mapping()))
    return merged


def _turned_on(listed: Entry | None) -> dict[str, Options]:
    """The options of each plugin or extension. One that `!ENV` turns on and off counts as on."""
    found: dict[str, Options] = {}
    for item in listed.items() if listed else []:
        if isinstance(item.value, str):
            found[item.value] = {}
        elif isinstance(item.value, dict):
            found |= {name: entry.value if isinstance(entry.value, dict) else {} for name, entry in item.value.items()}
    return {name: options for name, options in found.items() if _text(options, "enabled", "") != "false"}


def _text(options: Options, name: str, default: str) -> str:
    value = options[name].value if name in options else None
    if isinstance(value, list) and len(value) > 1:  # !ENV [NAME, default]
        return default if name == "enabled" else value[-1].text()
    return FLAGS.get(value, value) if isinstance(value, str) else default


def _include_markdown(options: Options, docs: Path, site: Path) -> IncludeMarkdown:
    names = options["directives"].mapping() if "directives" in options else {}
    excluded = options["exclude"].items() if "exclude" in options else []
    return IncludeMarkdown(
        docs,
        opening_tag=_text(options, "opening_tag", "{%"),
        closing_tag=_text(options, "closing_tag", "%}"),
        markdown_directive=_text(names, "include-markdown", "include-markdown"),
        text_directive=_text(names, "include", "include"),
        exclude=tuple(Line(item.text(), site, item.line) for item in excluded),
        defaults={name.replace("_", "-"): _text(options, name, "") for name in options if name != "exclude"},
    )


def _jinja(plugin: str, options: Options, docs: Path) -> Templating:
    def marks(kind: str, start: str, end: str) -> tuple[str, str]:
        return _text(options, f"j2_{kind}_start_string", start), _text(options, f"j2_{kind}_end_string", end)

    return Templating(
        f"the mkdocs plugin {plugin}",
        docs,
        switch="render_macros",
        is_default=_text(options, "render_by_default", "true") != "false",
        forced=_text(options, "force_render_paths", ""),
        statement=marks("block", "{%", "%}"),
        expression=marks("variable", "{{", "}}"),
    )
