import re
from pathlib import Path

import pytest

from trainer import convert, decode, distill, evaluate, metrics, pretrain, rl, sft
from trainer.config.loading import keys, load, meaning
from trainer.errors import InputError
from trainer.hosts import has_peers

REQUIRED = ["run_name=r", "base_output_directory=gs://b/runs", "load_parameters_path=gs://b/0/items"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["learning_rat=1"], "unknown key 'learning_rat'. Did you mean 'learning_rate'?"),
        (["loss_algo=grpo"], "Did you mean 'rl.loss_algo'?"),
        (["rl=grpo"], "unknown key 'rl'"),
        (["base_emb_dim=8"], "unknown key 'base_emb_dim'"),
        (["rl.loss_algo=gspo"], "rl.loss_algo=gspo: it should be 'grpo' or 'gspo-token'"),
        (["learning_rate=nan"], "learning_rate=nan: it should be a finite number"),
        (["num_batches="], "num_batches is empty"),
        (["rl.num_generations=1"], "greater than or equal to 2"),
        (["decode_sampling_temperature=0"], "greater than 0"),
        (["seed=1", "seed=2"], "seed is set twice"),
        (["seed", "=", "2"], "expected key=value, but got 'seed'"),
        (["hf_train_files=gs:///data.jsonl"], "gs://BUCKET/PATH"),
        (["enable_checkpointing=false", "checkpoint_period=5"], "checkpoint_period would be ignored"),
        (["ici_data_parallelism=-1", "ici_fsdp_parallelism=-1"], "only one"),
    ],
)
def test_a_bad_setting_is_refused_with_its_fix(arguments, message):
    with pytest.raises(InputError, match=re.escape(message)):
        load(rl.Config, [*REQUIRED, *arguments])


def test_every_missing_key_is_named():
    with pytest.raises(InputError, match=r"(?s)load_parameters_path is not set.*run_name is not set"):
        load(rl.Config, [])


def test_a_minimum_gain_without_a_baseline_is_refused():
    with pytest.raises(InputError, match="needs baseline_parameters_path"):
        load(evaluate.Config, [REQUIRED[2], "min_reward_gain=0.2"])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_the_command_line_overrides_a_file_from_any_editor(tmp_path, encoding):
    path = tmp_path / "run.yml"
    text = "learning_rate: 1e-4\r\nseed: 1\r\nreward_functions: [a, b]\r\nrl:\r\n  loss_algo: gspo-token\r\n"
    path.write_bytes(f"{text}hf_train_files: null\r\n".encode(encoding))
    config = load(rl.Config, [str(path), *REQUIRED, "seed=7", "rl.num_iterations=2"])
    assert (config.learning_rate, config.seed, config.data_shuffle_seed) == (1e-4, 7, 7)
    assert (config.rl.loss_algo, config.rl.num_iterations, config.reward_functions) == ("gspo-token", 2, "a,b")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"seed: 1\n\tsteps: 2\n", "run.yml:2: not valid YAML"),
        (b"seed: 1\nrl:\n  grpo_bta: 0\n", "run.yml:3: unknown key 'rl.grpo_bta'"),
        (b"seed: 1\nbatch_size: many\n", "run.yml:2: batch_size=many"),
        (b"seed: 1\nseed: 2\n", "run.yml:2: seed is set twice"),
        (
            b"hf_train_files:\ngradient_clipping_threshold: null\n",
            "run.yml:2: gradient_clipping_threshold has no value",
        ),
        (b"rl:\n  grpo_beta:\n", "run.yml:2: rl.grpo_beta has no value"),
        (b"- seed\n", "run.yml:1: expected `key: value`"),
        (b"rl: &loop\n  rl: *loop\n", "expected `key: value`"),
        (b"seed: 1\n# caf\xe9\n", "run.yml:2: this is not UTF-8"),
        ("seed: 1\n".encode("utf-16"), "run.yml:1: this is UTF-16 text, as PowerShell's > writes it. Save"),
        (None, "run.yml: it does not exist"),
    ],
)
def test_a_bad_file_is_refused_at_its_line(tmp_path, content, message):
    if content:
        (tmp_path / "run.yml").write_bytes(content)
    with pytest.raises(InputError, match=re.escape(message)):
        load(rl.Config, [str(tmp_path / "run.yml"), *REQUIRED])


@pytest.mark.parametrize("fault", ["learning_rat=1", "load_parameters_path=gs://demo/nothing/0/items"])
def test_a_fault_ends_with_status_2_before_jax_is_imported(launch, fault):
    [(status, log)] = launch("rl", *REQUIRED[:2], fault, PYTHONPROFILEIMPORTTIME="1")
    imported = re.findall(r"\| +([\w.]+)$", log, re.MULTILINE)
    assert status == 2
    assert "trainer.rl: error: " in log
    assert "Traceback" not in log
    assert "pydantic" in imported
    assert "jax" not in imported


@pytest.mark.parametrize("command", [convert, decode, distill, evaluate, metrics, pretrain, rl, sft])
def test_every_key_has_help_and_is_in_the_manual(command):
    manual = (Path(__file__).parents[2] / "docs" / "trainer_keys.md").read_text()
    assert [key for key in keys(command.Config) if not meaning(command.Config, key)] == []
    assert [key for key in keys(command.Config) if f"`{key}`" not in manual] == []


def test_a_host_has_peers_in_its_own_slice_or_in_others():
    assert has_peers({"TPU_WORKER_HOSTNAMES": "a,b"})
    assert has_peers({"TPU_WORKER_HOSTNAMES": "localhost", "MEGASCALE_NUM_SLICES": "2"})
    assert not has_peers({"TPU_WORKER_HOSTNAMES": "localhost", "MEGASCALE_NUM_SLICES": "1"})
    assert not has_peers({"JAX_PLATFORMS": "cpu"})
