"""A tokenizer's files. The references compare many more of them with transformers."""

import json
import shutil
from pathlib import Path

import pytest
from etils import epath

from trainer.checkpoints import folders
from trainer.config import sft
from trainer.config.loading import load
from trainer.errors import InputError
from trainer.model import hub
from trainer.model.tokenizer import Tokenizer, byte_tokenizer

BYTES = byte_tokenizer()
QUESTION = [{"role": "user", "content": "a"}]


@pytest.fixture
def read(tmp_path):
    def read(settings, others=()):
        folder = tmp_path / "source"
        given = {"tokenizer.json": BYTES.definition, "tokenizer_config.json": BYTES.settings | settings, **dict(others)}
        for name, contents in given.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(contents if isinstance(contents, str) else json.dumps(contents))
        tokenizer = Tokenizer.read(epath.Path(folder))
        tokenizer.write(epath.Path(tmp_path / "saved"))
        assert Tokenizer.read(epath.Path(tmp_path / "saved")) == tokenizer
        return tokenizer

    return read


def test_tokens_that_are_only_in_the_older_files_are_read(read):
    others = {
        "special_tokens_map.json": {"bos_token": {"content": "<s>"}},
        "added_tokens.json": {"<a>": 260, "<s>": 261},
    }
    assert read({"chat_template": "{{ bos_token }}<a>"}, others).encode_chat(QUESTION) == [261, 260]


def test_a_token_that_is_only_in_the_settings_is_not_split(read):
    tokenizer = read({"added_tokens_decoder": {"260": {"content": "<think>", "special": False}}})
    assert tokenizer.encode("<think>a<|end|>") == [260, 97, 256]
    assert tokenizer.decode([260, 97, 256]) == "<think>a"


def test_a_template_for_tools_is_chosen_only_with_tools(read):
    tokenizer = read({}, {"chat_template.jinja": "D\n", "additional_chat_templates/tool_use.jinja": "T"})
    assert tokenizer.encode_chat(QUESTION) + tokenizer.encode_chat(QUESTION, {"tools": [{}]}) == list(b"DT")


def test_a_qwen2_model_has_its_own_rules_whatever_class_is_declared(read):
    tokenizer = read({}, {"config.json": {"model_type": "qwen2"}})
    assert tokenizer.encode("e\u0301") == list("é".encode()) != BYTES.encode("e\u0301")


@pytest.mark.parametrize(
    ("settings", "others", "message"),
    [
        ({"tokenizer_class": "GemmaTokenizer"}, {}, "tokenizer_class=GemmaTokenizer is not supported"),
        ({"tokenizer_class": None}, {"config.json": {"model_type": "t5"}}, r"default for t5\) is not supported"),
        ({"split_special_tokens": True}, {}, "split_special_tokens=true is not supported"),
        ({"added_tokens_decoder": {"300": {"content": "<a>"}}}, {}, "number <a> as 300, and transformers would .* 260"),
        ({}, {"tokenizer.json": "{\n,"}, "tokenizer.json:2: not valid JSON"),
        ({}, {"tokenizer.json": {}}, "'model' is missing"),
        ({}, {"chat_template.jinja": "\n"}, "chat_template.jinja is empty"),
        ({}, {"chat_template.jinja": "a\n{% if %}"}, "line 2 of the chat template is not valid"),
    ],
)
def test_files_that_cannot_be_matched_are_refused_with_the_cause(read, settings, others, message):
    with pytest.raises(InputError, match=message):
        read(settings, others).encode_chat(QUESTION)


def test_a_stored_checkpoint_opens_whatever_its_class(tmp_path):
    Tokenizer(BYTES.definition, BYTES.settings | {"tokenizer_class": "GemmaTokenizer"}).write(epath.Path(tmp_path))
    (tmp_path / "doctorial.json").write_text("{}")
    assert Tokenizer.read(epath.Path(tmp_path)) == BYTES


@pytest.fixture
def source(tmp_path):
    """The bundled model with a class that, unlike its tokenizer.json, puts a space before a text."""
    folder = shutil.copytree(Path(hub.__file__).parent / "tiny", tmp_path / "model")
    special = dict.fromkeys(("bos_token", "unk_token"), "<|end|>")
    settings = BYTES.settings | special | {"tokenizer_class": "GPT2Tokenizer", "add_prefix_space": True}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    return folder


def tokens(folder):
    return bytes(Tokenizer.read(epath.Path(folder)).encode("a"))


def test_a_released_checkpoint_keeps_its_tokens_until_it_is_overwritten(call, source, tmp_path):
    path, arguments = tmp_path / "0/items", (f"hf_model_path={source}", f"base_output_directory={tmp_path}")
    call("convert", *arguments)
    assert tokens(path) == b" a"
    shutil.copy(source / "tokenizer_config.json", path)  # as the release stored it
    call("convert", *arguments)
    call("convert", f"load_parameters_path={path}", f"base_output_directory={tmp_path}/export")
    assert tokens(path) == tokens(tmp_path / "export") == b"a"
    folders.complete(folders.find("path", str(path)))  # as a run that starts from it saves its own
    assert tokens(path) == b"a"
    call("convert", *arguments, "overwrite=true")
    assert tokens(path) == b" a"


@pytest.mark.parametrize(("run", "expected"), [("released", b"a"), ("new", b" a")])
def test_a_released_run_with_a_tokenizer_path_resumes_with_its_tokens(base, source, tmp_path, run, expected):
    step = shutil.copytree(base, tmp_path / "released/checkpoints/3/model_params")
    shutil.copy(source / "tokenizer_config.json", step)
    arguments = [f"load_parameters_path={base}", f"tokenizer_path={source}", "hf_train_files=rows.jsonl"]
    config = load(sft.Config, [*arguments, f"base_output_directory={tmp_path}", f"run_name={run}"])
    assert bytes(folders.find("path", str(base), config).model.tokenizer.encode("a")) == expected


def test_a_qwen2_model_overrides_only_a_tokenizer_with_other_rules(read):
    assert (BYTES.overriding_class("qwen2"), BYTES.overriding_class("qwen3")) == ("Qwen2Tokenizer", None)
    assert read({"tokenizer_class": "Qwen2Tokenizer"}).overriding_class("qwen2") is None


def test_an_export_names_a_class_so_that_the_model_does_not_choose_one(read, tmp_path):
    tokenizer = read({"tokenizer_class": None})
    (tmp_path / "saved/config.json").write_text('{"model_type": "qwen3"}')
    assert Tokenizer.read(epath.Path(tmp_path / "saved")) == tokenizer
