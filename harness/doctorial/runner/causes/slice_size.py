"""The page is for a slice that the reader's cluster has, and the profile's lacks."""

import re

from doctorial.runner.causes.above import first
from doctorial.runner.causes.config_lines import for_profile, leave_out
from doctorial.runner.causes.evidence import Evidence

OTHER_SLICE = re.compile(
    r"requested device type \S+ is not present|but the cluster only contains|The cluster has --compute-type"
    r"|the cluster has \w+ \S+ slices?, (?:each )?of"
    r"|(?:needs room for \d+ pods? with|its pods ask for:) \d+ of google\.com/tpu, \S+/gke-tpu-accelerator: "
    r"(?:tpu7x|tpu-v\d\w?(?:-lite)?-(?:pod)?slice), \S+/gke-tpu-topology: \d+(?:x\d+)+(?![\w,])"
)
SHAPES_IT = r"\b(?:clusters?|node-pools) +(?:create|update|resize|adapt|delete)"
SHAPE = ("TPU_TYPE", "COMPUTE_TYPE", "TOPOLOGY")


def gap(evidence: Evidence) -> str | None:
    """Not for a page that made its cluster, or that takes its slice from the cluster and then asks for another."""
    if not (evidence.is_emulated and (found := OTHER_SLICE.search(f"{evidence.error}\n{evidence.fault.fix}"))):
        return None
    asks_ours = any(name in SHAPE and value.source == "cluster" for name, value in evidence.plan.values.items())
    if first(evidence.above.ran, SHAPES_IT) or (asks_ours and "only contains" not in found[0]):
        return None
    profile = evidence.profile
    shrinks = profile.shrink and profile.shrink.slices
    if shrinks and "its pods ask for" in found[0]:  # it would have been given any slice that exists
        return None
    why = f"A reader's cluster may have that slice. {evidence.fault.fix}".rstrip()
    if shrinks or (profile.rehearse and profile.rehearse.workloads):
        return f"{why}\n{leave_out(evidence)}"
    return f"{why}\n{for_profile(evidence, 'To run any slice on the emulated ones', shrink={'slices': True})}"
