"""Orbax's real handler for Pathways, with tensorstore in place of the workers that it commands."""

import json
from concurrent.futures import Future

import jax
import numpy as np
import optax
import pytest
import tensorstore as ts
from etils import epath
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from orbax.checkpoint._src.metadata import array_metadata_store
from orbax.checkpoint._src.serialization import cloud_pathways_array_handler, cloud_pathways_helper

from trainer.checkpoints import arrays
from trainer.checkpoints.orbax_import import ocp
from trainer.errors import InputError


class Workers:
    """They keep each array as a plain Zarr folder, and are not known to cast."""

    def __init__(self):
        self.written, self.read = [], []

    def write_arrays(self, location, names, values, timeout):
        json.loads(cloud_pathways_helper.get_bulk_write_request(location, names, values, timeout))
        for name, x in zip(names, values, strict=True):
            self.open(location, name, create=True, shape=x.shape, dtype=x.dtype).write(np.asarray(x)).result()
        self.written += names
        return self.done()

    def read_arrays(self, location, names, dtypes, shapes, shardings, devices, timeout):
        json.loads(
            cloud_pathways_helper.get_bulk_read_request(location, names, dtypes, shapes, shardings, devices, timeout)
        )
        stores = [self.open(location, n, dtype=d, shape=s) for n, d, s in zip(names, dtypes, shapes, strict=True)]
        self.read += names
        return jax.device_put([store.read().result() for store in stores], shardings), self.done()

    @staticmethod
    def open(location, name, **options):
        return ts.open({"driver": "zarr", "kvstore": f"file://{location}/{name}"}, **options).result()

    @staticmethod
    def done():
        (future := Future()).set_result(None)
        return future


@pytest.fixture
def workers(monkeypatch):
    """Registers the handler as pathwaysutils does."""
    workers, before = Workers(), ocp.type_handlers.get_type_handler(jax.Array)
    for name in ("write_arrays", "read_arrays"):
        monkeypatch.setattr(cloud_pathways_helper, name, getattr(workers, name))
    handler = cloud_pathways_array_handler.CloudPathwaysArrayHandler(array_metadata_store=array_metadata_store.Store())
    ocp.type_handlers.register_type_handler(jax.Array, handler, override=True)
    yield workers
    ocp.type_handlers.register_type_handler(jax.Array, before, override=True)


@pytest.fixture
def on_pathways(workers, monkeypatch):
    """Calls a function for which a local folder stands for a bucket. Any other call is a laptop's."""

    def on_pathways(function, *arguments):
        with monkeypatch.context() as patch:
            patch.setattr(arrays, "_is_in_bucket", lambda _: True)
            patch.setattr(arrays, "_sign_in", lambda _: None)
            return function(*arguments)

    return on_pathways


def placed(tree, dtype=None):
    mesh = Mesh(jax.devices(), "fsdp")

    def place(x):
        sharding = NamedSharding(mesh, PartitionSpec("fsdp") if x.ndim else PartitionSpec())
        return jax.device_put(np.asarray(x, dtype), sharding)

    return jax.tree.map(place, tree)


def assert_same(found, wanted):
    jax.tree.map(lambda x, y: np.testing.assert_array_equal(x, y, strict=True), found, wanted)
    assert jax.tree.map(lambda x: x.sharding, found) == jax.tree.map(lambda x: x.sharding, wanted)


PARAMS = {"layers.query": np.arange(32, dtype=np.float32).reshape(8, 4), "norm": np.zeros(4, np.float32)}


def test_the_workers_save_and_restore_a_run_s_state_and_a_laptop_reads_it(workers, on_pathways, tmp_path):
    path, state = epath.Path(tmp_path / "state"), placed((optax.adamw(1e-3).init(PARAMS), PARAMS))
    on_pathways(arrays.start_save, path, state)()
    assert_same(on_pathways(arrays.restore_alone, path, state), state)
    assert_same(arrays.restore_alone(path, state), state)
    assert len(workers.written) == len(workers.read) == len(jax.tree.leaves(state))


def test_a_laptop_s_checkpoint_passes_through_the_controller(workers, on_pathways, tmp_path):
    arrays.save(path := epath.Path(tmp_path / "items"), placed(PARAMS))
    assert_same(on_pathways(arrays.restore, path, placed(PARAMS)), placed(PARAMS))
    assert workers.written == workers.read == []


@pytest.mark.parametrize("saved", [placed, dict], ids=["trained", "converted"])
def test_the_workers_are_asked_for_the_saved_type_and_no_other_shape(workers, on_pathways, tmp_path, saved):
    on_pathways(arrays.save, path := epath.Path(tmp_path / "items"), saved(PARAMS))
    wanted = placed(PARAMS, jax.numpy.bfloat16)
    assert_same(on_pathways(arrays.restore, path, wanted), wanted)
    assert sorted(workers.read) == sorted(PARAMS)
    with pytest.raises(InputError, match=r"no array norm of shape \(8,\)"):
        on_pathways(arrays.restore, path, placed(PARAMS | {"norm": np.zeros(8, np.float32)}))


def test_a_model_trained_there_is_exported_on_a_laptop(call, base, chats, saved, workers, on_pathways, tmp_path):
    data = f"hf_train_files={chats}/train.jsonl", "steps=1", "learning_rate=0", "max_target_length=32"
    on_pathways(call, "sft", f"load_parameters_path={base}", f"base_output_directory={tmp_path}", "run_name=r", *data)
    trained = saved(tmp_path / "r/checkpoints/latest/model_params")
    assert set(trained) < set(workers.written)
    np.testing.assert_equal(trained, saved(base))
