"""Decides, before anything runs, what becomes of each page: it is run, skipped or refused, or is another's part."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from doctorial.errors import Refusal
from doctorial.installation.extras import require_extras
from doctorial.plan import Plan
from doctorial.results.records import Failure
from doctorial.runner.adopted import OLD_COMMENT, may_be_adopted
from doctorial.runner.options import RunContext, Shard, no_such_variant
from doctorial.runner.selection import Chain, Found, find_tutorials, parts_of, require_values
from doctorial.text import shown


@dataclass(frozen=True)
class Entry:
    """One variant of a page, or a page that has no plan."""

    path: Path
    chain: Chain = ()
    plan: Plan | None = None
    is_named: bool = False
    refusal: Refusal | None = None
    skipped: str = ""  # why it does not run on this profile
    vanished: Sequence[Failure] = ()  # the tests that the change took away

    @property
    def variant(self) -> str | None:
        return self.plan.variant if self.plan else None

    @property
    def ready(self) -> Plan | None:
        """Its plan, if that is to be run."""
        return None if self.refusal or self.skipped else self.plan


def make_agenda(context: RunContext, pages: Sequence[Found], vanished: Sequence[Failure] = ()) -> list[Entry]:
    entries = [entry for page in pages for entry in entries_of(context, page)]
    if pages and not entries:
        _require_variant(context)
    entries = _with_vanished(without_parts(vetted(context, entries)), vanished)
    return _share(entries, shard, context.project.root) if (shard := context.options.shard) else entries


def entries_of(context: RunContext, page: Found) -> Iterator[Entry]:
    entry = Entry(page.path, page.chain, is_named=page.is_named, refusal=page.refusal)
    if page.refusal:
        yield entry
    elif elsewhere := _routed_elsewhere(page.chain, context.profile.name):
        yield replace(entry, skipped=elsewhere)
    elif context.profile.target and not page.is_named and (unchosen := _not_chosen_for_real(context, entry)):
        yield unchosen
    else:
        try:
            plans = context.plans_for(page.chain, context.options.variants)
        except Refusal as refusal:
            yield replace(entry, refusal=refusal)
            return
        for plan in plans:
            # Its prerequisites and cleanup would test nothing of this page, and could only fail it.
            is_idle = all(step.skipped for step in plan.steps if step.page is plan.page)
            skipped = f"every step is skipped on the {context.profile.name} cluster" if is_idle else ""
            yield replace(entry, plan=plan, skipped=skipped)


def vetted(context: RunContext, entries: Sequence[Entry]) -> list[Entry]:
    """The same entries, with a refusal on each that `check` faults, or that lacks a path, an extra or a value."""
    plans = [entry.ready for entry in entries if entry.ready]
    precheck = None
    if plans and (context.options.check_first or context.cluster.needs_consent):
        from doctorial.runner.precheck import Precheck

        precheck = Precheck(context, plans)

    def vet(entry: Entry) -> Entry:
        if plan := entry.ready:
            try:
                if precheck:
                    precheck.require_clean(plan)
                context.require_declared(plan)
                require_extras(context.project.root, context.profile, [plan])
                require_values([plan])
            except Refusal as refusal:
                return replace(entry, refusal=refusal)
        return entry

    return list(map(vet, entries))


def without_parts(entries: Sequence[Entry]) -> list[Entry]:
    """A page that another requires or includes runs as part of that one, unless it was named.

    If that one does not run here, a required page runs by itself. An included one may be a fragment, and never does.
    """
    running = {entry.path for entry in entries if entry.ready}
    parts: set[Path] = set()
    for path, chain in {entry.path: entry.chain for entry in entries if entry.chain}.items():
        parts |= parts_of(chain) - (set() if path in running else {page.path for page in chain})
    return [entry for entry in entries if entry.is_named or entry.path not in parts]


def _require_variant(context: RunContext) -> None:
    """A change may select no page with the chosen tab. It is mistyped only if no page that was asked for has it."""
    asked = find_tutorials(context.project, context.options.pages)
    if not any(entry.plan for page in asked for entry in entries_of(context, page)):
        raise no_such_variant(context.options.variants, [page.chain for page in asked])


def _routed_elsewhere(chain: Chain, profile: str) -> str:
    for page in reversed(chain):
        if (names := page.front_matter.clusters) and profile not in names:
            subject = "it" if page is chain[-1] else f"it requires {shown(page.path)}, which"
            return f"{subject} runs only on {', '.join(names)}"
    return ""


def _not_chosen_for_real(context: RunContext, entry: Entry) -> Entry | None:
    """A page that only may be `init`'s is refused: to run it could cost money, and to skip it could hide a failure."""
    page, name = entry.chain[-1], context.profile.name
    if not page.front_matter.clusters and may_be_adopted(page, context.project):
        fix = (
            "Name the page, or list the profiles that run it under `clusters`, in its front matter or under `pages` "
            f"in doctorial.yaml.\nIf every page may run there, delete this line of that file: {OLD_COMMENT}"
        )
        message = f"an earlier `init` may have tagged it for rehearsal, and {name} is a real cluster"
        return replace(entry, refusal=Refusal(message, path=shown(page.path), fix=fix))
    return None


def _with_vanished(entries: list[Entry], vanished: Sequence[Failure]) -> list[Entry]:
    """Each failure goes to the first variant of its page that runs, to any other, or else to one of its own."""
    for failure in vanished:
        path = Path(failure.path).resolve()
        if not any(entry.path == path for entry in entries):
            entries.append(Entry(path))
        own = [at for at, entry in enumerate(entries) if entry.path == path]
        at = next((at for at in own if entries[at].ready), own[0])
        entries[at] = replace(entries[at], vanished=(*entries[at].vanished, failure))
    return entries


def _share(entries: Sequence[Entry], shard: Shard, root: Path) -> list[Entry]:
    """Pages are dealt out in turn, those with the most variants first. The order is the same on every machine."""
    variants = Counter[Path]()
    for entry in entries:
        variants[entry.path] += not entry.skipped
    order = sorted(variants, key=lambda path: (-variants[path], os.path.relpath(path, root)))
    own = set(order[shard.number - 1 :: shard.of])
    return [entry for entry in entries if entry.path in own]
