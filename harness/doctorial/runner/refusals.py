"""Archives the refusal of a page, so that the site does not go on citing an earlier pass of it."""

import contextlib

from doctorial.archive.bucket import BucketError
from doctorial.archive.destinations import upload
from doctorial.plan import Plan
from doctorial.results.records import PageResult
from doctorial.runner.options import RunContext
from doctorial.runner.recording import start_record


def archive_refusal(context: RunContext, plan: Plan, result: PageResult) -> None:
    """Store a run with no steps. A page with no plan needs none: the site sees that it changed or cannot be read."""
    # The run is red already. What is not uploaded stays pending, for `runs upload`.
    with contextlib.suppress(OSError, BucketError):
        recorder = start_record(context, plan, context.secrets_for([plan]))
        recorder.finish(result)
        if context.archive.bucket:
            upload(recorder.folder, context.archive.bucket)
