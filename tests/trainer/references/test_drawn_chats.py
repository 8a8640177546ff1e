"""Tokens and loss masks against transformers and TRL's SFTTrainer, on drawn tokenizers, templates and rows."""

import collections
import copy
import functools
import importlib
import json
import random
import types

import jax
import numpy as np
import pytest
from etils import epath

from tests.trainer.references.drawn_chats import draw_row, draw_template, draw_text
from tests.trainer.references.drawn_models import draw_model
from tests.trainer.references.drawn_tokenizers import draw_tokenizer, place_template
from trainer.checkpoints import folders
from trainer.data import chats, encoding
from trainer.data.packing import pack
from trainer.data.rows import Row
from trainer.errors import InputError
from trainer.methods import tuning
from trainer.model import hub
from trainer.model.architecture import Architecture
from trainer.model.decoder import Decoder
from trainer.model.tokenizer import Tokenizer

pytestmark = pytest.mark.references
DRAWS = 100
IGNORED = -100


@pytest.fixture
def trl_example(transformers, tmp_path):
    """The tokens and labels that SFTTrainer makes of one row."""
    trl, datasets = importlib.import_module("trl"), importlib.import_module("datasets")
    settings = trl.SFTConfig(output_dir=tmp_path, max_length=None, use_cpu=True, bf16=False, report_to=[])

    def prepare(tokenizer, row, completions_only, template=None):
        settings.assistant_only_loss = completions_only and bool(template)
        # Only its preparation of data is wanted, which needs no model.
        trainer = types.SimpleNamespace(
            _tokenizer=tokenizer, chat_template=template, completion_only_loss=completions_only
        )
        # Held in no table, which would give each message the fields of all.
        rows = datasets.IterableDataset(
            datasets.iterable_dataset.ExamplesIterable(lambda: [(0, copy.deepcopy(row))], {})
        )
        [example] = trl.SFTTrainer._prepare_dataset(trainer, rows, tokenizer, settings, False, None, "train")
        return example["input_ids"], example["labels"]

    return prepare


def as_model(tokenizer):
    return folders.Model(Architecture(tokenizer.size, 8, 8, 1, 1, 1, 8, 512), tokenizer)


def our_batch(model, row, columns, completions_only):
    example, _ = encoding.encode(chats.read_chat(Row("row", row), columns, "key"), model, completions_only)
    return pack([[example]], len(example.tokens) - 1)


def assert_same(batch, tokens, labels):
    """We leave out the tokens after the last in the loss, and no one can predict the first."""
    length = batch.tokens.shape[1] + 1
    assert [*batch.tokens[0], batch.targets[0, -1]] == tokens[:length]
    assert [*np.where(batch.weights, batch.targets, IGNORED)[0], *[IGNORED] * (len(tokens) - length)] == labels[1:]


def with_parts_joined(messages):
    """A template that expects text fails on parts in transformers, or writes them as a Python list."""
    return [
        m | {"content": "".join(part["text"] for part in m["content"])} if isinstance(m.get("content"), list) else m
        for m in messages
    ]


def draw_chat(folder, draw):
    """Adds a template to the tokenizer in `folder`. Returns it, a row, and that row as transformers needs it."""
    template = draw_template(draw)
    with_tools = draw.random() < (0.6 if template.has_tools else 0.1)
    place_template(folder, draw, draw.choice([template.plain, template.plain, template.tagged]), with_tools)
    row = draw_row(draw, with_tools)
    if with_tools and draw.random() < 0.3:
        row["tools"] = json.dumps(row["tools"])
    return template, row, row if template.reads_parts else row | {"messages": with_parts_joined(row["messages"])}


def split_last(row):
    rest = {key: value for key, value in row.items() if key != "messages"}
    return rest | {"prompt": row["messages"][:-1], "completion": row["messages"][-1:]}


