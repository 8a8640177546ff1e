"""Adapters against PEFT, in both directions."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from trainer.checkpoints import folders
from trainer.errors import InputError
from trainer.model import hub
from trainer.model.decoder import Decoder

pytestmark = pytest.mark.references
TINY, TOKENS = Path(hub.__file__).parent / "tiny", np.array([[258, *b"Label 4821", 256, 259, *b"ID48"]])


def our_logits(saved, base, path):
    """As in training, with the factors kept apart from the base."""
    checkpoint = folders.find("path", str(path))
    decoder, params = Decoder(checkpoint.model.architecture), checkpoint.adapter.attach(saved(base), saved(path))
    return decoder.logits(params, decoder.hidden(params, TOKENS, np.arange(TOKENS.size)[None], np.ones_like(TOKENS)))


def test_a_trained_adapter_gives_our_logits_in_peft_and_when_merged(
    torch, transformers, peft, call, base, saved, chats, tmp_path
):
    call(
        *("sft", f"load_parameters_path={base}", f"base_output_directory={tmp_path}", "run_name=run", "steps=5"),
        *(f"hf_train_files={chats}/train.jsonl", "learning_rate=1e-2"),
        *("lora.enable_lora=true", "lora.lora_rank=3", "lora.lora_alpha=7.5"),
    )
    adapter, tokens = tmp_path / "run/checkpoints/4/model_params", torch.tensor(TOKENS)
    call("convert", f"load_parameters_path={adapter}", f"base_output_directory={tmp_path}/peft")
    call("convert", f"load_parameters_path={adapter}", f"base_output_directory={tmp_path}/merged", "merge_lora=true")
    ours, load = our_logits(saved, base, adapter), transformers.AutoModelForCausalLM.from_pretrained
    assert np.abs(ours - load(TINY)(tokens).logits.detach().numpy()).max() > 1
    for model in (peft.PeftModel.from_pretrained(load(TINY), tmp_path / "peft"), load(tmp_path / "merged")):
        np.testing.assert_allclose(model(tokens).logits.detach().numpy(), ours, atol=1e-3, rtol=0)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "options",
    [
        {"target_modules": "all-linear", "exclude_modules": ["k_proj"]},
        {"target_modules": r".*[02]\.(mlp\.up|self_attn\.o)_proj", "bias": "all"},
        {"target_modules": None, "use_rslora": True, "lora_dropout": 0.1, "task_type": "CAUSAL_LM"},
        {"layers_to_transform": [1, 2], "layers_pattern": "layers", "exclude_modules": r".*2\.mlp.*"},
        {"layers_to_transform": 0, "fan_in_fan_out": True},
    ],
    ids=str,
)
def test_an_adapter_of_peft_gives_its_logits_here(torch, transformers, peft, call, base, saved, tmp_path, options):
    torch.manual_seed(0)
    config = peft.LoraConfig(**{"target_modules": ["q_proj", "down_proj"], **options}, r=4, init_lora_weights=False)
    model = peft.get_peft_model(transformers.AutoModelForCausalLM.from_pretrained(TINY), config).eval()
    model.save_pretrained(tmp_path / "peft")
    source = f"hf_lora_adapter_path={tmp_path}/peft", f"load_parameters_path={base}"
    call("convert", *source, f"base_output_directory={tmp_path}")
    theirs = model(torch.tensor(TOKENS)).logits.detach().numpy()
    np.testing.assert_allclose(our_logits(saved, base, tmp_path / "0/items"), theirs, atol=1e-3, rtol=0)


def test_an_adapter_that_was_tuned_with_another_stop_token_stops_at_it(torch, transformers, peft, call, base, tmp_path):
    load = transformers.AutoModelForCausalLM.from_pretrained
    peft.get_peft_model(load(TINY), peft.LoraConfig(task_type="CAUSAL_LM")).save_pretrained(tmp_path / "theirs")
    tokenizer = transformers.AutoTokenizer.from_pretrained(TINY, eos_token="t")
    tokenizer.save_pretrained(tmp_path / "theirs")
    source = f"hf_lora_adapter_path={tmp_path}/theirs", f"load_parameters_path={base}"
    call("convert", *source, f"base_output_directory={tmp_path}")
    for name, merge in {"peft": "false", "merged": "true"}.items():
        shutil.copytree(TINY, tmp_path / name)
        export = f"base_output_directory={tmp_path}/{name}", f"merge_lora={merge}", "overwrite=true"
        call("convert", f"load_parameters_path={tmp_path}/0/items", *export)
    adapted = peft.PeftModel.from_pretrained(load(TINY), tmp_path / "peft")
    adapted.generation_config = transformers.GenerationConfig.from_pretrained(tmp_path / "peft")  # as convert advises
    prompt = torch.tensor([[258, *b"Reverse stop", 256, 259]])
    for model, reply in ((load(TINY), [*b"pots", 256]), (adapted, b"pot"), (load(tmp_path / "merged"), b"pot")):
        assert model.generate(input_ids=prompt, max_new_tokens=8)[0, prompt.shape[1] :].tolist() == list(reply)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"use_dora": True}, "use_dora=True"),
        ({"modules_to_save": ["norm"]}, "modules_to_save=.*"),
        ({"trainable_token_indices": [3]}, "trainable_token_indices=.*"),
        ({"target_modules": ["q_proj", "embed_tokens"]}, "embed_tokens.*"),
    ],
)
def test_an_adapter_of_another_kind_is_refused_by_name(transformers, peft, call, base, tmp_path, options, cause):
    config = peft.LoraConfig(**options)
    peft.get_peft_model(transformers.AutoModelForCausalLM.from_pretrained(TINY), config).save_pretrained(tmp_path)
    source = f"hf_lora_adapter_path={tmp_path}", f"load_parameters_path={base}"
    with pytest.raises(InputError, match=f"{cause} is not supported"):
        call("convert", *source, f"base_output_directory={tmp_path}/ours")
