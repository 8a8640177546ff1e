"""What a TPU or GPU would run, as far as a CPU can tell: kernels are interpreted, and programs are lowered."""

import dataclasses
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from trainer import loop, throughput
from trainer.config.groups import TrainingKeys
from trainer.data.packing import Example, pack
from trainer.errors import Failure
from trainer.methods import generation, tuning
from trainer.model import attention
from trainer.model.decoder import Decoder, random_parameters
from trainer.model.hardware import Hardware
from trainer.model.sharding import Layout, put
from trainer.update import Updater

TPU = Hardware.of(SimpleNamespace(platform="tpu", device_kind="TPU v5"))
GPU = Hardware.of(SimpleNamespace(platform="gpu", device_kind="NVIDIA H100 80GB HBM3", compute_capability="9.0"))
OLD_GPU = Hardware.of(SimpleNamespace(platform="gpu", device_kind="Tesla T4", compute_capability="7.5"))


def training_keys(**settings):
    return TrainingKeys(run_name="r", base_output_directory="unused", **settings)


@pytest.mark.parametrize(
    ("platform", "queries", "size"), [("tpu", 200, 64), ("gpu", 200, 64), ("tpu", 70, 64), ("gpu", 70, 80)]
)
def test_a_fused_kernel_equals_plain_attention_on_packed_and_padded_rows(platform, queries, size):
    noise = np.random.default_rng(0)
    q, k, v = (noise.standard_normal((2, *shape, size), np.float32) for shape in [(queries, 4), (200, 2), (200, 2)])
    segments = np.array([[1] * 50 + [2] * 100 + [3] * 30 + [0] * 20, [0] * 140 + [1] * 55 + [0] * 5], np.int32)

    def with_gradients(attend):
        attended, pull_back = jax.vjp(lambda *arrays: attend(*arrays, segments), q, k, v)
        return attended, *pull_back(jnp.cos(q))

    ways = attention.fused(platform, interpret=True), attention.plain
    for fused, plain in zip(*(jax.jit(with_gradients, static_argnums=0)(way) for way in ways), strict=True):
        np.testing.assert_allclose(fused, plain, atol=2e-5)


def test_the_gpu_kernel_skips_the_blocks_of_other_examples():
    segments = np.repeat([[1, 2, 3]], 128, 1)
    x = np.where(segments == 2, 1, np.nan).astype(np.float32)[..., None, None].repeat(16, -1)  # 0 * NaN would spread
    attended, pull_back = jax.vjp(lambda *arrays: attention.fused("gpu", interpret=True)(*arrays, segments), x, x, x)
    assert all(np.isfinite(result[segments == 2]).all() for result in (attended, *pull_back(x)))


@pytest.mark.slow
def test_unrolled_layers_give_the_gradients_of_the_loop(qwen):
    batch = pack([[Example([1, 2, 3]), Example([4, 5, 6, 7])]], 6)
    gradients = jax.jit(jax.grad(lambda own, decoder: tuning.logits(decoder, own, batch).var()), static_argnums=1)
    looped, unrolled = (
        gradients(qwen[1], Decoder(qwen[0], remat_policy="full", unrolled=way)) for way in (False, True)
    )
    for name in looped:
        np.testing.assert_allclose(unrolled[name], looped[name], atol=1e-5)


@pytest.mark.parametrize(
    ("hardware", "mesh", "unrolled"),
    [(GPU, {}, True), (GPU, {"ici_fsdp_parallelism": 4}, False), (TPU, {}, False), (None, {}, False)],
)
def test_layers_are_unrolled_only_on_gpus_that_hold_the_whole_model(qwen, monkeypatch, hardware, mesh, unrolled):
    if hardware:
        monkeypatch.setattr(Hardware, "here", lambda: hardware)
    config = training_keys(**mesh)
    assert generation.make_decoder(config, Layout.over_all_devices(config.parallelism), qwen[0]).unrolled == unrolled


@pytest.mark.parametrize(
    ("hardware", "mesh", "kernel"),
    [
        (TPU, {}, "tpu_custom_call"),
        (TPU, {"ici_fsdp_parallelism": 2, "ici_tensor_parallelism": 2}, "tpu_custom_call"),
        (GPU, {"ici_fsdp_parallelism": 4}, "triton"),
    ],
)
def test_by_default_an_update_lowers_with_bfloat16_a_fused_kernel_and_donated_state(
    qwen, monkeypatch, hardware, mesh, kernel
):
    monkeypatch.setattr(Hardware, "here", lambda: hardware)
    architecture, config = dataclasses.replace(qwen[0], head_dim=64, vocab_size=4096), training_keys(**mesh)
    layout = Layout.over_all_devices(config.parallelism)
    decoder, params = generation.make_decoder(config, layout, architecture), layout.parameters(architecture, "float32")
    updater = Updater(config, layout, lambda own, _, rows: tuning.cross_entropy(layout, decoder, own, rows), params, 1)
    state, batch = updater.start.eval_shape(params), layout.put_rows(pack([[Example([1] * 100)] * 2] * 4, 200))

    traced = updater.update.trace(state, None, batch, np.int32(0))
    program = traced.lower(lowering_platforms=("cuda" if hardware is GPU else "tpu",)).as_text()
    assert program.count(kernel) >= 2  # forward and backward
    assert "x256x64xbf16>" in program or "x256x4x64xbf16>" in program
    assert program.count("jax.buffer_donor") + program.count("tf.aliasing_output") == len(jax.tree.leaves(state))


