"""python3 -m trainer.decode"""

from __future__ import annotations

from trainer import startup

if __name__ == "__main__":
    startup.prepare()  # before the imports, which may be missing

import itertools
import json
from collections.abc import Sequence
from typing import Self

from pydantic import NonNegativeFloat, PositiveInt, model_validator

from trainer import command, files, hosts
from trainer.checkpoints import adapters
from trainer.config.groups import DeviceKeys, LoadKeys, Location, SamplingKeys, Text
from trainer.config.tuning import RestoreKeys
from trainer.data.chats import with_reply
from trainer.data.prompts import DEFAULT_NEW_TOKENS, prompt_set
from trainer.data.rows import Row, read_rows
from trainer.errors import Failure, InputError
from trainer.progress import say


class Config(DeviceKeys, LoadKeys, SamplingKeys):
    """Print a checkpoint's completion of one prompt, or save its completions of many as training data."""

    lora: RestoreKeys = RestoreKeys()
    prompt: Text | None = None
    """The text to complete. Set this or prompt_files."""
    prompt_files: Location | None = None
    """JSON Lines or Parquet files with a "prompt" in each row, separated by commas."""
    output_file: Location | None = None
    """Where the rows of prompt_files are written as JSON Lines, with their replies in "messages"."""
    overwrite: bool = False
    """Whether to replace an output_file that exists."""
    batch_size: PositiveInt = 128
    """The prompts sampled at once. It does not change the result."""
    use_chat_template: bool = True
    """Whether the prompt is a user's turn in the tokenizer's chat template, or plain text."""
    decode_sampling_temperature: NonNegativeFloat = 0.0
    """Divides the logits before sampling; 0 takes the likeliest token."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.prompt:
            self.refuse_ignored("with prompt", "prompt_files", "output_file", "overwrite", "batch_size")
        elif not self.prompt_files:
            raise ValueError("prompt is not set. Add prompt=TEXT, or prompt_files=FILE and output_file=FILE")
        elif not self.output_file:
            raise ValueError("output_file is not set. Add output_file=FILE, for the replies to prompt_files")
        return self


def main(config: Config) -> None:
    checkpoint = adapters.find(config, config.lora.lora_restore_path)
    rows = read_rows(config.prompt_files) if config.prompt_files else [Row("prompt", {"prompt": config.prompt})]
    prompts = prompt_set(rows, DEFAULT_NEW_TOKENS, checkpoint.model, config, chat=config.use_chat_template)
    if config.output_file:
        files.require_bucket("output_file", path := files.locate(config.output_file))
        if files.exists(path) and not config.overwrite:
            raise InputError(f"{path} exists. Choose another output_file, or add overwrite=true.")
    hosts.start()
    from trainer.methods import generation

    layout = generation.open_layout(config, checkpoint.model)
    decoder = generation.make_decoder(config, layout, checkpoint.model.architecture)
    generator = generation.Generator(config, layout, checkpoint.model, prompts, decoder)
    tokens = generator.sample(generation.load_parameters(config, layout, checkpoint), config.batch_size)
    # With the special tokens that rewards do not see, since some models have <think> or a tool call's tags as such.
    completions = generation.texts(checkpoint.model, tokens, skip_special_tokens=False)
    if config.output_file:
        ended = [not set(row).isdisjoint(checkpoint.model.stop_tokens) for row in tokens.tolist()]
        _save(config.output_file, rows, completions, ended)
    else:
        say(f"prompt: {config.prompt}\ncompletion: {completions[0]}")


def _save(name: str, rows: Sequence[Row], completions: list[str], ended: list[bool]) -> None:
    """Leaves out the replies that were cut off, which would teach a student to stop in the middle."""
    lines = []
    for index in itertools.compress(range(len(rows)), ended):
        lines.append(json.dumps(with_reply(rows[index], completions[index]), ensure_ascii=False, default=str) + "\n")
    if not lines:
        raise Failure("no reply ended within max_target_length, so none was saved. Raise it.")
    if len(lines) < len(rows):
        say(f"warning: {len(rows) - len(lines)} replies did not end within max_target_length, and are left out")
    if hosts.is_first():
        files.write_text(files.locate(name), "".join(lines))
    hosts.wait_for_all("saved")
    say(f"saved {len(lines)} replies: {name}")


if __name__ == "__main__":
    command.run("decode", Config, main)
