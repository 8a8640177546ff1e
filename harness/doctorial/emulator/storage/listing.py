"""Pages of object names, with the JSON API's prefixes, offsets and globs."""

import re

from doctorial.emulator.storage.store import Resource, Store
from doctorial.emulator.web import ApiError, Request

PAGE = 1000
GLOB_PARTS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


def glob_pattern(glob: str) -> re.Pattern[str]:
    """`*` and `?` stop at a slash and `**` does not."""

    def translate(match: re.Match[str]) -> str:
        part = match[0]
        if len(part) > 2 and part[0] == "[":
            return "[^" + part[2:] if part[1] == "!" else part
        if len(part) > 2 and part[0] == "{":
            return "(?:" + "|".join(glob_pattern(choice).pattern for choice in part[1:-1].split(",")) + ")"
        return GLOB_PARTS.get(part) or re.escape(part)

    try:
        return re.compile(re.sub(r"\*\*/?|\[[^]\[]+\]|\{[^{}]+\}|.", translate, glob))
    except re.error as error:
        raise ApiError(400, f"Invalid glob {glob!r}: {error}") from None


def list_objects(store: Store, bucket: str, request: Request) -> Resource:
    query = request.query
    prefix, delimiter = query.get("prefix", ""), query.get("delimiter", "")
    glob = glob_pattern(query.get("matchGlob", "**"))
    limit = min(max(request.number("maxResults") or PAGE, 1), PAGE)
    try:
        after = bytes.fromhex(query.get("pageToken", "")).decode()
    except ValueError:
        raise ApiError(400, "Invalid pageToken.") from None

    page: Resource = {"kind": "storage#objects"}
    count = 0
    for name in store.names(bucket, prefix):
        if name < query.get("startOffset", "") or name >= query.get("endOffset", name + " "):
            continue
        cut = name.find(delimiter, len(prefix)) if delimiter else -1
        entry = name[: cut + len(delimiter)] if cut >= 0 else name
        if entry <= after or not glob.fullmatch(name):
            continue
        if count == limit:
            page["nextPageToken"] = after.encode().hex()
            break
        count, after = count + 1, entry
        if cut >= 0:
            page.setdefault("prefixes", []).append(entry)
        is_item = cut < 0 or (entry == name and query.get("includeTrailingDelimiter", "").lower() == "true")
        if is_item and (resource := store.stat(bucket, name)):
            page.setdefault("items", []).append(resource)
    return page