def test_a_kernel_that_is_split_over_rows_and_heads_gives_the_plain_logits(qwen):
    architecture = dataclasses.replace(qwen[0], num_hidden_layers=1)
    config = training_keys(attention="flash", ici_fsdp_parallelism=2, ici_tensor_parallelism=2)
    layout, params = Layout.over_all_devices(config.parallelism), random_parameters(architecture, 0)
    batch = pack([[Example([1, 2, 3]), Example([4, 5, row, 7])] for row in range(2)], 6)
    placed = {
        name: put(params[name], like.sharding) for name, like in layout.parameters(architecture, "float32").items()
    }
    logits = jax.jit(tuning.logits, static_argnums=0)
    fused = logits(generation.make_decoder(config, layout, architecture), placed, layout.put_rows(batch))
    np.testing.assert_allclose(fused, logits(Decoder(architecture), params, batch), atol=1e-5)


def test_a_cpu_or_an_old_gpu_keeps_float32_and_plain_attention_and_a_setting_stands():
    for hardware in Hardware.here(), OLD_GPU:
        assert (hardware.dtype(None), hardware.fused_attention("autoselected", 64)) == ("float32", None)
    assert (TPU.dtype("float32"), TPU.fused_attention("dot_product", 64)) == ("float32", None)


@pytest.mark.parametrize(
    ("status", "raised", "said"),
    [
        ("RESOURCE_EXHAUSTED", Failure, "(?s)step 0 does not fit.*40GiB"),
        ("INTERNAL", jax.errors.JaxRuntimeError, "^INT"),
    ],
)
def test_a_step_that_does_not_fit_in_memory_says_what_to_change(call, monkeypatch, tmp_path, status, raised, said):
    def fail(*_):
        raise jax.errors.JaxRuntimeError(f"{status}: while trying to allocate 40GiB")

    monkeypatch.setattr(loop, "_take_step", fail)
    with pytest.raises(raised, match=said):
        call("pretrain", f"base_output_directory={tmp_path}", "run_name=large", "enable_checkpointing=false")


def test_utilisation_is_given_only_where_the_peak_is_known():
    work = throughput.Work(tokens=1000, flops=400e12, flops_per_target=1e12)
    assert work.rates(4, 59, TPU.peak_flops) == {"tokens_per_second": 250, "mfu": 0.25}
    for unknown in Hardware.here(), OLD_GPU:
        assert work.rates(4, 59, unknown.peak_flops) == {"tokens_per_second": 250}
    assert dataclasses.replace(TPU, kind="TPU v5 lite").peak_flops == 197e12


def test_the_flops_of_a_step_are_near_the_compilers_own_count(qwen):
    sizes = {"hidden_size": 256, "intermediate_size": 512, "head_dim": 64, "vocab_size": 512}
    architecture = dataclasses.replace(qwen[0], num_hidden_layers=1, **sizes)  # the compiler counts a loop once
    batch = pack([[Example([1] * 33)]] * 4, 32)
    loss = jax.jit(jax.grad(lambda params: jnp.square(tuning.logits(Decoder(architecture), params, batch)).sum()))
    counted = loss.lower(random_parameters(architecture, 0)).cost_analysis()["flops"]
    work = throughput.Work.of([32] * 4, (architecture, throughput.TRAINING))
    assert work.tokens == 128
    assert 0.95 < work.rates(1, 128, counted)["mfu"] < 1


def test_logits_count_only_for_tokens_in_the_loss(qwen):
    architecture = qwen[0]
    passes, logits = (architecture, throughput.TRAINING), 6 * architecture.vocab_size * architecture.hidden_size
    whole = throughput.Work.of([10], passes)
    assert whole.rates(1, 10, 1)["mfu"] - whole.rates(1, 4, 1)["mfu"] == 6 * logits
    sampled = throughput.Work.of([6], passes).then(throughput.Work.of([4], passes, after=6))
    assert sampled.rates(1, 1, 1) == whole.rates(1, 4, 1)
