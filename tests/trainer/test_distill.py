import json
import re
import shutil

import numpy as np
import pytest
from scipy.special import log_softmax, rel_entr, softmax

from trainer.errors import Failure, InputError
from trainer.objectives.distillation import distillation_loss


@pytest.fixture(scope="module")
def student(call, tmp_path_factory):
    folder = tmp_path_factory.mktemp("student")
    call("convert", "hf_model_path=doctorial-tiny", "keep_layers=0,2", f"base_output_directory={folder}")
    return folder / "0" / "items"


@pytest.fixture
def settings(base, student, chats, tmp_path):
    return {
        "teacher_overrides.load_parameters_path": base,
        "student_overrides.load_parameters_path": student,
        "tokenizer_path": base,
        "hf_train_files": chats / "train.jsonl",
        "base_output_directory": tmp_path,
        "run_name": "run",
    }


def arguments(settings):
    return [f"{key}={value}" for key, value in settings.items() if value is not None]


def test_the_loss_mixes_a_scaled_kl_with_the_cross_entropy():
    student, teacher = np.random.default_rng(0).normal(size=(2, 1, 3, 5)).astype(np.float32)
    targets, weights = np.array([[1, 4, 2]]), np.array([[1, 0, 1]])
    padded = np.concatenate([teacher, np.ones((1, 3, 2), np.float32)], -1)
    sums = distillation_loss(student, padded, targets, weights, alpha=0.25, temperature=2)
    soft = 4 * rel_entr(softmax(teacher / 2, -1), softmax(student / 2, -1))[0, [0, 2]].sum()
    hard = -log_softmax(student, -1)[0, [0, 2], [1, 2]].sum()
    assert float(sums.loss) == pytest.approx(0.25 * soft + 0.75 * hard, rel=1e-5)
    assert float(sums.metrics["kl"]) == pytest.approx(
        rel_entr(softmax(teacher, -1), softmax(student, -1))[0, [0, 2]].sum(), rel=1e-5
    )


def test_a_student_has_the_layers_that_were_kept(call, base, student, saved, tmp_path):
    np.testing.assert_equal(saved(student)["layers.up_proj"], saved(base)["layers.up_proj"][[0, 2]])
    with pytest.raises(InputError, match="the model has layers 0 to 2"):
        call("convert", "hf_model_path=doctorial-tiny", "keep_layers=0,3", f"base_output_directory={tmp_path}")


def test_logits_alone_teach_a_student_on_the_teachers_replies(call, base, student, settings, tmp_path, capsys):
    (tmp_path / "prompts.jsonl").write_text("".join(f'{{"prompt": "Copy {n}"}}\n' for n in range(10007, 99999, 450)))
    files = f"prompt_files={tmp_path}/prompts.jsonl", f"output_file={tmp_path}/replies.jsonl"
    call("decode", f"load_parameters_path={base}", *files, "max_target_length=24")
    lines = (tmp_path / "replies.jsonl").read_text().splitlines()
    assert sum(row["messages"][1]["content"] == row["prompt"][5:] for row in map(json.loads, lines)) > 190
    with pytest.raises(InputError, match=r"exists. Choose another output_file"):
        call("decode", f"load_parameters_path={base}", *files)
    (tmp_path / "test.jsonl").write_text("\n".join(lines[::5]))
    (tmp_path / "train.jsonl").write_text("\n".join(line for n, line in enumerate(lines) if n % 5))

    settings |= {"hf_train_files": tmp_path / "train.jsonl", "teacher_overrides.weight_dtype": "bfloat16"}
    call("distill", *arguments(settings), "distill_alpha=1", "steps=20", "learning_rate=3e-3", "max_target_length=64")
    measure = "evaluate", "metric=kl", f"teacher_parameters_path={base}", f"hf_eval_files={tmp_path}/test.jsonl"
    trained = f"load_parameters_path={tmp_path}/run/checkpoints/latest/model_params"
    call(*measure, trained, f"baseline_parameters_path={student}", "min_reduction=0.5")
    assert "passed: the KL reduction is at least 0.5" in capsys.readouterr().out


def test_replies_that_are_cut_off_are_not_saved(call, base, tmp_path, capsys):
    (tmp_path / "prompts.jsonl").write_text('{"prompt": "Copy abc"}\n{"prompt": "Copy abcdefg"}\n')
    decode = "decode", f"load_parameters_path={base}", f"prompt_files={tmp_path}/prompts.jsonl"
    call(*decode, f"output_file={tmp_path}/some.jsonl", "max_target_length=20")
    assert "1 replies did not end" in capsys.readouterr().out
    assert json.loads((tmp_path / "some.jsonl").read_text())["messages"][1] == {"role": "assistant", "content": "abc"}
    with pytest.raises(Failure, match="no reply ended"):
        call(*decode, f"output_file={tmp_path}/none.jsonl", "max_target_length=16")


@pytest.mark.parametrize(
    "key", ["teacher_overrides.load_parameters_path", "student_overrides.load_parameters_path", "tokenizer_path"]
)
def test_a_missing_setting_is_named_before_jax_is_imported(launch, settings, key):
    [(status, log)] = launch("distill", *arguments(settings | {key: None}), PYTHONPROFILEIMPORTTIME="1")
    assert f"{key} is not set. Add {key}=" in log
    assert not re.search(r"\| +jax$", log, re.MULTILINE)
    assert status == 2


@pytest.mark.parametrize("key", ["student_overrides.load_parameters_path", "tokenizer_path"])
def test_vocabularies_of_one_size_that_differ_are_refused_before_jax_is_imported(
    launch, settings, student, tmp_path, key
):
    path = shutil.copytree(student, tmp_path / "other") / "tokenizer.json"
    path.write_text(path.read_text().replace('"a": 97, "b": 98', '"a": 98, "b": 97'))
    [(status, log)] = launch("distill", *arguments(settings | {key: path.parent}), PYTHONPROFILEIMPORTTIME="1")
    assert re.search(f"different vocabularies: token 97 is .* Set {key}", log)
    assert not re.search(r"\| +jax$", log, re.MULTILINE)
    assert status == 2
