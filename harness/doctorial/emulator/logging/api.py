"""The two calls of the Logging API by which google-cloud-logging writes and lists entries."""

import json
import zlib
from typing import Any

from doctorial.emulator import names
from doctorial.emulator.failures import NotModelled
from doctorial.emulator.logging.comparisons import InvalidFilter
from doctorial.emulator.logging.entries import SEVERITIES, Entry, format_time, log_name, parse_time, read_json
from doctorial.emulator.logging.store import LONGEST_LINE, LogStore, position
from doctorial.emulator.web import ApiError, Request, Response, json_response

DEFAULT_PAGE, LARGEST_PAGE = 50, 1000


def answer(logs: LogStore, request: Request, host: str, path: str) -> Response:
    calls = {("POST", "v2/entries:write"): write_entries, ("POST", "v2/entries:list"): list_entries}
    if (request.method, path) not in calls:
        raise NotModelled(f"Cloud Logging: {request.method} /{path}")
    return json_response(calls[request.method, path](logs, read_json(request.body.read())))


def write_entries(logs: LogStore, body: dict[str, Any]) -> dict[str, Any]:
    shared = {name: body[name] for name in ("logName", "resource") if name in body}
    entries, errors = [], []
    for entry in body["entries"]:
        labels = body.get("labels", {}) | (entry.get("labels") or {})
        try:
            entries.append(checked(shared | entry | ({"labels": labels} if labels else {})))
        except ApiError as error:
            errors.append(error)
    if not (body.get("dry_run") or body.get("dryRun")) and (not errors or body.get("partialSuccess")):
        for entry in entries:
            logs.write(entry)
    if errors:
        raise errors[0]
    return {}


def checked(entry: Entry) -> Entry:
    """In the form in which it is listed."""
    if not entry.get("logName", "").startswith(log_name("")):
        raise ApiError(403, f"Permission 'logging.logEntries.create' denied on {entry.get('logName')}.")
    if not entry.get("resource", {}).get("type"):
        raise ApiError(400, "A monitored resource must be specified for each log entry.")
    if len(json.dumps(entry, ensure_ascii=False)) > LONGEST_LINE:
        raise ApiError(400, "Log entry exceeds maximum size of 256.0K.")
    if "severity" in entry:
        entry["severity"] = {rank: name for name, rank in SEVERITIES.items()}.get(entry["severity"], entry["severity"])
        if entry["severity"] not in SEVERITIES:
            raise ApiError(400, f"Invalid value at 'severity': {entry['severity']!r}")
    if "timestamp" in entry:
        entry["timestamp"] = format_time(parse_time(entry["timestamp"]))
    if not isinstance(entry.get("insertId", ""), str):
        raise ApiError(400, "Invalid value at 'insert_id': it must be a string.")
    return entry


def list_entries(logs: LogStore, body: dict[str, Any]) -> dict[str, Any]:
    """A page token holds the last entry's place, so that one which arrives between pages repeats none."""
    for name in body["resourceNames"]:
        if name.count("/") != 1 or not name.startswith("projects/"):
            raise NotModelled(f"reading the logs of {name}")
        if name != f"projects/{names.PROJECT}":
            raise ApiError(403, f"Permission denied for all log views of {name}.")
    text, order = body.get("filter", ""), body.get("orderBy") or "timestamp asc"
    if order not in ("timestamp asc", "timestamp desc"):
        raise ApiError(400, 'order_by must be "timestamp asc" or "timestamp desc".')
    if not 0 < (size := body.get("pageSize") or DEFAULT_PAGE) <= LARGEST_PAGE:
        raise ApiError(400, f"page_size must be between 0 and {LARGEST_PAGE}.")
    newest_first, question = order.endswith("desc"), str(zlib.crc32(f"{order}{text}".encode()))
    try:
        found = logs.query(text, newest_first=newest_first)
    except InvalidFilter as error:
        raise ApiError(400, str(error)) from None
    if token := body.get("pageToken"):
        asked, *place = token.split(" ", 2)
        if asked != question:
            raise ApiError(400, "page_token does not match the other arguments of the request.")
        last = tuple(place)
        found = [entry for entry in found if (position(entry) < last if newest_first else position(entry) > last)]
    more = {"nextPageToken": " ".join([question, *position(found[size - 1])])} if len(found) > size else {}
    return {"entries": found[:size], **more} if found else {}
