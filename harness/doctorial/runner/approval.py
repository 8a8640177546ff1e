"""Asks for consent before a real cluster is used. Every way to run pages passes through here."""

from collections.abc import Sequence

from doctorial.clusters.protocol import Consent
from doctorial.errors import Refusal
from doctorial.plan import Plan
from doctorial.runner.options import RunContext


def approve(context: RunContext, plans: Sequence[Plan], consent: Consent | None) -> None:
    if not context.cluster.needs_consent or not plans:
        return
    if context.options.jobs != 1:
        fix = "Leave out --jobs: pages would share your tools' settings and their image's name."
        raise Refusal("a real cluster takes one page at a time", fix=fix)
    tries = context.options.retries + 1
    again = (
        f"\nA page that fails is run again, up to {tries} times in all, so its workloads can use {tries} times as much."
        " The cap counts all tries together."
    )
    shown = (lambda preview: consent(preview + again)) if consent and tries > 1 else consent
    context.cluster.approve(plans, shown, context.secrets_for(plans))
