"""The rules. Each is a module with a `check` function, named by its file and described by its docstring."""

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
    "missing-console-script",
    "retired-command",
    "unknown-config-key",
    "key-as-flag",
    # Tools
    "unknown-subcommand",
    "unknown-flag",
    "missing-flag",
    "invalid-value",
    "wrong-arguments",
    "name-too-long",
)


RULES = {name: import_module(f"{__name__}.{name.replace('-', '_')}") for name in NAMES}
