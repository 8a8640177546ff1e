"""A rehearsal assumes the TPU VM that a page takes its reader to have."""

import pytest

from tests.harness.emulator.test_rehearsal import VM, rehearse  # noqa: F401 (a fixture)

SSH = f"gcloud compute tpus tpu-vm ssh my-trainer {VM} --command true"
CREATE = f"gcloud compute tpus tpu-vm create {{}} {VM} --accelerator-type v5p-8 --version v2-alpha-tpuv5"


def test_a_vm_that_the_page_never_makes_is_assumed(rehearse):  # noqa: F811
    outcome = rehearse(SSH)
    assert outcome.status == 0 and "the TPU VM my-trainer" in outcome.said


@pytest.mark.parametrize(
    "commands", [f"{CREATE.format('my-trainre')}\n{SSH} # here", f"{SSH} # here\n{CREATE.format('my-trainer')}"]
)
def test_a_slip_or_a_vm_that_is_made_too_late_is_not(site, rehearse, commands):  # noqa: F811
    outcome = rehearse(commands)
    assert site.blames(outcome) and "NOT_FOUND" in outcome.said
