"""One item of `installed`: a line as pip's requirements files have it."""

import re
import shlex
from typing import Literal, NamedTuple

from doctorial.yaml_input import Entry

OPTION = re.compile(r"(?:(-[rce])\s*|(--requirement|--constraint|--editable)[=\s]\s*)(\S.*)")
EXTRAS = re.compile(r"(.+?)(?:\[([\w\s.,-]*)\])?")
PLAIN = re.compile(r"[A-Za-z0-9]+(?:[_-][A-Za-z0-9]+)*(?:\[[A-Za-z0-9]+\])?")
URL = re.compile(r"[a-z][a-z+]*://\S+")
ARCHIVES = (".whl", ".tar.gz", ".zip")
EXAMPLE = 'Write it like installed: [".[train]", "jax>=0.4,<1", "-r requirements.txt"].'


class Requirement(NamedTuple):
    kind: Literal["name", "url", "path", "file"]  # a path is a project or an archive; a file lists requirements
    target: str  # a path or a file is given from the project's root
    extras: tuple[str, ...] = ()


def parse_requirement(text: str) -> Requirement:
    """Raises ValueError, whose text says what to write."""
    if "\n" in text or not text.strip():
        raise ValueError(f"Give each requirement an item of its own. {EXAMPLE}")
    if option := OPTION.fullmatch(text):
        target = _unquoted(option[3])
        if (option[1] or option[2]) in ("-e", "--editable"):
            return _place(target)
        return Requirement("url" if URL.fullmatch(target) else "file", target)
    if text.startswith("-"):
        raise ValueError('Of the options of pip, only -r, -c and -e go here. Put others in a file: "-r FILE".')
    if re.fullmatch(r"[^\s@]+\.(?:txt|in)", text):
        raise ValueError(f'Write "-r {text}".')
    is_path = text.startswith((".", "/")) or re.match(r"[\w.-]+/", text)
    if is_path or URL.fullmatch(text) or (text.endswith(ARCHIVES) and "@" not in text):
        return _place(text)
    return _named(text)


def read_requirement(entry: Entry) -> str:
    try:
        parse_requirement(text := entry.text().strip())
    except ValueError as error:
        raise entry.refuse(f'"{entry.text().strip()}" under installed is not a requirement', str(error)) from None
    return text


def _unquoted(text: str) -> str:
    return " ".join(shlex.split(text)) if text[0] in "\"'" and text[0] == text[-1] and len(text) > 2 else text


def _place(text: str) -> Requirement:
    found = EXTRAS.fullmatch(text)
    assert found
    if URL.fullmatch(text):
        return Requirement("url", text)
    if re.search(r"[\[\]]", found[1]) or re.match(r"\.,?\s", text):
        raise ValueError(f"Put each requirement in quotes, as an item of its own. {EXAMPLE}")
    return Requirement("path", found[1], tuple(re.findall(r"[\w.-]+", found[2] or "")))


def _named(text: str) -> Requirement:
    if PLAIN.fullmatch(text):  # so that most pages do not wait for the import below
        name, _, extra = text.rstrip("]").partition("[")
        return Requirement("name", name, (extra,) if extra else ())
    from packaging import requirements

    try:
        found = requirements.Requirement(text)
    except requirements.InvalidRequirement:
        if re.match(r"(?:python[\d.]* -m |uv )?pip3? install\b", text):
            raise ValueError(f"Leave out the command, and list what it installs. {EXAMPLE}") from None
        if text[0] in "<>=!~":
            raise ValueError(f"Put a requirement that holds a comma in quotes. {EXAMPLE}") from None
        if re.fullmatch(r"[\w.-]+\s*=\s*\d[\w.]*", text):
            raise ValueError(f"Write {re.sub(r' *= *', '==', text)}.") from None
        raise ValueError(f"Give each requirement an item of its own, as pip takes it. {EXAMPLE}") from None
    return Requirement("name", found.name, tuple(sorted(found.extras)))
