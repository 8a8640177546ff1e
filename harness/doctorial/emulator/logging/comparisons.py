"""What one comparison of a log filter means. Text is compared without regard to case, except by regular expressions."""

import json
import operator
import re
import warnings
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import unquote

from doctorial.emulator.failures import NotModelled
from doctorial.emulator.logging.entries import SEVERITIES, Entry, parse_time
from doctorial.errors import nearest

Test = Callable[[Entry], bool]

ORDERS = {"=": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
TEXTS, TIMES = ("logName", "textPayload", "insertId", "trace", "spanId"), ("timestamp", "receiveTimestamp")
FIELDS = (*TEXTS, *TIMES, "severity", "resource", "labels", "jsonPayload", "sourceLocation")
OTHER_FIELDS = ("protoPayload", "httpRequest", "operation", "traceSampled", "split", "metadata", "errorGroups")
# Google's own systems write entries of these types. Nothing here does, so an empty answer would mislead.
SILENT_RESOURCES = re.compile(
    r"k8s_(pod|node|cluster|control_plane_component)|(gke|gce|gcs|tpu)_\w+|audited_resource|.*\.com/.*"
)
SILENT_LOGS = re.compile(r"events|kubelet|container-runtime|syslog|cloudaudit.*|[\w.]+\.googleapis\.com(/.*)?")
# What a regular expression is tried on, to tell whether it asks only for entries that nothing here writes.
WRITTEN = {"resource.type": ("k8s_container", "generic_node", "global"), "logName": ("stdout", "stderr")}
UNWRITTEN = {
    "resource.type": ("k8s_pod", "k8s_node", "k8s_cluster", "gke_cluster", "gce_instance", "gcs_bucket", "tpu_worker"),
    "logName": ("events", "kubelet", "container-runtime", "syslog", "cloudaudit.googleapis.com%2Factivity"),
}
ESCAPE_OR_CLASS = re.compile(r"\\[^1-9]|\[\^?\]?(?:[^\]\\]|\\.)*\]")
NOT_IN_RE2 = re.compile(r"\(\?(<?[=!]|>|P=|\()|\\[1-9]|[*+?]\+")
ONLY_IN_RE2 = re.compile(r"\[:\^?\w+:\]|\\[pPQzC]|\(\?<\w|.\(\?[imsU]+\)|\(\?\w*U")


class InvalidFilter(Exception):
    """One that the service refuses too."""


def unquoted(word: str) -> str:
    if not word.startswith('"'):
        return word
    return re.sub(r'\\(["\\nt])', lambda found: {"n": "\n", "t": "\t"}.get(found[1], found[1]), word[1:-1])


def as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from leaves(inner)
    else:
        yield value


def values_at(value: Any, path: list[str]) -> Iterator[Any]:
    """Nothing for a missing field, and each element of a repeated one."""
    if isinstance(value, list):
        for element in value:
            yield from values_at(element, path)
    elif not path:
        yield value
    elif isinstance(value, dict) and path[0] in value:
        yield from values_at(value[path[0]], path[1:])


def search(word: str) -> Test:
    wanted = unquoted(word).casefold()
    return lambda entry: any(wanted in as_text(value).casefold() for value in leaves(entry))


def in_log(word: str) -> Test:
    wanted = unquoted(word)
    refuse_silent(SILENT_LOGS, wanted, "the log")
    return lambda entry: unquote(entry["logName"].partition("/logs/")[2]) == wanted


def refuse_silent(silent: re.Pattern[str], name: str, kind: str) -> None:
    if silent.fullmatch(unquote(name).casefold()):
        raise NotModelled(f"{kind} {name}", "The emulated logs hold containers' output and what clients write.")


def compare(keys: list[str], sign: str, word: str) -> Test:
    path, wanted = checked_path([unquoted(key) for key in keys]), unquoted(word)
    if path == ["resource", "type"] and sign in "=:":
        refuse_silent(SILENT_RESOURCES, wanted, "logging by the resource type")
    if path == ["logName"] and sign in "=:":
        refuse_silent(SILENT_LOGS, wanted.rpartition("logs/")[2], "the log")
    if (sign, word) == (":", "*"):
        return lambda entry: any(True for _ in values_at(entry, path))
    if word == "NULL_VALUE":
        raise NotModelled("NULL_VALUE in a log filter")
    if path[0] in (*TIMES, "severity"):
        return ranked(path[0], sign, wanted)
    holds = matcher(sign, word)
    if sign == "=~" and (field := ".".join(path)) in WRITTEN:
        prefix = "projects/any/logs/" if field == "logName" else ""
        unwritten = [name for name in UNWRITTEN[field] if holds(prefix + name)]
        if unwritten and not any(holds(prefix + name) for name in WRITTEN[field]):
            refuse_silent(re.compile(".*"), unwritten[0], f"logging with the {field}")
    return lambda entry: any(map(holds, values_at(entry, path)))


def checked_path(path: list[str]) -> list[str]:
    spellings = {name.lower(): name for name in (*FIELDS, *OTHER_FIELDS)}
    top, rest = spellings.get(path[0].replace("_", "").lower(), ""), path[1:]
    if top in OTHER_FIELDS:
        raise NotModelled(f"the field {top} in a log filter")
    if top == "resource":
        is_known = rest == ["type"] or (rest[:1] == ["labels"] and len(rest) <= 2)
    else:
        is_known = top in ("jsonPayload", "labels", "sourceLocation") or bool(top and not rest)
    if not is_known:
        match = None if top else nearest(path[0], FIELDS)
        raise InvalidFilter(f"Field not found: '{'.'.join(path)}'." + (f" Did you mean {match}?" if match else ""))
    if top == "labels" and len(rest) > 1:
        raise InvalidFilter(f'A label has no fields. Write labels."{".".join(rest)}".')
    return [top, *rest]


def severity_rank(text: str) -> float:
    if not text.isdecimal() and text.upper() not in SEVERITIES:
        raise ValueError(f'"{text}" is not one of {", ".join(SEVERITIES)}')
    return int(text) if text.isdecimal() else SEVERITIES[text.upper()]


def ranked(field: str, sign: str, wanted: str) -> Test:
    if sign not in ORDERS:
        raise NotModelled(f"the operator {sign} on {field} in a log filter", "Use =, !=, <, <=, > or >=.")
    rank = severity_rank if field == "severity" else parse_time
    try:
        bound = rank(wanted)
    except ValueError as error:
        raise InvalidFilter(f"Invalid value for {field}: {error}.") from None
    return lambda entry: ORDERS[sign](rank(entry.get(field, "DEFAULT")), bound)


def matcher(sign: str, word: str) -> Callable[[Any], bool]:
    if sign in ("=~", "!~"):
        pattern = regular_expression(word)
        return lambda value: isinstance(value, str) and bool(pattern.search(value)) == (sign == "=~")
    wanted = unquoted(word).casefold()
    if sign == ":":
        return lambda value: any(wanted in as_text(leaf).casefold() for leaf in leaves(value))
    number = float(wanted) if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", wanted) else None

    def holds(value: Any) -> bool:
        if isinstance(value, int | float) and not isinstance(value, bool):
            return number is not None and ORDERS[sign](value, number)
        return not isinstance(value, dict) and ORDERS[sign](as_text(value).casefold(), wanted)

    return holds


def regular_expression(word: str) -> re.Pattern[str]:
    """The service runs RE2, so only what means the same there and in Python is let through."""
    if not word.startswith('"'):
        raise InvalidFilter(f"The regular expression {word} must be in double quotes.")
    if NOT_IN_RE2.search(ESCAPE_OR_CLASS.sub("x", word)):
        raise InvalidFilter(f"Invalid regular expression {word}: RE2 has no lookaround, backreference or possessive.")
    if found := ONLY_IN_RE2.search(word[1:-1].replace("\\\\", "x")):
        raise NotModelled(f"{found[0]} in a log filter's regular expression")
    try:
        with warnings.catch_warnings(action="ignore"):
            return re.compile(word[1:-1], re.ASCII)
    except (re.error, OverflowError, RecursionError) as error:
        raise InvalidFilter(f"Invalid regular expression {word}: {error}.") from None
