"""From a row's conversation to the tokens that count in the loss."""

import json
import time

import pytest

from trainer import files
from trainer.checkpoints import folders
from trainer.config.groups import SamplingKeys
from trainer.config.tuning import ExampleKeys
from trainer.data import chats, encoding
from trainer.data.data_sets import read_split
from trainer.data.encoding import Flaw
from trainer.data.packing import pack
from trainer.data.prompts import prompt_set
from trainer.data.rows import Row, read_rows
from trainer.errors import InputError
from trainer.model.architecture import Architecture
from trainer.model.tokenizer import Tokenizer, byte_tokenizer

BYTES = byte_tokenizer()
TURNS = [("system", "S"), ("user", "Q1"), ("assistant", "A1"), ("user", "Q2"), ("assistant", "A2"), ("user", "bye")]
MESSAGES = [{"role": role, "content": text} for role, text in TURNS]
CALL = {"role": "assistant", "content": None, "tool_calls": [{"function": {"name": "add", "arguments": {"a": 1}}}]}
WITH_CALLS = "{{ m.content }}{% for call in m.tool_calls %}{{ call.function.arguments | tojson }}{% endfor %}<|end|>"


def template(turn="{{ m.content }}<|end|>", *, first="", prefill=""):
    turns = "{% for m in messages %}<|{{ m.role }}|>" + turn + "{% endfor %}"
    return first + turns + "{% if add_generation_prompt %}<|assistant|>" + prefill + "{% endif %}"


def model(source, **settings):
    tokenizer = Tokenizer(BYTES.definition, BYTES.settings | {"chat_template": source} | settings)
    return folders.Model(Architecture(260, 8, 8, 1, 1, 1, 8, 512), tokenizer)


def encode(source, completions_only=True, **fields):
    columns = [name for name in fields if name not in ("tools", "chat_template_kwargs")]
    return encoding.encode(chats.read_chat(Row("f:1", fields), columns, "key"), model(source), completions_only)


def spelt(tokens):
    """With $ for any special token."""
    return "".join("$" if token >= 256 else chr(token) for token in tokens)


def counted(*arguments, **fields):
    packed = pack([[encode(*arguments, **fields)[0]]], 256)
    return spelt(packed.targets[packed.weights == 1])


def test_every_reply_counts_with_its_end_and_nothing_else_does():
    assert counted(template(), messages=MESSAGES) == "A1$A2$"
    assert counted(template(), False, messages=MESSAGES) == "S$$Q1$$A1$$Q2$$A2$$bye$"
    assert counted(template(), text="text") == counted(template(), text="text<|end|>") == "ext$"


def test_replies_in_a_prompt_column_do_not_count():
    assert counted(template(), prompt=MESSAGES[:4], completion="A2") == "A2$"


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (
            template("{% if loop.last and m.role == 'assistant' %}(think){% endif %}{{ m.content }}<|end|>"),
            "A1$(think)A2$",
        ),
        (template(prefill="<think>"), "A1$A2$"),
        (template(first="{{ messages | length }}"), "A1$A2$"),
        (template() + "{% if not add_generation_prompt %}<|assistant|>{% endif %}", "A1$A2$"),
        (template("{{ m.content }}<|end|>{{ '\\n' }}"), "A1$\nA2$\n"),
        (template("{{ m.content[0] }}{% generation %}{{ m.content[1:] }}{% endgeneration %}<|end|>"), "1122"),
    ],
)
def test_replies_are_found_however_the_template_writes_them(source, expected):
    assert counted(source, messages=MESSAGES[:5]) == expected


def test_a_template_that_hides_the_replies_is_refused():
    with pytest.raises(InputError, match="sft_train_on_completion_only=false"):
        encode("{{ messages | length }}{{ messages[-1].content }}", messages=MESSAGES)


def test_without_a_template_a_completion_follows_its_prompt():
    assert counted(None, messages=MESSAGES[1:3]) == "A1$"
    with pytest.raises(InputError, match="needs a chat template"):
        encode(None, messages=MESSAGES)


@pytest.mark.parametrize(
    "content",
    ["m.content", "m.content + ''", "m.content if m.content is string", "m.content | map(attribute='text') | join"],
)
def test_content_in_parts_is_its_text_whether_or_not_the_template_reads_parts(content):
    messages = [m | {"content": [{"type": "text", "text": letter} for letter in m["content"]]} for m in MESSAGES]
    assert counted(template("{{ " + content + " }}<|end|>"), messages=messages) == "A1$A2$"


def test_a_tool_call_counts_and_its_result_does_not():
    messages = [MESSAGES[1], CALL, {"role": "tool", "content": "7"}, MESSAGES[2]]
    assert counted(template(WITH_CALLS), messages=messages) == '{"a": 1}$A1$'
    with pytest.raises(InputError, match='leaves out "tool_calls"'):
        encode(template(), messages=messages)


