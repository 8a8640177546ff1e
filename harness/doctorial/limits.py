"""Bounds on input, far above real use. docs/pages.md states them. Output has none."""

FILE_BYTES = 4 * 2**20  # one page with all that it includes, a config file, an env file or a file of manifests
NOTEBOOK_BYTES = 100 * 2**20  # with its pictures and outputs. Its cells' own text counts as a page.
NESTING = 40  # lists, quotes, admonitions and tabs in Markdown; quotes, substitutions and commands in bash; YAML
INCLUDE_DEPTH = 20  # snippets in snippets, and pages that require pages
INCLUDES = 1000  # on one page
YAML_VALUES = 100_000  # once aliases are expanded
MANIFESTS = 1000  # in one kubectl command
