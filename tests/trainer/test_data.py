import json
import random
import re

import pytest

from trainer import rewards
from trainer.checkpoints import folders
from trainer.config.groups import RewardKeys, SamplingKeys
from trainer.data import generated
from trainer.data.prompts import prompt_set
from trainer.data.rows import Row, batch_indices, read_rows
from trainer.errors import InputError
from trainer.model.tokenizer import Tokenizer, byte_tokenizer

GOOD = '{"prompt": "Sort 21", "answer": 12}\n'


def test_held_out_answers_are_in_neither_the_training_prompts_nor_the_pretraining_corpus():
    held_out = {row.fields["answer"] for row in generated.sort_digits("test")}
    trained = {row.fields["answer"] for row in generated.sort_digits("train")}
    generator = random.Random(0)
    exchanges = [generated.pretraining_exchange(generator) for _ in range(20000)]
    pretrained = {"".join(sorted(reply)) for request, reply in exchanges if request.startswith("Sort")}
    assert min(len(held_out), len(trained), len(pretrained)) > 100
    assert not held_out & (trained | pretrained)


def test_each_epoch_visits_every_example_in_a_new_order():
    seen = [index for step in range(5) for index in batch_indices(10, 4, seed=3, step=step)]
    assert sorted(seen[:10]) == sorted(seen[10:]) == list(range(10))
    assert seen[:10] != seen[10:]
    assert batch_indices(10, 4, seed=4, step=0) != seen[:4]


def test_the_byte_tokenizer_holds_any_text():
    tokenizer, text = byte_tokenizer(), "a b\n\t\x00\xad é 漢 🙂"
    assert tokenizer.encode(text) == list(text.encode())
    assert tokenizer.decode(tokenizer.encode(text)) == text
    assert tokenizer.encode_chat([{"role": "user", "content": "a"}]) == [258, 97, 256, 259]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"prompt": "a",', "not valid JSON"),
        ("[1]", "the row is not an object"),
        ('{"question": "a", "answer": 1}', 'the row has no "prompt"'),
        ('{"prompt": "a"}', 'the row has no "answer"'),
        ('{"prompt": "", "answer": 1}', '"prompt" should be some text'),
        ('{"prompt": [{"role": "user"}], "answer": 1}', '"prompt" should be some text'),
        ('{"prompt": "\\ud83d", "answer": 1}', "a \\u escape"),
        ('{"prompt": "%s", "answer": 1}' % ("a" * 300), "a prompt of 303 tokens leaves no room"),
    ],
)
def test_a_bad_row_is_reported_with_its_file_and_line(call, base, tmp_path, line, message):
    (tmp_path / "rows.jsonl").write_text(f"{GOOD}\n{line}\n")
    with pytest.raises(InputError, match=re.escape(f"rows.jsonl:3: {message}")):
        call("evaluate", f"load_parameters_path={base}", f"hf_eval_files={tmp_path}/rows.jsonl")


def test_a_tokenizers_saved_truncation_does_not_cut_prompts():
    truncation = {"direction": "Right", "max_length": 2, "strategy": "LongestFirst", "stride": 0}
    definition = json.loads(byte_tokenizer().definition) | {"truncation": truncation}
    assert Tokenizer(json.dumps(definition), {}).encode("abcd") == list(b"abcd")


def test_an_empty_file_is_refused(tmp_path):
    (tmp_path / "rows.jsonl").write_text("\n")
    with pytest.raises(InputError, match="has no rows"):
        read_rows(f"{tmp_path}/rows.jsonl")


def test_prompts_are_padded_on_the_left(base):
    rows = [Row("1", {"prompt": "ab"}), Row("2", {"prompt": [{"role": "user", "content": "c"}]})]
    prompts = prompt_set(rows, 8, folders.find("path", str(base)).model, SamplingKeys(max_target_length=9))
    tokens, segments, _ = prompts.batch([1, 0], 0)
    assert tokens.tolist() == [[0, 258, 99, 256, 259], [258, 97, 98, 256, 259]]
    assert segments.tolist() == [[0, 1, 1, 1, 1], [1, 1, 1, 1, 1]]
    assert prompts.new_tokens == 4


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("\ndef reward(:\n", "mine.py:2: SyntaxError"),
        ("import not_installed\n", "mine.py:1: ModuleNotFoundError"),
        ("def score(completion, row): return 1\n", "no reward function 'reward'"),
        ("def reward(completion, row):\n    return int(completion)\n", "mine.py:2: reward raised ValueError"),
        ("def reward(completion, row): return float('nan')\n", "reward returned nan on rows:1"),
        ("def reward(completion, row): pass\n", "reward returned None"),
    ],
)
def test_a_broken_reward_is_reported_before_training(tmp_path, source, message):
    (tmp_path / "mine.py").write_text(source)
    with pytest.raises(InputError, match=re.escape(message)):
        rewards.load_reward(RewardKeys(reward_functions_path=f"{tmp_path}/mine.py"), [Row("rows:1", {})])


def test_several_rewards_are_averaged():
    row = Row("rows:1", {"answer": "1200"})
    reward = rewards.load_reward(RewardKeys(reward_functions="exact_match, last_number"), [row])
    assert [reward(text, row) for text in (" 1200\n", "3 x 400 is 1,200.", "1200 or 7", "")] == [1, 0.5, 0, 0]
