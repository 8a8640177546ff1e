"""Chooses tabs: as few runs as reach every tab that holds a tagged block."""

from collections.abc import Sequence

from doctorial.pages.model import Block, Tab, TabSet

Choice = dict[TabSet, str]
Route = tuple[Tab, ...]


def is_shown(tabs: Route, choice: Choice) -> bool:
    return all(choice.get(tab.among) == tab.label for tab in tabs)


def choose_tabs(blocks: Sequence[Block], wanted: Sequence[str] = ()) -> list[Choice]:
    """One choice for each run. With `wanted` labels, only the runs that show them all."""
    routes = list(dict.fromkeys(block.tabs for block in blocks if block.tags and block.tabs))
    choices: list[Choice] = []
    unreached = routes
    while unreached:
        choices.append(_choose(routes, unreached, unreached[0], []))
        unreached = [route for route in unreached if not is_shown(route, choices[-1])]
    if not wanted:
        return choices or [{}]

    spelling = {tab.label.casefold(): tab.label for route in routes for tab in route}
    labels = [spelling.get(label.casefold(), label) for label in wanted]
    if matching := [choice for choice in choices if set(labels) <= set(choice.values())]:
        return matching
    choice = _choose(routes, [route for route in routes if route[-1].label in labels], (), labels)
    return [choice] if set(labels) <= set(choice.values()) else []


def _choose(routes: Sequence[Route], unreached: Sequence[Route], goal: Route, preferred: Sequence[str]) -> Choice:
    """Walk the sets in page order. As on the site, a label that is chosen once holds in every set that has it."""
    forced = dict(goal)
    clicked = [*preferred, *(tab.label for tab in reversed(goal))]
    choice: Choice = {}
    for route in routes:
        for depth, (among, label) in enumerate(route):
            if among in choice or not is_shown(route[:depth], choice):
                continue
            linked = [name for name in clicked if name in among.labels]
            fresh = [tab.label for other in unreached for tab in other if tab.among is among]
            choice[among] = forced.get(among) or [*linked, *fresh, label][0]
            clicked.append(choice[among])
    return choice
