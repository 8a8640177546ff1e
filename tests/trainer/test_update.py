import re

import jax
import numpy as np
import pytest

from trainer.config.groups import TrainingKeys
from trainer.data.packing import Example, pack
from trainer.errors import InputError
from trainer.model.architecture import Architecture
from trainer.model.decoder import Decoder
from trainer.model.sharding import Layout, put
from trainer.objectives.language import cross_entropy
from trainer.update import Updater


def one_update(architecture, params, **settings):
    config = TrainingKeys(run_name="r", base_output_directory="unused", learning_rate=0.1, adam_eps=0.01, **settings)
    layout = Layout.over_all_devices(config.parallelism)
    decoder = Decoder(architecture, config.dtype, config.remat_policy, layout.keep_rows_sharded)

    def objective(params, _, batch):
        return cross_entropy(decoder.logits(params, decoder.hidden(params, *batch[:3])), batch.targets, batch.weights)

    wanted = layout.parameters(architecture, "float32")
    params = {name: put(value, wanted[name].sharding) for name, value in params.items()}
    updater = Updater(config, layout, objective, params, count=1)
    batch = layout.put_rows(pack([[Example(list(range(row, 2 * row + 2)))] for row in range(8)], 8))
    arguments = updater.start(params), None, batch, np.int32(0)
    program = updater.update.lower(*arguments).compile()
    return *program(*arguments), program.as_text()


def test_sharding_accumulation_and_remat_do_not_change_an_update(qwen):
    plain, plain_metrics, program = one_update(*qwen)
    settings = {"ici_fsdp_parallelism": -1, "ici_tensor_parallelism": 2, "gradient_accumulation_steps": 2}
    sharded, metrics, _ = one_update(*qwen, **settings, remat_policy="full")

    assert len(re.findall(r" (?:all-reduce|all-gather|collective-permute|all-to-all)(?:-start)?\(", program)) == 1
    assert sharded.params["layers.up_proj"].addressable_shards[0].data.shape == (2, 8, 12)
    moments = [x for x in jax.tree.leaves(sharded.optimizer) if x.shape == (2, 16, 24)]
    assert {x.addressable_shards[0].data.shape for x in moments} == {(2, 8, 12)}
    assert float(metrics["total_weights"]) == sum(range(1, 9))
    for name, value in plain_metrics.items():
        assert float(metrics[name]) == pytest.approx(float(value), abs=1e-5)
    for name, before in qwen[1].items():
        np.testing.assert_allclose(sharded.params[name], plain.params[name], atol=1e-5)
        assert np.abs(np.asarray(plain.params[name]) - before).max() > 1e-3


def test_a_mesh_that_does_not_fit_the_devices_is_refused():
    with pytest.raises(InputError, match=r"ici_tensor_parallelism=3 does not fit 4 devices"):
        Layout.over_all_devices((-1, 1, 3))


@pytest.mark.parametrize(("layers", "is_quick"), [([2], True), ([2, 400], False)])
def test_only_small_models_trade_the_speed_of_a_step_for_that_of_compiling(layers, is_quick):
    models = [Architecture(260, 64, 192, count, 4, 2, 16, 64) for count in layers]
    layout = Layout.over_all_devices().for_models(models)
    assert bool(layout.compiler_options) == is_quick
    assert layout.jit(lambda x: x + 1)(1) == 2
