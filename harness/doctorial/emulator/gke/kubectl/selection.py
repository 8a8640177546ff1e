"""Which objects a kubectl command names."""

from doctorial.emulator.failures import Failure, NotModelled
from doctorial.emulator.gke import listing
from doctorial.emulator.gke.api.client import require_context
from doctorial.emulator.gke.objects import KINDS, Item, Kind
from doctorial.emulator.gke.scheduler import Scheduler
from doctorial.emulator.stand_ins.call import Call

Found = list[tuple[Kind, Item]]


def connect(call: Call) -> str:
    """Returns the name of the context."""
    context = require_context(call)
    listing.refuse_system_namespace(namespace(call))
    return context.name


def namespace(call: Call) -> str:
    return call.parsed.value("--namespace") or "default"


def find_kind(word: str) -> Kind:
    for kind in KINDS:
        if word.lower() in (kind.name, f"{kind.name}s", kind.short, kind.singular, kind.plural):
            return kind
    raise NotModelled(f"the Kubernetes resource type {word!r}")


def every(call: Call, kind: Kind) -> list[Item]:
    """Those of one kind that the namespace and the selectors allow."""
    if namespace(call) != "default" and not call.parsed.on("--all-namespaces") and kind.items:
        return []
    selectors = call.parsed.value("--selector"), call.parsed.value("--field-selector")
    return listing.selected(call.service(Scheduler), kind, *selectors)


def targets(call: Call) -> list[tuple[Kind, str | None]]:
    """From `TYPE[,TYPE] [NAME...]` or `TYPE/NAME...`. No name means all of the kind."""
    if not (words := call.parsed.arguments):
        raise Failure("error: You must specify the type of resource.")
    named: list[tuple[Kind, str | None]]
    if all("/" in word for word in words):
        named = [(find_kind(word.partition("/")[0]), word.partition("/")[2]) for word in words]
    elif any("/" in word for word in words):
        raise Failure("error: there is no need to specify a resource type as a separate argument with TYPE/NAME")
    else:
        names: list[str | None] = [*words[1:]] or [None]
        named = [(find_kind(kind), name) for kind in words[0].split(",") for name in names]
    if any(name == "" for _, name in named):
        raise Failure("error: resource name may not be empty")
    if named[0][1] and call.parsed.value("--selector"):
        raise Failure("error: name cannot be provided when a selector is specified")
    return named


def require_names(call: Call) -> None:
    chosen = call.parsed.value("--selector") or call.parsed.value("--field-selector") or call.parsed.on("--all")
    if not chosen and not all(name for _, name in targets(call)):
        raise Failure("error: resource(s) were provided, but no name was specified", "Name one, or pass -l or --all.")


def select(call: Call, *, missing_is_fine: bool = False, by_prefix: bool = False) -> Found:
    found: Found = []
    for kind, name in targets(call):
        items = every(call, kind)
        matches = [item for item in items if name in (None, item.name)]
        matches = matches or [item for item in items if by_prefix and item.name.startswith(name or "")]
        if name and not matches and not (missing_is_fine or call.parsed.on("--ignore-not-found")):
            raise not_found(kind, name, items)
        found += [(kind, item) for item in matches]
    return found


def not_found(kind: Kind, name: str, items: list[Item]) -> Failure:
    present = f"The cluster has: {', '.join(item.name for item in items)}" if items else ""
    return Failure(f'Error from server (NotFound): {kind.plural} "{name}" not found', present)
