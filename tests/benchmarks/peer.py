"""SFT, LoRA and GRPO beside TRL on PyTorch, with one model, batch and set of cores, in float32.

The data is one batch, so both sides see the same examples at every step, whatever their shuffling. A step's time is
that between two step lines. The first step, which compiles or warms up, is given apart.
"""

import argparse
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from statistics import fmean, median

import psutil

HERE = Path(__file__).resolve().parent
METHODS = ("sft", "lora", "grpo")
EXAMPLES, RANK = 8, 8
PROMPTS, GENERATIONS, BETA = 2, 8, 0.04
RATES = {"sft": 2e-5, "lora": 2e-4, "grpo": 1e-6}
WORDS = """the a small old green river house market story teacher garden morning road child music window city letter
    finds keeps sees makes follows opens near under after before with and then slowly often today"""  # one token each
REWARD = "def reward(completion, row):\n    return completion.count('e') / (len(completion) + 1)\n"
QUIET = {"HF_HUB_DISABLE_TELEMETRY": "1", "JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "1", "PYTHONUNBUFFERED": "1"}
# Most of a step is products like this one, so it shows how much of a ratio is owed to the libraries below.
PRODUCT = """
import time, timeit
{}
x, w = ones((1024, 576)), ones((576, 1536))
seconds = min(timeit.repeat(lambda: float((x @ w)[0, 0]), timer=time.process_time, number=1, repeat=40))
print(round(2 * 1024 * 576 * 1536 / seconds / 1e9), end="")
"""


@dataclass
class Run:
    output: str
    walls: list[float]  # of each step
    cpus: list[float]
    peak_mb: float

    def values(self, name):
        return [float(found) for found in re.findall(rf"\b{name}: (-?[\d.]+(?:e[-+]?\d+)?)", self.output)]

    @property
    def step(self):
        return median(self.walls[1:])


def watch(command, ready):
    """Run a command whose first step begins after the line that matches `ready`."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "cwd": HERE.parents[1]}
    output, marks, peak = "", [], 0
    with psutil.Popen(command, env=os.environ | QUIET, **options) as process:
        for line in process.stdout:
            output += line
            if re.match(ready, line):
                marks.clear()
            if re.match(f"{ready}|completed step", line):
                marks.append((time.perf_counter(), sum(process.cpu_times()[:2])))
                peak = max(peak, process.memory_info().rss)
    if process.returncode:
        raise SystemExit(f"{command} ended with {process.returncode}:\n{output[-3000:]}")
    walls, cpus = ([later - earlier for earlier, later in pairwise(column)] for column in zip(*marks, strict=True))
    return Run(output, walls, cpus, peak / 1e6)


def write_data(path, method, arguments):
    words = random.Random(0)

    def text(most):
        return " ".join(words.choices(WORDS.split(), k=words.randint(most * 3 // 4, most)))

    rows = [{"prompt": text(arguments.prompt_tokens)} for _ in range(PROMPTS if method == "grpo" else EXAMPLES)]
    if method != "grpo":
        rows = [row | {"completion": f" {text(arguments.completion_tokens)}"} for row in rows]
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return [len(" ".join(row.values()).split()) for row in rows]


def run_ours(method, job, folder, lengths):
    keys = [f"load_parameters_path={folder}/base/0/items", f"base_output_directory={folder}", f"run_name={method}"]
    keys += [f"hf_train_files={job['data']}", f"learning_rate={job['learning_rate']}", "dtype=float32"]
    keys += ["warmup_steps_fraction=0", "learning_rate_final_fraction=1", "adam_weight_decay=0"]
    keys += ["enable_checkpointing=false"]
    if method == "grpo":
        keys += [f"num_batches={job['steps']}", f"batch_size={PROMPTS}", f"rl.num_generations={GENERATIONS}"]
        keys += [f"rl.grpo_beta={BETA}", f"reward_functions_path={job['reward']}"]
        keys += [f"max_prefill_predict_length={max(lengths)}", f"max_target_length={max(lengths) + job['new_tokens']}"]
    else:
        keys += [f"steps={job['steps']}", f"per_device_batch_size={EXAMPLES}", "packing=false"]
        keys += ["train_data_columns=prompt,completion"]
        keys += ["lora.enable_lora=true", f"lora.lora_rank={RANK}"] * (method == "lora")
    return watch([sys.executable, "-m", "trainer.rl" if method == "grpo" else "trainer.sft", *keys], "loaded|training")


def require_same_work(method, ours, theirs):
    def agree(what, first, second, within=0.0):
        print(f"  {what}: {first:.10g} and {second:.10g}")
        if abs(first - second) > within:
            raise SystemExit(f"the two sides do different work: {what}")

    count = r"([\d,]+) parameters"
    trained = re.findall(count, ours.output)[-1], re.findall(f"training {count}", theirs.output)[0]
    agree("trained parameters", *(int(text.replace(",", "")) for text in trained))
    if method == "grpo":  # the draws differ
        lengths = [fmean(run.values("completion_length")) for run in (ours, theirs)]
        agree("tokens in a completion", *lengths, within=0.1 * lengths[1])
        return
    agree("tokens in the loss", ours.values("total_weights")[0], theirs.values("total_weights")[0])
    agree("first loss", ours.values("loss")[0], theirs.values("loss")[0], within=0.002)
    # Each side draws its own adapter.
    agree("last loss", ours.values("loss")[-1], theirs.values("loss")[-1], within=0.05 if method == "lora" else 0.005)


def compare(method, arguments, folder):
    lengths = write_data(folder / "data.jsonl", method, arguments)
    job = {"model": arguments.model, "data": str(folder / "data.jsonl"), "reward": str(folder / "reward.py")}
    job |= {"steps": arguments.steps, "learning_rate": RATES[method], "rank": RANK, "beta": BETA}
    job |= {"generations": GENERATIONS, "new_tokens": arguments.completion_tokens}
    print(method)
    theirs = watch([arguments.trl_python, HERE / "peer_trl.py", method, json.dumps(job)], "training")
    ours = run_ours(method, job, folder, lengths)
    require_same_work(method, ours, theirs)
    work, unit = (PROMPTS * GENERATIONS, "completions") if method == "grpo" else (sum(lengths), "tokens")
    for name, run in ("trainer", ours), ("TRL", theirs):
        print(
            f"  {name:8}{work / run.step:8.2f} {unit}/s; a step {run.step:.2f} s ({median(run.cpus[1:]):.2f} CPU s); "
            f"the first {run.walls[0] - run.step:+.1f} s; {run.peak_mb:.0f} MB between steps"
        )
    by_cpu = median(theirs.cpus[1:]) / median(ours.cpus[1:])
    print(f"  ratio of speeds: {theirs.step / ours.step:.2f} (by CPU time {by_cpu:.2f})")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--method", choices=METHODS, action="append")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M", help="a model with no chat template")
    parser.add_argument("--steps", type=int, default=4, help="of which the first is not counted")
    parser.add_argument("--prompt-tokens", type=int, default=64, help="at most; the shortest has three quarters")
    parser.add_argument("--completion-tokens", type=int, default=64)
    parser.add_argument("--trl-python", default=sys.executable, help="if TRL is in another environment")
    arguments = parser.parse_args()
    libraries = (sys.executable, "from jax.numpy import ones"), (arguments.trl_python, "from torch import ones")
    probes = ([python, "-c", PRODUCT.format(line)] for python, line in libraries)
    rates = [subprocess.check_output(probe, env=os.environ | QUIET, text=True) for probe in probes]
    print(f"a bare matrix product, in GFLOP for each CPU second: JAX {rates[0]}, PyTorch {rates[1]}")
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "reward.py").write_text(REWARD)
        convert = ["trainer.convert", f"hf_model_path={arguments.model}", f"base_output_directory={scratch}/base"]
        subprocess.run([sys.executable, "-m", *convert], check=True, env=os.environ | QUIET, cwd=HERE.parents[1])
        for method in arguments.method or METHODS:
            compare(method, arguments, Path(scratch))


if __name__ == "__main__":
    main()
