"""The decoder and its Hugging Face form against transformers. Needs torch and transformers installed."""

from pathlib import Path

import jax
import numpy as np
import pytest
from etils import epath

from trainer.model import hub, huggingface
from trainer.model.decoder import Decoder
from trainer.model.tokenizer import Tokenizer

pytestmark = pytest.mark.conformance


@pytest.fixture
def transformers():
    pytest.importorskip("torch")
    return pytest.importorskip("transformers")


def test_each_family_gives_the_logits_of_transformers_in_both_directions(transformers, family, tmp_path):
    import torch

    huggingface.write(epath.Path(tmp_path / "ours"), *family)
    model = transformers.AutoModelForCausalLM.from_pretrained(tmp_path / "ours")
    model.save_pretrained(tmp_path / "theirs")
    architecture = huggingface.read_architecture(epath.Path(tmp_path / "theirs"))
    params = huggingface.read_weights(epath.Path(tmp_path / "theirs"), architecture)
    assert architecture == family[0]
    np.testing.assert_equal(params, family[1])

    tokens, decoder = np.random.default_rng(0).integers(24, size=(1, 48)), Decoder(architecture)
    ours = jax.jit(lambda p: decoder.logits(p, decoder.hidden(p, tokens, np.arange(48)[None], np.ones_like(tokens))))
    np.testing.assert_allclose(ours(params), model(torch.tensor(tokens)).logits.detach().numpy(), atol=1e-4)


def test_the_bundled_model_chats_in_transformers(transformers):
    folder, messages = Path(hub.__file__).parent / "tiny", [{"role": "user", "content": "Reverse stop"}]
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt", return_dict=True)
    assert prompt["input_ids"][0].tolist() == Tokenizer.read(epath.Path(folder)).encode_chat(messages)
    model = transformers.AutoModelForCausalLM.from_pretrained(folder)
    reply = model.generate(prompt["input_ids"], max_new_tokens=8)
    assert tokenizer.decode(reply[0]).endswith("<|assistant|>pots<|end|>")