@pytest.mark.parametrize(
    ("reply", "more", "flaws"),
    [
        (CALL, {}, Flaw(0)),
        (CALL, {"tools": [{"name": "add"}]}, Flaw.TOOLS_LOST),
        (CALL | {"reasoning_content": "Hm"}, {}, Flaw.REASONING_LOST),
        (CALL | {"tool_calls": [{"function": {"arguments": '{"a": 1}'}}]}, {}, Flaw.ARGUMENTS_QUOTED),
    ],
)
def test_what_the_template_loses_or_garbles_is_noticed(reply, more, flaws):
    assert encode(template(WITH_CALLS), messages=[MESSAGES[1], reply], **more)[1] == flaws


def test_a_token_that_the_model_has_no_room_for_is_refused_only_where_it_is_used():
    padded = model(template(), pad_token="[PAD]")
    assert encoding.encode("ab", padded, True)[0].tokens == [97, 98, 256]
    with pytest.raises(InputError, match=r"\[PAD\] is token 260, and the model has only 260"):
        encoding.encode("a[PAD]", padded, True)


@pytest.mark.parametrize("form", ["jsonl", "strings", "parquet", "parquet with json", "data set"])
def test_tools_reach_the_template_and_a_saved_reply_as_they_were_written(form, tmp_path):
    tools = [[{"name": "add", "takes": {"a": 1}}], [{"name": "now", "takes": {"zone": "UTC"}}], None]
    rows = [{"prompt": "?", "tools": some, "chat_template_kwargs": {"mood": "!"} if some else {}} for some in tools]
    if form in ("jsonl", "strings"):
        written = [row | {"tools": json.dumps(row["tools"])} for row in rows] if form == "strings" else rows
        (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, written)))
        found = read_rows(f"{tmp_path}/rows.jsonl")
    else:
        import datasets

        table = datasets.Dataset.from_list(rows, on_mixed_types="use_json" if "json" in form else None)
        table.to_parquet(tmp_path / "rows.parquet")
        found = read_rows(f"{tmp_path}/rows.parquet")
        if form == "data set":
            datasets.DatasetDict(train=table).save_to_disk(tmp_path / "set")
            found = read_split(ExampleKeys(hf_path=f"{tmp_path}/set"), "train_split", "train")
    source = template(first="{% if tools is not none %}{{ tools | tojson }}{% endif %}{{ mood }}")
    expected = [f"{json.dumps(some)}!$?$$" if some else "$?$$" for some in tools]
    assert list(map(spelt, prompt_set(found, 8, model(source), SamplingKeys()).tokens)) == expected
    for row, prompt in zip(found, expected, strict=True):
        saved = json.loads(json.dumps(chats.with_reply(row, "A")))
        del saved["prompt"]
        assert spelt(encode(source, **saved)[0].tokens) == prompt + "A$"


def test_decode_saves_the_special_tokens_of_a_reply(call, base, tmp_path):
    """Here the model's own letter b is made one, as <think> is in some models."""
    special = Tokenizer(BYTES.definition, BYTES.settings | {"extra_special_tokens": ["b"]})
    special.write(files.locate(f"{tmp_path}/tokenizer"))
    (tmp_path / "in.jsonl").write_text('{"prompt": "Copy abc"}')
    names = f"prompt_files={tmp_path}/in.jsonl", f"output_file={tmp_path}/out.jsonl"
    call(
        "decode", f"load_parameters_path={base}", f"tokenizer_path={tmp_path}/tokenizer", *names, "max_target_length=20"
    )
    assert special.decode(special.encode("abc")) == "ac"
    assert json.loads((tmp_path / "out.jsonl").read_text())["messages"][1]["content"] == "abc"


@pytest.mark.parametrize(
    "turn",
    [
        "{{ m.content + '' }}{% for call in m.tool_calls %}{{ call.function.name }}{% endfor %}<|end|>",
        "{% if m.content is none %}{{ m.tool_calls[0].function.name }}{% else %}{{ m.content + '' }}{% endif %}<|end|>",
    ],
    ids=["needs text", "needs null"],
)
def test_a_tool_call_gets_the_empty_content_that_its_template_needs(turn):
    assert counted(template(turn), messages=[MESSAGES[1], CALL, *MESSAGES[3:5]]) == "add$A2$"


def test_a_template_that_needs_content_and_writes_no_calls_is_refused_for_the_calls():
    with pytest.raises(InputError, match='leaves out "tool_calls"'):
        model(template("{{ m.content + '' }}")).tokenizer.encode_chat(
            chats.as_messages(Row("f:1", {"prompt": [MESSAGES[1], CALL]}), "prompt", "user")
        )


def test_prompts_that_hold_the_date_have_the_same_checksum_on_the_next_day(monkeypatch):
    def prompts(text, now):
        monkeypatch.setattr(time, "strftime", lambda _: now)
        dated = model(template(first="{# " + now + " #}{{ strftime_now('%d') }}"))  # a new source is compiled anew
        return prompt_set([Row("f:1", {"prompt": text})], 8, dated, SamplingKeys())

    assert prompts("a", "01").tokens != prompts("a", "02").tokens
    assert prompts("a", "01").digest() == prompts("a", "02").digest() != prompts("b", "02").digest()
