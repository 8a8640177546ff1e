"""Gathers what a run asks of the reader's machine from its profile, its plan and its options."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from doctorial.machine.setup import Setup
from doctorial.plan import Plan
from doctorial.runner.options import RunContext

# A page must not open a folder to itself: by its own default, or by asking for a name that the environment holds.
NOT_THE_USERS = ("default", "cluster", "environment")
FOR_ONE_PAGE = ("--set", "--env-file", "pages:")


def setup_for(context: RunContext, plan: Plan | None, run_folder: Path) -> Setup:
    """A new `doctorial shell` has no plan."""
    profile, options = context.profile, context.options
    setup = Setup(
        contain=profile.contain,
        writable=profile.writable,
        python=profile.python,
        images={glob: image.python for glob, image in profile.images.items()},
        shrink=profile.shrink,
        values={**context.cluster.values, **context.sources.chosen_values()} if profile.shrink else {},
        # --from compares it with the project, and a clone that a rehearsal skips leads to it.
        needs_copy=options.keep or bool(options.resume_from or (profile.rehearse and plan and plan.start == "empty")),
        run_folder=run_folder,
    )
    if not plan:
        return replace(setup, named=_paths_among(context.sources.chosen_values()))
    values = [*plan.given.values(), *plan.values.values()]
    named = _paths_among({one.name: one.text for one in values if one.text and one.source not in NOT_THE_USERS})
    inherited = _paths_among({one.name: one.text for one in values if one.text and one.source == "environment"})
    setup = replace(setup, named=named, inherited=inherited)
    own = {one.name: one.text for one in values if one.text and one.source in FOR_ONE_PAGE and not one.secrets}
    text = "\n".join(line.text for page in plan.pages for line in page.lines)
    setup = replace(setup, for_page=own, text=text, page=plan.page.path)
    installed = [line.text for line in plan.installed]
    lines = (page.front_matter.folder for page in reversed(plan.pages))
    line = next((line for line in lines if line and line.text == plan.folder), None)
    return replace(setup, installed=installed, start=plan.start, folder=plan.folder, folder_line=line)


def _paths_among(values: Mapping[str, str]) -> dict[str, Path]:
    return {name: Path(text) for name, text in values.items() if text.startswith("/") and "\0" not in text}
