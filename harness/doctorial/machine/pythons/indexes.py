"""The user's package index, from pip's settings and uv's, as variables for a machine that sees neither."""

import configparser
import contextlib
import functools
import os
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from urllib.parse import unquote, urlsplit

from doctorial.machine.cache import passing_folder

LISTS = ("extra-index-url", "find-links", "trusted-host")
KEYS = ("index-url", *LISTS, "cert", "no-index")
PLACES = ("index-url", "extra-index-url", "find-links")
UV_VARIABLES = {
    "UV_INDEX_URL": "index-url",
    "UV_DEFAULT_INDEX": "index-url",
    "UV_EXTRA_INDEX_URL": "extra-index-url",
    "UV_INDEX": "extra-index-url",
    "UV_FIND_LINKS": "find-links",
    "SSL_CERT_FILE": "cert",
}
PASSED_ON = ("UV_OFFLINE", "UV_NATIVE_TLS", "UV_SYSTEM_CERTS", "UV_HTTP_TIMEOUT")


def variable(key: str) -> str:
    return "PIP_" + key.upper().replace("-", "_")


def index_variables() -> dict[str, str]:
    """They hold no credentials: those go to a file that ends with this process, which NETRC names."""
    settings, logins = _settings(), []
    for key in (key for key in PLACES if key in settings):
        places = [urlsplit(place) for place in settings[key].split()]
        logins += [(url.hostname, url.username, url.password) for url in places if url.username]
        logins += [login for url in places if not url.username for login in _saved_login(url.hostname)]
        settings[key] = " ".join(url._replace(netloc=url.netloc.rpartition("@")[2]).geturl() for url in places)
    variables = {variable(key): value for key, value in settings.items()}
    variables |= {name: os.environ[name] for name in PASSED_ON if name in os.environ}
    return variables | ({"NETRC": str(_login_file(tuple(logins)))} if logins else {})


def index_files() -> list[Path]:
    """The folders and files of this machine that those variables name."""
    variables = index_variables()
    files = [Path(variables[name]) for name in ("NETRC", "PIP_CERT") if name in variables]
    for key in PLACES:
        for path in filter(None, map(local_path, variables.get(variable(key), "").split())):
            files.append(path.parent if path.name == "simple" else path)  # its pages link to files beside it
    return [path for path in files if path.is_absolute() and path.exists()]


def local_path(place: str) -> Path | None:
    url = urlsplit(place)
    return Path(unquote(url.path)) if url.scheme == "file" else None if url.scheme else Path(place)


def _settings() -> dict[str, str]:
    """Variables count for more than files, and pip's for more than uv's."""
    found = dict(_uv_files()) | dict(_pip_files())
    for name, key in UV_VARIABLES.items():
        if value := os.environ.get(name):
            words = value.replace(",", " ").split()
            found[key] = value if key == "cert" else " ".join(map(_without_name, words))
    found |= {key: value for key in KEYS if (value := os.environ.get(variable(key)))}
    return {key: " ".join(value.split()) if key in LISTS else value for key, value in found.items() if value}


def _without_name(index: str) -> str:
    name, _, url = index.partition("=")
    return url if url and "/" not in name else index


def _config_home() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")


def _pip_files() -> Iterator[tuple[str, str]]:
    chosen = os.environ.get("PIP_CONFIG_FILE", "")
    if chosen == os.devnull:
        return
    in_home = [Path.home() / ".pip", Path.home() / "Library/Application Support/pip", _config_home() / "pip"]
    folders = [Path("/etc/xdg/pip"), Path("/etc"), *in_home, Path(sys.prefix)]
    parser = configparser.RawConfigParser(strict=False)
    for path in [*(folder / "pip.conf" for folder in folders), Path(chosen)]:
        with contextlib.suppress(configparser.Error, UnicodeError):
            parser.read(path)
    for section in filter(parser.has_section, ("global", "install")):
        pairs = ((key.replace("_", "-"), value) for key, value in parser.items(section))
        yield from ((key, value) for key, value in pairs if key in KEYS)


def _uv_files() -> Iterator[tuple[str, str]]:
    chosen = os.environ.get("UV_CONFIG_FILE")
    for path in [Path(chosen)] if chosen else [Path("/etc/uv/uv.toml"), _config_home() / "uv/uv.toml"]:
        if path.is_file() and not os.environ.get("UV_NO_CONFIG"):
            import tomllib

            with contextlib.suppress(OSError, ValueError, TypeError, KeyError, AttributeError):
                table = tomllib.loads(path.read_text())
                yield from _uv_table(table | table.get("pip", {}))


def _uv_table(table: Mapping) -> Iterator[tuple[str, str]]:
    indexes = [index for index in table.get("index", []) if not index.get("explicit")]
    default = [index["url"] for index in indexes if index.get("default")] or [table.get("index-url", "")]
    others = [index["url"] for index in indexes if not index.get("default")] + table.get("extra-index-url", [])
    for key, places in zip(PLACES, (default[:1], others, table.get("find-links", [])), strict=True):
        if any(places):
            yield key, " ".join(places)


def _saved_login(host: str | None) -> Iterator[tuple[str, str, str]]:
    import netrc

    with contextlib.suppress(OSError, netrc.NetrcParseError):
        if host and (entry := netrc.netrc(os.environ.get("NETRC")).hosts.get(host)):
            yield host, entry[0].replace("%", "%25"), (entry[2] or "").replace("%", "%25")


@functools.cache
def _login_file(logins: tuple[tuple[str | None, str | None, str | None], ...]) -> Path:
    def quoted(word: str | None) -> str:
        return '"' + unquote(word or "").replace("\\", "\\\\").replace('"', '\\"') + '"'

    folder = passing_folder("doctorial-index-")
    lines = [f"machine {host} login {quoted(user)} password {quoted(password)}\n" for host, user, password in logins]
    (folder / "logins").write_text("".join(lines))
    return folder / "logins"
