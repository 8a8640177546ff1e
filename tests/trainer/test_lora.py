import json
import re
import shutil

import jax
import numpy as np
import orbax.checkpoint as ocp
import pytest

from trainer import loop
from trainer.errors import InputError

LORA = "lora.enable_lora=true", "lora.lora_rank=4", "lora.lora_module_path=(q|v)_proj,down_proj"
FACTORS = {f"layers.{module}_proj_{factor}" for module in ("q", "v", "down") for factor in "ab"}


@pytest.fixture(scope="module")
def trained(call, base, chats, tmp_path_factory):
    """A run's arguments, its adapter, and the frozen arrays as they are after training."""
    folder, methods, train = tmp_path_factory.mktemp("lora"), [], loop.train
    arguments = (
        *("sft", f"load_parameters_path={base}", f"base_output_directory={folder}", "learning_rate=1e-2"),
        *(f"hf_train_files={chats}/train.jsonl", f"hf_eval_files={chats}/test.jsonl", "max_target_length=48"),
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(loop, "train", lambda *given: methods.append(given[2]) or train(*given))
        call(*arguments, *LORA, "run_name=run", "steps=10", "checkpoint_period=5")
    return arguments, folder / "run/checkpoints/9/model_params", jax.device_get(methods[0].frozen)


@pytest.fixture
def loss(call, chats, capsys):
    def loss(*model):
        call("evaluate", "metric=loss", f"hf_eval_files={chats}/test.jsonl", *model)
        return float(re.search(r"^loss: (.*)", capsys.readouterr().out, re.MULTILINE)[1])

    return loss


def test_only_the_factors_are_trained_and_saved(trained, base, saved, read_metrics):
    _, adapter, frozen = trained
    np.testing.assert_equal(frozen, saved(base))
    factors = saved(adapter)
    assert set(factors) == FACTORS
    optimizer = ocp.PyTreeCheckpointer().metadata(adapter.parent / "optimizer_state").item_metadata.tree
    moments = sum(np.prod(leaf.shape) for leaf in jax.tree.leaves(optimizer) if leaf.shape)
    assert moments == 2 * sum(factor.size for factor in factors.values())
    steps = read_metrics(adapter.parents[2])
    assert steps[-1]["eval_loss"] < 0.7 * steps[0]["loss"]


def test_a_merged_model_has_the_loss_that_training_measured(trained, call, loss, read_metrics, tmp_path):
    adapter = trained[1]
    measured = pytest.approx(read_metrics(adapter.parents[2])[-1]["eval_loss"], abs=1e-3)
    assert loss(f"load_parameters_path={adapter}") == measured
    export = f"load_parameters_path={adapter}", f"base_output_directory={tmp_path}/merged"
    call("convert", *export)
    call("convert", *export, "merge_lora=true", "max_shard_size=300KB", "overwrite=true")
    assert len(list((tmp_path / "merged").glob("*.safetensors"))) == 3
    assert not list((tmp_path / "merged").glob("adapter*"))
    call("convert", f"hf_model_path={tmp_path}/merged", f"base_output_directory={tmp_path}")
    assert loss(f"load_parameters_path={tmp_path}/0/items") == measured


def test_an_adapter_comes_back_from_peft_and_trains_on_when_sharded(trained, call, base, saved, read_metrics, tmp_path):
    arguments, adapter, _ = trained
    call("convert", f"load_parameters_path={adapter}", f"base_output_directory={tmp_path}/peft")
    source = f"hf_lora_adapter_path={tmp_path}/peft", f"load_parameters_path={base}"
    call("convert", *source, f"base_output_directory={tmp_path}")
    np.testing.assert_equal(saved(tmp_path / "0/items"), saved(adapter))
    call(
        *(*arguments, "run_name=more", "steps=1", "lora.enable_lora=true", "remat_policy=full"),
        *(f"lora.lora_restore_path={tmp_path}/0/items", "ici_fsdp_parallelism=2", "ici_tensor_parallelism=2"),
        *("dtype=bfloat16", "weight_dtype=bfloat16", "per_device_batch_size=0.5"),
    )
    [step] = read_metrics(adapter.parents[3] / "more")
    assert step["loss"] < 0.7 * read_metrics(adapter.parents[2])[0]["loss"]


def test_a_resumed_adapter_ends_where_an_undisturbed_one_does(trained, call, saved):
    arguments, adapter, _ = trained
    copy = shutil.copytree(adapter.parents[2], adapter.parents[3] / "copy")
    shutil.rmtree(copy / "checkpoints" / "9")
    call(*arguments, *LORA, "run_name=copy", "steps=10")
    np.testing.assert_equal(saved(copy / "checkpoints/9/model_params"), saved(adapter))


def test_an_adapter_is_not_applied_to_another_base_unasked(trained, call, base, tmp_path):
    adapter = shutil.copytree(trained[1], tmp_path / "adapter")
    manifest = adapter / "doctorial.json"
    manifest.write_text(manifest.read_text().replace(str(base), f"{tmp_path}/0/items"))
    with pytest.raises(InputError, match=r"cannot be read. Set load_parameters_path to its base"):
        call("convert", f"load_parameters_path={adapter}", f"base_output_directory={tmp_path}/out")
    call("convert", "hf_model_path=doctorial-tiny", "keep_layers=0,1", f"base_output_directory={tmp_path}")
    with pytest.raises(InputError, match="now holds another model"):
        call("decode", f"load_parameters_path={adapter}", "prompt=x")
    with pytest.raises(InputError, match="a model of another shape"):
        call("decode", f"load_parameters_path={tmp_path}/0/items", f"lora.lora_restore_path={adapter}", "prompt=x")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"r": 5}, r"lora_A.weight is \(4, 64\), but .* call for \(5, 64\)"),
        ({"r": None}, "r=null: it should be a valid integer"),
        ({"alpha_pattern": {"q_proj": 1}}, "alpha_pattern=.* is not supported"),
        ({"init_lora_weights": "pissa"}, "pissa is not supported"),
        ({"peft_type": "IA3"}, "IA3 is not supported"),
    ],
)
def test_an_adapter_that_would_compute_something_else_is_refused(trained, call, base, tmp_path, change, message):
    call("convert", f"load_parameters_path={trained[1]}", f"base_output_directory={tmp_path}")
    path = tmp_path / "adapter_config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    source = f"hf_lora_adapter_path={tmp_path}", f"load_parameters_path={base}"
    with pytest.raises(InputError, match=message):
        call("convert", *source, f"base_output_directory={tmp_path}/out")
