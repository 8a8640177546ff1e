"""Seeded draws of a model's config and weights: we compute what transformers does, or refuse with the cause."""

import json
import random
import re
import shutil
from pathlib import Path

import jax
import numpy as np
import pytest
import safetensors.numpy
from etils import epath

from tests.trainer.references.drawn_models import LLAMA3, ROPES, draw_model
from trainer.checkpoints import folders
from trainer.errors import InputError
from trainer.model import hub, huggingface, huggingface_config
from trainer.model.decoder import Decoder
from trainer.model.sampling import ENDED, Prompts, Sampler

pytestmark = pytest.mark.references
TINY, TOKENS = Path(hub.__file__).parent / "tiny", np.random.default_rng(0).integers(260, size=(1, 40))
SEEDS = range(3 * len(ROPES))  # each type of model with each kind of RoPE


@pytest.fixture
def load(transformers, torch):
    torch.set_num_threads(1)  # threads only spin on models this small

    def load(folder):
        model, report = transformers.AutoModelForCausalLM.from_pretrained(
            folder, dtype=torch.float32, output_loading_info=True
        )
        assert not report["missing_keys"]
        return model

    return load


def quick_jit(function):
    return jax.jit(function, compiler_options={"xla_backend_optimization_level": 0})


def our_logits(architecture, params):
    decoder, rest = Decoder(architecture), (np.arange(TOKENS.size)[None], np.ones_like(TOKENS))
    return quick_jit(lambda params: decoder.logits(params, decoder.hidden(params, TOKENS, *rest)))(params)


def read(folder):
    return huggingface.read(epath.Path(folder), huggingface_config.read(epath.Path(folder)))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_drawn_model_and_its_export_have_our_logits_in_transformers(load, torch, tmp_path, seed):
    """No draw may be refused."""
    draw_model(tmp_path / "source", seed)
    model = read(tmp_path / "source")
    huggingface.write(epath.Path(tmp_path / "export"), *model, shard_bytes=random.Random(seed).choice([20_000, 10**9]))
    ours = our_logits(*model)
    for name in ("source", "export"):
        theirs = load(tmp_path / name)(torch.tensor(TOKENS)).logits.detach().numpy()
        np.testing.assert_allclose(ours, theirs, atol=1e-4, rtol=0, err_msg=name)


WINDOW = {"use_sliding_window": True, "sliding_window": 4, "max_window_layers": 1, "layer_types": None}


@pytest.mark.parametrize(
    ("seed", "settings", "tensors", "cause"),
    [
        (0, {"hidden_act": "gelu"}, {}, "hidden_act=gelu"),
        (0, {"is_causal": False}, {}, "is_causal=False"),
        (1, WINDOW, {}, "sliding_window=4"),
        (2, WINDOW | {"max_window_layers": 9, "layer_types": ["sliding_attention"] * 2}, {}, "sliding_window=4"),
        (2, {"rope_scaling": LLAMA3, "rope_parameters": {"rope_theta": 1e6}, "rope_theta": ...}, {}, "would use"),
        (
            0,
            {"rope_scaling": {"rope_type": "proportional", "partial_rotary_factor": 0.5, "rope_theta": 100}},
            {},
            "rope_type=proportional",
        ),
        (1, {}, {"model.layers.1.self_attn.o_proj.bias": np.ones(32, np.float32)}, "o_proj.bias has no place"),
        (2, {}, {"model.norm.weight": np.ones(32, np.int8)}, "model.norm.weight is quantised to I8"),
    ],
)
def test_a_model_that_differs_is_refused_with_the_cause(load, torch, tmp_path, seed, settings, tensors, cause):
    config = draw_model(tmp_path / "source", seed)
    architecture, params = read(tmp_path / "source")
    huggingface.write(epath.Path(tmp_path), architecture, params)
    config = {key: value for key, value in (config | settings).items() if value is not ...}
    config["tie_word_embeddings"] = architecture.tie_word_embeddings
    (tmp_path / "config.json").write_text(json.dumps(config))
    weights = tmp_path / "model.safetensors"
    safetensors.numpy.save_file(safetensors.numpy.load_file(weights) | tensors, weights)
    with pytest.raises(InputError, match=re.escape(cause)):
        read(tmp_path)
    if settings:  # the refusal is needed
        theirs = load(tmp_path)(torch.tensor(TOKENS)).logits.detach().numpy()
        assert np.abs(theirs - our_logits(architecture, params)).max() > 0.01


@pytest.mark.parametrize("source", ["config", "generation_config", "tokenizer"])
def test_an_export_stops_where_we_stop(load, transformers, torch, call, saved, tmp_path, source):
    """The first of three stop tokens that the model writes is known to one file alone."""
    folder, prompt = tmp_path / "source", TOKENS[:, :6]
    config = draw_model(folder, 4, vocab_size=260)
    unstopped = load(folder).generate(torch.tensor(prompt), max_new_tokens=24)[0, 6:].tolist()
    first, later, last = list(dict.fromkeys(unstopped))[2:5]
    stops = {"config": later, "generation_config": [later], "tokenizer": last} | {source: first}
    (folder / "config.json").write_text(json.dumps(config | {"eos_token_id": stops["config"], "bos_token_id": 7}))
    generation = {"pad_token_id": 9, "max_new_tokens": 24}
    generation |= {} if source == "config" else {"eos_token_id": stops["generation_config"]}
    (folder / "generation_config.json").write_text(json.dumps(generation))
    tokenizer = transformers.AutoTokenizer.from_pretrained(TINY)
    tokenizer.eos_token = tokenizer.convert_ids_to_tokens(stops["tokenizer"])
    tokenizer.save_pretrained(tmp_path / "instruct")
    arguments = f"hf_model_path={folder}", f"tokenizer_path={tmp_path}/instruct"
    call("convert", *arguments, f"base_output_directory={tmp_path}")

    export = shutil.copytree(TINY, tmp_path / "export")
    (export / "generation_config.json").write_text('{"eos_token_id": 256}')
    (export / "special_tokens_map.json").write_text('{"eos_token": "<|user|>"}')
    (export / "chat_template.jinja").write_text("stale")
    call("convert", f"load_parameters_path={tmp_path}/0/items", f"base_output_directory={export}", "overwrite=true")

    model = folders.find("path", f"{tmp_path}/0/items").model
    sampler = Sampler(Decoder(model.architecture), model.stop_tokens, 24, temperature=0)
    prompts = Prompts(prompt, np.ones_like(prompt), np.zeros((1, 2), np.uint32))
    ours = quick_jit(sampler.sample)(saved(tmp_path / "0/items"), prompts).tokens[0].tolist()
    theirs, expected = load(export), unstopped[: unstopped.index(first) + 1]
    assert [token for token in ours if token != ENDED] == expected
    assert theirs.generate(torch.tensor(prompt))[0, 6:].tolist() == expected
    assert theirs.generation_config.max_new_tokens == 24
    for settings in (theirs.config, theirs.generation_config):
        assert (settings.bos_token_id, settings.pad_token_id) == (7, 9)
    exported = transformers.AutoTokenizer.from_pretrained(export)
    assert (exported.eos_token, exported.chat_template) == (tokenizer.eos_token, tokenizer.chat_template)
