"""Reads what Doctorial needs from a project's `mkdocs.yml`."""

from pathlib import Path

from doctorial.pages import SnippetSettings
from doctorial.text import read_file, shown
from doctorial.yaml_input import Entry, parse_yaml


def snippet_settings(root: Path) -> SnippetSettings:
    """What `mkdocs.yml` says of `pymdownx.snippets`. With no such file, each page's own folder is searched too."""
    site = root / "mkdocs.yml"
    text = read_file(site).text if site.is_file() else ""
    if "pymdownx.snippets" not in text:
        return SnippetSettings()
    extensions = parse_yaml(text, shown(site)).mapping().get("markdown_extensions")
    options: dict[str, Entry] = {}
    for extension in extensions.items() if extensions else []:
        if isinstance(extension.value, dict) and "pymdownx.snippets" in extension.value:
            options = extension.value["pymdownx.snippets"].mapping()
    names = [item.text() for item in options["base_path"].items()] if "base_path" in options else ["."]
    folders = (root / name.replace("$config_dir", ".").replace("$docs_dir", "docs") for name in names)
    return SnippetSettings(
        folders=tuple(folder.parent if folder.is_file() else folder for folder in folders),
        dedent_sections="dedent_subsections" in options and options["dedent_subsections"].flag(),
    )
