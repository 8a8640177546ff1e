import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def python(*words):
    return subprocess.run([sys.executable, *words], cwd=ROOT, capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize(
    "command", ["pretrain", "sft", "distill", "rl", "convert", "decode", "evaluate", "metrics", "diagnostics"]
)
def test_a_command_without_its_libraries_says_what_to_install(command):
    done = python("-S", "-m", f"trainer.{command}", "steps=1")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "pip install '.[trainer]'" in done.stderr


def test_a_program_that_imports_the_trainer_keeps_its_collector_and_can_still_use_orbaxs_logger():
    done = python(
        "-c",
        "import gc, sys; before = gc.get_threshold(); import trainer.sft, trainer.checkpoints.arrays;"
        "assert gc.get_threshold() == before and 'google.cloud.logging' not in sys.modules;"
        "import orbax.checkpoint._src.logging.cloud_logger",
    )
    assert done.returncode == 0, done.stderr


def test_a_file_that_a_reward_function_leaves_open_is_flushed(tmp_path):
    (tmp_path / "reward.py").write_text(
        f"log = open({str(tmp_path / 'log')!r}, 'w')\n\ndef reward(completion, row):\n    return log.write('x')\n"
    )
    converted = python("-m", "trainer.convert", "hf_model_path=doctorial-tiny", f"base_output_directory={tmp_path}")
    assert (converted.returncode, "saved checkpoint" in converted.stdout) == (0, True)
    keys = [f"load_parameters_path={tmp_path}/0/items", f"reward_functions_path={tmp_path}/reward.py"]
    done = python("-m", "trainer.evaluate", *keys, "num_test_batches=1", "batch_size=8")
    assert done.returncode == 0, done.stderr
    assert len((tmp_path / "log").read_text()) >= 8
