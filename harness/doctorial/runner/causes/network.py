"""A host that a reader reaches is out of reach here. Nothing is probed to find out."""

import re

from doctorial.errors import nearest
from doctorial.runner.causes.config_lines import leave_out
from doctorial.runner.causes.evidence import Evidence

UNREACHED = re.compile(
    r"(?i)could not resolve (?:host|proxy)|unable to resolve host|temporary failure (?:in name )?resol|no such host"
    r"|name or service not known|nodename nor servname|network is unreachable|no route to host|failed to resolve '"
    r"|dns error|getaddrinfo|failed to connect to|max retries exceeded with url|couldn't (?:connect to|reach) '"
    r"|tunnel (?:connection )?failed|ProxyError|urlopen error timed out"
)
OFFLINE = re.compile(r"LocalEntryNotFoundError|OfflineModeIsEnabled|(?i:offline mode is enabled|outgoing traffic has)")
HOST = re.compile(
    r"(?:://|host(?:name| address)?[:= ]+|(?:connect to|resolve|lookup) (?!host|proxy))['\u2018]?(?!https?:)(\w[\w.-]*)"
)
# What no reader reaches either, unless the page has started it.
NOT_OUTSIDE = re.compile(r"[^.]+|127\..*|0\.0\.0\.0|.*\.(?:svc|local|invalid|test|example)|(?:.*\.)?example\.\w+")
WELL_KNOWN = ("github.com", "raw.githubusercontent.com", "huggingface.co", "storage.googleapis.com", "astral.sh")
READERS_LOGIN = re.compile(r"\b(?:ssh|scp|rsync)\b.* (?:user(?:name)?|you|your[\w-]+)@")
SLIP = 0.88


def gap(evidence: Evidence) -> str | None:
    if not (UNREACHED.search(evidence.error) or OFFLINE.search(evidence.error)):
        return None
    hosts = [host.rstrip(".") for host in HOST.findall(evidence.error)]
    host = next((one for one in hosts if not NOT_OUTSIDE.fullmatch(one)), "")
    if not host and READERS_LOGIN.search(evidence.typed):
        return f"A reader puts their own login and machine here.\n{leave_out(evidence)}"
    if (hosts and not host) or (host not in WELL_KNOWN and nearest(host, WELL_KNOWN, SLIP)):
        return None
    why = f"This run could not reach {host or 'the network'}, and a reader may. Check the name, and the network."
    return f"{why}\n{leave_out(evidence)}"
