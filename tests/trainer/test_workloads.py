"""Real processes, joined by jax.distributed, with their checkpoints on gs://."""

import json
import re
from pathlib import Path
from urllib.parse import quote
from urllib.request import ProxyHandler, build_opener

import numpy as np
import pytest
import safetensors.numpy

from trainer.model import hub

BASE = "gs://demo/base/0/items"
RL = f"load_parameters_path={BASE}", "base_output_directory=gs://demo/runs", "rl.num_iterations=2"


def passes(results):
    assert [status for status, _ in results] == [0] * len(results), results
    return results[0][1]


@pytest.fixture(scope="module", autouse=True)
def converted(launch):
    passes(launch("convert", "hf_model_path=doctorial-tiny", "base_output_directory=gs://demo/base"))


def evaluate(launch, run):
    trained = f"load_parameters_path=gs://demo/runs/{run}/checkpoints/actor/latest/model_params"
    [(status, log)] = launch("evaluate", trained, f"baseline_parameters_path={BASE}", "min_reward_gain=0.2")
    assert "reward gain: " in log, log
    print(run, *re.findall(r"^.*reward.*: .*\d$", log, re.MULTILINE), sep="; ")
    return status, float(re.search(r"^reward gain: (.*)", log, re.MULTILINE)[1])


def test_a_checkpoint_comes_back_from_the_bucket_bit_for_bit(launch, tmp_path):
    passes(launch("convert", f"load_parameters_path={BASE}", f"base_output_directory={tmp_path}"))
    bundled = Path(hub.__file__).parent / "tiny"
    np.testing.assert_equal(*(safetensors.numpy.load_file(f / "model.safetensors") for f in (tmp_path, bundled)))
    for name in ("config.json", "tokenizer.json", "tokenizer_config.json"):
        assert (tmp_path / name).read_text() == (bundled / name).read_text()


def test_data_and_rewards_are_read_from_the_bucket(launch, storage):
    contents = {
        "rows.jsonl": '{"prompt": "Copy abc", "score": 0.25}\n{"prompt": "Copy xyz", "score": 1}\n',
        "mine.py": "def reward(completion, row):\n    return row['score'] * (completion == row['prompt'][5:])\n",
    }
    for name, text in contents.items():
        url = f"{storage.url}/upload/storage/v1/b/demo/o?uploadType=media&name={name}"
        build_opener(ProxyHandler({})).open(url, text.encode()).close()
    files = "hf_eval_files=gs://demo/rows.jsonl", "reward_functions_path=gs://demo/mine.py"
    [(status, log)] = launch("evaluate", RL[0], *files, "decode_sampling_temperature=0", "min_reward=0.7")
    assert "mean reward: 0.625" in log
    assert "is below min_reward=0.7" in log
    assert status == 1


def test_two_hosts_learn_with_the_losses_of_one(launch, storage):
    def metrics(run):
        name = quote(f"runs/{run}/metrics/from_step_00000000.jsonl", safe="")
        with build_opener(ProxyHandler({})).open(f"{storage.url}/storage/v1/b/demo/o/{name}?alt=media") as reply:
            return [json.loads(line) for line in reply]

    log = passes(launch("rl", *RL, "run_name=two", "learning_rate=3e-4", hosts=2, devices=4))
    passes(launch("rl", *RL, "run_name=one", "learning_rate=3e-4"))
    assert "hosts: 2, devices: 8" in log
    assert re.findall(r"^completed step: (\d+),", log, re.MULTILINE) == [str(step) for step in range(20)]
    # Only the first steps: in the end a rounding error tips one sampled token, and the runs part.
    for one, two in zip(metrics("one")[:3], metrics("two")[:3], strict=True):
        for name in ("loss", "gradient_norm", "kl", "reward"):
            assert two[name] == pytest.approx(one[name], abs=1e-4)
    status, gain = evaluate(launch, "two")
    assert status == 0
    assert gain >= 0.2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["base_output_directory=gs://demo/x", "batch_size=3", "rl.num_generations=2"], "batch_size a multiple of 2"),
        (["base_output_directory=gs://no-such-bucket/x"], "the bucket gs://no-such-bucket does not exist"),
        (["base_output_directory=local"], "the hosts do not share"),
    ],
)
def test_every_host_reports_a_fault_and_ends(launch, arguments, message):
    for status, log in launch("rl", RL[0], "run_name=fault", *arguments, hosts=2, devices=2):
        assert message in log
        assert "Traceback" not in log
        assert status == 2


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 1, 2])
@pytest.mark.parametrize("algorithm", ["grpo", "gspo-token"])
def test_held_out_reward_rises_with_every_seed(launch, algorithm, seed):
    run = f"{algorithm}-{seed}"
    settings = f"run_name={run}", f"rl.loss_algo={algorithm}", f"seed={seed}", "learning_rate=3e-4"
    passes(launch("rl", *RL, *settings, hosts=2, devices=4))
    status, gain = evaluate(launch, run)
    assert status == 0
    assert gain >= 0.4


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", ["grpo", "gspo-token"])
def test_nothing_is_learned_without_a_learning_rate(launch, algorithm):
    run = f"{algorithm}-still"
    passes(launch("rl", *RL, f"run_name={run}", f"rl.loss_algo={algorithm}", "learning_rate=0"))
    assert evaluate(launch, run) == (1, 0)
