"""The decoder and its Hugging Face form against transformers."""

from pathlib import Path

import jax
import numpy as np
import pytest
from etils import epath

from trainer.checkpoints import folders
from trainer.model import hub, huggingface, huggingface_config
from trainer.model.decoder import Decoder
from trainer.model.sampling import Prompts, Sampler
from trainer.model.tokenizer import Tokenizer

pytestmark = pytest.mark.references
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def test_each_family_gives_the_logits_of_transformers_in_both_directions(transformers, torch, family, tmp_path):
    huggingface.write(epath.Path(tmp_path / "ours"), *family, shard_bytes=4000)
    model = transformers.AutoModelForCausalLM.from_pretrained(tmp_path / "ours")
    model.save_pretrained(tmp_path / "theirs", max_shard_size=4000)
    theirs = epath.Path(tmp_path / "theirs")
    architecture, params = huggingface.read(theirs, huggingface_config.read(theirs))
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


@pytest.mark.parametrize("model_type", ["llama", "qwen2", "qwen3"])
def test_a_random_model_of_transformers_gives_its_logits_and_greedy_tokens(
    transformers, torch, call, saved, tmp_path, model_type
):
    torch.manual_seed(0)
    shape = {"hidden_size": 32, "intermediate_size": 48, "num_attention_heads": 4, "num_key_value_heads": 2}
    config = transformers.AutoConfig.for_model(
        model_type, vocab_size=272, num_hidden_layers=2, eos_token_id=None, bos_token_id=None, **shape
    )
    model = transformers.AutoModelForCausalLM.from_config(config).eval()
    for parameter in model.parameters():  # so that the norms and biases matter too
        parameter.data += 0.2 * torch.randn_like(parameter)
    model.save_pretrained(tmp_path / "theirs", max_shard_size="20KB")
    source = f"hf_model_path={tmp_path}/theirs", "tokenizer_path=doctorial-tiny"
    call("convert", *source, f"base_output_directory={tmp_path}")
    compare(torch, model, tmp_path / "0" / "items", saved, list(b"Hello, world"))


def test_smollm2_gives_the_logits_and_greedy_tokens_of_transformers_both_ways(
    transformers, torch, call, saved, tmp_path
):
    call("convert", f"hf_model_path={SMOL}", f"base_output_directory={tmp_path}", "save_dtype=float32")
    path, messages = tmp_path / "0" / "items", [{"role": "user", "content": "Tell me a long story about a café."}]
    prompt = folders.find("path", str(path)).model.tokenizer.encode_chat(messages)
    export = f"base_output_directory={tmp_path}/export", "max_shard_size=200MB"
    call("convert", f"load_parameters_path={path}", *export)
    assert len(list((tmp_path / "export").glob("model-*.safetensors"))) > 1
    for source in (SMOL, tmp_path / "export"):
        tokenizer = transformers.AutoTokenizer.from_pretrained(source)
        assert tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_dict=False) == prompt
        model = transformers.AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32)
        compare(torch, model, path, saved, prompt)


def compare(torch, model, path, saved, prompt):
    """The checkpoint continues the prompt with the model's 32 greedy tokens, and gives its logits for all of them."""
    decoder, params = Decoder(folders.find("path", str(path)).model.architecture), saved(path)
    tokens = torch.tensor([prompt])
    with torch.no_grad():
        for _ in range(32):
            tokens = torch.cat([tokens, model(tokens).logits[:, -1:].argmax(-1)], 1)
        expected, tokens = model(tokens).logits.numpy(), tokens.numpy()
    prompts = Prompts(np.array([prompt]), np.ones((1, len(prompt)), np.int32), np.zeros((1, 2), np.uint32))
    sampled = jax.jit(Sampler(decoder, (), 32, temperature=0).sample)(params, prompts)
    assert sampled.tokens[0].tolist() == tokens[0, -32:].tolist()
    inputs = tokens, np.arange(tokens.shape[1])[None], np.ones_like(tokens)
    logits = jax.jit(lambda params: decoder.logits(params, decoder.hidden(params, *inputs)))(params)
    print(f"largest difference in logits: {np.abs(logits - expected).max():.1e}")
    np.testing.assert_allclose(logits, expected, atol=1e-3, rtol=0)
