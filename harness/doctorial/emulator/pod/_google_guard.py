"""Stops the calls to Google that `_google_cloud.py` does not redirect. Each ends the page as a gap."""

import _google_cloud
import _ray_machine

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

METADATA = ("metadata", "metadata.google.internal", "metadata.goog", "169.254.169.254")

is_installed = False


def install() -> None:
    global is_installed
    if not is_installed:
        is_installed = True
        _google_cloud.add_patches(PATCHES)


def check(host: object, client: str = "") -> None:
    text = host.decode(errors="replace") if isinstance(host, bytes) else host if isinstance(host, str) else ""
    name = text.lower().rstrip(".").removeprefix("::ffff:")
    if name in METADATA or f".{name}".endswith(".googleapis.com"):
        _ray_machine.refuse(f"a call to {name}{client and ' by '}{client}")


def host_in(target: str) -> str:
    """Of a URL, or of HOST:PORT."""
    place = target.partition("://")[2].lstrip("/") or target.removeprefix("dns:")
    return place.split("/")[0].split("?")[0].rpartition("@")[2].partition(":")[0]


def guard(owner: object, name: str, look: "Any") -> None:
    """`look` gets each call's arguments first."""
    original = getattr(owner, name)

    def guarded(*args: object, **options: object) -> object:
        look(*args, **options)
        return original(*args, **options)

    setattr(owner, name, guarded)


def patch_socket(module: "Any") -> None:
    for name in ("getaddrinfo", "gethostbyname", "gethostbyname_ex"):
        guard(module, name, lambda host, *_, **__: check(host))
    for name in ("connect", "connect_ex"):
        guard(module.socket, name, lambda _, place: check(place[0] if isinstance(place, tuple) else ""))


def patch_http(module: "Any") -> None:
    """By way of a proxy, a client never looks the name up."""
    guard(module.HTTPConnection, "set_tunnel", lambda _, host, *__, **___: check(host_in(host)))
    guard(
        module.HTTPConnection, "putrequest", lambda _, method, url, *__, **___: check(host_in(url) * (url[:1] != "/"))
    )


def patch_grpc(module: "Any") -> None:
    guard(module.Channel, "__init__", lambda _, target, *__, **___: check(host_in(target), "gRPC"))


PATCHES = {
    "socket": patch_socket,
    "http.client": patch_http,
    **dict.fromkeys(("grpc._channel", "grpc.aio._channel"), patch_grpc),
}
