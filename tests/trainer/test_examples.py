"""From rows to batches."""

import hashlib
import json
import re

import numpy as np
import pytest

from trainer.checkpoints import folders
from trainer.data.examples import PackedRows, Split
from trainer.data.packing import fit_rows
from trainer.data.rows import Row, read_rows
from trainer.errors import InputError
from trainer.methods.tuning import share_among_hosts
from trainer.model.tokenizer import Tokenizer, byte_tokenizer

BYTES = byte_tokenizer()
TURNS = [("system", "S"), ("user", "Q1"), ("assistant", "A1"), ("user", "Q2"), ("assistant", "A2"), ("user", "bye")]
MESSAGES = [{"role": role, "content": text} for role, text in TURNS]


def with_template(template):
    return Tokenizer(BYTES.definition, BYTES.settings | {"chat_template": template})


@pytest.fixture
def split(base):
    model = folders.find("path", str(base)).model

    def split(*pairs):
        rows = [Row(f"f:{line}", {"q": q, "a": a}) for line, (q, a) in enumerate(pairs, 1)]
        return Split(rows, "q,a", "train_data_columns", model, completions_only=True)

    return split


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"text": "x"}, 'has no "messages", only ["text"]. Correct the row, or set train_data_columns'),
        ({"messages": "hi"}, '"messages" is text'),
        ({"messages": []}, '"messages" should be'),
        ({"messages": [{"role": "user"}]}, '"messages" should be'),
        ({"messages": MESSAGES[:2]}, "nothing to learn"),
        ({"messages": [*MESSAGES, {"role": "Assistant", "content": "x"}]}, 'the role "Assistant" is unknown'),
        ({"messages": [*MESSAGES, {"role": "user", "content": [{"type": "image"}]}]}, 'Message 7 has "content" that'),
        ({"messages": [*MESSAGES, {"role": "assistant", "content": None}]}, 'no "content" and no "tool_calls"'),
        ({"messages": MESSAGES, "tools": "[{"}, '"tools" is text, and not valid JSON'),
        ({"messages": MESSAGES, "tools": ["add"]}, '"tools" should be a list of objects'),
        ({"messages": MESSAGES, "chat_template_kwargs": {"messages": []}}, "cannot set messages"),
    ],
)
def test_a_bad_row_is_reported_with_its_file_and_line(call, base, tmp_path, row, message):
    (tmp_path / "rows.jsonl").write_text(f"{json.dumps({'messages': MESSAGES})}\n\n{json.dumps(row)}\n")
    run = f"load_parameters_path={base}", f"base_output_directory={tmp_path}", "run_name=r"
    with pytest.raises(InputError, match=r"rows.jsonl:3: .*" + re.escape(message)):
        call("sft", *run, f"hf_train_files={tmp_path}/rows.jsonl")


def test_a_row_that_the_template_refuses_is_reported_with_its_place(base):
    model = folders.find("path", str(base)).with_tokenizer(with_template("{{ raise_exception('no') }}")).model
    split = Split([Row("f:7", {"messages": MESSAGES})], "messages", "key", model, completions_only=True)
    with pytest.raises(InputError, match=r"f:7: the chat template failed \(no\)"):
        PackedRows(split, share_among_hosts, None)


def test_replies_that_never_stop_are_counted_in_a_warning(base, capsys):
    template = BYTES.settings["chat_template"].replace("<|end|>", "{{ ending }}")
    model = folders.find("path", str(base)).with_tokenizer(with_template(template)).model
    fields = ({"messages": MESSAGES, "chat_template_kwargs": {"ending": end}} for end in ("<|end|>", "\n", "<|user|>"))
    rows = [Row(f"f:{line}", row) for line, row in enumerate(fields, 1)]
    PackedRows(Split(rows, "messages", "key", model, completions_only=True), share_among_hosts, None)
    assert re.fullmatch("warning: 2 of 3 examples end in no token that stops .* f:2.\n", capsys.readouterr().out)


def test_a_plain_chat_has_the_checksum_that_stored_runs_hold_and_tools_change_it(base):
    def digest(**more):
        rows = [Row("f:1", {"messages": MESSAGES, **more})]
        return Split(rows, "messages", "key", folders.find("path", str(base)).model, completions_only=True).digest()

    stored = hashlib.sha256(json.dumps(MESSAGES, sort_keys=True).encode()).hexdigest()
    assert digest() == digest(tools=None) == stored != digest(tools=[{"name": "add"}])


def test_packing_keeps_every_example_once_and_a_host_tokenizes_only_its_own(split):
    examples = split(*((f"q{n}", "a" * (n % 9 + 1)) for n in range(40)))
    rows = PackedRows(examples, share_among_hosts, 32)
    assert sorted(index for row in rows.rows for index in row) == list(range(40))
    assert len(rows.rows) < len(PackedRows(examples, share_among_hosts, 32, packing=False).rows) == 40
    whole = rows.batch(range(4), range(4))
    examples.encoded.cache_clear()
    half = rows.batch(range(4), {2, 3})
    np.testing.assert_equal([field[2:] for field in half], [field[2:] for field in whole])
    assert examples.encoded.cache_info().misses == len(rows.rows[2]) + len(rows.rows[3])


def test_a_short_example_goes_to_the_fullest_row_with_room():
    assert fit_rows([5, 7, 8, 1, 3, 4], 8, lambda size: size) == [[5, 3], [7, 1], [8], [4]]


def test_long_examples_are_cut_or_left_out_with_a_warning(split, capsys):
    rows = PackedRows(split(("q", "a"), ("q", "a" * 30), ("q" * 30, "a")), share_among_hosts, 8)
    assert re.search("2 of 3 examples are cut .* 1 of those are left out.* first is f:2", capsys.readouterr().out)
    assert rows.batch(range(4), range(4)).weights.sum() == 2 + 5
    with pytest.raises(InputError, match=r"f:1: no example reaches its completion.*Raise max_target_length"):
        PackedRows(split(("q" * 30, "a")), share_among_hosts, 8)


def test_a_pattern_reads_its_files_in_order(tmp_path):
    for name in ("b.jsonl", "a.jsonl", "._a.jsonl", "c.txt"):
        (tmp_path / name).write_text(json.dumps({"name": name}))
    assert [row.fields["name"] for row in read_rows(f"{tmp_path}/*.jsonl")] == ["a.jsonl", "b.jsonl"]
    with pytest.raises(InputError, match="no file matches"):
        read_rows(f"{tmp_path}/*.parquet")
