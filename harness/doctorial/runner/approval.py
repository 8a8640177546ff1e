"""All that must hold before a real cluster is used. Every way to run pages passes through here."""

from collections.abc import Sequence

from doctorial.clusters.protocol import Consent
from doctorial.errors import Refusal
from doctorial.plan import Plan
from doctorial.runner.options import RunContext


def approve(context: RunContext, plans: Sequence[Plan], consent: Consent | None) -> None:
    if not context.cluster.needs_consent:
        return
    if context.options.jobs > 1:
        fix = "Leave out --jobs: pages would share this folder, your tools' settings and their image's name."
        raise Refusal("a real cluster takes one page at a time", fix=fix)
    from doctorial.runner.precheck import check_first

    check_first(context, plans)
    context.cluster.approve(plans, consent, context.secrets_for(plans))
