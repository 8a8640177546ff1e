"""What only an NVIDIA GPU can show. Run with `JAX_PLATFORMS=cuda,cpu pytest tests/trainer/test_on_gpu.py`."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from trainer.checkpoints import arrays, folders
from trainer.files import locate
from trainer.model import attention
from trainer.model.architecture import Architecture
from trainer.model.decoder import Decoder, random_parameters
from trainer.model.hardware import Hardware
from trainer.model.tokenizer import byte_tokenizer

pytestmark = pytest.mark.skipif(
    "cuda" not in jax.config.jax_platforms, reason="needs an NVIDIA GPU, and JAX_PLATFORMS=cuda,cpu"
)

# Heads, key-value heads, head size, queries and tokens in a row.
SHAPES = {
    "llama-3.2-1b": (32, 8, 64, 2048, 2048),
    "llama-3.1-8b": (32, 8, 128, 4096, 4096),
    "qwen2.5-1.5b": (12, 2, 128, 8192, 8192),
    "smollm2-135m-odd-length": (9, 3, 64, 333, 333),
    "ungrouped-after-a-prompt": (8, 8, 128, 70, 200),
    "heads-of-no-power-of-two": (4, 1, 80, 256, 256),
}
# Of the norm of the difference, over the reference's. One rounding is off by up to 2**-8 in bfloat16, and by 2**-11 in
# float32, which a GPU multiplies with 10 bits of mantissa. A gradient goes through a few.
LIMITS = {"bfloat16": 1e-2, "float32": 2e-3}


def packed_segments(length):
    """One example; uneven ones and padding; a prompt padded on the left; and many of a few tokens."""
    places = np.arange(length)
    uneven = np.searchsorted([1, length // 7, length // 2 + 1], places, "right") + 1
    rows = np.ones(length), uneven * (places < length - 19), places >= length * 0.6, places // 5 + 1
    return np.array(rows, np.int32)


def distance(found, wanted):
    """The greatest of any row, so that one kind of row cannot hide behind the others."""
    found, wanted = (np.asarray(x, np.float32).reshape(len(x), -1) for x in (found, wanted))
    return float((np.linalg.norm(found - wanted, axis=1) / np.linalg.norm(wanted, axis=1)).max())


def attended_with_gradients(attend, q, k, v, slopes, segments):
    attended, pull_back = jax.vjp(lambda *inputs: attend(*inputs, segments), q, k, v)
    return attended, *pull_back(slopes)


@pytest.mark.parametrize("dtype", LIMITS)
@pytest.mark.parametrize("shape", SHAPES)
def test_the_kernel_and_plain_attention_agree_forward_and_backward(shape, dtype):
    heads, kv_heads, size, queries, length = SHAPES[shape]
    noise, segments = np.random.default_rng(0), packed_segments(length)
    sizes = [(queries, heads), (length, kv_heads), (length, kv_heads), (queries, heads)]
    inputs = [jnp.asarray(noise.standard_normal((4, *each, size), np.float32), dtype) for each in sizes]
    run = jax.jit(attended_with_gradients, static_argnums=0)

    def plainly(inputs):  # a row at a time, for the scores to fit
        rows = [run(attention.plain, *(x[row : row + 1] for x in (*inputs, segments))) for row in range(4)]
        return [np.concatenate(parts) for parts in zip(*rows, strict=True)]

    kernel = run(Hardware.here().fused_attention("flash", size), *inputs, segments)
    plain = plainly(inputs)
    with jax.default_matmul_precision("highest"):
        exact = plainly([x.astype("float32") for x in inputs])
    pairs = {"kernel, plain": (kernel, plain), "kernel, exact": (kernel, exact), "plain, exact": (plain, exact)}
    distances = {name: np.max(list(map(distance, *pair))) for name, pair in pairs.items()}
    print(shape, dtype, {name: f"{value:.1e}" for name, value in distances.items()})
    assert all(value < LIMITS[dtype] for value in distances.values())
    assert distances["kernel, exact"] < 2 * distances["plain, exact"]


@pytest.mark.parametrize("dtype", LIMITS)
def test_no_example_reads_another_in_its_row(dtype):
    noise, segments = np.random.default_rng(0), packed_segments(512)[1:2]
    q, k, v = (jnp.asarray(noise.standard_normal((1, 512, heads, 64)), dtype) for heads in (4, 2, 2))
    attend, own = jax.jit(Hardware.here().fused_attention("autoselected", 64)), segments == 4
    loud_k, loud_v = (jnp.where(own[..., None, None], x, 100 * x) for x in (k, v))
    np.testing.assert_array_equal(attend(q, k, v, segments)[own], attend(q, loud_k, loud_v, segments)[own])


def test_recomputation_saves_memory_in_unrolled_layers():
    shape, rows = Architecture(256, 256, 1024, 8, 4, 2, 64, 2048), np.ones((8, 2048), np.int32)

    def memory(policy):
        decoder = Decoder(shape, "bfloat16", policy, attend=attention.fused("gpu"), unrolled=True)
        gradients = jax.jit(jax.grad(lambda own, rows: decoder.hidden(own, rows, rows, rows).astype("float32").var()))
        return gradients.lower(random_parameters(shape, 0), rows).compile().memory_analysis().temp_size_in_bytes

    assert memory("full") < 0.5 * memory("none")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """Small, but with the heads that take the kernel and the vocabulary that takes the chunked loss."""
    path = locate(str(tmp_path_factory.mktemp("model") / "items"))
    shape = Architecture(4096, 128, 256, 2, 4, 2, 64, 512, "qwen3", tie_word_embeddings=True)
    checkpoint = folders.Checkpoint(path, folders.Model(shape, byte_tokenizer()), {})
    arrays.save_checkpoint(checkpoint, random_parameters(shape, 0))
    return path


@pytest.fixture
def tune(call, chats, read_metrics, tmp_path):
    def tune(command, name, *keys, steps=12):
        keys += f"hf_train_files={chats}/train.jsonl", "max_target_length=200", "per_device_batch_size=2"
        keys += "learning_rate=3e-3", "learning_rate_schedule_steps=12", f"steps={steps}"
        call(command, f"base_output_directory={tmp_path}", f"run_name={name}", *keys)
        return np.array([[step["loss"], step["gradient_norm"]] for step in read_metrics(tmp_path / name)])

    return tune


@pytest.mark.parametrize(
    "keys",
    ["", "dtype=float32", "remat_policy=minimal", "remat_policy=full gradient_accumulation_steps=2"],
)
def test_sft_takes_the_same_course_with_either_attention(tune, model, keys):
    keys = f"load_parameters_path={model}", "enable_checkpointing=false", *keys.split()
    kernel, plain = tune("sft", "kernel", *keys), tune("sft", "plain", *keys, "attention=dot_product")
    np.testing.assert_allclose(kernel, plain, rtol=0.03)
    assert kernel[-1, 0] < 0.7 * kernel[0, 0]


def test_a_resumed_run_goes_on_as_an_unbroken_one(tune, model):
    start = f"load_parameters_path={model}"
    tune("sft", "broken", start, steps=5)
    np.testing.assert_allclose(tune("sft", "broken", start), tune("sft", "whole", start), rtol=0.02)


def test_an_adapter_learns_and_is_evaluated(tune, model, call, chats, tmp_path):
    course = tune("sft", "lora", f"load_parameters_path={model}", "lora.enable_lora=true")
    assert course[-1, 0] < 0.9 * course[0, 0]
    adapter = f"load_parameters_path={tmp_path}/lora/checkpoints/latest/model_params"
    held_out = "metric=loss", f"hf_eval_files={chats}/test.jsonl"
    call("evaluate", adapter, *held_out, f"baseline_parameters_path={model}", "min_reduction=0.1")


def test_a_student_learns(tune, model):
    paths = (f"{whose}_overrides.load_parameters_path={model}" for whose in ("teacher", "student"))
    course = tune("distill", "student", *paths, f"tokenizer_path={model}")
    assert course[-1, 0] < course[0, 0]


def test_rl_scores_long_prompts_through_the_kernel_as_it_sampled_them(call, model, read_metrics, tmp_path):
    keys = f"load_parameters_path={model}", f"base_output_directory={tmp_path}", "run_name=rl", "num_batches=2"
    call("rl", *keys, "max_prefill_predict_length=150", "max_target_length=170")
    assert all(abs(step["kl"]) < 1e-3 for step in read_metrics(tmp_path / "rl"))


def test_rl_teaches_the_bundled_model_to_sort(call, base, tmp_path, capsys):
    keys = f"base_output_directory={tmp_path}", "run_name=rl", "learning_rate=3e-4", "rl.num_iterations=2"
    call("rl", f"load_parameters_path={base}", *keys)
    trained = f"load_parameters_path={tmp_path}/rl/checkpoints/actor/latest/model_params"
    call("evaluate", trained, f"baseline_parameters_path={base}", "min_reward_gain=0.2")
    call("decode", trained, "prompt=Sort 48213", "decode_sampling_temperature=0")
    assert "12348" in capsys.readouterr().out


def test_pretraining_lowers_the_loss(call, read_metrics, tmp_path):
    call("pretrain", f"base_output_directory={tmp_path}", "run_name=fresh", "steps=40")
    first, *_, last = read_metrics(tmp_path / "fresh")
    assert last["loss"] < 0.7 * first["loss"]
