"""Archives the refusal of a page, so that the site does not go on citing an earlier pass of it."""

import contextlib

from doctorial.archive.bucket import BucketError
from doctorial.archive.destinations import upload
from doctorial.archive.provenance import describe_run, new_run_id
from doctorial.archive.recorder import Recorder
from doctorial.plan import Plan
from doctorial.results.records import PageResult
from doctorial.runner.options import RunContext


def archive_refusal(context: RunContext, plan: Plan, result: PageResult) -> None:
    """Store a run with no steps. A page with no plan needs none: the site sees that it changed or cannot be read."""
    archive, secrets = context.archive, context.secrets_for([plan])
    manifest = describe_run(
        plan, context.profile.name, secrets.mask, kind=context.cluster.kind, updating=False, root=context.project.root
    )
    files = dict(zip(manifest["pages"].values(), (secrets.mask(page.text) for page in plan.pages), strict=True))
    # The run is red already. What is not uploaded stays pending, for `runs upload`.
    with contextlib.suppress(OSError, BucketError):
        if archive.folder.is_relative_to(context.project.state):
            context.project.make_state()
        recorder = Recorder(archive.folder / new_run_id(plan), manifest, files | archive.pending_note())
        recorder.finish(secrets.mask_fields(result))
        if archive.bucket:
            upload(recorder.folder, archive.bucket)
