"""All that must hold before a real cluster is used. Every way to run pages passes through here."""

from __future__ import annotations

import os
import shlex
from collections.abc import Callable, Sequence

from doctorial.checks.precheck import check_first
from doctorial.clusters.real.cluster import RealCluster
from doctorial.clusters.real.health import require_ready
from doctorial.clusters.real.journal import unattended
from doctorial.clusters.real.preview import expected_submissions, preview
from doctorial.clusters.real.tools import secrets_among
from doctorial.errors import Refusal
from doctorial.plan import Plan
from doctorial.runner.options import RunContext
from doctorial.secrets import Secrets


def approve(context: RunContext, plans: Sequence[Plan], consent: Callable[[str], None] | None) -> None:
    """`consent` is shown what the run will do, and raises a Refusal unless it may."""
    cluster = context.cluster
    assert isinstance(cluster, RealCluster)
    if cluster.is_approved:
        return
    if context.options.jobs > 1:
        fix = "Leave out --jobs: pages would share this folder, your tools' settings and their image's name."
        raise Refusal("a real cluster takes one page at a time", fix=fix)
    check_first(context.project, plans)
    for unseen in (one for plan in plans for one in expected_submissions(plan) if one.is_unseen):
        fix = "Call it as `xpk`, from PATH. Change PATH, or activate an environment, in an earlier command."
        raise unseen.line.refuse("a workload that xpk submits this way could not be watched, counted or deleted", fix)
    text = preview(cluster.name, cluster.target, plans)
    if unattended(context.project.state):
        text += f"\nAn earlier run may have left workloads. See: doctorial clean --cluster {shlex.quote(cluster.name)}"
    if not consent:
        raise Refusal(f"{text}\nNothing was run, because nobody was asked", fix="Use `doctorial run`.")
    consent(text)
    try:
        require_ready(cluster.target)
    except Refusal as refusal:
        raise Refusal(Secrets(secrets_among(os.environ)).mask(refusal.message), fix=refusal.fix) from None
    cluster.is_approved = True
