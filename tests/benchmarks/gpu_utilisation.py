"""The share of one GPU's dense bfloat16 peak that `trainer.sft` turns into a model's FLOPs, with default settings.

The model has a published one's shape and random weights. The data is chats of random words and lengths, packed into
rows. FLOPs are counted here, apart from the trainer, and divided by the wall time of the steps after the warm-up.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import ml_dtypes
import numpy as np

from trainer.checkpoints import folders
from trainer.files import locate
from trainer.model.architecture import Architecture
from trainer.model.tokenizer import Tokenizer, byte_tokenizer

ROOT = Path(__file__).resolve().parents[2]
SHAPES = {
    "llama-3.2-1b": Architecture(128256, 2048, 8192, 16, 32, 8, 64, 131072, tie_word_embeddings=True),
    "qwen2.5-1.5b": Architecture(151936, 1536, 8960, 28, 12, 2, 128, 32768, "qwen2", tie_word_embeddings=True),
}
LENGTH = 2048
WARM_UP = 105  # past compiling, and the first write of metrics, which imports tensorboardX and through it any PyTorch
CHATS = 5000  # more than the trainer keeps tokenized
FIND_GPU = """
import jax
from trainer.model.hardware import Hardware
here = Hardware.here()
if here.platform == "gpu" and here.peak_flops:
    print(f"{here.peak_flops} {here.kind}, JAX {jax.__version__}")
"""


def word_tokenizer(size):
    """The words w0, w1 and so on, with the bundled model's chat template."""
    bundled = byte_tokenizer()
    specials = json.loads(bundled.definition)["added_tokens"]
    words = {f"w{number}": number for number in range(size - len(specials))}
    definition = {
        "version": "1.0",
        "added_tokens": [token | {"id": len(words) + index} for index, token in enumerate(specials)],
        "pre_tokenizer": {"type": "WhitespaceSplit"},
        "model": {"type": "WordLevel", "vocab": words, "unk_token": "w0"},
    }
    return Tokenizer(json.dumps(definition), bundled.settings)


def write_model(path, shape):
    import jax

    jax.config.update("jax_platforms", "cpu")  # the GPU is the command's alone
    from trainer.checkpoints import arrays
    from trainer.model.decoder import random_parameters

    params = {name: value.astype(ml_dtypes.bfloat16) for name, value in random_parameters(shape, 0).items()}
    model = folders.Model(shape, word_tokenizer(shape.vocab_size))
    arrays.save_checkpoint(folders.Checkpoint(locate(str(path)), model, {}), params)


def write_chats(path, shape):
    """A quarter of each is the prompt, and words follow Zipf's law. Returns the number of inputs in each."""
    random, inputs = np.random.default_rng(0), []
    with path.open("w") as file:
        for count in random.integers(64, LENGTH - 3, CHATS):
            words = [f"w{number}" for number in ((shape.vocab_size - 4) ** random.random(count)).astype(int).tolist()]
            turns = {"user": words[: count // 4], "assistant": words[count // 4 :]}
            messages = [{"role": role, "content": " ".join(said)} for role, said in turns.items()]
            file.write(json.dumps({"messages": messages}) + "\n")
            inputs.append(count + 3)  # each turn is opened and closed, and the last token is no input
    return np.array(inputs, float)


def model_flops(shape, tokens, targets, inputs):
    """Forward and backward. A token attends to the earlier ones of its own chat, and only targets need logits."""
    queries, keys = shape.num_attention_heads * shape.head_dim, shape.num_key_value_heads * shape.head_dim
    in_a_layer = shape.hidden_size * (2 * queries + 2 * keys + 3 * shape.intermediate_size)
    attended = (inputs * (inputs + 1) / 2).sum() / inputs.sum()
    layers = shape.num_hidden_layers * (in_a_layer + 2 * queries * attended)
    return 6 * (tokens * layers + targets * shape.vocab_size * shape.hidden_size)


def train(folder, name, keys):
    """Each step's metrics."""
    keys = [f"load_parameters_path={folder}/model", f"hf_train_files={folder}/chats.jsonl", *keys]
    keys += [f"base_output_directory={folder}", f"run_name={name}", "enable_checkpointing=false"]
    done = subprocess.run([sys.executable, "-m", "trainer.sft", *keys], capture_output=True, text=True, cwd=ROOT)
    if done.returncode:
        raise SystemExit(f"trainer.sft ended with {done.returncode}:\n{done.stdout[-2000:]}{done.stderr[-3000:]}")
    files = sorted((folder / name / "metrics").iterdir())
    return [json.loads(line) for file in files for line in file.read_text().splitlines()]


def report(shape, inputs, steps, peak):
    timed, seconds = steps[WARM_UP:], steps[-1]["time"] - steps[WARM_UP - 1]["time"]
    tokens = sum(step["tokens_per_second"] * step["seconds"] for step in timed)
    used = model_flops(shape, tokens, sum(step["total_weights"] for step in timed), inputs) / seconds / peak
    claimed = np.average([step["mfu"] for step in timed], weights=[step["seconds"] for step in timed])
    print(
        f"{used:.1%} of the peak (the trainer says {claimed:.1%}), {tokens / seconds:,.0f} tokens/s, "
        f"a step {1000 * seconds / len(timed):.0f} ms, the first {steps[0]['seconds']:.0f} s, "
        f"loss {steps[0]['loss']:.3f} to {steps[-1]['loss']:.3f}"
    )
    if abs(claimed / used - 1) > 0.03:
        idle = seconds - sum(step["seconds"] for step in timed)
        raise SystemExit(f"the trainer's mfu differs from the count made here, with {idle:.1f} s spent between steps")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", choices=SHAPES, default="llama-3.2-1b")
    parser.add_argument("--rows", type=int, nargs="+", default=[1, 4, 8], help="values of per_device_batch_size")
    parser.add_argument("--steps", type=int, default=205, help=f"of which the first {WARM_UP} are not counted")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="for trainer.sft")
    arguments = parser.parse_args()
    if arguments.steps <= WARM_UP:
        parser.error(f"--steps must be above {WARM_UP}")
    os.environ["CUDA_VISIBLE_DEVICES"] = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
    peak, _, gpu = subprocess.check_output([sys.executable, "-c", FIND_GPU], text=True, cwd=ROOT).strip().partition(" ")
    if not gpu:
        print("not measured: JAX finds no NVIDIA GPU whose peak the trainer knows")
        return
    print(f"{arguments.model} in rows of {LENGTH} tokens on {gpu}, whose peak is {float(peak) / 1e12:.0f} TFLOP/s")
    shape = SHAPES[arguments.model]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_model(folder / "model", shape)
        inputs = write_chats(folder / "chats.jsonl", shape)
        for rows in arguments.rows:
            keys = [f"per_device_batch_size={rows}", f"max_target_length={LENGTH}", f"steps={arguments.steps}"]
            print(f"  {keys[0]}: ", end="", flush=True)
            report(shape, inputs, train(folder, f"rows-{rows}", keys + arguments.set), float(peak))


if __name__ == "__main__":
    main()
