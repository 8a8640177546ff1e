"""python3 -m trainer.decode"""

from __future__ import annotations

from pydantic import NonNegativeFloat

from trainer import command, hosts
from trainer.checkpoints import folders
from trainer.config.groups import DeviceKeys, LoadKeys, SamplingKeys, Text
from trainer.data.prompts import DEFAULT_NEW_TOKENS, prompt_set
from trainer.data.rows import Row
from trainer.progress import say


class Config(DeviceKeys, LoadKeys, SamplingKeys):
    """Print a checkpoint's completion of one prompt."""

    prompt: Text
    """The text to complete."""
    use_chat_template: bool = True
    """Whether the prompt is a user's turn in the tokenizer's chat template, or plain text."""
    decode_sampling_temperature: NonNegativeFloat = 0.0
    """Divides the logits before sampling; 0 takes the likeliest token."""


def main(config: Config) -> None:
    checkpoint = folders.find("load_parameters_path", config.load_parameters_path, config)
    rows = [Row("prompt", {"prompt": config.prompt})]
    prompts = prompt_set(rows, DEFAULT_NEW_TOKENS, checkpoint.model, config, chat=config.use_chat_template)
    hosts.start()
    from trainer.methods import generation

    layout = generation.open_layout(config)
    generator = generation.Generator(config, layout, checkpoint.model, prompts, config.dtype)
    [completion] = generator.complete(generation.load_parameters(config, layout, checkpoint), batch_size=1)
    say(f"prompt: {config.prompt}\ncompletion: {completion}")


if __name__ == "__main__":
    command.run("decode", Config, main)
