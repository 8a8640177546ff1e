import json
import re
import shutil

import numpy as np
import pytest

from trainer import evaluate, sft
from trainer.config.groups import TrainingKeys
from trainer.config.loading import load
from trainer.errors import Failure, InputError
from trainer.update import _schedule


@pytest.fixture
def run(base, chats, tmp_path):
    """The arguments of a run, with a copy of the data."""
    shutil.copy(chats / "train.jsonl", tmp_path)
    paths = f"load_parameters_path={base}", f"base_output_directory={tmp_path}"
    return "sft", *paths, f"hf_train_files={tmp_path}/train.jsonl", "max_target_length=48", "learning_rate=3e-3"


def test_a_resumed_run_continues_at_its_place_in_the_data(call, run, chats, saved, read_metrics, tmp_path, capsys):
    held_out = f"hf_eval_files={chats}/test.jsonl"
    run = *run, held_out, "eval_interval=5", "steps=16", "learning_rate_schedule_steps=16"
    call(*run, "run_name=whole")
    assert 1 < float(re.search(r"(\S+) epochs", capsys.readouterr().out)[1]) < 2
    call(*(key for key in run if key != "steps=16"), "run_name=parts", "steps=5")
    call(*run, "run_name=parts")
    assert "resumed after step 4" in capsys.readouterr().out
    np.testing.assert_equal(*(saved(tmp_path / name / "checkpoints/15/model_params") for name in ("whole", "parts")))
    losses = {step["step"]: step["eval_loss"] for step in read_metrics(tmp_path / "whole") if "eval_loss" in step}
    assert list(losses) == [4, 9, 14, 15]

    # Another packing of the held-out rows, in another program, gives the same mean.
    trained = f"load_parameters_path={tmp_path}/parts/checkpoints/latest/model_params"
    call("evaluate", "metric=loss", trained, held_out, run[1].replace("load", "baseline", 1), "min_reduction=0.5")
    assert float(re.search(r"^loss: (.*)", capsys.readouterr().out, re.M)[1]) == pytest.approx(losses[15], abs=2e-4)

    (tmp_path / "train.jsonl").write_text((chats / "train.jsonl").read_text().replace("ID7", "ID8"))
    with pytest.raises(InputError, match="cannot resume with data_sha256"):
        call(*run, "run_name=parts")


def test_two_hosts_with_accumulation_have_the_losses_of_one(call, launch, run, chats, read_metrics, tmp_path):
    run = *run, "steps=3", f"hf_eval_files={chats}/test.jsonl", "enable_checkpointing=false"
    call(*run, "run_name=one", "per_device_batch_size=2")
    results = launch(*run, "run_name=two", "gradient_accumulation_steps=2", hosts=2, devices=2)
    assert [status for status, _ in results] == [0, 0], results
    one, two = read_metrics(tmp_path / "one"), read_metrics(tmp_path / "two")
    for name in ("total_weights", "loss", "gradient_norm"):
        np.testing.assert_allclose([step[name] for step in two], [step[name] for step in one], rtol=1e-3)
    assert two[-1]["eval_loss"] == pytest.approx(one[-1]["eval_loss"], rel=1e-3)


def test_a_row_that_one_host_cannot_tokenize_is_reported_by_both(launch, run, base, tmp_path):
    tokenizer = tmp_path / "tokenizer"
    shutil.copytree(base, tokenizer, ignore=lambda _, names: [name for name in names if "tokenizer" not in name])
    template = json.loads((tokenizer / "tokenizer_config.json").read_text())["chat_template"]
    refusal = "{% if messages[0].content == 'Label 48' %}{{ raise_exception('not that') }}{% endif %}"
    (tokenizer / "chat_template.jinja").write_text(refusal + template)
    for status, log in launch(*run, "run_name=r", f"tokenizer_path={tokenizer}", hosts=2):
        assert "train.jsonl:2: the chat template failed (not that)" in log
        assert status == 2


def test_a_batch_that_does_not_divide_is_refused(call, run):
    with pytest.raises(InputError, match=r"gives 2 rows, which do not divide over the 4 .* a multiple of 1\."):
        call(*run, "run_name=r", "per_device_batch_size=0.5")


def test_a_model_that_did_not_change_misses_the_reduction(call, base, chats):
    paths = f"load_parameters_path={base}", f"baseline_parameters_path={base}", f"hf_eval_files={chats}/test.jsonl"
    with pytest.raises(Failure, match=r"loss reduction, 0.0000, is below min_reduction=0.5"):
        call("evaluate", "metric=loss", *paths, "min_reduction=0.5")


def test_wsd_holds_the_peak_and_then_falls_to_the_final_rate():
    keys = {"lr_schedule_type": "wsd", "wsd_decay_steps_fraction": 0.2, "learning_rate": 1}
    schedule = _schedule(TrainingKeys(run_name="r", base_output_directory="b", **keys), 100)
    assert [float(schedule(n)) for n in (0, 10, 80, 90, 100, 200)] == pytest.approx([1 / 11, 1, 1, 0.55, 0.1, 0.1])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "there is no data"),
        (["hf_path=parquet"], "there is no data"),
        (["hf_train_files=a", "train_split=x"], "train_split would be ignored"),
        (["hf_train_files=a", "hf_path=a/b"], "hf_path would be ignored"),
        (["hf_path=a/b", "eval_interval=5"], "eval_interval would be ignored"),
        (["hf_path=a/b", "train_data_columns=a,b,c"], "name one column"),
        (["hf_path=a/b", "wsd_decay_steps_fraction=0.2"], "without lr_schedule_type=wsd"),
        (["hf_path=a/b", "lora.lora_rank=4"], "without lora.enable_lora=true"),
        (["hf_path=a/b", "lora.enable_lora=true", "lora.lora_module_path=q_proj,query"], "'query' matches no module"),
    ],
)
def test_a_setting_that_would_do_nothing_is_refused(arguments, message):
    with pytest.raises(InputError, match=re.escape(message)):
        load(sft.Config, ["run_name=r", "base_output_directory=b", "load_parameters_path=c", *arguments])


def test_columns_may_be_written_as_maxtext_writes_them():
    required = "run_name=r", "base_output_directory=b", "load_parameters_path=c", "hf_path=a/b"
    assert load(sft.Config, [*required, "train_data_columns=['q', 'a']"]).train_data_columns == "q,a"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["metric=loss"], "needs data"),
        (["metric=kl", "hf_eval_files=a"], "needs teacher_parameters_path"),
        (["metric=loss", "hf_eval_files=a", "min_reward=1"], "min_reward would be ignored"),
        (["metric=loss", "hf_eval_files=a", "min_reduction=0.5"], "needs baseline_parameters_path"),
        (["baseline_parameters_path=b", "min_reduction=0.5"], "min_reduction would be ignored"),
    ],
)
def test_a_minimum_that_would_not_be_checked_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        load(evaluate.Config, ["load_parameters_path=c", *arguments])
