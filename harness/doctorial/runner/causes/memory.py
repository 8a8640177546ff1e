"""This machine has less memory than the reader's TPU hosts."""

from doctorial.processes.memory import RAN_OUT
from doctorial.runner.causes.config_lines import for_profile, leave_out
from doctorial.runner.causes.evidence import Evidence

TOO_MANY_HOSTS = "will not fit on this machine"


def gap(evidence: Evidence) -> str | None:
    fault, profile = evidence.fault, evidence.profile
    can_shrink = evidence.is_emulated and not (profile.rehearse and profile.rehearse.workloads)
    if TOO_MANY_HOSTS in fault.message and can_shrink:
        keys = {"tpu_type": "v5p-16", "num_slices": 1, "shrink": {"slices": True}}
        return f"{fault.fix}\n{for_profile(evidence, 'To run any slice on two hosts', **keys)}"
    # A Ray job hears only that its process has died.
    if not (found := RAN_OUT.search("\n".join([fault.message, *(evidence.refusals if fault.in_workload else ())]))):
        return None
    why = "A reader's machine may have more memory."
    if found[1] and can_shrink and found[1].partition(" ")[2]:
        purpose = "To make it smaller, with keys of its own in place of KEY=VALUE"
        return f"{why}\n{for_profile(evidence, purpose, shrink={'append': {found[1]: 'KEY=VALUE'}})}"
    return f"{why}\n{leave_out(evidence)}"
