"""Archives the refusal of a page, so that the site does not go on citing an earlier pass of it."""

from dataclasses import replace

from doctorial.plan import Plan
from doctorial.results.records import PageResult
from doctorial.runner.options import RunContext
from doctorial.runner.recording import start_record
from doctorial.runner.storing import store


def archive_refusal(context: RunContext, plan: Plan, result: PageResult) -> PageResult:
    """Store a run with no steps. A page with no plan needs none: the site sees that it changed or cannot be read."""
    secrets = context.secrets_for([plan])
    try:
        recorder = start_record(context, plan, secrets)
        recorder.finish(result)
    except OSError as error:
        return replace(result, archive_error=f"{context.archive.folder}: {error.strerror}")
    return replace(result, archive_error=store(result, [recorder.folder], context.archive, secrets).archive_error)
