"""Adapters against PEFT, in both directions."""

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


@pytest.mark.parametrize(
    "options", [{"target_modules": "all-linear"}, {"use_rslora": True}, {"layers_to_transform": [1]}], ids=str
)
def test_an_adapter_of_peft_gives_its_logits_here(torch, transformers, peft, call, base, saved, tmp_path, options):
    torch.manual_seed(0)
    config = peft.LoraConfig(**{"target_modules": ["q_proj", "down_proj"], **options}, r=4, init_lora_weights=False)
    model = peft.get_peft_model(transformers.AutoModelForCausalLM.from_pretrained(TINY), config)
    model.save_pretrained(tmp_path / "peft")
    source = f"hf_lora_adapter_path={tmp_path}/peft", f"load_parameters_path={base}"
    call("convert", *source, f"base_output_directory={tmp_path}")
    theirs = model(torch.tensor(TOKENS)).logits.detach().numpy()
    np.testing.assert_allclose(our_logits(saved, base, tmp_path / "0/items"), theirs, atol=1e-3, rtol=0)


def test_a_dora_adapter_is_refused_by_name(transformers, peft, call, base, tmp_path):
    config = peft.LoraConfig(target_modules=["q_proj"], use_dora=True)
    peft.get_peft_model(transformers.AutoModelForCausalLM.from_pretrained(TINY), config).save_pretrained(tmp_path)
    source = f"hf_lora_adapter_path={tmp_path}", f"load_parameters_path={base}"
    with pytest.raises(InputError, match="use_dora=True is not supported"):
        call("convert", *source, f"base_output_directory={tmp_path}/ours")
