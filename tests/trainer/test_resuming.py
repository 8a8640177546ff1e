"""One process, and its checkpoints in a folder."""

import os
import re
import shutil
import signal

import jax.numpy as jnp
import numpy as np
import pytest

from tests.trainer.cluster import TIERS, TINY
from trainer import files, loop, path_log, pretrain, progress
from trainer.checkpoints import arrays, credentials, folders
from trainer.config.loading import load
from trainer.errors import InputError, Stopped
from trainer.model import hub

KEYS = [*TINY.split(), "run_name=run", "steps=5", "checkpoint_period=2"]


def final(folder):
    return arrays.restore_to_host(folders.find("path", f"{folder}/run/checkpoints/4/items"))


def saved_steps(folder):
    return sorted(int(path.name) for path in (folder / "run" / "checkpoints").iterdir())


@pytest.fixture(scope="module")
def finished(call, tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    call("pretrain", *KEYS, f"base_output_directory={folder}")
    return folder


def largest_file(folder):
    return max((path for path in folder.rglob("d/*") if path.is_file()), key=lambda path: path.stat().st_size)


def truncate(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def change_values(folder):
    """Damage that leaves the format valid, as a flipped bit in a value does."""
    checkpoint = folders.find("path", str(folder))
    params = {name: values.copy() for name, values in arrays.restore_to_host(checkpoint).items()}
    next(iter(params.values())).reshape(-1).view(np.uint32)[0] ^= 1
    arrays.save_checkpoint(checkpoint, params)


DAMAGE = {
    "short arrays": (lambda step: truncate(largest_file(step / "optimizer_state")), "cannot restore"),
    "short manifest": (lambda step: truncate(step / "items" / folders.MANIFEST), "not valid JSON"),
    "one bit": (lambda step: change_values(step / "items"), "do not match their checksum"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_checkpoint_is_passed_over_with_a_warning(call, finished, tmp_path, capsys, damage):
    shutil.copytree(finished / "run", tmp_path / "run")
    spoil, cause = DAMAGE[damage]
    spoil(tmp_path / "run" / "checkpoints" / "4")
    call("pretrain", *KEYS, f"base_output_directory={tmp_path}")
    output = capsys.readouterr()
    assert re.search(f"warning: passing over the checkpoint {tmp_path}/run/checkpoints/4: .*{cause}", output.err)
    assert "resumed after step 2," in output.out
    np.testing.assert_equal(final(tmp_path), final(finished))


def test_a_run_whose_checkpoints_all_fail_to_load_stops_and_keeps_them(call, finished, tmp_path):
    shutil.copytree(finished / "run", tmp_path / "run")
    for step in ("2", "4"):
        truncate(largest_file(tmp_path / "run" / "checkpoints" / step / "optimizer_state"))
    with pytest.raises(InputError, match=r"no checkpoint in .* can be read"):
        call("pretrain", *KEYS, f"base_output_directory={tmp_path}")
    assert saved_steps(tmp_path) == [2, 4]


def test_step_zero_is_saved_only_when_asked_and_blocking_saves_are_the_same(call, finished, tmp_path):
    asked = "save_checkpoint_on_start=true", "async_checkpointing=false"
    call("pretrain", *KEYS, f"base_output_directory={tmp_path}", *asked)
    assert (saved_steps(finished), saved_steps(tmp_path)) == ([2, 4], [0, 2, 4])
    np.testing.assert_equal(final(tmp_path), final(finished))


def test_sigterm_saves_the_step_under_way(call, finished, tmp_path, monkeypatch):
    def signal_at_step_one(line):
        if line.startswith("completed step: 1,"):
            os.kill(os.getpid(), signal.SIGTERM)

    monkeypatch.setattr(progress, "say", signal_at_step_one)
    with pytest.raises(Stopped, match="with step 1 saved"):
        call("pretrain", *KEYS, f"base_output_directory={tmp_path}")
    assert saved_steps(tmp_path) == [1]
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    call("pretrain", *KEYS, f"base_output_directory={tmp_path}")
    np.testing.assert_equal(final(tmp_path), final(finished))


@pytest.mark.parametrize("dtype", [jnp.float32, jnp.bfloat16])
def test_the_checksum_tells_values_apart_by_their_bits(dtype):
    assert len({int(arrays.checksum([jnp.array([1, x], dtype)])) for x in (0.0, -0.0, 1.0, 1.01)}) == 4


def test_the_host_and_the_devices_give_one_checksum():
    tree = [jnp.full(9, -1.5), jnp.linspace(-9, 9, 70_000, dtype=jnp.bfloat16), jnp.int32(-7)]
    assert arrays.checksum_on_host(tree) == int(arrays.checksum(tree))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("local_checkpoint_period=5", "would be ignored without enable_multi_tier_checkpointing=true"),
        (TIERS, "needs local_checkpoint_period"),
        (f"{TIERS} local_checkpoint_period=0", "greater than 0"),
        (f"{TIERS} local_checkpoint_period=5", "exactly one of"),
        ("enable_checkpointing=false save_checkpoint_on_start=true", "would be ignored"),
    ],
)
def test_keys_that_do_not_fit_together_are_refused(keys, message):
    with pytest.raises(InputError, match=message):
        load(pretrain.Config, ["run_name=run", "base_output_directory=out", *keys.split()])


@pytest.mark.parametrize(("platform", "message"), [("cpu", "no RAM disk is mounted"), ("proxy", "without Pathways")])
def test_local_saving_is_refused_where_it_cannot_work(call, tmp_path, monkeypatch, platform, message):
    monkeypatch.setenv("JAX_PLATFORMS", platform)
    keys = "enable_multi_tier_checkpointing=true", f"local_checkpoint_directory={tmp_path}/missing"
    periods = "local_checkpoint_period=5", "multi_tier_checkpointing_backup_interval_minutes=30"
    with pytest.raises(InputError, match=message):
        call("pretrain", *KEYS, f"base_output_directory={tmp_path}", *keys, *periods)


@pytest.fixture
def untrained(monkeypatch):
    """In place of its steps, a run leaves only the manifest of a checkpoint."""

    def train(config, layout, method, params, checkpoints):
        manifest = {"version": folders.VERSION, "origin": checkpoints.settings}
        files.write_json(checkpoints.path(0) / folders.MANIFEST, manifest)

    monkeypatch.setattr(loop, "train", train)


def test_pretraining_does_not_resume_on_other_text(call, untrained, tmp_path):
    keys = *KEYS[:-2], "steps=1", f"base_output_directory={tmp_path}", f"hf_train_files={tmp_path}/text.jsonl"
    (tmp_path / "text.jsonl").write_text('{"text": "the first text"}\n')
    call("pretrain", *keys)
    call("pretrain", *keys)
    (tmp_path / "text.jsonl").write_text('{"text": "the other text"}\n')
    with pytest.raises(InputError, match="the data or its tokens have changed"):
        call("pretrain", *keys)


def test_rl_does_not_resume_with_other_prompts_rewards_or_base(call, base, untrained, tmp_path):
    shutil.copytree(base, tmp_path / "base/0/items")
    prompts, rewards, manifest = tmp_path / "a.jsonl", tmp_path / "a.py", tmp_path / "base/0/items" / folders.MANIFEST
    prompts.write_text('{"prompt": "Sort 21", "answer": "12"}\n')
    rewards.write_text("def reward(completion, row):\n    return len(completion)\n")
    keys = f"hf_train_files={prompts}", f"reward_functions_path={rewards}", f"load_parameters_path={manifest.parent}"
    keys += "run_name=run", f"base_output_directory={tmp_path}", "num_batches=1", "batch_size=4", "max_target_length=32"
    call("rl", *keys, "rl.num_generations=2")
    for path, old, new, cause in [
        (prompts, '"12"', '"21"', "the data or its tokens have changed"),
        (rewards, "len", "-len", "the file of rewards has changed"),
        (manifest, '"sha256": "', '"sha256": "0', "a checkpoint that it starts from has changed"),
    ]:
        before = path.read_text()
        path.write_text(before.replace(old, new))
        with pytest.raises(InputError, match=cause):
            call("rl", *keys, "rl.num_generations=2")
        path.write_text(before)
    call("rl", *keys, "rl.num_generations=2")


def test_a_run_does_not_resume_with_a_tokenizer_that_changed_in_place(call, untrained, tmp_path):
    folder = shutil.copytree(hub.find("tokenizer_path", hub.BUNDLED, [], None), tmp_path / "tokenizer")
    keys = *KEYS[:-2], "steps=1", f"base_output_directory={tmp_path}", f"tokenizer_path={folder}"
    keys += (f"hf_train_files={tmp_path}/text.jsonl",)
    (tmp_path / "text.jsonl").write_text('{"text": "the text"}\n')
    call("pretrain", *keys)
    call("pretrain", *keys)
    (tmp_path / "tokenizer/chat_template.jinja").write_text("{{ messages[0].content }}")  # which changes no data
    with pytest.raises(InputError, match="the tokenizer has changed"):
        call("pretrain", *keys)


def test_a_ray_job_s_mark_rests_on_the_run_s_own_folder_and_no_file_of_the_host(call, untrained, tmp_path, monkeypatch):
    monkeypatch.setenv(path_log.VARIABLE, str(log := tmp_path / "paths"))
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "none.json"))
    credentials.share_with_tensorstore.__wrapped__()
    call("pretrain", *KEYS[:-2], "steps=1", f"base_output_directory={tmp_path}")
    assert {use.path for use in path_log.parse(log.read_text()) if not use.is_write} == {f"{tmp_path}/run"}
