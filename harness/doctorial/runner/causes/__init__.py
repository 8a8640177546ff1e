"""Decides whose fault a failure is, from evidence. Each kind of gap is one file, and one line of `KINDS`.

A kind returns a fix if the failure is of its kind, and so a gap. What no kind claims is the page's or the workload's.
"""

from collections.abc import Callable
from dataclasses import replace

from doctorial.runner.causes import (
    cloud_state,
    containment,
    credentials,
    given_value,
    hardware,
    memory,
    missing_file,
    missing_software,
    network,
    not_modelled,
    prompt,
    shrunk,
    skipped_output,
    slice_size,
    timeout,
    unbound_name,
    unfilled_blank,
    unset_variable,
)
from doctorial.runner.causes.advice import advice
from doctorial.runner.causes.evidence import Evidence
from doctorial.shell.verdict import Fault

__all__ = ["Evidence", "decide"]

# The first to answer decides. Those that know come before those that read the output.
KINDS: tuple[Callable[[Evidence], str | None], ...] = (
    memory.gap,
    not_modelled.gap,
    prompt.gap,
    timeout.gap,
    unset_variable.gap,
    unbound_name.gap,
    unfilled_blank.gap,
    shrunk.gap,
    credentials.gap,
    network.gap,
    hardware.gap,
    containment.gap,
    slice_size.gap,
    given_value.gap,
    missing_software.gap,
    cloud_state.gap,
    missing_file.gap,
    skipped_output.gap,
)


def decide(evidence: Evidence) -> Fault:
    """The fault, with its cause and its fix. Its message stays as it is, since baselines record that."""
    for kind in KINDS:
        if (fix := kind(evidence)) is not None:
            return replace(evidence.fault, fix=fix, is_gap=True)
    return replace(evidence.fault, fix=advice(evidence))
