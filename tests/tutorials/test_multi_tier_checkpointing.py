import pytest

from tests.tutorials.planted import cases

pytestmark = pytest.mark.slow
NAME, PAGE = "multi_tier_checkpointing", "multi_tier_checkpointing.md"
SOURCES = ("--variant", "Local sources")
SWITCH = "enable_multi_tier_checkpointing=true "
LOCAL_KEYS = f"""{SWITCH}local_checkpoint_directory=/local local_checkpoint_period=20 \\
  multi_tier_checkpointing_backup_interval_steps=50"""

# What is left out, the step that fails, and the cause.
MISTAKES = {
    "configuration": ("kubectl apply -f checkpointing.yaml\n", "train", "no CheckpointConfiguration is applied"),
    "mount": ("  --mtc-enabled --ramdisk-directory /local \\\n", "train", "no RAM disk is mounted there"),
    "switch": (SWITCH, "train", "without enable_multi_tier_checkpointing=true"),
    "local saving": (LOCAL_KEYS, "local-saves", "saved locally: nothing. Is enable_multi_tier_checkpointing on?"),
}


@pytest.mark.parametrize("mistake", cases(MISTAKES, planted="mount"))
def test_leaving_something_out_fails_the_page_with_the_cause(tutorial, mistake):
    left_out, step, cause = MISTAKES[mistake]
    run = tutorial(NAME, *SOURCES, edit=(PAGE, left_out, ""))
    assert (run.status, run.failed_step) == (1, step)
    assert cause in " ".join([run.failure["message"], run.failure["fix"], *run.failure["output"]])


def test_the_page_passes_when_log_entries_arrive_late(tutorial, monkeypatch):
    monkeypatch.setenv("DOCTORIAL_LOG_DELAY", "8s")
    run = tutorial(NAME, "--variant", "Release package")
    assert run.status == 0, run.said