def compare_draw(folder, draw, transformers, trl_example):
    model_type = draw.choice([None, "llama", "llama", "qwen2", "qwen3", "gpt2", "mistral", "phi3"])
    draw_tokenizer(folder, draw, model_type)
    if model_type:
        (folder / "config.json").write_text(json.dumps({"model_type": model_type}))

    theirs, ours = transformers.AutoTokenizer.from_pretrained(folder), Tokenizer.read(epath.Path(folder))
    assert ours.size == len(theirs)
    row = {"text": draw_text(draw) + draw.choice(["", "<think>a</think><call>", theirs.eos_token])}
    tokens, labels = trl_example(theirs, row, False)
    assert_same(our_batch(as_model(ours), row, ["text"], True), tokens, labels)
    assert ours.decode(tokens) == theirs.decode(tokens, skip_special_tokens=True)
    row = {"prompt": draw_text(draw), "completion": draw_text(draw)}
    assert_same(our_batch(as_model(ours), row, list(row), True), *trl_example(theirs, row, True))

    template, row, their_row = draw_chat(folder, draw)
    theirs, ours = transformers.AutoTokenizer.from_pretrained(folder), Tokenizer.read(epath.Path(folder))
    model = as_model(ours)
    assert_same(our_batch(model, row, ["messages"], False), *trl_example(theirs, their_row, False))
    # TRL finds replies only by their tags. For a published template that has none, it too takes a tagged twin.
    assert_same(our_batch(model, row, ["messages"], True), *trl_example(theirs, their_row, True, template.tagged))
    row, their_row = split_last(row), split_last(their_row)
    variables = chats.template_variables(Row("row", row))
    tagged = template.tagged if ours.template(variables).marks_replies else None
    assert_same(our_batch(model, row, ["prompt", "completion"], True), *trl_example(theirs, their_row, True, tagged))

    # A prompt for sampling, also from the files that we write for an export.
    ours.write(epath.Path(folder / "export"))
    if model_type:
        (folder / "export" / "config.json").write_text(json.dumps({"model_type": model_type}))
    assert Tokenizer.read(epath.Path(folder / "export")) == ours
    prompt = ours.encode_chat(chats.as_messages(Row("row", row), "prompt", "user"), variables)
    for tokenizer in (theirs, transformers.AutoTokenizer.from_pretrained(folder / "export")):
        options = {"add_generation_prompt": True, "return_dict": False, **variables}
        assert tokenizer.apply_chat_template(their_row["prompt"], **options) == prompt
        assert (tokenizer.get_vocab(), tokenizer.special_tokens_map) == (theirs.get_vocab(), ours.special_tokens)


def test_drawn_chats_have_the_tokens_and_labels_of_trl(transformers, trl_example, tmp_path):
    refusals = collections.Counter()
    for seed in range(DRAWS):
        try:
            compare_draw(tmp_path / str(seed), random.Random(seed), transformers, trl_example)
        except InputError as error:
            refusals[str(error)] += 1
        except AssertionError as error:
            error.add_note(f"The draw's files are in {tmp_path / str(seed)}.")
            raise
    print(f"{refusals.total()} of {DRAWS} draws were refused")
    assert all('leaves out "tool_calls"' in cause for cause in refusals), refusals
    assert refusals.total() <= 0.05 * DRAWS


@pytest.mark.parametrize("seed", range(3))
def test_a_drawn_model_with_a_drawn_chat_gives_their_tokens_labels_and_logits(
    transformers, torch, trl_example, call, saved, tmp_path, seed
):
    folder, draw = tmp_path / "theirs", random.Random(seed)
    draw_tokenizer(folder, draw, draw_model(folder, seed, vocab_size=400)["model_type"])
    template, row, their_row = draw_chat(folder, draw)
    call("convert", f"hf_model_path={folder}", f"base_output_directory={tmp_path}", "save_dtype=float32")
    path = tmp_path / "0" / "items"
    call("convert", f"load_parameters_path={path}", f"base_output_directory={tmp_path}/export")
    model = folders.find("path", str(path)).model
    batch = our_batch(model, row, ["messages"], True)
    logits = jax.jit(functools.partial(tuning.logits, Decoder(model.architecture)))(saved(path), batch)
    for source in (folder, tmp_path / "export"):
        tokens, labels = trl_example(
            transformers.AutoTokenizer.from_pretrained(source), their_row, True, template.tagged
        )
        assert_same(batch, tokens, labels)
        theirs = transformers.AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32)
        expected = theirs(torch.tensor([tokens[: logits.shape[1]]])).logits.detach().numpy()
        np.testing.assert_allclose(logits, expected, atol=1e-3, rtol=0)


def test_smollm2_has_the_tokens_and_labels_of_trl(transformers, trl_example):
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    turns = [("user", "Hi"), ("assistant", "Hello!"), ("user", "Où est Paris ?"), ("assistant", "At  48°N:\n\n1. Go")]
    row = {"messages": [{"role": role, "content": text} for role, text in turns]}
    theirs = transformers.AutoTokenizer.from_pretrained(name)
    tagged = importlib.import_module("trl.chat_template_utils").get_training_chat_template(theirs)
    model = as_model(hub.find_tokenizer(name, None))
    assert_same(our_batch(model, row, ["messages"], True), *trl_example(theirs, row, True, tagged))
