import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from etils import epath

from trainer.checkpoints import folders
from trainer.errors import InputError
from trainer.model import hub, huggingface, huggingface_config

TINY = Path(hub.__file__).parent / "tiny"


def test_the_bundled_model_is_under_two_megabytes():
    assert sum(path.stat().st_size for path in TINY.iterdir()) < 2_000_000


def test_each_family_survives_hugging_face_format_in_shards(family, tmp_path):
    architecture, params = family
    huggingface.write(epath.Path(tmp_path), architecture, params)
    tensors = safetensors.numpy.load_file(tmp_path / "model.safetensors")
    (tmp_path / "model.safetensors").unlink()
    shards = {name: f"model-{index % 2}.safetensors" for index, name in enumerate(tensors)}
    for shard in set(shards.values()):
        safetensors.numpy.save_file({k: v for k, v in tensors.items() if shards[k] == shard}, tmp_path / shard)
    (tmp_path / "model.safetensors.index.json").write_text(json.dumps({"weight_map": shards}))

    found = huggingface.read(epath.Path(tmp_path), huggingface_config.read(epath.Path(tmp_path)))
    assert found[0] == architecture
    np.testing.assert_equal(found[1], params)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model_type": "gpt2"}, "model_type=gpt2 is not supported"),
        ({"rope_scaling": {"rope_type": "longrope"}}, "rope_type=longrope is not supported"),
        ({"attention_bias": True}, "self_attn.q_proj.bias is missing"),
        ({"vocab_size": None}, "vocab_size=null: it should be a valid integer"),
        ({"vocab_size": 100}, "the tokenizer has 260 tokens, but the model only 100"),
        ({"num_hidden_layers": 4}, "model.layers.3.input_layernorm.weight is missing"),
    ],
)
def test_a_model_that_would_compute_something_else_is_refused(call, tmp_path, change, message):
    config = shutil.copytree(TINY, tmp_path / "model") / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    with pytest.raises(InputError, match=re.escape(message)):
        call("convert", f"hf_model_path={config.parent}", f"base_output_directory={tmp_path}/out")


def test_converting_again_is_harmless_but_another_model_needs_overwrite(call, tmp_path):
    arguments = "hf_model_path=doctorial-tiny", f"base_output_directory={tmp_path}"
    call("convert", *arguments)
    call("convert", *arguments)
    before = folders.find("path", f"{tmp_path}/0/items").origin
    with pytest.raises(InputError, match="holds another model"):
        call("convert", *arguments, "save_dtype=bfloat16")
    call("convert", *arguments, "save_dtype=bfloat16", "overwrite=true")
    assert folders.find("path", f"{tmp_path}/0/items").origin != before


def test_latest_is_the_highest_complete_step(base, tmp_path):
    for step in (9, 10, 11):
        shutil.copytree(base, tmp_path / str(step) / "model_params")
    (tmp_path / "11" / "model_params" / folders.MANIFEST).unlink()
    assert folders.find("path", f"{tmp_path}/latest/model_params").path.parent.name == "10"


@pytest.mark.parametrize("wrong", ["", "0", "0/item", "1/items", "latest/model_params"])
def test_a_wrong_path_is_answered_with_the_right_one(base, wrong):
    with pytest.raises(InputError, match=re.escape(f"no checkpoint is there. Did you mean {base}?")):
        folders.find("load_parameters_path", str(base.parents[1] / wrong))


def test_a_newer_format_is_refused(base, tmp_path):
    manifest = shutil.copytree(base, tmp_path / "items") / folders.MANIFEST
    manifest.write_text(json.dumps({"version": 2}))
    with pytest.raises(InputError, match="format version 2"):
        folders.find("path", str(manifest.parent))


def test_lost_arrays_are_reported_without_a_traceback(launch, base, tmp_path):
    copy = shutil.copytree(base, tmp_path / "items", ignore=shutil.ignore_patterns("ocdbt.process_*"))
    [(status, log)] = launch("decode", f"load_parameters_path={copy}", "prompt=Copy abc")
    assert status == 2
    assert f"cannot restore {copy}" in log
    assert "Traceback" not in log


def test_tokenizer_path_replaces_the_checkpoints_own(call, base, tmp_path):
    settings = shutil.copytree(TINY, tmp_path / "tokenizer")
    (settings / "chat_template.jinja").write_text("{{ raise_exception('from the other tokenizer') }}")
    with pytest.raises(InputError, match="from the other tokenizer"):
        call("decode", f"load_parameters_path={base}", "prompt=Copy abc", f"tokenizer_path={settings}")
