"""The rules. Each is a module, named by its file and described by its docstring.

Its `check` function judges the page's commands, and its `check_page` the rest of the page. It has one or both.
"""

from importlib import import_module

NAMES = (
    # Shell
    "space-after-backslash",
    "comment-after-backslash",
    "text-after-backslash",
    "comment-swallows-backslash",
    "missing-backslash",
    "dangling-backslash",
    "curly-quotes",
    "unbalanced-quotes",
    "syntax-error",
    "spaces-in-assignment",
    "missing-dollar",
    "markdown-in-command",
    "placeholder-as-redirection",
    "comment-cuts-command",
    "invalid-json",
    "malformed-flag",
    "unquoted-operator",
    "invisible-character",
    "history-expansion",
    # Flow
    "variable-never-set",
    "variable-misspelt",
    "variable-swallows-suffix",
    "variable-not-passed",
    "variable-unused",
    "tool-before-install",
    # Repository
    "missing-path",
    "missing-module",
    "dead-link",
    "missing-console-script",
    "retired-command",
    "unknown-extra",
    "unknown-config-key",
    "key-as-flag",
    "script-setting-unread",
    # Tools
    "unknown-subcommand",
    "unknown-flag",
    "missing-flag",
    "invalid-value",
    "wrong-arguments",
    "name-too-long",
    "pathways-version",
    "invalid-manifest",
    # Python
    "python-syntax",
    "missing-import",
)


RULES = {name: import_module(f"{__name__}.{name.replace('-', '_')}") for name in NAMES}
SHELL_RULES = {name: rule.check for name, rule in RULES.items() if hasattr(rule, "check")}
PAGE_RULES = {name: rule.check_page for name, rule in RULES.items() if hasattr(rule, "check_page")}
