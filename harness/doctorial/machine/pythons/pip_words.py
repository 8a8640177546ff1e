"""Reads `pip install` with pip's own parser, so that its flags, settings and errors are pip's, and words it for uv."""

import os
import re
from collections.abc import Mapping, Sequence
from optparse import Values
from pathlib import Path

from doctorial.machine.pythons.accelerators import WHEEL_PAGE

EMPTY_INDEX = "file:///no-index"
TRUE = ("1", "true", "yes", "on")
SWITCHES = {
    "force_reinstall": "--reinstall",
    "ignore_installed": "--reinstall",
    "ignore_dependencies": "--no-deps",
    "pre": "--prerelease=allow",
    "require_hashes": "--require-hashes",
    "dry_run": "--dry-run",
}
LISTS = {"requirements": "-r", "trusted_hosts": "--allow-insecure-host"}
EDITABLE_URL = re.compile(r"(?m)^(?:-e|--editable)[= ]*(?=git\+)")  # uv installs these only in the usual way
NAMES_INDEX = re.compile(r"-[Uq]*i|--index")


def read_pip(words: Sequence[str]) -> tuple[Values, list[str]] | None:
    """The options and requirements, or None if this is no `install`. Ends the process on a wrong flag, as pip does."""
    from pip._internal.cli.main_parser import create_main_parser
    from pip._internal.commands import create_command

    _, rest = create_main_parser().parse_args(list(words))
    if rest[:1] != ["install"]:
        return None
    (words := list(words)).remove("install")
    return create_command("install").parse_args(words)


def uv_words(given: Sequence[str], options: Values, requirements: Sequence[str]) -> list[str]:
    # pip reads nothing that a project has written for uv.
    words = ["install", "--no-config", "--no-sources"]
    words += dict.fromkeys(flag for name, flag in SWITCHES.items() if getattr(options, name, False))
    words += [word for name, flag in LISTS.items() for value in getattr(options, name) for word in (flag, value)]
    words += [f"--constraints={_as_url(file)}" for file in options.constraints]
    words += [EDITABLE_URL.sub("", f"--editable={place}") for place in options.editables]
    if any(map(NAMES_INDEX.match, given)):
        words.append(f"--default-index={options.index_url}")
    if options.upgrade:
        words += _upgrades(options, requirements)
    words += [f"--group={group}" for group in map(_group, getattr(options, "dependency_groups", []))]
    words += [f"--no-binary={name}" for name in sorted(options.format_control.no_binary)]
    words += [f"--only-binary={name}" for name in sorted(options.format_control.only_binary)]
    words += [f"--config-setting={key}={value}" for key, value in (options.config_settings or {}).items()]
    words += [f"--find-links={place}" for place in options.find_links if _is_nearby(place)]
    if ":all:" in getattr(getattr(options, "release_control", None), "all_releases", ()) and "pre" not in vars(options):
        words.append(SWITCHES["pre"])
    if "--no-index" in given:  # as a mere setting, it still lets our own packages be taken
        words.append("--no-index")
    if not options.build_isolation:
        words.append("--no-build-isolation")
    if options.python_version:
        words.append("--python-version=" + ".".join(map(str, options.python_version)))
    return [*words, "--", *requirements]


def _as_url(file: str) -> str:
    """uv splits a plain path at its spaces."""
    return file if "://" in file else Path(file).absolute().as_uri()


def _upgrades(options: Values, requirements: Sequence[str]) -> list[str]:
    """pip upgrades only the packages that it is given, where uv would also upgrade all that they need."""
    if options.requirements or options.upgrade_strategy == "eager":
        return ["--upgrade"]
    names = (re.match(r"[A-Za-z0-9][\w.-]*(?=$|[\[ <>=!~;@])", requirement) for requirement in requirements)
    return [f"--upgrade-package={name[0]}" for name in names if name and not name[0].endswith((".whl", ".gz"))]


def _group(group: str | tuple[str, str]) -> str:
    return group if isinstance(group, str) else ":".join(group)


def _is_nearby(place: str) -> bool:
    """A folder that the command itself names is looked in at once, before any index."""
    return Path(place).exists() and place not in os.environ.get("PIP_FIND_LINKS", "").split()


def index_of_options(options: Values) -> dict[str, str]:
    url, extra = (EMPTY_INDEX, []) if options.no_index else (options.index_url, options.extra_index_urls)
    return _for_uv(url, extra, options.find_links, options.cert, options.proxy)


def index_of_variables(environment: Mapping[str, str]) -> dict[str, str]:
    """For `uv pip`, whose own variables count for more."""
    extra, links = (environment.get(name, "").split() for name in ("PIP_EXTRA_INDEX_URL", "PIP_FIND_LINKS"))
    default = "" if environment.get("UV_INDEX_URL") else environment.get("PIP_INDEX_URL", "")
    if environment.get("PIP_NO_INDEX", "").lower() in TRUE:
        default, extra = EMPTY_INDEX, []
    index = _for_uv(default, extra, links, environment.get("PIP_CERT"), None)
    index["UV_INDEX_STRATEGY"] = "unsafe-best-match" if extra else ""  # as pip reads them
    index["UV_INSECURE_HOST"] = environment.get("PIP_TRUSTED_HOST", "")
    return {name: environment.get(name) or value for name, value in index.items() if value}


def _for_uv(url: str, extra: list[str], links: list[str], cert: str | None, proxy: str | None) -> dict[str, str]:
    from pip._internal.models.index import PyPI

    # pip only warns of a folder that is not there.
    links = [place for place in links if not WHEEL_PAGE.match(place) and ("://" in place or Path(place).exists())]
    variables = {
        "UV_DEFAULT_INDEX": "" if url.rstrip("/") == PyPI.simple_url else url,
        "UV_EXTRA_INDEX_URL": " ".join(dict.fromkeys(extra)),
        "UV_FIND_LINKS": ",".join(dict.fromkeys(links)),
        "SSL_CERT_FILE": cert,
        "ALL_PROXY": proxy,
    }
    return {name: value for name, value in variables.items() if value}
