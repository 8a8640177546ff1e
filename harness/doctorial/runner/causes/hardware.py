"""The command needs a TPU, a GPU or a driver, which the reader's machine has and this one lacks."""

import re

from doctorial.runner.causes.config_lines import leave_out
from doctorial.runner.causes.evidence import Evidence

NO_TPU = re.compile(
    r"Unable to initialize backend 'tpu'|Unknown backend:? '?tpu|No (?:jellyfish|TPU) devices? found|libtpu\.so"
    r"|TPU initialization failed|/dev/(?:accel|vfio)|tpu-info: (?:command )?not found"
)
NO_GPU = re.compile(
    r"Unable to initialize backend '(?:cuda|gpu|rocm)'|Unknown backend:? '?(?:gpu|cuda)|no NVIDIA driver|NVIDIA-SMI has"
    r"|No (?:CUDA|visible) GPU|not compiled with CUDA|CUDA driver version|libcud\w+\.so|Failed to infer device type"
    r"|(?:nvidia-smi|nvcc|rocm-smi): (?:command )?not found"
)
NO_KERNEL = re.compile(r"Only interpret mode is supported on CPU|Pallas.*(?:only|not) supported on CPU")


def gap(evidence: Evidence) -> str | None:
    if not (evidence.is_here or evidence.is_emulated):  # a real cluster has what the reader's has
        return None
    # An emulated host has chips, and refuses them only where a real one would.
    lacks_tpu = evidence.is_here and NO_TPU.search(evidence.error)
    if not (lacks_tpu or NO_GPU.search(evidence.error) or NO_KERNEL.search(evidence.error)):
        return None
    return f"It needs an accelerator or its driver, which this machine lacks.\n{leave_out(evidence)}"
