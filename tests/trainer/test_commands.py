"""The commands from end to end, in this process, on local paths."""

import json
import shutil
import sys
import types

import numpy as np
import pytest

from trainer import hosts
from trainer.checkpoints import arrays, folders
from trainer.errors import Failure, InputError


def parameters(path):
    return arrays.restore_to_host(folders.find("path", str(path)))


def test_rl_learns_a_users_reward_on_a_users_data(call, base, read_metrics, tmp_path):
    numbers = [str(10000 + 1237 * index) for index in range(64)]
    rows = [{"prompt": f"Sort {number}", "digits": number} for number in numbers]
    (tmp_path / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    (tmp_path / "echo.py").write_text("def reward(completion, row):\n    return completion == row['digits']\n")
    call(
        "rl",
        *(f"load_parameters_path={base}", f"base_output_directory={tmp_path}", "run_name=echo"),
        *(f"hf_train_files={tmp_path}/rows.jsonl", f"reward_functions_path={tmp_path}/echo.py"),
        *("rl.loss_algo=gspo-token", "rl.num_iterations=2", "learning_rate=3e-4", "num_batches=12"),
        *("max_target_length=20", "rl.grpo_epsilon=0.02"),
    )
    rewards = [step["reward"] for step in read_metrics(tmp_path / "echo")]
    assert len(rewards) == 12
    assert rewards[-1] > rewards[0] + 0.2
    # GSPO clips whole completions, of which a step's two updates see 256. GRPO would clip parts of them.
    clipped = np.array([256 * step["clip_fraction"] for step in read_metrics(tmp_path / "echo")])
    assert clipped.max() > 1
    np.testing.assert_allclose(clipped, clipped.round(), atol=1e-3)


def test_a_resumed_run_ends_where_an_undisturbed_one_does(call, read_metrics, tmp_path, capsys):
    (tmp_path / "text.jsonl").write_text("".join(f'{{"text": "line {n} of the text"}}\n' for n in range(20)))
    arguments = (
        *("pretrain", "run_name=run", f"base_output_directory={tmp_path}", f"hf_train_files={tmp_path}/text.jsonl"),
        *("steps=6", "checkpoint_period=2", "per_device_batch_size=1", "max_target_length=16"),
        *("base_num_decoder_layers=1", "ici_fsdp_parallelism=2"),
    )
    call(*arguments)
    steps = tmp_path / "run" / "checkpoints"
    undisturbed, losses = parameters(steps / "5" / "items"), [step["loss"] for step in read_metrics(steps.parent)]
    assert sorted(path.name for path in steps.iterdir()) == ["2", "4", "5"]
    assert losses[-1] < losses[0] - 0.5

    shutil.rmtree(steps / "5")
    (steps / "4" / "items" / folders.MANIFEST).unlink()  # as if the run had died during this save
    with pytest.raises(InputError, match="cannot resume with learning_rate=0"):
        call(*arguments, "learning_rate=0")
    call(*arguments)
    assert "resumed after step 2" in capsys.readouterr().out
    np.testing.assert_equal(parameters(steps / "5" / "items"), undisturbed)
    assert [step["loss"] for step in read_metrics(steps.parent)] == losses


def test_a_model_that_did_not_change_misses_the_gain(call, base, capsys):
    with pytest.raises(Failure, match=r"reward gain, 0.0000, is below min_reward_gain=0.2") as failure:
        call("evaluate", f"load_parameters_path={base}", f"baseline_parameters_path={base}", "min_reward_gain=0.2")
    assert failure.value.status == 1
    assert 0.2 < float(capsys.readouterr().out.split("\nmean reward: ")[1].split()[0]) < 0.4


def test_decode_completes_a_prompt_with_tensor_sharding(call, base, capsys):
    call("decode", f"load_parameters_path={base}", "prompt=Reverse stop", "ici_tensor_parallelism=2")
    assert capsys.readouterr().out.endswith("completion: pots\n")


def test_pathways_is_initialised_when_the_pod_asks_for_it(monkeypatch):
    calls = []
    monkeypatch.setitem(sys.modules, "pathwaysutils", types.SimpleNamespace(initialize=lambda: calls.append(1)))
    hosts.start()
    assert not calls
    monkeypatch.setenv("JAX_PLATFORMS", "proxy")
    hosts.start()
    assert calls == [1]
    monkeypatch.setitem(sys.modules, "pathwaysutils", None)
    with pytest.raises(InputError, match="pip install pathwaysutils"):
        hosts.start()
