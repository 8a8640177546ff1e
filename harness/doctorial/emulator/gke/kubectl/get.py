"""`kubectl get`."""

from collections.abc import Sequence

from doctorial.emulator.failures import Failure, NotModelled
from doctorial.emulator.gke.api.client import current_cluster
from doctorial.emulator.gke.controllers.delays import blocker
from doctorial.emulator.gke.kinds import Json, Kind, kind_of
from doctorial.emulator.gke.kubectl.faults import going_on
from doctorial.emulator.gke.kubectl.printing import (
    as_list,
    field,
    full_name,
    output_form,
    print_object,
    print_table,
    values_at,
)
from doctorial.emulator.gke.kubectl.selection import Target, present, say_none_found, select, targets
from doctorial.emulator.gke.objects import labels_of, name_of, namespace_of
from doctorial.emulator.gke.selectors import selected
from doctorial.emulator.gke.tables import table
from doctorial.emulator.stand_ins.call import Call


def get(call: Call) -> None:
    parsed, store, form = call.parsed, current_cluster(call).store, output_form(call, has_tables=True)[0]
    is_watching = parsed.on("--watch") or parsed.on("--watch-only")
    with going_on() as faults:
        named = targets(call, faults)
        if is_watching and len(named) != 1:
            raise Failure("error: you may only specify a single resource type")
        with store.lock:
            found, version = select(call, faults, named), store.version
        if key := parsed.value("--sort-by"):
            found.sort(key=lambda body: _sort_key(key, body))
        is_single = len(named) == 1 and bool(named[0].name)
        if not found and (faults or parsed.on("--ignore-not-found")) and (is_single or form in ("", "wide")):
            return
        if is_watching:
            _watch(call, named[0], [] if parsed.on("--watch-only") else found, version)
        elif form not in ("", "wide", "custom-columns"):
            print_object(call, found[0] if is_single else as_list(found))
        elif found or form == "custom-columns":
            _print_rows(call, found, has_kinds=len({target.kind for target in named}) > 1)
        else:
            say_none_found(call, named)


def _sort_key(path: str, body: Json) -> tuple[float, str]:
    first = next(iter(values_at(path, body)), "")
    return (first, "") if isinstance(first, int | float) else (0, str(first))


def _watch(call: Call, target: Target, found: list[Json], version: int) -> None:
    """Until the caller is stopped, or a reader who sits before it would press Ctrl-C."""
    store, has_headers = current_cluster(call).store, True
    selectors = call.parsed.value("--selector"), call.parsed.value("--field-selector")
    while True:
        if found and output_form(call, has_tables=True)[0] in ("", "wide", "custom-columns"):
            _print_rows(call, found, has_kinds=False, has_headers=has_headers)
            has_headers = False
        else:
            for body in found:
                print_object(call, body)
        if call.cloud.only_admits and not call.is_in_foreground:
            call.ledger.note("replaced", "`kubectl get --watch`", "it ends at once, since no workload runs")
            return
        if call.is_in_foreground and _has_settled(call, target, version):
            how = "it ends once the workloads that it shows have settled, where a reader presses Ctrl-C"
            call.ledger.note("replaced", "`kubectl get --watch`", how)
            return
        call.pause()
        if (changes := store.changes_since(version)) is None:
            raise NotModelled("a watch that has fallen so far behind")
        version += len(changes)
        found = [
            body
            for body in (change.body for change in changes)
            if body["kind"] == target.kind.title
            and target.name in ("", name_of(body))
            and target.namespace in ("", namespace_of(body))
            and selected([body], *selectors)
        ]


def _has_settled(call: Call, target: Target, shown_version: int) -> bool:
    cluster = current_cluster(call)
    with cluster.store.lock:
        workloads = filter(None, map(cluster.submission_of, present(call, cluster, target)))
        is_current = cluster.store.version == shown_version
        return is_current and all(one.finished or blocker(cluster, one) for one in workloads)


def _print_rows(call: Call, found: Sequence[Json], *, has_kinds: bool, has_headers: bool = True) -> None:
    form, template = output_form(call, has_tables=True)
    if form == "custom-columns":
        if bad := [column for column in template.split(",") if ":" not in column]:
            raise Failure(f"error: unexpected custom-columns spec: {bad[0]}, expected <header>:<json-path-expr>")
        headers, paths = zip(*(column.partition(":")[::2] for column in template.split(",")), strict=True)
        print_table(call, headers, [[field(path, body) for path in paths] for body in found], has_headers=has_headers)
        return
    for index, kind in enumerate(dict.fromkeys(map(kind_of, found))):
        call.write(b"\n" if index and not call.parsed.on("--no-headers") else b"")
        bodies = [body for body in found if body["kind"] == kind.title]
        print_table(call, *_columns(call, kind, bodies, has_kinds=has_kinds), has_headers=has_headers)


def _columns(call: Call, kind: Kind, bodies: list[Json], *, has_kinds: bool) -> tuple[list[str], list[list[str]]]:
    parsed = call.parsed
    headings, rows = table(kind, bodies, is_wide=parsed.value("--output") == "wide")
    columns = [(heading.upper(), [row[index] for row in rows]) for index, heading in enumerate(headings)]
    if (has_kinds or parsed.on("--show-kind")) and columns[0][0] == "NAME":
        columns[0] = "NAME", [full_name(body) for body in bodies]
    if parsed.on("--all-namespaces") and kind.is_namespaced:
        columns.insert(0, ("NAMESPACE", [namespace_of(body) for body in bodies]))
    for label in (label for value in parsed.given.get("--label-columns", []) for label in value.split(",")):
        columns.append((label.rpartition("/")[2].upper(), [labels_of(body).get(label, "") for body in bodies]))
    if parsed.on("--show-labels"):
        pairs = (sorted(labels_of(body).items()) for body in bodies)
        columns.append(("LABELS", [",".join(map("=".join, each)) or "<none>" for each in pairs]))
    return [heading for heading, _ in columns], [[cells[row] for _, cells in columns] for row in range(len(bodies))]
