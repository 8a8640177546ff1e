"""What an import reads and an export keeps. references/ compares the arithmetic with transformers and PEFT."""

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
from trainer.model import hub, huggingface, huggingface_config, peft
from trainer.model.adapter import Adapter

TINY = Path(hub.__file__).parent / "tiny"
LLAMA3 = {"factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0, "original_max_position_embeddings": 32}


@pytest.fixture
def source(tmp_path):
    return epath.Path(shutil.copytree(TINY, tmp_path / "source"))


def read_json(path):
    return json.loads(path.read_text())


def change(path, **fields):
    path.write_text(json.dumps((read_json(path) if path.exists() else {}) | fields))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"architectures": ["LlamaForSequenceClassification"]}, "architectures=['LlamaForSequenceClassification'] is"),
        ({"quantization_config": {"bits": 4}}, "quantization_config is not supported"),
        ({"partial_rotary_factor": 0.5}, "partial_rotary_factor=0.5 is not supported"),
        ({"rope_parameters": {"partial_rotary_factor": 0.5}}, "partial_rotary_factor=0.5 is not supported"),
        ({"rope_parameters": {"full_attention": {"rope_theta": 5}}}, "for each type of layer is not supported"),
        ({"rope_scaling": {"type": "linear"}}, "rope_type=linear needs factor"),
        ({"rope_scaling": {"factor": 4.0}}, "has a factor but no rope_type"),
        ({"rope_scaling": "yarn"}, 'rope_scaling="yarn": it should be a valid dictionary'),
        ({"rope_theta": None}, "rope_theta=null: it should be a valid number"),
        ({"sliding_window": 255}, "sliding_window=255, which is below max_position_embeddings, is not supported"),
        ({"layer_types": ["linear_attention"] * 3}, "layer_types with linear_attention is not supported"),
        ({"num_key_value_heads": 3}, "num_key_value_heads=3 does not divide 4 heads"),
        ({"eos_token_id": "<|end|>"}, 'eos_token_id="<|end|>": it should be'),
    ],
)
def test_a_config_is_refused_with_the_field_at_fault(source, fields, message):
    change(source / "config.json", **fields)
    with pytest.raises(InputError, match=re.escape(message)):
        huggingface_config.read(source)


def test_an_adapter_beside_a_model_is_not_passed_over(source):
    change(source / "adapter_config.json", r=8)
    with pytest.raises(InputError, match="hf_lora_adapter_path"):
        huggingface_config.read(source)


def test_tensors_beside_the_decoder_are_named(source, capsys):
    change(source / "config.json", num_hidden_layers=2)
    huggingface.read(source, huggingface_config.read(source))
    assert "left out: model.layers.2.input_layernorm.weight and 8 more" in capsys.readouterr().err


def test_a_tied_config_keeps_a_head_of_its_own(call, saved, source, tmp_path):
    tensors = safetensors.numpy.load_file(source / "model.safetensors")
    head = -tensors["model.embed_tokens.weight"]
    safetensors.numpy.save_file(tensors | {"lm_head.weight": head}, source / "model.safetensors")
    call("convert", f"hf_model_path={source}", f"base_output_directory={tmp_path}")
    assert not folders.find("path", f"{tmp_path}/0/items").model.architecture.tie_word_embeddings
    np.testing.assert_equal(saved(tmp_path / "0/items")["lm_head"], head)


def test_an_export_has_all_stop_tokens_and_no_stale_file(call, source, tmp_path):
    change(source / "generation_config.json", eos_token_id=10, bos_token_id=257, pad_token_id=-1, top_k="20")
    change(source / "generation_config.json", min_p=0.1, _from_model_config=True)
    call("convert", f"hf_model_path={source}", f"base_output_directory={tmp_path}")
    export = tmp_path / "export [1]"
    (export / "additional_chat_templates").mkdir(parents=True)
    stale = "chat_template.jinja", "special_tokens_map.json", "additional_chat_templates/default.jinja"
    for name in (*stale, "generation_config.json", "model-00001-of-00002.safetensors", "README.md"):
        (export / name).write_text("stale")
    call("convert", f"load_parameters_path={tmp_path}/0/items", f"base_output_directory={export}", "overwrite=true")
    tokens = {"bos_token_id": 257, "pad_token_id": 256, "eos_token_id": [10, 256]}
    assert read_json(export / "generation_config.json") == tokens | {"top_k": 20, "min_p": 0.1}
    assert tokens.items() <= read_json(export / "config.json").items()
    assert [path.name for path in export.rglob("*.*") if path.read_bytes() == b"stale"] == ["README.md"]


def test_importing_over_what_the_release_stored_needs_no_overwrite(call, source, tmp_path):
    change(source / "config.json", rope_scaling={"rope_type": "llama3", **LLAMA3})
    change(source / "generation_config.json", top_k=20)
    arguments = f"hf_model_path={source}", f"base_output_directory={tmp_path}"
    call("convert", *arguments)
    path = tmp_path / "0/items" / folders.MANIFEST
    current = read_json(path)
    released = {key: value for key, value in current["architecture"].items() if not re.search("bias|generation", key)}
    change(path, architecture=released | {"rope_scaling": LLAMA3})
    call("convert", *arguments)
    assert read_json(path) == current


@pytest.fixture
def adapter(source):
    """A folder in PEFT's format, with the bundled model's tokenizer, and that model's architecture."""
    architecture, shape = huggingface_config.read(source), Adapter(2, 4.0, ("q_proj", "v_proj"), "", "")
    peft.write(source, shape, shape.fresh(architecture, 0), None)
    return source, architecture


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"modules_to_save": ["lm_head"]}, "modules_to_save=['lm_head'] is not supported"),
        ({"a_later_variant": True}, "a_later_variant=True is not supported"),
        ({"task_type": "SEQ_CLS"}, "task_type=SEQ_CLS is not supported"),
        ({"target_modules": ["q_proj"]}, "layers.0.self_attn.v_proj.lora_A.weight is not supported"),
        ({"layers_to_transform": [0, 1]}, "layers.2.self_attn.q_proj.lora_A.weight is not supported"),
        ({"target_modules": ".*_proj"}, "layers.0.self_attn.k_proj.lora_A.weight is missing"),
        ({"target_modules": "("}, 'target_modules="(":'),
    ],
)
def test_an_adapter_is_refused_with_the_field_or_tensor_at_fault(adapter, fields, message):
    change(adapter[0] / peft.CONFIG, **fields)
    with pytest.raises(InputError, match=re.escape(message)):
        peft.read(*adapter, "", "")


def test_an_adapter_keeps_the_stop_token_of_its_tokenizer(call, base, adapter, tmp_path, capsys):
    change(adapter[0] / "tokenizer_config.json", eos_token="<|user|>")
    source = f"hf_lora_adapter_path={adapter[0]}", f"load_parameters_path={base}"
    call("convert", *source, f"base_output_directory={tmp_path}")
    for name, merge in {"peft": "false", "merged": "true"}.items():
        export = f"base_output_directory={tmp_path}/{name}", f"merge_lora={merge}"
        call("convert", f"load_parameters_path={tmp_path}/0/items", *export)
        assert read_json(tmp_path / name / "generation_config.json")["eos_token_id"] == [256, 258]
        assert ("PEFT takes its stop tokens from the base" in capsys.readouterr().err) == (name == "peft")
